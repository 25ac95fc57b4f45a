"""Creates the benchmark's mask directories. Each is created once, under the work directory."""

import os
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import wraps
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))

import saving
from vosboard.masks.io.images import write_labels


def cache_directory(create):
    """Make `create(directory, ...)` atomic, skip it if `directory` exists, and return the path."""

    @wraps(create)
    def create_if_missing(directory, *arguments):
        if not directory.exists():
            staging_directory = directory.with_name(f"{directory.name}.unfinished")
            shutil.rmtree(staging_directory, ignore_errors=True)
            create(staging_directory, *arguments)
            staging_directory.rename(directory)
        return directory

    return create_if_missing


@cache_directory
def extract_masks(directory, archive):
    """Extract only the sequence directories of `archive`. The peer reads no other layout."""
    extraction_directory = directory.with_name("unzipping")
    shutil.unpack_archive(archive, extraction_directory)
    matches = extraction_directory.rglob("blackswan")
    next(path for path in matches if "__MACOSX" not in path.parts).parent.rename(directory)
    shutil.rmtree(extraction_directory, ignore_errors=True)


@cache_directory
def copy_masks(directory, source):
    for path in source.glob("*/*.png"):
        (directory / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, directory / path.parent.name / path.name)


@cache_directory
def binarize_masks(directory, source):
    """Convert masks to 0/1, since the peer scores 0/255 against 0/1 as 0.

    A file that is already 0/1 keeps its original encoding.
    """
    (extract_masks if source.is_file() else copy_masks).__wrapped__(directory, source)
    with ProcessPoolExecutor() as executor:
        list(executor.map(_binarize_file, directory.glob("*/*.png"), chunksize=64))


def _binarize_file(path):
    pixels = np.asarray(Image.open(path))
    if pixels.max() > 1:
        Image.fromarray((pixels > 0).astype(np.uint8)).save(path)


@cache_directory
def resize_to_1080p(directory, source):
    paths = sorted(source.glob("*/*.png"))
    with ProcessPoolExecutor() as executor:
        list(executor.map(_resize_file, paths, [directory] * len(paths), chunksize=64))


def _resize_file(path, directory):
    image = Image.open(path)
    (directory / path.parent.name).mkdir(parents=True, exist_ok=True)
    size = round(image.width * 1080 / image.height), 1080
    image.resize(size, Image.Resampling.NEAREST).save(directory / path.parent.name / path.name)


@cache_directory
def replicate_sequences(directory, source, copy_count):
    """Hard-link each sequence of `source` under `copy_count` names."""
    for path in source.glob("*/*.png"):
        for copy_index in range(copy_count):
            sequence_directory = directory / f"{path.parent.name}-{copy_index}"
            sequence_directory.mkdir(parents=True, exist_ok=True)
            os.link(path, sequence_directory / path.name)


@cache_directory
def loop_sequence(directory, sequence_directory, frame_count):
    """Hard-link the frames in `sequence_directory` cyclically into `frame_count` frames."""
    paths = sorted(sequence_directory.glob("*.png"))
    (directory / "long").mkdir(parents=True)
    for frame_index in range(frame_count):
        os.link(paths[frame_index % len(paths)], directory / "long" / f"{frame_index:05}.png")


@cache_directory
def create_disks(directory, row_offset):
    """Create one sequence with 200 disks, shifted up by `row_offset` pixels."""
    rows, columns = np.indices((480, 860))
    for frame_index in range(20):
        y, x = rows + row_offset, columns + frame_index
        is_inside = (y % 48 - 24) ** 2 + (x % 43 - 21) ** 2 < 17**2
        labels = np.where(is_inside, 1 + y // 48 % 10 * 20 + x // 43 % 20, 0)
        write_labels(directory / "disks" / f"{frame_index:05}.png", labels.astype(np.uint8))


@cache_directory
def create_noise(directory, seed):
    rng = np.random.default_rng(seed)
    for sequence_index, frame_index in np.ndindex(4, 100):
        path = directory / f"noise{sequence_index}" / f"{frame_index:05}.png"
        write_labels(path, rng.integers(0, 2, (480, 854), np.uint8))


WRITER_BY_ENCODING = {
    **dict.fromkeys(("palette", "palette 4-bit", "grey 16-bit", "VOC RGB"), saving.save_videos),
    **dict.fromkeys(("palette BMP", "TIFF", "npy a frame"), saving.save_videos),
    **dict.fromkeys(
        ("npy", "npy, time last", "npz", "mat, cells", "mat v7.3, cells"), saving.save_stacks
    ),
    **dict.fromkeys(("1-bit", "JPEG"), saving.save_objects),
    "SA-V": lambda root, videos, _: saving.save_sav(root, videos),
}


@cache_directory
def convert_masks(directory, source, sequence_names, encoding):
    videos = {
        name: np.stack([Image.open(path) for path in sorted((source / name).glob("*.png"))])
        for name in sequence_names
    }
    WRITER_BY_ENCODING[encoding](directory, videos, encoding)
