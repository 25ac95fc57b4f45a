"""Validates the options of `figure`, selects its frames, and writes the file."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product, zip_longest
from math import isnan
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, get_args

from vosboard.analysis.tables import group_by_key
from vosboard.atomic import write_atomically
from vosboard.datasets.model import Truth
from vosboard.errors import VosboardError, format_truncated_list, require_known, suggest_argument
from vosboard.viewer.figure.panels import ColorMode, FigureSequence, FrameSelection, PanelOptions
from vosboard.viewer.video import ScoredDataset, get_true_name, log_notes

SELECTION_METRIC_IDS = ("j", "pixel_error")
"""The metrics by which frames are selected."""

_DEFAULT_COLUMN_COUNT = 5

type FrameArgument = str | Sequence[str] | Mapping[str, Sequence[int | str]] | None
"""The forms of `at`: "dog:0,30", ["dog:0", "30"] or {"dog": [0, 30]}."""


class FrameRange(NamedTuple):
    """One `SEQUENCE:FRAMES` item of `at`. Either part may be empty."""

    sequence: str
    frames: str


class _FrameQuality(NamedTuple):
    """A sort key with the worst frame first. At equal J, more wrong pixels are more informative."""

    j: float
    negated_pixel_error: float


type _Timeline = Mapping[int, _FrameQuality]
"""A sequence's scored frames, by ascending frame index."""


