"""Pairs a prediction's objects and frames with the truth's, in one way for all its sequences.

Frames are paired by number, by name or in order.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from vosboard.config.reading import MaskReading
from vosboard.datasets.loaders import get_loader
from vosboard.datasets.model import Estimate, Truth
from vosboard.errors import (
    MaskError,
    Problem,
    SuggestedOption,
    create_mask_error,
    format_count,
    format_truncated_list,
)
from vosboard.masks.raster import Frame
from vosboard.masks.sequence import MaskSequence, Track, parse_frame_numbers


def align_sequences(
    method: str, pairs: Sequence[tuple[MaskSequence, Truth]], reading: MaskReading
) -> tuple[dict[str, Estimate], list[Problem]]:
    """Return an estimate for each of `pairs` that can be aligned, and the problems of the rest."""
    is_zero_based = any(0 in sequence.tracks for sequence, _ in pairs)
    is_shifted = is_zero_based and not any(truth.counts_from_zero for _, truth in pairs)
    estimates, problems = {}, list[Problem]()
    tracks_by_origins: dict[frozenset[int | None], Track] = {}
    for sequence, truth in pairs:
        pairings: dict[int | None, Pairing] = {}
        try:
            numbers = _map_ids_to_numbers(sequence, truth, is_shifted)
            for object_id, number in numbers.items():
                track = sequence.tracks[number]
                pairings[object_id] = pairing = pair_frames(
                    track, truth.frames, reading, is_truth_stack=bool(truth.time_axis_description)
                )
                if pairing.origins:
                    tracks_by_origins.setdefault(pairing.origins, track)
        except MaskError as error:
            problems += error.problems
            continue
        estimates[truth.name] = Estimate(
            method,
            sequence.location,
            {object_id: pairing.frames for object_id, pairing in pairings.items()},
            reading,
            "; ".join(sorted({pairing.description for pairing in pairings.values()})),
            max(len(track.names) for track in sequence.tracks.values()),
            has_ids=sequence.has_ids,
            missing_frames_suggestion=max(
                (pairing.suggestion for pairing in pairings.values()), default=""
            ),
            missing_frames_options=next(
                (pairing.options for pairing in pairings.values() if pairing.options), ()
            ),
            track_info={
                object_id: sequence.track_info[number]
                for object_id, number in numbers.items()
                if object_id is not None and number is not None and number in sequence.track_info
            },
        )
    if tracks_by_origins and not frozenset.intersection(*tracks_by_origins):
        return {}, [*problems, *_create_mixed_numbering_error(tracks_by_origins).problems]
    return estimates, problems


def _map_ids_to_numbers(
    sequence: MaskSequence, truth: Truth, is_shifted: bool
) -> dict[int | None, int | None]:
    """Return the key in `sequence.tracks` for each object id of the estimate.

    `is_shifted` means that the prediction counts its objects from 0, and the truth from 1.
    """
    if None in sequence.tracks:
        return {None: None}
    if not (truth.objects and get_loader(truth.loader_id).pairs_objects_by_name):
        return {
            number + 1 if is_shifted else truth.get_object_id(number): number
            for number in sequence.tracks
            if number is not None
        }
    numbers: dict[int | None, int | None] = {
        object_id: info.name if isinstance(info.name, int) else object_id
        for object_id, info in truth.objects.items()
    }
    if missing := [number for number in numbers.values() if number not in sequence.tracks]:
        raise create_mask_error(
            "missing_objects_or_expressions",
            f"{sequence.location} has no masks for {format_truncated_list(missing, 10)}; it has "
            f"{format_truncated_list(sequence.tracks, 10)}",
            "Add a directory for each, named as in the truth. Save empty masks for an "
            "object that was not found.",
        )
    return numbers


class Pairing(NamedTuple):
    frames: tuple[Frame | None, ...]
    """The track's frame for each of the truth's."""
    description: str
    """Records store this text."""
    origins: frozenset[int | None] = frozenset()
    """The numberings that explain the track: from 0, from 1, or None for the truth's numbers.

    All tracks of a prediction must share one. It is empty if an option or a stack decided.
    """
    suggestion: str = ""
    options: tuple[SuggestedOption, ...] = ()
    """With `suggestion`, what else could explain frames that seem to be missing."""


class _Numbering(NamedTuple):
    names: Sequence[str]
    numbers: list[int]
    """Empty if `names` have no unambiguous numbers."""

    def __str__(self) -> str:
        values = self.numbers or self.names
        return f"{values[0]}..{values[-1]}"


def pair_frames(
    track: Track, true_names: Sequence[str], reading: MaskReading, *, is_truth_stack: bool = False
) -> Pairing:
    """Pair `track` with `true_names`. If `is_truth_stack`, those names are only indices."""
    predicted = _Numbering(track.names, parse_frame_numbers(track.names) or [])
    true = _Numbering(true_names, parse_frame_numbers(true_names) or [])
    count, true_count = len(track.names), len(true_names)

    def create_pairing(is_in_order: bool, offset: int = 0) -> Pairing:
        keys: Sequence[object] = track.names
        true_keys: Sequence[object] = true_names
        description = "by name"
        if is_in_order:
            keys, true_keys, description = (
                range(offset, offset + count),
                range(true_count),
                "in order",
            )
            if track.has_frame_names and track.names != tuple(true_names):
                description += f", although it is numbered {predicted} and the truth {true}"
        elif predicted.numbers and true.numbers:
            keys = [number + offset for number in predicted.numbers]
            true_keys, description = true.numbers, "by number"
        frames = dict(zip(keys, track.frames, strict=True))
        description += f", offset by {offset}" if offset else ""
        return Pairing(tuple(map(frames.get, true_keys)), description)

    if reading.pairing != "auto" or reading.frame_offset is not None:
        is_in_order = reading.pairing == "order" or (
            reading.pairing == "auto" and not track.has_frame_names
        )
        return create_pairing(is_in_order, reading.frame_offset or 0)
    if is_truth_stack and count >= max(2 * true_count - 1, true_count + 1):
        raise create_pairing_error(
            f"{track.location} has {count:,} frames, and the truth {true_count:,} without numbers, "
            "which may be any of them",
            "Save only the annotated frames.",
            SuggestedOption("pairing", "order", "If they are the first ones"),
        )
    if not track.has_frame_names:
        return create_pairing(_is_stack_in_order(track, true))
    is_consecutive = predicted.numbers in (list(range(true_count)), list(range(1, true_count + 1)))
    is_truth_dense = not true.numbers or true.numbers[-1] - true.numbers[0] == true_count - 1
    if predicted.numbers and is_consecutive and is_truth_dense:
        is_identical = predicted.numbers == true.numbers or track.names == tuple(true_names)
        origins = [predicted.numbers[0], None] if is_identical else [predicted.numbers[0]]
        return create_pairing(not is_identical)._replace(origins=frozenset(origins))
    _require_same_origin(track.location, predicted, true)
    options = _suggest_options(predicted, true)
    suggestion = "If the names hold several numbers, mark the frame's in a pattern with {frame}."
    return create_pairing(False)._replace(
        origins=frozenset([None]),
        suggestion="" if options or (predicted.numbers and true.numbers) else suggestion,
        options=options,
    )


def create_pairing_error(detail: str, suggestion: str, *options: SuggestedOption) -> MaskError:
    return create_mask_error("ambiguous_pairing", detail, suggestion, *options)


def _create_mixed_numbering_error(tracks: Mapping[frozenset[int | None], Track]) -> MaskError:
    """Return the error for `tracks`, keyed by `Pairing.origins`, that share no numbering."""
    origins, renumbered = next(item for item in tracks.items() if None not in item[0])
    other = next(track for key, track in tracks.items() if key.isdisjoint(origins))
    (origin,) = origins
    return create_pairing_error(
        f"{renumbered.location} has as many frames as the truth, numbered from {origin} where the "
        f"truth's are not, but {other.location} isn't numbered in that way",
        "",
        *_suggest_origin_options(origin or 0),
        SuggestedOption("pairing", "order", "If each sequence's first file is its first frame"),
    )


def _is_stack_in_order(track: Track, true: _Numbering) -> bool:
    """Return True for a frame for each of the truth's, or False for every frame of the video."""
    count, true_count = len(track.names), len(true.names)
    if count == true_count:
        return True
    if true.numbers and true.numbers[0] == 0 and true_count <= true.numbers[-1] < count:
        return False
    is_short_gif = track.location.lower().endswith(".gif") and count < true_count
    raise create_pairing_error(
        f"{track.location} has {format_count(count, 'frame')} without numbers, but the truth has "
        f"{true_count:,}",
        "GIF writers merge repeated frames, so save every frame as PNG."
        if is_short_gif
        else "Save every frame.",
        SuggestedOption("frame_offset", 0, "If its first frame is the truth's first"),
        SuggestedOption("frame_offset", 1, "If it is the truth's second"),
    )


