"""Creates a workspace, with the demo board or with a dataset inferred from a truth's directory."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vosboard.atomic import write_atomically
from vosboard.config.base import Model, is_id
from vosboard.config.dataset import PUBLISH_LEVELS, Dataset, Leaderboard, Publish
from vosboard.config.fusion import FusionSettings
from vosboard.config.protocol import DEFAULT_PROTOCOL_ID, Protocol
from vosboard.config.submission import Submission
from vosboard.config.yaml_io import dump_yaml
from vosboard.datasets.images import find_frames_pattern
from vosboard.datasets.loaders import has_davis_layout, require_no_benchmark
from vosboard.datasets.model import Truth
from vosboard.datasets.sidecars import find_image_sets
from vosboard.errors import (
    VosboardError,
    format_count,
    format_truncated_list,
    require_known,
    suggest_argument,
)
from vosboard.parallel import Pool
from vosboard.scoring.validation import create_nothing_to_score_error
from vosboard.workspace.context import BoardContext
from vosboard.workspace.git import add_ignore_patterns, ignore_private_path
from vosboard.workspace.manifests import create_manifest, publish_manifest, summarize_truth
from vosboard.workspace.resolver import DatasetOverrides, resolve_dataset
from vosboard.workspace.submissions import SUBMISSION_FILE, load_submissions
from vosboard.workspace.workspace import PRESETS, Workspace

SCHEMAS: dict[str, type[Model]] = {
    "dataset": Dataset,
    "protocol": Protocol,
    "submission": Submission,
    "leaderboard": Leaderboard,
    "fusion": FusionSettings,
}

_TEMPLATE_DIRECTORY = Path(__file__).with_name("starter")
_COPIED_TEMPLATES = {
    ".github/workflows/leaderboard.yml": "workflow.yml",
    ".vscode/settings.json": "settings.json",
    "README.md": "README.md",
}
_DEMO_ID = "taxi-in-garden"
_IGNORE_PATTERNS = ("/.vosboard/", "/datasets/*", "/leaderboard/site/", ".*unfinished")
_GENERIC_NAME = re.compile(
    r"annotations?.*|ground.?truth|truth|gt|masks|labels|\d+p|full-res.*", re.IGNORECASE
)


def create_demo_workspace(root: Path) -> str:
    """Create a workspace with the demo board, and return the id of its first board.

    In an existing workspace, this only restores the starter files that are missing.
    """
    workspace = Workspace(root, root / "datasets")
    if not workspace.has_config:
        _write_missing_files(root, _read_demo_files() | _create_starter_files(_DEMO_ID))
        return _DEMO_ID
    board_id, *_ = *workspace.leaderboard_config.boards, *workspace.list_local_datasets(), _DEMO_ID
    if not _write_missing_files(root, _create_starter_files(board_id)):
        raise VosboardError(
            f"{root} is a workspace already.",
            suggest_argument("To add a dataset to it", "truth"),
            code="workspace_exists",
        )
    return board_id


def add_dataset(
    root: Path,
    truth_path: Path,
    dataset_id: str | None,
    publish: Publish,
    overrides: DatasetOverrides,
    pool: Pool,
) -> str:
    """Add a dataset for `truth_path`, creating the workspace if necessary, and return its id."""
    if not truth_path.exists():
        raise VosboardError(f"{truth_path} doesn't exist. Check the path.", code="not_found")
    require_known("publish level", publish, PUBLISH_LEVELS)
    workspace = Workspace(root, root / "datasets")
    dataset_id = _choose_dataset_id(workspace, dataset_id, truth_path)
    files = {} if workspace.has_config else _create_starter_files(dataset_id)
    dataset_yaml = _format_dataset_yaml(workspace, truth_path, publish, overrides, pool)
    _write_missing_files(
        root, {f"configs/datasets/{dataset_id}.yaml": dataset_yaml.encode()} | files
    )
    if not truth_path.resolve().is_relative_to(workspace.data_dir.resolve()):
        ignore_private_path(root, truth_path)
    workspace = replace(workspace)  # A workspace lists its configs only once.
    with workspace.acquire_lock():
        context = BoardContext.open_for_writing(workspace, dataset_id, pool)
        publish_manifest(context, create_manifest(context, summarize_truth(context)))
    return dataset_id


def format_json_schema(kind: str) -> str:
    return json.dumps(SCHEMAS[kind].model_json_schema(), indent=1, ensure_ascii=False) + "\n"


def _write_missing_files(root: Path, files: dict[str, bytes]) -> bool:
    """Write the `files` that don't exist, complete .gitignore, and return whether any changed."""
    missing_names = [name for name in files if not os.path.lexists(root / name)]
    for name in missing_names:
        write_atomically(root / name, files[name])
    for name in ("submissions", "datasets"):
        if not os.path.lexists(root / name):
            (root / name).mkdir()
    return add_ignore_patterns(root, _IGNORE_PATTERNS) or bool(missing_names)


def _create_starter_files(board_id: str) -> dict[str, bytes]:
    template = (_TEMPLATE_DIRECTORY / "leaderboard.yaml").read_text("utf-8")
    config = template.format(title=Leaderboard().title, board=board_id)
    return {
        **{
            name: (_TEMPLATE_DIRECTORY / template_name).read_bytes()
            for name, template_name in _COPIED_TEMPLATES.items()
        },
        **{f"configs/schemas/{kind}.json": format_json_schema(kind).encode() for kind in SCHEMAS},
        "configs/leaderboard.yaml": config.encode(),
    }


