"""A dataset on this machine: its config, its protocol, and its lazily listed truth."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from vosboard.config.dataset import Dataset, resolve_data_path
from vosboard.config.manifest import Manifest
from vosboard.config.protocol import Protocol
from vosboard.config.reading import MaskReading, TruthReading
from vosboard.datasets import images
from vosboard.datasets.loaders import get_loader
from vosboard.datasets.loaders.base import (
    SUBSET_OPTION,
    Loader,
    TruthListing,
    create_missing_metadata_error,
    create_prompt_placeholders,
    create_prompts_only_error,
    find_davis_annotations,
    find_split_directory,
    find_subdirectory,
    get_frames_pattern,
)
from vosboard.datasets.model import Estimate, Truth
from vosboard.datasets.sidecars import (
    IMAGE_SETS,
    find_image_sets,
    parse_sequence_list,
    read_image_set,
    read_motion,
    read_text_file,
)
from vosboard.errors import VosboardError, format_truncated_list, require_known
from vosboard.masks.clips import RgbClip
from vosboard.masks.io.filesystem import Directory
from vosboard.masks.layout import SequenceFinder
from vosboard.masks.patterns import SEQUENCE_PLACEHOLDER, PathMatches, get_pattern_root, match_path
from vosboard.masks.sequence import AlignedTracks, Track, sort_naturally
from vosboard.metrics.catalog import BUILTIN_METRICS, MetricLike, MetricSet


@dataclass(frozen=True, kw_only=True)
class ResolvedDataset:
    """A dataset with its ids and paths resolved. No file is listed until it is needed."""

    id: str
    config: Dataset
    protocol: Protocol
    metric_set: MetricSet = BUILTIN_METRICS
    data_directory: Path
    is_path: bool = False
    """Whether it was given as a path to true masks, and has no YAML file."""
    selected_sequences: Sequence[str] | None = None
    """The subset of its sequences to use. None means all."""
    manifest: Manifest | None = None
    """If set, it provides `known_truths` when the truth is not available."""
    custom_metric_ids: Mapping[str, str] = field(default_factory=dict)
    """The id of each custom metric in `config`, by its `module:name`."""
    metric_import_errors: Mapping[str, str] = field(default_factory=dict)
    """By `module:name`, the import error of each custom metric that has a placeholder."""
    get_synthetic_directories: Callable[[], tuple[Path, Path]] | None = None
    """Returns the truth and frames directories of `config.synthetic`, generating them once."""

    @property
    def loader(self) -> Loader[Any]:
        return get_loader(self.protocol.loader)

    @property
    def scoring_settings(self) -> dict[str, Any]:
        """The settings that determine scores, as records store them."""
        return {
            "protocol": self.protocol.get_scoring_settings(),
            "penalties": self.config.penalties.model_dump(),
        }

    @property
    def default_metric_ids(self) -> list[str]:
        """The metrics that are reported if the caller names none."""
        config = self.config
        return self.metric_set.get_default_ids(
            [*self.protocol.reported_metric_ids, *config.metrics, *config.displayed_metrics]
        )

    @property
    def column_metric_ids(self) -> list[str]:
        """The protocol's columns, the ranking metric, and the metrics that `config` adds."""
        names = [*self.protocol.columns, self.config.rank_by, *self.config.metrics]
        return list(dict.fromkeys(self.metric_set.find(name).id for name in names))

    def resolve_metrics(
        self, metrics: MetricLike | Iterable[MetricLike] | None
    ) -> tuple[Self, list[str]]:
        """Return this dataset with any custom `metrics` in its `metric_set`, and their ids."""
        metric_set, metric_ids = self.metric_set.resolve(
            metrics, all_ids=self.default_metric_ids, column_ids=self.column_metric_ids
        )
        is_unchanged = metric_set == self.metric_set
        dataset = self if is_unchanged else replace(self, metric_set=metric_set)
        return dataset, metric_ids or self.default_metric_ids

    def resolve_path(self, path: str) -> Path:
        """Resolve a path from `config` against the data directory."""
        return resolve_data_path(self.data_directory, path)

    @property
    def _truth_pattern(self) -> Path:
        if self.config.synthetic and self.get_synthetic_directories:
            return self.get_synthetic_directories()[0]
        assert self.config.truth
        return Path(self.config.truth) if self.is_path else self.resolve_path(self.config.truth)

    @property
    def truth_root(self) -> Path:
        """The file or directory that contains all of the truth."""
        return get_pattern_root(self._truth_pattern)

    @property
    def frames_pattern(self) -> Path | None:
        """The directory or pattern of the video frames, if `config` has or generates them."""
        if self.config.frames:
            return self.resolve_path(self.config.frames)
        if self.config.synthetic and self.get_synthetic_directories:
            return self.get_synthetic_directories()[1]
        return None

    @property
    def has_files(self) -> bool:
        """Whether the truth depends on any file besides the dataset's YAML."""
        scenes = self.config.synthetic.values()
        return not scenes or any(scene.files for scene in scenes)

    @property
    def is_available(self) -> bool:
        """Whether the truth is on this machine, or can be generated. It generates nothing."""
        if scenes := self.config.synthetic.values():
            paths = (self.data_directory / file for scene in scenes for file in scene.files)
            return all(path.is_file() for path in paths)
        return self.truth_root.exists()

    @property
    def unavailable_message(self) -> str:
        """The message for a user who doesn't have the truth."""
        subject = "images are" if self.config.synthetic else f"truth ({self.truth_root}) is"
        return (
            f"{self.id}: its {subject} not here. {self.config.download or 'Put it there.'} "
            "`data_dir` (--data-dir) names another data directory."
        )

    @property
    def truths(self) -> list[Truth]:
        """The selected sequences. It is an error if their masks are withheld or unavailable."""
        if error := self._listing[0].scoring_error:
            raise error
        return self.known_truths

    @cached_property
    def known_truths(self) -> list[Truth]:
        """Like `truths`, but allows placeholders from a download's prompts or from `manifest`."""
        listing, _ = self._listing
        motion = None
        if self.config.motion:
            motion = (
                {} if listing.scoring_error else read_motion(self.resolve_path(self.config.motion))
            )
        return [
            replace(
                truth,
                loader_id=self.protocol.loader,
                estimate_groups=self.loader.estimate_groups,
                motion=None if motion is None else motion.get(truth.name, {}),
            )
            for truth in listing.truths
        ]

    @cached_property
    def excluded_sequences(self) -> frozenset[str]:
        """The names of its sequences that are not among `selected_sequences`."""
        if not self.selected_sequences:
            return frozenset()
        _, all_names = self._listing
        return frozenset(all_names).difference(self.selected_sequences)

    @cached_property
    def listed_sequences(self) -> list[str] | None:
        """The names of its sequences, if `config` lists them or names a list."""
        config = self.config
        if config.sequences or not config.split:
            return list(dict.fromkeys(config.sequences or config.synthetic)) or None
        match config.splits.get(config.split):
            case None:
                return read_image_set(
                    self.truth_root, config.split, config.protocol, [*config.splits]
                )
            case str(path):
                return parse_sequence_list(read_text_file(self.resolve_path(path)))
            case names:
                return list(names)

    def select_sequences(self, names: Collection[str]) -> list[str]:
        """Filter `names`, which are all of its sequences, by `selected_sequences`."""
        for name in self.selected_sequences or ():
            require_known("sequence", name, names, self.id)
        if not names:
            raise VosboardError(
                f"{self.id} has no sequences. Check its `truth` and its split.", code="no_sequences"
            )
        selected_names = set(self.selected_sequences or names)
        return [name for name in names if name in selected_names]

    def find_video_frames(self, sequence_name: str) -> Track | None:
        """Return a sequence's images at `frames_pattern`. This doesn't need the truth."""
        if not (pattern := self.frames_pattern):
            return None
        directory_name = self.config.folders.get(sequence_name, sequence_name)
        return images.find_video_frames(images.get_sequence_path(pattern, directory_name))

    def find_video_clip(self, truth: Truth, frames_path: Path | None = None) -> RgbClip | None:
        """Return an image for each of `truth.frames`, or None if any is missing.

        The images are at `frames_path`, or else at `frames_pattern`, or else beside the masks.
        `frames_path` has a directory for each sequence, is a pattern with `{sequence}`, or
        contains the images of the only sequence.
        """
        if frames_path:
            track = images.find_video_frames(images.get_sequence_path(frames_path, truth.name))
            if not track and len(self.known_truths) == 1:
                track = images.find_video_frames(frames_path)
        elif self.frames_pattern:
            track = self.find_video_frames(truth.name)
        else:
            track = images.find_adjacent_frames(truth)
        frames = images.select_video_frames(track, truth.frames) if track else None
        return RgbClip(frames, truth.shape) if frames else None

    @cached_property
    def _listing(self) -> tuple[TruthListing, Collection[str]]:
        """The selected sequences, and the names of all sequences."""
        if self.is_available or (self.config.synthetic and not self.manifest):
            return self._list_truth_files()  # A scene's missing image is reported by the generator.
        error = VosboardError(self.unavailable_message, code="truth_unavailable")
        if not self.manifest:
            raise error
        sequences = self.manifest.sequences
        names = self.select_sequences(sequences)
        counts_from_zero = any(0 in sequences[name].objects for name in names)
        truths = [Truth.from_manifest(name, sequences[name], counts_from_zero) for name in names]
        return TruthListing(truths, error), sequences

    @cached_property
    def truth_files(self) -> PathMatches:
        return match_path(self._truth_pattern)

    def _list_truth_files(self) -> tuple[TruthListing, Collection[str]]:
        config, loader, matches = self.config, self.loader, self.truth_files
        # Any other `split` names a directory of the download, or a list in `ImageSets`.
        has_configured_list = bool(config.sequences) or config.split in config.splits
        split = None
        if loader.split_patterns and matches.directory and not matches.fields:
            split_name = None if config.split in config.splits else config.split
            split = find_split_directory(matches.directory, split_name, loader.split_patterns)
        index = loader.read_index(split) if split else None
        if not index and loader.required_files:
            raise create_missing_metadata_error(self.truth_root, loader.required_files)
        if not split or (not index and IMAGE_SETS in split.subdirectories):
            annotations = matches.directory and find_davis_annotations(
                matches.directory, self.protocol
            )
            return self._list_mask_files(annotations or matches, self._read_sequence_list())
        names = self.listed_sequences if has_configured_list else None
        if index:
            for name in set(names or ()).difference(index.entries):
                require_known("sequence", name, index.entries, index.location)
            names = names or sort_naturally(index.entries)
            entries = {name: index.entries[name] for name in self.select_sequences(names)}
            if listing := loader.load_truths(split, index._replace(entries=entries), self.protocol):
                return listing, names
        annotations = find_subdirectory(split, "Annotations")
        return self._list_mask_files(annotations or split, names, get_frames_pattern(split))

    def _read_sequence_list(self) -> list[str] | None:
        """Return `listed_sequences`, or else the loader's default list if the download has it."""
        default_name = self.loader.default_image_set
        if (
            self.listed_sequences is None
            and default_name
            and default_name in find_image_sets(self.truth_root)
        ):
            return read_image_set(self.truth_root, default_name, self.config.protocol, [])
        return self.listed_sequences

    def _list_mask_files(
        self,
        root: PathMatches | Directory,
        names: list[str] | None,
        frames_pattern: Path | None = None,
    ) -> tuple[TruthListing, Collection[str]]:
        """List ordinary mask files. If `names` is None, the sequences are discovered in `root`."""
        reading, directory_names = self.config.reading, self.config.folders
        if names is None and SEQUENCE_PLACEHOLDER in str(self._truth_pattern):
            names_by_directory = {directory: name for name, directory in directory_names.items()}
            discovered_names = SequenceFinder(root, reading).names
            names = sort_naturally(
                [names_by_directory.get(name, name) for name in discovered_names]
            )
        if names is None:
            finder = SequenceFinder(root, reading)
            # Numbered sequences that were taken for the objects of one sequence would be merged.
            is_merged = len(finder.names) == 1 and self.protocol.objects == "foreground"
            if is_merged and reading.layout == "auto":
                finder = SequenceFinder(root, reading.model_copy(update={"layout": "videos"}))
            names = list(finder.names)
        else:
            selected_names = self.select_sequences(names)
            stored_names = {directory_names.get(name, name): name for name in selected_names}
            finder = SequenceFinder(root, reading, stored_names)
        sequences = {name: finder.find(name) for name in self.select_sequences(names)}
        if missing_names := [name for name, sequence in sequences.items() if not sequence]:
            raise VosboardError(
                f"{self._truth_pattern} lacks the truth of {format_truncated_list(missing_names)}. "
                f"Get the complete dataset. {self.config.download}".strip(),
                SUBSET_OPTION,
                code="missing_truth",
            )
        counts_from_zero = any(
            0 in sequence.tracks for sequence in filter(None, sequences.values())
        )
        truths = [
            replace(Truth.from_sequence(sequence, counts_from_zero), frames_pattern=frames_pattern)
            for sequence in filter(None, sequences.values())
        ]

        def find_frames(truth: Truth) -> Track | None:
            return self.find_video_frames(truth.name) or images.find_adjacent_frames(
                truth, self.truth_files.directory
            )

        if placeholders := create_prompt_placeholders(truths, self.protocol, find_frames):
            return TruthListing(placeholders, create_prompts_only_error(self.truth_root)), names
        return TruthListing(truths), names


def create_reference_estimates(
    reference_id: str, truth: Truth, truth_reading: TruthReading
) -> tuple[Estimate, ...]:
    """Return the estimates of a reference row: no masks, or each track's first mask repeated."""
    tracks: AlignedTracks = {}
    if reference_id == "first-mask":
        tracks = {
            key: (next(filter(None, frames)),) * len(frames) for key, frames in truth.tracks.items()
        }
    reading = MaskReading(**truth_reading.model_dump(exclude={"layout"}))
    estimate = Estimate(reference_id, reference_id, tracks, reading, is_truth=True)
    estimate = get_loader(truth.loader_id).postprocess_estimate(estimate, truth)
    return tuple(replace(estimate, group=group) for group in truth.estimate_groups or [""])
