"""Times `paper` on 20 checkpoints, then unchanged, then with a 21st checkpoint.

Usage: python tests/speed/paper_table.py DATA_DIR

Each checkpoint is a directory of OSVOS's DAVIS 2017 masks with one frame changed.
"""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import VOSBOARD, measure_command

CHECKPOINT_COUNT = 20


def add_checkpoint(directory, checkpoint_index):
    """Create the masks of checkpoint `checkpoint_index`, and append its row to paper.yaml."""
    masks = shutil.copytree(
        directory / "osvos", directory / f"step{checkpoint_index}", copy_function=os.link
    )
    frame_paths = sorted(next(masks.rglob("camel")).iterdir())
    frame_paths[1].unlink()
    shutil.copy(frame_paths[2 + checkpoint_index], frame_paths[1])
    with (directory / "paper.yaml").open("a") as file:
        file.write(f"  - {{name: Step {checkpoint_index}, masks: step{checkpoint_index}}}\n")


def main(data_directory):
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        shutil.unpack_archive(data_directory / "outputs/davis-2017/osvos.zip", directory / "osvos")
        columns = "columns: [{dataset: davis-2017, metrics: [jf, j, f]}]"
        (directory / "paper.yaml").write_text(f"{columns}\nrows:\n")
        checkpoint_count = 0
        steps = (
            ("20 checkpoints", CHECKPOINT_COUNT),
            ("unchanged", 0),
            ("a 21st", 1),
            ("unchanged", 0),
        )
        for label, new_count in steps:
            for checkpoint_index in range(checkpoint_count, checkpoint_count + new_count):
                add_checkpoint(directory, checkpoint_index)
            checkpoint_count += new_count
            timing = measure_command(
                [*VOSBOARD, "paper", "paper.yaml", "--data-dir", data_directory], cwd=directory
            )
            print(f"{label}: {timing.seconds:.1f} s, {timing.cpu_seconds:.1f} s of CPU")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
