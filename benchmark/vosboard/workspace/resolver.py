"""A dataset in a workspace: found by its id or path, and generated if it is synthetic."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from vosboard.config.dataset import Dataset
from vosboard.config.reading import TruthReading
from vosboard.datasets.loaders.recognising import require_no_benchmark
from vosboard.errors import VosboardError, require_known, suggest_name
from vosboard.masks.patterns import is_pattern, pattern_root
from vosboard.metrics.catalog import METRICS, metric, register, stored_metrics
from vosboard.metrics.causes import CAUSES
from vosboard.parallel import Pool
from vosboard.scoring.evaluation import Benchmark
from vosboard.synthetic import files as synthesis
from vosboard.workspace.workspace import PathLike, Workspace

if TYPE_CHECKING:  # `score` starts sooner without these.
    from vosboard.records.survey import Surveyed
    from vosboard.workspace.store import Store


@dataclass(frozen=True)
class DatasetOverrides:
    """What a user may say on top of a dataset's YAML."""

    protocol: str | None = None
    split: str | None = None
    sequences: Sequence[str] | None = None
    reading: TruthReading | None = None

    def applied_to(self, dataset: Dataset) -> Dataset:
        """Return the dataset with these choices. Of its reading, only the stated keys change."""
        changes: dict[str, object] = {"protocol": self.protocol} if self.protocol else {}
        if self.split:
            changes |= {"split": self.split, "sequences": ()}
        if self.reading:
            changes["reading"] = dataset.reading.updated(self.reading)
        return dataset.model_copy(update=changes)


