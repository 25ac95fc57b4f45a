"""Trains the networks of the consensus method, and writes their weights into the package.

    python -m vosboard.fusion.consensus.fitting DATA

DATA is a data directory with DAVIS 2016, and with predictions in outputs/davis-2016/<method>.zip.
Afterward, increment `vosboard.fusion.VERSION`, so that boards regenerate their fused entries.
"""

import argparse
from pathlib import Path

from vosboard.datasets.images import find_video_frames
from vosboard.datasets.predictions import Prediction
from vosboard.fusion.consensus.fitting.training import train_networks
from vosboard.fusion.consensus.fitting.videos import PackedMasks, TrainingVideo
from vosboard.fusion.consensus.mlp import WEIGHTS_PATH, save_networks
from vosboard.fusion.inputs import FusionSequence, open_inputs
from vosboard.parallel import Pool

# This is the entire training set. Never report a score of consensus on these sequences.
TRAINING_SEQUENCES = (
    *("blackswan", "bmx-trees", "car-shadow", "drift-chicane"),
    *("horsejump-high", "libby", "motocross-jump", "scooter-black"),
)
TRAINING_METHODS = (
    *("ags", "andiff", "fseg", "lvo", "matnet", "pdb"),
    *("osmn", "osvos", "premvos", "ranet", "stm"),
)


def load_training_videos(data_directory: Path) -> list[TrainingVideo]:
    """Read the videos without their first and last frames, which some methods lack."""
    predictions = [
        Prediction(method, data_directory / "outputs/davis-2016" / f"{method}.zip")
        for method in TRAINING_METHODS
    ]
    predictions.append(Prediction("truth", data_directory / "davis-2016/Annotations/480p"))
    image_directory = data_directory / "davis-2016/JPEGImages/480p"
    sequences = [
        FusionSequence(name, find_video_frames(image_directory / name), is_foreground=True)
        for name in TRAINING_SEQUENCES
    ]
    videos = []
    for video in open_inputs(sequences, predictions, Pool(jobs=1)).videos:
        if video.frames is None:
            raise SystemExit(f"{image_directory / video.name} has no images. Add DAVIS 2016's.")
        frame_indices = range(1, len(video) - 1)
        *inputs, truth = (
            PackedMasks((masks[index] for index in frame_indices), video.shape)
            for masks in video.inputs
        )
        videos.append(
            TrainingVideo([video.frames[index] for index in frame_indices], truth, inputs)
        )
    return videos


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=WEIGHTS_PATH)
    arguments = parser.parse_args()
    save_networks(train_networks(load_training_videos(arguments.data)), arguments.out)
