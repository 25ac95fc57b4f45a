"""`Evaluator` on PyTorch's tensors, which the package itself never imports."""

import io
import multiprocessing
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import vosboard

pytestmark = pytest.mark.slow

DAVIS_METRICS = ["jf", "j", "j_recall", "j_decay", "f", "f_recall", "f_decay"]


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch", reason="needs docs/examples/requirements.txt")


def create_boxes(torch):
    """Return a truth of two objects, and planes whose J is 3/5 and 1."""
    truth = torch.zeros((3, 20, 30), dtype=torch.int64)
    truth[:, 2:8, 2:10], truth[:, 10:15, 20:25] = 1, 2
    return truth, torch.stack([(truth == 1).roll(2, -1), truth == 2], 1)


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16", "float8_e4m3fn"])
@pytest.mark.parametrize("logits", [False, True])
def test_floats_of_any_width_with_gradients(torch, dtype, logits):
    truth, planes = create_boxes(torch)
    numbers = (planes * 8.0 - 4).requires_grad_()
    numbers = (numbers if logits else numbers.sigmoid()).to(getattr(torch, dtype))
    evaluator = vosboard.Evaluator(metrics="j")
    evaluator.update("v", torch.arange(3), truth, numbers, logits, torch.tensor([1, 2]))
    assert evaluator.compute() == {"j": pytest.approx(0.8)}
    scores = vosboard.score_arrays(truth, numbers, metrics="j", logits=logits)
    assert scores["estimate"] == evaluator.compute()
    frame_scores = vosboard.score_frame(truth[0], list(numbers[0]), "j", logits=logits, ids=[1, 2])
    assert frame_scores == {1: {"j": 0.6}, 2: {"j": 1}}


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "uint16", "int32", "bfloat16"])
def test_ids_of_any_type(torch, dtype):
    truth, planes = create_boxes(torch)
    labels = (planes[:, 0] + 2 * planes[:, 1]).to(getattr(torch, dtype))
    assert vosboard.score_arrays(truth, labels, metrics="j")["estimate"]["j"] == pytest.approx(0.8)


def test_only_booleans_are_transferred_from_device(torch):
    transferred_dtypes = []

    class OnDevice(torch.Tensor):
        def cpu(self):
            transferred_dtypes.append(self.dtype)
            return self.as_subclass(torch.Tensor)

    truth, planes = create_boxes(torch)
    logits = (planes[0] * 8.0 - 4).as_subclass(OnDevice)
    vosboard.Evaluator().update("v", 0, truth[0], logits, logits=True, ids=[1, 2])
    assert transferred_dtypes == [torch.bool]


@pytest.mark.parametrize("logits", [False, True])
def test_probability_metric_reads_tensors_on_device(torch, logits):
    class OnDevice(torch.Tensor):
        pass

    def compute_mae(truth, probabilities):
        return np.abs(probabilities - truth).mean()

    probabilities = torch.tensor([[0.75, 0.25]], requires_grad=True)
    estimate = (probabilities.logit() if logits else probabilities).as_subclass(OnDevice)
    mae = vosboard.Metric("mae_trial", measure=compute_mae, input="probabilities")
    scores = vosboard.score_frame([[1, 0]], estimate, mae, logits=logits)
    assert scores == {1: {"mae_trial": pytest.approx(0.25)}}


def stream_shard(truths, masks, shard):
    import torch

    torch.set_num_threads(1)  # The parent's threads don't exist after a fork.
    evaluator = vosboard.Evaluator("davis-2017", DAVIS_METRICS)
    with zipfile.ZipFile(masks) as archive:
        for name in shard:
            path = PurePosixPath(name)
            truth, estimate = (
                torch.from_numpy(np.array(Image.open(source)))
                for source in (
                    truths / path.parent.name / path.name,
                    io.BytesIO(archive.read(name)),
                )
            )
            ids = estimate.unique()[1:].tolist() or [1]
            planes = torch.stack([estimate == object_id for object_id in ids])
            logits = (planes.bfloat16() - 0.5).requires_grad_()
            evaluator.update(path.parent.name, int(path.stem), truth.long(), logits, True, ids)
    return evaluator


def test_shuffled_osvos_in_two_processes_gives_official_scores(torch, data_dir):
    masks = data_dir / "outputs" / "davis-2017" / "osvos.zip"
    truths = data_dir / "davis-2017" / "Annotations" / "480p"
    with zipfile.ZipFile(masks) as archive:
        names = [name for name in archive.namelist() if name.endswith(".png")]
    shuffled = np.random.default_rng(0).permutation(names).tolist()
    # A distributed sampler pads the shorter shard with frames that the other has too.
    shards = shuffled[::2], shuffled[1::2] + shuffled[:3]
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        first, second = pool.map(stream_shard, [truths] * 2, [masks] * 2, shards)
    first.merge(second)
    expected = pd.read_csv(data_dir / "expected" / "davis-2017.csv", index_col="method")
    assert first.compute() == pytest.approx(
        expected.loc["osvos", DAVIS_METRICS].to_dict(), abs=1e-6
    )


def test_plain_functions_and_sparse_tensors(torch):
    truth, estimate = torch.tensor([[1, 1, 0]]), torch.tensor([[1.0, 0, 0]], requires_grad=True)
    assert vosboard.metrics.jaccard(truth, estimate.bfloat16()) == 0.5
    assert vosboard.score_frame(truth.to_sparse(), estimate, "j") == {1: {"j": 0.5}}