def _read_demo_files() -> dict[str, bytes]:
    """Return the demo dataset and its entries, without their results on other boards."""
    paths, files = list(PRESETS.glob(f"configs/datasets/{_DEMO_ID}.*")), {}
    for method, submission in load_submissions(Workspace(PRESETS, PRESETS)).valid.items():
        if result := submission.results.get(_DEMO_ID):
            demo_submission = submission.model_copy(update={"results": {_DEMO_ID: result}})
            files[f"submissions/{method}/{SUBMISSION_FILE}"] = dump_yaml(demo_submission).encode()
            if result.masks:
                masks_path = PRESETS / "submissions" / method / result.masks
                paths += filter(Path.is_file, [masks_path, *masks_path.rglob("*")])
    return files | {path.relative_to(PRESETS).as_posix(): path.read_bytes() for path in paths}


def _choose_dataset_id(workspace: Workspace, requested_id: str | None, truth_path: Path) -> str:
    """Validate `requested_id`, or without one derive an unused id from `truth_path`."""
    if requested_id is None:
        name, existing_ids = _derive_dataset_name(truth_path), workspace.list_configs("datasets")
        numbered_ids = (f"{name}-{number}" for number in range(2, len(existing_ids) + 3))
        return next(
            candidate
            for candidate in (name, f"{name}-local", *numbered_ids)
            if candidate not in existing_ids and is_id(candidate)
        )
    if not is_id(requested_id):
        raise VosboardError(
            f"'{requested_id}' can't be a dataset's id. Use up to 80 letters, digits and . _ + -, "
            "starting with a letter or digit, that make a file name on Windows too.",
            code="invalid_id",
        )
    if requested_id.lower() in map(str.lower, workspace.list_local_datasets()):
        raise VosboardError(
            f"{workspace.root} has a dataset '{requested_id}' already. Choose another `id`.",
            code="dataset_exists",
        )
    return requested_id


def _derive_dataset_name(truth_path: Path) -> str:
    """Return a slug of the last part of the path that isn't a generic name like `Annotations`."""
    path = Path(os.path.abspath(truth_path))
    names = [path.stem if path.is_file() else path.name, *reversed(path.parent.parts)][:3]
    name = next((name for name in names if not _GENERIC_NAME.fullmatch(name)), names[0])
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:60] or "dataset"


def _format_dataset_yaml(
    workspace: Workspace,
    truth_path: Path,
    publish: Publish,
    overrides: DatasetOverrides,
    pool: Pool,
) -> str:
    val_splits = (
        name for name in reversed(find_image_sets(truth_path)) if Path(name).name == "val"
    )
    split = overrides.split or next(val_splits, None)
    protocol = overrides.protocol or DEFAULT_PROTOCOL_ID
    dataset = resolve_dataset(
        workspace, truth_path, replace(overrides, protocol=protocol, split=split), pool=pool
    )
    if not overrides.protocol:
        require_no_benchmark(dataset.truth_files)
    summary = summarize_truth(BoardContext(workspace, dataset, pool))
    sequences = [sequence.manifest for sequence in summary.values()]
    if not (object_count := sum(len(sequence.objects) for sequence in sequences)):
        raise create_nothing_to_score_error(truth_path)
    if has_davis_layout(dataset.truths) and not overrides.protocol:
        protocol = "davis-2016" if object_count == len(sequences) else "davis-2017"
    counts = (
        format_count(len(sequences), "sequence"),
        format_count(sum(len(sequence.frames) for sequence in sequences), "frame"),
        format_count(object_count, "object"),
    )
    sizes = sorted({f"{sequence.width}x{sequence.height}" for sequence in sequences})
    columns = workspace.load_protocol(protocol).columns
    if not dataset.protocol.loader:
        truth_path = _find_sequences_directory(truth_path, dataset.truths)
    frames_path = find_frames_pattern(dataset.truths[0])
    frames = frames_path and _format_data_path(frames_path, workspace)
    reading = dataset.config.reading.model_dump(mode="json", exclude_defaults=True)
    template = (_TEMPLATE_DIRECTORY / "dataset.yaml").read_text("utf-8")
    return template.format(
        summary=f"{', '.join(counts)}, at {format_truncated_list(sizes)}",
        truth=_format_yaml_line("truth", _format_data_path(truth_path, workspace), ""),
        frames=_format_yaml_line("frames", frames, "my-dataset/JPEGImages"),
        split=_format_yaml_line("split", split, "val"),
        reading=_format_yaml_line("reading", reading, "{values: ids}"),
        protocol=protocol,
        protocols=", ".join(workspace.list_configs("protocols")),
        rank_by=columns[0],
        columns=", ".join(columns),
        levels="\n".join(f"#   {level}: {text}" for level, text in PUBLISH_LEVELS.items()),
        publish=publish,
    )


def _find_sequences_directory(truth_path: Path, truths: Sequence[Truth]) -> Path:
    """Return the directory under `truth_path` that has all sequences, or else `truth_path`."""
    locations = {truth.name: Path(truth.location) for truth in truths}
    parents = {path.parent for name, path in locations.items() if path.name == name}
    is_unique = (
        truth_path.is_dir() and len(parents) == 1 and min(parents).is_relative_to(truth_path)
    )
    return min(parents) if is_unique else truth_path


def _format_yaml_line(key: str, value: object, example: str) -> str:
    return f"{key}: {json.dumps(value, ensure_ascii=False)}" if value else f"# {key}: {example}"


def _format_data_path(path: Path, workspace: Workspace) -> str:
    """Return `path` relative to the data directory if it is inside it, or else as absolute."""
    path, data_directory = Path(os.path.abspath(path)), os.path.abspath(workspace.data_dir)
    is_inside = path.is_relative_to(data_directory)
    return (path.relative_to(data_directory) if is_inside else path).as_posix()