def _select_worst_frames(
    timelines: Mapping[FigureSequence, _Timeline], frame_count: int | None, *, are_named: bool
) -> list[FrameSelection]:
    """Distribute `frame_count` over the sequences round-robin, and select the worst frames of each.

    Sequences that `are_named` by the user keep their order. Otherwise the worst frame is first.
    """
    if frame_count is None:
        per_sequence = min(
            max((_DEFAULT_COLUMN_COUNT + 1) // len(timelines), 1), _DEFAULT_COLUMN_COUNT
        )
        frame_count = per_sequence * len(timelines) if are_named else _DEFAULT_COLUMN_COUNT
    order = sorted(timelines, key=lambda sequence: min(timelines[sequence].values()))
    rounds = zip_longest(*([sequence] * len(timelines[sequence]) for sequence in order))
    counts = Counter(list(filter(None, chain.from_iterable(rounds)))[:frame_count])
    return [
        FrameSelection(sequence, _select_spaced(timelines[sequence], counts[sequence]))
        for sequence in (timelines if are_named else order)
        if sequence in counts
    ]


def _select_worst_sequences(
    timelines: Mapping[FigureSequence, _Timeline], sequence_count: int | None, *, are_named: bool
) -> list[FrameSelection]:
    """Select all scored frames of the named sequences, or of those with the lowest mean J."""
    candidates = list(timelines.items())
    if sequence_count or not are_named:
        candidates.sort(key=lambda candidate: fmean(frame.j for frame in candidate[1].values()))
        del candidates[sequence_count or 1 :]
    return [FrameSelection(sequence, list(timeline)) for sequence, timeline in candidates]


def parse_frame_ranges(argument: FrameArgument) -> list[FrameRange]:
    """Parse `at`. An item without a sequence belongs to the sequence of the previous item.

    >>> [tuple(item) for item in parse_frame_ranges("dog:3,8-12,cat:0")]
    [('dog', '3'), ('dog', '8-12'), ('cat', '0')]
    """
    if isinstance(argument, Mapping):
        argument = [
            f"{name}:{frame}"
            for name, frames in argument.items()
            for frame in ([frames] if isinstance(frames, int | str) else frames)
        ]
    items = argument.split(",") if isinstance(argument, str) else map(str, argument or ())
    frame_ranges, sequence = [], ""
    for item in filter(str.strip, items):
        prefix, _, frames = map(str.strip, item.rpartition(":"))
        sequence = prefix or sequence
        frame_ranges.append(FrameRange(sequence, frames))
    return frame_ranges


def _select_frame_ranges(
    sequences: Mapping[str, FigureSequence], frame_ranges: Sequence[FrameRange]
) -> list[FrameSelection]:
    """Select `frame_ranges`, which may omit the sequence if `sequences` has only one."""
    selections: list[FrameSelection] = []
    for name, frames in frame_ranges:
        if not frames or (not name and (len(sequences) > 1 or frames in sequences)):
            example = next(text for text in (name, frames, *sequences) if text in sequences)
            raise VosboardError(
                f"`at` takes VIDEO:FRAME; got '{name or frames}'.",
                suggest_argument(f"For frame 10 of {example}", "at", f"{example}:10"),
                suggest_argument(f"For the worst frames of {example}", "sequences", example),
                code="invalid_frame_range",
            )
        sequence = sequences[name or next(iter(sequences))]
        frame_indices = list(_resolve_range(sequence.video.truth, frames))
        if selections and selections[-1].sequence is sequence:
            frame_indices[:0] = selections.pop().frame_indices
        selections.append(FrameSelection(sequence, frame_indices))
    selected_names = {selection.sequence.video.truth.name for selection in selections}
    if unselected_names := [name for name in sequences if name not in selected_names]:
        raise VosboardError(
            f"`sequences` includes {format_truncated_list(unselected_names)}, but `at` has no "
            "frame of it. Omit `sequences`.",
            suggest_argument("To add a frame instead", "at", f"{unselected_names[0]}:10"),
            code="unselected_sequence",
        )
    return selections


def _compute_timeline(sequence: FigureSequence) -> _Timeline:
    """Return each scored frame's means over the methods and the displayed objects."""
    qualities = group_by_key(
        (frame, (float(j), -float(pixel_error)))
        for scores in sequence.object_scores
        if sequence.options.includes(get_true_name(scores))
        for frame, j, pixel_error in zip(
            scores.frames, *(scores.by_frame[key] for key in SELECTION_METRIC_IDS), strict=True
        )
        if not isnan(j)
    )
    # Some benchmarks score the prompt frame as 0 for every method.
    prompt_indices = {
        frame_index
        for scored in sequence.methods.values()
        for estimate in scored.estimates
        for frame_indices in estimate.prompts.values()
        for frame_index in frame_indices
    }
    has_only_prompts = len(qualities) <= len(prompt_indices)
    return {
        frame_index: _FrameQuality(*map(fmean, zip(*qualities[frame], strict=True)))
        for frame_index, frame in enumerate(sequence.video.truth.frames)
        if frame in qualities and (frame_index not in prompt_indices or has_only_prompts)
    }


def _select_spaced(timeline: _Timeline, frame_count: int) -> list[int]:
    """Select the worst frames with a minimum distance, since adjacent frames are similar."""
    offsets = {frame_index: offset for offset, frame_index in enumerate(timeline)}
    min_distance = max(len(offsets) // (2 * frame_count), 1)
    selected: list[int] = []
    for frame_index in sorted(timeline, key=timeline.__getitem__):
        if len(selected) < frame_count and all(
            abs(offsets[frame_index] - offsets[other]) >= min_distance for other in selected
        ):
            selected.append(frame_index)
    return sorted(selected)


def _resolve_range(truth: Truth, text: str) -> range:
    """Return the frame indices for `text`, which is `FRAME` or `FIRST-LAST`."""
    # A frame's name may contain a dash, so every separator is tried as the split point.
    splits = [(text[: dash.start()], text[dash.end() :]) for dash in re.finditer(r"-|–|\.\.", text)]
    for first, last in [(text, text), *splits]:
        for bounds in product(_find_frame(truth, first), _find_frame(truth, last)):
            return range(min(bounds), max(bounds) + 1)
    raise VosboardError(
        f"`at`: the truth of {truth.name} has no frame '{text}'. Give one of its annotated frames "
        f"({format_truncated_list(truth.frames, 3)}, up to {truth.frames[-1]}), or FIRST-LAST.",
        code="unknown_frame",
    )


def _find_frame(truth: Truth, text: str) -> list[int]:
    """Return the index, if any, of the frame whose name, file name or number is `text`."""
    text = text.strip()
    for name in (text, re.sub(r"\.[a-zA-Z]+$", "", text)):
        if name in truth.frames:
            return [truth.frames.index(name)]
    if not re.fullmatch(r"\d{1,20}", text, re.ASCII):
        return []
    pattern = re.compile(rf"(?<!\d)0*{int(text)}\D*$")
    return [index for index, name in enumerate(truth.frames) if pattern.search(name)][:1]


_PAGE_TYPES, _ANIMATION_TYPES = ("pdf", "png"), ("gif", "mp4")
_WIDTH_RANGE, _FPS_RANGE = (1, 40), (0.1, 50)

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FigureOptions:
    """The options of `figure`, validated on construction so that errors precede any scoring."""

    path: Path
    sequences: Sequence[str]
    frame_ranges: Sequence[FrameRange]
    worst_count: int | None
    panels: PanelOptions
    width: float | None
    """Of a page, in inches."""
    fps: float

    def __post_init__(self) -> None:
        if self.path.is_dir() or self.file_type not in _PAGE_TYPES + _ANIMATION_TYPES:
            raise VosboardError(
                f"{self.path} must be a file whose name ends in .pdf or .png for a page, or "
                "in .gif or .mp4 for an animation, such as figure.pdf.",
                code="unknown_file_type",
            )
        require_known("colours", self.panels.color_mode, get_args(ColorMode.__value__))
        bounded_options = ("`width`", self.width, _WIDTH_RANGE), ("`fps`", self.fps, _FPS_RANGE)
        for option, value, (low, high) in bounded_options:
            if value is not None and not low <= value <= high:
                raise VosboardError(
                    f"{option} is {value:g}; expected a number from {low} to {high}.",
                    code="out_of_range",
                )
        if self.worst_count is not None and (self.frame_ranges or self.worst_count < 1):
            raise VosboardError(
                "Give `worst` a count of at least 1, or select frames with `at`, but not both.",
                code="conflicting_options",
            )

    @property
    def file_type(self) -> str:
        return self.path.suffix[1:].lower()

    @property
    def sequence_names(self) -> list[str]:
        """The sequences that `sequences` or `frame_ranges` name, in order. Empty means all."""
        names = [*self.sequences, *(frame_range.sequence for frame_range in self.frame_ranges)]
        return list(dict.fromkeys(filter(None, names)))


def write_figure(scored: ScoredDataset, options: FigureOptions) -> None:
    """Write the figure to `options.path`, and log notes about it."""
    sequences = {
        name: FigureSequence(video, scored.scored_videos[name], options.panels)
        for name, video in scored.videos.items()
    }
    valid_names = dict.fromkeys(
        str(get_true_name(scores))
        for sequence in sequences.values()
        for scores in sequence.object_scores
    )
    for name in options.panels.object_names:
        require_known("object", name, valid_names, "`objects`")
    if options.frame_ranges:
        selections = _select_frame_ranges(sequences, options.frame_ranges)
    else:
        select = (
            _select_worst_frames if options.file_type in _PAGE_TYPES else _select_worst_sequences
        )
        timelines = {
            sequences[name]: timeline
            for name in options.sequences or sequences
            if (timeline := _compute_timeline(sequences[name]))
        }
        selections = select(timelines, options.worst_count, are_named=bool(options.sequences))
    write_atomically(options.path, render_figure(selections, options))
    videos = [selection.sequence.video for selection in selections]
    log_notes(scored.methods, videos)
    if names := dict.fromkeys(
        sequence.name for sequence, indices in selections if sequence.has_overlap(indices[0])
    ):
        _logger.info(
            "Note: %s: objects overlap and hide each other. Select some with `objects`.",
            format_truncated_list(names),
        )


def render_figure(selections: Sequence[FrameSelection], options: FigureOptions) -> bytes:
    """Return the content of the file. Each renderer is imported on use, as both load slowly."""
    if options.file_type in _ANIMATION_TYPES:
        from vosboard.viewer.figure.animation import render_animation

        return render_animation(selections, options.file_type, options.fps)
    from vosboard.viewer.figure.page import render_page

    return render_page(selections, options.file_type, options.width)
