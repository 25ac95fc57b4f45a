"""A workspace: its directories, its lock, and its config files by id."""

import glob
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple, Self

from vosboard.atomic import write_atomically
from vosboard.config.dataset import Dataset, Leaderboard, resolve_data_path
from vosboard.config.protocol import Protocol
from vosboard.config.yaml_io import load_yaml
from vosboard.errors import VosboardError, require_known
from vosboard.masks.patterns import get_pattern_root, is_pattern
from vosboard.metrics.catalog import BUILTIN_METRICS

type PathLike = str | os.PathLike[str]
type ConfigKind = Literal["datasets", "protocols"]

YAML_SUFFIXES = (".yaml", ".yml")

_PACKAGE = Path(__file__).parents[1]
_LEADERBOARD_FILE = "configs/leaderboard.yaml"

PRESETS = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parents[1]
"""The built-in workspace: a wheel's copy of the repository's files, or the repository."""


class ManifestPaths(NamedTuple):
    committed: Path
    private: Path
    preset: Path | None
    """The built-in manifest, unless the workspace defines the dataset itself."""


@dataclass(frozen=True)
class Workspace:
    """It lists its config files once, so each command opens a new instance."""

    root: Path
    data_dir: Path
    """The data directory, to which the paths in a dataset's YAML are relative."""
    entries: Path | None = None
    """A directory that replaces `submissions`, such as a pull request's."""

    @classmethod
    def open(cls, root: PathLike | None = None, data_dir: PathLike | None = None) -> Self:
        """Open `root`. The default is the enclosing workspace, or else the current directory."""
        if root is None:
            cwd = Path.cwd()
            enclosing = None if (cwd / "configs").is_dir() else find_enclosing_workspace(cwd)
            root = os.path.relpath(enclosing or cwd)
        elif not Path(root).is_dir():
            raise VosboardError(
                f"The workspace {root} doesn't exist. Check the path.", code="not_found"
            )
        data_dir = data_dir or os.environ.get("VOSBOARD_DATA")
        if data_dir and not Path(data_dir).expanduser().is_dir():
            raise VosboardError(
                f"The data directory {data_dir} doesn't exist. Check `data_dir` or VOSBOARD_DATA.",
                code="not_found",
            )
        return cls(Path(root), Path(data_dir or Path(root, "datasets")).expanduser())

    @property
    def has_config(self) -> bool:
        return (self.root / _LEADERBOARD_FILE).is_file()

    @property
    def uses_preset_boards(self) -> bool:
        """Whether `root` has no boards, so that the built-in submissions and results are used."""
        return not (
            self.has_config
            or (self.private_directory / "lock").exists()
            or (self.root / "leaderboard/results").is_dir()
            or any(self.root.glob("submissions/*/submission.yaml"))
        )

    @property
    def submissions_directory(self) -> Path:
        return self.entries or (PRESETS if self.uses_preset_boards else self.root) / "submissions"

    @property
    def results_directory(self) -> Path:
        return (PRESETS if self.uses_preset_boards else self.root) / "leaderboard" / "results"

    @property
    def site_directory(self) -> Path:
        return self.root / "leaderboard" / "site"

    @property
    def private_directory(self) -> Path:
        """Holds caches, and the files that the publish levels exclude from the repository."""
        return self.root / ".vosboard"

    def get_manifest_paths(self, dataset_id: str) -> ManifestPaths:
        relative_path = Path("configs", "datasets", f"{dataset_id}.manifest.json")
        return ManifestPaths(
            self.root / relative_path,
            self.private_directory / "manifests" / f"{dataset_id}.json",
            None if dataset_id in self.list_local_datasets() else PRESETS / relative_path,
        )

    def list_local_datasets(self) -> list[str]:
        """Return the ids of the datasets that the workspace defines, without the presets."""
        return list(self._config_paths[self.root, "datasets"])

    def list_committed_boards(self) -> list[str]:
        """Return the dataset ids that have records or a manifest in the repository."""
        with_records = {path.name for path in self.results_directory.glob("[!.]*/")}
        manifest_paths = self.root.glob("configs/datasets/*.manifest.json")
        with_manifest = {path.name.removesuffix(".manifest.json") for path in manifest_paths}
        return sorted(with_records | with_manifest)

    def list_configs(self, kind: ConfigKind) -> dict[str, Path]:
        """Return the YAML files by id. A workspace's file overrides a preset with the same id."""
        return self._config_paths[PRESETS, kind] | self._config_paths[self.root, kind]

    @cached_property
    def _config_paths(self) -> dict[tuple[Path, str], dict[str, Path]]:
        return {
            (root, kind): _list_yaml_files(root / "configs" / kind)
            for root in (PRESETS, self.root)
            for kind in ("datasets", "protocols")
        }

    def load_dataset(self, id_or_path: str | Path) -> Dataset:
        """Return the config of a dataset id (a `str`) or of a YAML file (a `Path`)."""
        path = id_or_path
        if isinstance(path, str):
            require_known("dataset", path, self.list_configs("datasets"))
            path = self.list_configs("datasets")[path]
        config = load_yaml(path, Dataset)
        protocol_ids = self.list_configs("protocols")
        require_known("protocol", config.protocol, protocol_ids, f"{path}: protocol")
        return config

    def load_protocol(self, id_or_path: str) -> Protocol:
        """Return a protocol by its id, or from a YAML file."""
        paths = self.list_configs("protocols")
        if not id_or_path.endswith(YAML_SUFFIXES):
            require_known("protocol", id_or_path, paths)
        path = paths.get(id_or_path, Path(id_or_path))
        protocol = load_yaml(path, Protocol)
        for key in "columns", "extra_metrics":
            for metric_name in getattr(protocol, key):
                BUILTIN_METRICS.find(metric_name, f"{path}: {key}")
        return protocol

    @cached_property
    def leaderboard_config(self) -> Leaderboard:
        path = self.root / _LEADERBOARD_FILE
        config = load_yaml(path, Leaderboard) if path.exists() else Leaderboard()
        for dataset_id in config.boards:
            require_known("dataset", dataset_id, self.list_configs("datasets"), f"{path}: boards")
        return config

    def overlaps_truth(self, path: Path) -> bool:
        """Return whether `path` equals, contains or is inside the truth of any dataset."""
        prefix = os.path.join(os.path.realpath(path), "")
        return any(
            truth_prefix.startswith(prefix) or prefix.startswith(truth_prefix)
            for truth_prefix in self._truth_prefixes
        )

    @cached_property
    def _truth_prefixes(self) -> set[str]:
        """The real path of every truth and motion file, each with a trailing separator."""
        paths: set[Path] = set()
        for dataset_id in self.list_configs("datasets"):
            with suppress(VosboardError):  # An invalid config is reported with its board.
                config = self.load_dataset(dataset_id)
                for pattern in filter(None, (config.truth, config.motion)):
                    matches = _expand_pattern(resolve_data_path(self.data_dir, pattern))
                    paths.update(map(Path.resolve, matches))
        return {os.path.join(path, "") for path in paths - {self.data_dir.resolve()}}

    def require_existing(self) -> None:
        if not ((self.root / "configs").is_dir() or (self.root / "submissions").is_dir()):
            raise VosboardError(
                f"{self.root.absolute()} is not a workspace: it has no configs or submissions "
                "directory. Change to a workspace, or create one with `vosboard init DIR`.",
                code="not_a_workspace",
            )

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Allow one writer at a time. The operating system releases the lock if its holder dies."""
        from filelock import FileLock, Timeout

        self.require_existing()
        self.private_directory.mkdir(exist_ok=True)
        lock = FileLock(self.private_directory / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logging.getLogger("vosboard").warning("Waiting for another vosboard in this workspace.")
            lock.acquire()
        try:
            write_atomically(self.private_directory / ".gitignore", b"*\n")
            yield
        finally:
            lock.release()


def find_enclosing_workspace(path: Path) -> Path | None:
    """Return the nearest ancestor of `path` that is a workspace."""
    parents = path.absolute().parents
    return next((parent for parent in parents if (parent / _LEADERBOARD_FILE).is_file()), None)


def _list_yaml_files(directory: Path) -> dict[str, Path]:
    names = sorted(os.listdir(directory)) if directory.is_dir() else []
    return {
        name.rpartition(".")[0]: directory / name
        for name in names
        if name.endswith(YAML_SUFFIXES) and not name.startswith(".")
    }


def _expand_pattern(pattern: Path) -> list[Path]:
    """Return the existing paths that contain the matches of a path or a pattern."""
    root = get_pattern_root(pattern)
    if not is_pattern(pattern) or not root.is_dir():
        return [root] if root.exists() else []
    # Stop before the first part that varies by frame, to avoid listing every file.
    parts = takewhile(
        lambda part: not re.search(r"\{frame|\*", part), pattern.relative_to(root).parts
    )
    # Unlike `match_path`, glob skips an unreadable directory and still yields the others.
    glob_parts = [re.sub(r"\{[^{}]*\}", "*", glob.escape(part)) for part in parts]
    return list(root.glob("/".join(glob_parts))) if glob_parts else [root]
