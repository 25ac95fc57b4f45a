import base64
import io
import zlib

import numpy as np
import pytest
from PIL import Image

import clips
import saving
import vosboard
from boards import create_random_scores
from vosboard.formatting.values import format_value
from vosboard.metrics.catalog import BUILTIN_METRICS
from vosboard.viewer.encoding import encode_curves, encode_integers

VOID_INDEX = -1


def read_data(files, name):
    return clips.decode_script(files[name]())


def decode_integers(encoded):
    """A reference decoder of the format."""
    planes = np.frombuffer(zlib.decompress(base64.b64decode(encoded)), np.uint8)
    deltas = planes.reshape(4, -1).T @ 256 ** np.arange(4)
    return np.cumsum(np.where(deltas % 2, -(deltas + 1) // 2, deltas // 2)).astype(np.int32)


def decode_floats(block):
    codes = decode_integers(block["codes"])
    values = codes / block["scale"] if "scale" in block else (codes << block["shift"]).view("f4")
    return np.where(codes == block["undefined"], np.nan, values)


def decode_masks(preview, shape):
    """Return each frame's masks as boolean arrays, by object index."""
    files, frames = preview(), []
    for name in (name for name in files if name.startswith("masks-")):
        data = read_data(files, name)
        runs = iter(decode_integers(data["runs"]).reshape(3, -1).T)
        for run_counts in data["frames"]:
            frames.append({index: np.zeros(shape, bool) for index, _ in run_counts})
            for index, run_count in run_counts:
                for row, start, stop in (next(runs) for _ in range(run_count)):
                    frames[-1][index][row, start:stop] = True
    return frames


def test_integers_round_trip():
    numbers = np.random.default_rng(0).integers(-(2**31), 2**31, 1000).astype(np.int32)
    assert (decode_integers(encode_integers(numbers)) == numbers).all()
    assert not len(decode_integers(encode_integers(numbers[:0])))


@pytest.mark.parametrize("rounded", [False, True])
def test_curves_keep_displayed_digits(rounded):
    sequences = create_random_scores("a", 1, 1, sequences=4, frames=50).sequences
    objects = [scores for sequence in sequences for scores in sequence.objects]
    objects[1].by_frame["dm"][:2] = np.nan
    blocks = encode_curves(sequences, BUILTIN_METRICS, rounded=rounded)["metrics"]
    for metric_id in ("j", "pixel_error", "dm"):
        expected = np.concatenate([scores.by_frame[metric_id] for scores in objects])
        actual, style = decode_floats(blocks[metric_id]["frames"]), BUILTIN_METRICS[metric_id].style
        if style == "significant":
            assert actual == pytest.approx(expected, rel=1e-3 if rounded else 1e-7, nan_ok=True)
        else:
            assert [format_value(float(value), style) for value in actual] == [
                format_value(value, style) for value in expected
            ]
        totals = [result.scores[metric_id] for result in (*sequences, *objects)]
        assert decode_floats(blocks[metric_id]["totals"]) == pytest.approx(totals, rel=1e-7)


def test_void_comes_from_truth_and_is_cleared_from_estimates(tmp_path):
    previews = clips.Clips.save(tmp_path).load_previews()
    true_frames = decode_masks(previews["video-1", None], (60, 160))
    estimated_frames = decode_masks(previews["video-1", "alpha"], (60, 160))
    frames = true_frames, estimated_frames, clips.create_truth(30), clips.create_estimate(30, 8)
    for true_masks, estimated_masks, truth, estimate in zip(*frames, strict=True):
        assert (true_masks[VOID_INDEX] == (truth == 255)).all()
        for index in 0, 1:
            assert (true_masks[index] == (truth == index + 1)).all()
            assert (estimated_masks[index] == (estimate == index + 1) & (truth != 255)).all()


@pytest.mark.parametrize(
    "protocol", ["plain", "davis-2016", "davis-2017", "davis-2017-unsupervised"]
)
def test_preview_masks_reproduce_frame_scores(tmp_path, protocol):
    random = np.random.default_rng(3)
    truth = random.choice(np.uint8([0, 0, 0, 0, 1, 2, 5, 255]), (6, 9, 11))
    estimate = np.where(random.random(truth.shape) < 0.7, truth % 255, 1).astype(np.uint8)
    if "unsupervised" in protocol:
        estimate = np.uint8([0, 9, 4, 0, 0, 2])[estimate]
    paths = [
        saving.save_videos(tmp_path / "t", {"v": truth}),
        saving.save_videos(tmp_path / "m", {"v": estimate}),
    ]
    previews = clips.load_previews(*paths, protocol)
    frames = [decode_masks(previews["v", method], (9, 11)) for method in (None, "m")]
    objects = read_data(previews["v", None](), "video.js")["objects"]
    actual = {
        (objects[index]["id"], f"{frame_index:05}"): (
            (true_masks[index] & mask).sum() / (true_masks[index] | mask).sum()
        )
        for frame_index, (true_masks, estimated_masks) in enumerate(zip(*frames, strict=True))
        for index, mask in estimated_masks.items()
    }
    rows = vosboard.score(*paths, protocol=protocol, metrics="j").rows("frame")
    assert actual == pytest.approx({(row["object"], row["frame"]): row["j"] for row in rows})


def test_large_video_is_subsampled_regardless_of_image_size(tmp_path):
    truth = np.zeros((1, 1081, 1921), np.uint8)
    truth[:, 301:601, 901:1201] = 2
    truth_directory = saving.save_videos(tmp_path / "Annotations", {"v": truth})
    (tmp_path / "JPEGImages" / "v").mkdir(parents=True)
    Image.new("RGB", (640, 360), "red").save(tmp_path / "JPEGImages" / "v" / "00000.jpg")
    preview = clips.load_previews(truth_directory, truth_directory)["v", None]
    metadata = read_data(preview(), "video.js")
    assert (metadata["width"], metadata["height"]) == (961, 541)
    assert (decode_masks(preview, (541, 961))[0][0] == (truth[0, ::2, ::2] == 2)).all()
    assert Image.open(io.BytesIO(preview()["0.jpg"]())).size == (961, 541)
