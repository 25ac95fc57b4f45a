"""Writes a synthetic dataset's files, and checks whether they match its scenes."""

from pathlib import Path
from typing import NamedTuple

from vosboard import synthetic
from vosboard.config.dataset import Dataset
from vosboard.config.synthetic import Scene
from vosboard.errors import VosboardError
from vosboard.hashing import compute_digest, compute_file_digest
from vosboard.output_directory import replace_directory
from vosboard.parallel import Pool

TRUTH_DIRECTORY, FRAMES_DIRECTORY = "Annotations", "JPEGImages"

_DIGEST_FILE = ".scenes"


class _Task(NamedTuple):
    dataset_id: str
    name: str
    scene: Scene
    data_dir: Path
    output_directory: Path


def has_source_images(dataset: Dataset, data_dir: Path) -> bool:
    """Return whether the backgrounds and sprites that the scenes name exist."""
    return all(path.is_file() for path in _list_source_images(dataset, data_dir))


def is_generated(dataset: Dataset, data_dir: Path, output_directory: Path) -> bool:
    digest_path = output_directory / _DIGEST_FILE
    return (
        digest_path.is_file()
        and has_source_images(dataset, data_dir)
        and digest_path.read_text() == compute_scene_digest(dataset, data_dir)
        and all(
            len(list((output_directory / subdirectory / name).glob("*.png"))) == scene.length
            for name, scene in dataset.synthetic.items()
            for subdirectory in (TRUTH_DIRECTORY, FRAMES_DIRECTORY)
        )
    )


def generate_dataset(
    dataset_id: str, dataset: Dataset, data_dir: Path, output_directory: Path, pool: Pool
) -> None:
    with replace_directory(output_directory, "synth") as staging_directory:
        tasks = [
            _Task(dataset_id, *named_scene, data_dir.absolute(), staging_directory)
            for named_scene in dataset.synthetic.items()
        ]
        pool.map(_write_task_scene, tasks, f"Generating {dataset_id}")
        (staging_directory / _DIGEST_FILE).write_text(compute_scene_digest(dataset, data_dir))


def _write_task_scene(task: _Task) -> None:
    from vosboard.synthetic.generate import write_scene

    try:
        write_scene(
            task.scene,
            task.data_dir,
            task.output_directory / FRAMES_DIRECTORY / task.name,
            task.output_directory / TRUTH_DIRECTORY / task.name,
        )
    except VosboardError as error:
        raise error.add_location(f"{task.dataset_id}, scene {task.name}") from error


def _list_source_images(dataset: Dataset, data_dir: Path) -> list[Path]:
    return [data_dir / file for scene in dataset.synthetic.values() for file in scene.files]


def compute_scene_digest(dataset: Dataset, data_dir: Path) -> str:
    """Return a digest of all that the generated pixels depend on."""
    image_digests = [compute_file_digest(path) for path in _list_source_images(dataset, data_dir)]
    return compute_digest(synthetic.VERSION, dataset.synthetic, image_digests)