def _require_same_origin(location: str, predicted: _Numbering, true: _Numbering) -> None:
    """Raise an error if the numbers could be off by one although every frame has a mask."""
    numbers, true_numbers = predicted.numbers, true.numbers
    if len(numbers) < 2 or not true_numbers or numbers[1] - numbers[0] > 1:
        return
    origins = numbers[0], true_numbers[0]
    if origins == (1, 0) and numbers[-1] > true_numbers[-1]:
        detail = (
            f"{location} is numbered {predicted} and the truth {true}, so it may count from 1 or "
            "lack its first frame"
        )
        raise create_pairing_error(detail, "", *_suggest_origin_options(1))
    if origins == (0, 1) and len(true_numbers) < min(true_numbers[-1], len(numbers)):
        detail = f"{location} counts from 0, and the truth, which skips frames, from 1"
        raise create_pairing_error(detail, "", *_suggest_origin_options(0))


def _suggest_origin_options(origin: int) -> tuple[SuggestedOption, ...]:
    """Return the options for files that count from `origin`, and a truth from `1 - origin`."""
    return (
        _suggest_offset(origin, 1 - origin),
        SuggestedOption("pairing", "number", "If their numbers agree"),
    )


def _suggest_offset(number: int, true_number: int) -> SuggestedOption:
    condition = f"If its frame {number} is the truth's {true_number}"
    return SuggestedOption("frame_offset", true_number - number, condition)


def _suggest_options(predicted: _Numbering, true: _Numbering) -> tuple[SuggestedOption, ...]:
    strides = {second - first for first, second in pairwise(predicted.numbers)}
    if len(predicted.names) == len(true.names) and len(strides) <= 1:
        condition = (
            "If its files are the truth's frames under other numbers, and not an incomplete run"
        )
        return (SuggestedOption("pairing", "order", condition),)
    if predicted.numbers and true.numbers:
        first, true_first = predicted.numbers[0], true.numbers[0]
        if first in (0, 1) and first < true_first:
            return (_suggest_offset(first, true_first),)
    return ()
