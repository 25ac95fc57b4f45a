"""Times one `Evaluator.update` with one 480p object, for each array type of a model's output.

Usage: python tests/speed/streaming.py DATA_DIR
"""

import io
import sys
import time
import zipfile
from pathlib import Path
from statistics import median

import numpy as np
import torch
from PIL import Image

import vosboard

LOGIT_OPTIONS = {"logits": True, "ids": [1]}
# Each converter returns the truth, the estimate and the keywords for `Evaluator.update`.
CONVERTERS = {
    "NumPy, uint8 labels": lambda truth, mask: (truth, mask.astype(np.uint8), {}),
    "NumPy, float32 logits": lambda truth, mask: (
        truth,
        mask[None] - np.float32(0.5),
        LOGIT_OPTIONS,
    ),
    "PyTorch, uint8 labels": lambda truth, mask: (
        torch.tensor(truth),
        torch.tensor(mask).byte(),
        {},
    ),
    "PyTorch, int64 estimate": lambda truth, mask: (truth, torch.tensor(mask).long(), {}),
    "PyTorch, bfloat16 logits": lambda truth, mask: (
        truth,
        torch.tensor(mask).bfloat16() - 0.5,
        LOGIT_OPTIONS,
    ),
}


def read_mask_pairs(data_directory):
    """Yield the first object of OSVOS's tenth frame of every DAVIS 2017 video, with its truth."""
    with zipfile.ZipFile(data_directory / "outputs/davis-2017/osvos.zip") as archive:
        for name in filter(lambda member: member.endswith("00010.png"), archive.namelist()):
            path = data_directory.joinpath("davis-2017/Annotations/480p", *Path(name).parts[-2:])
            truth, mask = (
                np.array(Image.open(file)) for file in (path, io.BytesIO(archive.read(name)))
            )
            yield (truth == 1).astype(np.uint8), mask == 1


def measure_update_milliseconds(convert_pair, mask_pairs):
    evaluator, durations = vosboard.Evaluator("davis-2017"), []
    for video_index, pair in enumerate(mask_pairs):
        truth, estimate, options = convert_pair(*pair)
        for frame_index in range(20):
            start = time.perf_counter()
            evaluator.update(video_index, frame_index, truth, estimate, **options)
            durations.append(time.perf_counter() - start)
    return median(durations) * 1e3


if __name__ == "__main__":
    mask_pairs = list(read_mask_pairs(Path(sys.argv[1])))
    for label, convert_pair in CONVERTERS.items():
        print(f"| {label} | {measure_update_milliseconds(convert_pair, mask_pairs):.2f} ms |")