@dataclass(kw_only=True)
class Source(Benchmark):
    workspace: Workspace
    may_write: bool = False
    """Whether generated data and caches may go in the workspace."""
    own_metrics: dict[str, str] = field(default_factory=dict)
    """The id of each of the maintainer's own metrics, by its `module:name`."""
    absent_metrics: dict[str, str] = field(default_factory=dict)
    """For those of them whose code isn't on this machine, the error that says so."""
    _scratch: list[TemporaryDirectory[str]] = field(default_factory=list)

    @classmethod
    def open(
        cls,
        workspace: Workspace,
        name: PathLike,
        pool: Pool,
        choices: DatasetOverrides | None = None,
    ) -> Source:
        """Open a dataset by its id, by its YAML file, or by a path to true masks."""
        choices = choices or DatasetOverrides()
        known, path = workspace.configs("datasets"), Path(name).expanduser()
        file: Path | None = None
        if isinstance(name, str) and name in known:
            file = known[name]
        elif not (path.exists() or is_pattern(path)):
            advice = suggest_name(str(name), known) if len(path.parts) == 1 else "Check the path."
            raise VosboardError(f"'{name}' is neither a dataset nor a path that exists. {advice}")
        elif path.suffix in (".yaml", ".yml"):
            file = path
        bare = Dataset.model_construct(truth=str(path), publish="frames")
        dataset = choices.applied_to(workspace.load_dataset(file) if file else bare)
        source = cls(
            workspace=workspace,
            id=str(name) if str(name) in known else Path(os.path.abspath(pattern_root(path))).stem,
            dataset=dataset,
            protocol=workspace.protocol(dataset.protocol),
            data_dir=workspace.data_dir,
            pool=pool,
            is_path=not file,
            only=choices.sequences,
        )
        source._resolve_metrics(file or path)
        if not file and not choices.protocol:
            require_no_benchmark(path)
        if not file and not choices.protocol and source.looks_like_davis:
            raise VosboardError(
                f"{name} looks like DAVIS, which no paper scores under the default protocol. Add "
                "--protocol davis-2016, davis-2017 or davis-2017-unsupervised (or plain, if meant)."
            )
        return source

    @classmethod
    def of_dataset(cls, workspace: Workspace, dataset_id: str, pool: Pool) -> Source:
        """Open a dataset by its id alone."""
        require_known("dataset", dataset_id, workspace.configs("datasets"))
        return cls.open(workspace, dataset_id, pool)

    @cached_property
    def store(self) -> Store:
        from vosboard.workspace.store import Store

        return Store(self.workspace, self.id)

    @cached_property
    def stored_digest(self) -> str:
        """A digest of the truth's files as they are."""
        from vosboard.records.survey import stored_digest

        return stored_digest(self)

    @cached_property
    def surveyed(self) -> dict[str, Surveyed]:
        """What each sequence of the truth holds, and its digest."""
        from vosboard.records.survey import survey

        cache = self.workspace.local / "truth" / f"{self.id}.json"
        return survey(self, self.stored_digest, cache, may_write=self.may_write)

    @cached_property
    def metric_versions(self) -> dict[str, int]:
        """The metrics that the board's records hold, which include the causes of lost J."""
        return {key: METRICS[key].version for key in stored_metrics([*self.metrics, *CAUSES])}

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The rules of scoring, as records state them."""
        return {
            "protocol": self.protocol.switches(),
            "penalties": self.dataset.penalties.model_dump(),
        }

    @property
    def available(self) -> bool:
        if self.dataset.synthetic:
            return synthesis.has_pictures(self.dataset, self.workspace.data_dir)
        return super().available

    @property
    def has_files(self) -> bool:
        """Whether the truth depends on any file besides the dataset's YAML."""
        scenes = self.dataset.synthetic.values()
        return not scenes or any(scene.files for scene in scenes)

    @property
    def truth_pattern(self) -> str:
        if self.dataset.synthetic:
            return str(self._generated / synthesis.TRUTH)
        return super().truth_pattern

    @property
    def frames_pattern(self) -> str | None:
        if self.dataset.synthetic and not self.dataset.frames:
            return str(self._generated / synthesis.FRAMES)
        return super().frames_pattern

    @cached_property
    def _generated(self) -> Path:
        data_dir, out = self.workspace.data_dir, self.workspace.root / "datasets" / self.id
        if not synthesis.is_generated(self.dataset, data_dir, out):
            if not self.may_write:
                self._scratch.append(TemporaryDirectory(prefix="vosboard-"))
                out = Path(self._scratch[-1].name, self.id)
            synthesis.generate(self.id, self.dataset, data_dir, out, self.pool)
        return out

    def _resolve_metrics(self, file: Path) -> None:
        """Turn the dataset's names of metrics into ids, with the protocol's as the defaults."""
        dataset, stated = self.dataset, self.dataset.model_fields_set
        columns = dataset.columns if "columns" in stated else self.protocol.columns
        rank_by = dataset.rank_by if "rank_by" in stated else self.protocol.columns[0]
        for given in (*dataset.metrics, rank_by, *columns):
            if ":" in given and given not in self.own_metrics:
                self.own_metrics[given] = self._own_metric(given, file)

        def id_of(given: str, key: str) -> str:
            return self.own_metrics.get(given) or metric(given, f"{file}: {key}").id

        resolved = {
            "metrics": tuple(id_of(one, "metrics") for one in dataset.metrics),
            "rank_by": id_of(rank_by, "rank_by"),
            "columns": tuple(id_of(one, "columns") for one in columns),
        }
        self.dataset = dataset.model_copy(update=resolved)

    def _own_metric(self, given: str, file: Path) -> str:
        """Import a maintainer's metric. Where that fails, the manifest's description stands in."""
        from vosboard.metrics.stand_ins import stand_in
        from vosboard.records.manifest import read_manifest

        module = given.partition(":")[0].removesuffix(".py").partition(".")[0]
        is_beside = (file.parent / f"{module}.py").exists() or (file.parent / module).is_dir()
        try:
            return metric(given, file, file.parent if is_beside else self.workspace.root).id
        except VosboardError as error:
            for path in filter(None, self.workspace.manifest_paths(self.id)):
                if (manifest := read_manifest(path)) and given in manifest.own_metrics:
                    self.absent_metrics[given] = str(error)
                    return register(stand_in(manifest.own_metrics[given], str(error))).id
            raise VosboardError(f"{file}: {error}") from error
