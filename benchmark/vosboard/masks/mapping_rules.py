"""Selects the rule by which the values of one encoding become ids. `_RULES` lists the cases.

The rules use the set of values, which of them share a frame, and the truth's ids and colors. Where
those allow several readings, a `MaskError` suggests the option for each. Areas never select a
reading alone: they only reject one, such as a void that is larger than the objects.
"""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import NoReturn

from vosboard.config.protocol import FOREGROUND_OPTION, MATCH_IDS_OPTION
from vosboard.errors import SuggestedOption, create_mask_error, format_truncated_list
from vosboard.masks.colors import are_similar_colors, format_color, get_voc_ids
from vosboard.masks.encoding_statistics import EncodingStatistics
from vosboard.masks.label_mapping import MappingKind, classify_255, is_consecutive
from vosboard.masks.value_statistics import (
    MAX_DARK_VALUE,
    MAX_DISCRETE_VALUE_COUNT,
    MIN_GRADIENT_VALUE_COUNT,
)

_WHITE_VALUES = {255, 65_535}
_MAX_OUTLIER_PIXELS = 3
_MIN_SATURATION_RATIO = 5
_MIN_CONTINUUM_VALUE_COUNT = 128
"""Half of the 8-bit values. Fewer could be ids that were spread over the range for display."""
SAVE_IDS_ADVICE = "Save ids as PNG without smoothing, or one directory for each object."


@dataclass(frozen=True)
class MappingRule:
    """The part of a `LabelMapping` that the rules select, for all sequences of an encoding."""

    kind: MappingKind
    description: str
    """Records store this text."""
    void: int | None = None
    """A void value that was inferred, and not configured."""
    tables: Mapping[Hashable, Mapping[int, int]] | None = None
    """By sequence, for the kind `table`."""
    is_binary: bool = False
    """Whether the files show an object without giving its id."""
    enumerates_colors: bool = False


def select_rule(encoding: EncodingStatistics) -> MappingRule:
    """Return the only plausible rule for `encoding`, or raise a `MaskError`."""
    return next(create_rule(encoding) for applies, create_rule in _RULES if applies(encoding))


def is_soft_mask(encoding: EncodingStatistics) -> bool:
    """Return whether the values are certain to be probabilities or smoothed edges."""
    if not encoding.is_gray or encoding.kind == "bit":
        return False
    if not encoding.is_auto or encoding.kind in ("jpeg", "fraction"):
        return encoding.reading.values in ("soft", "auto")
    values, scale = encoding.values, encoding.full_scale
    # The highest value may be void, so the second highest must approach full scale.
    if (
        len(values) <= MAX_DISCRETE_VALUE_COUNT
        or values[-2] < 0.9 * scale
        or encoding.are_true_ids(values)
    ):
        return False
    areas = encoding.pixel_counts
    # One smoothed object has far more pixels at full scale than at any middle gray, and fades to
    # black. Many objects, or smoothed objects of several grays, do not.
    middle_areas = (area for value, area in areas.items() if 0.2 < value / scale < 0.8)
    is_saturated = areas[scale] > _MIN_SATURATION_RATIO * max(middle_areas, default=0)
    if len(values) < _MIN_CONTINUUM_VALUE_COUNT:
        return is_saturated and values[1] <= 0.02 * scale
    return is_saturated or not encoding.accepts_any_id


def _reject_logits(encoding: EncodingStatistics) -> NoReturn:
    raise create_mask_error(
        "negative_values",
        f"{encoding.find_example()} holds negative numbers, which are neither ids nor "
        "probabilities",
        "",
        encoding.suggest_option("If the object is where they are above 0", "values", "logits"),
    )


def _reject_fractions(encoding: EncodingStatistics) -> NoReturn:
    raise create_mask_error(
        "soft_masks",
        f"{encoding.find_example()} holds fractions, but `values` is `{encoding.reading.values}`",
        SAVE_IDS_ADVICE,
    )


def _create_binary_rule(encoding: EncodingStatistics) -> MappingRule:
    description = "any value above 0 is the object"
    if 0 < len(encoding.values) < 3 and encoding.kind != "logit":
        verb = "is" if len(encoding.values) == 1 else "are"
        description = f"{' and '.join(_format_values(encoding))} {verb} the object"
    kind: MappingKind = "logits" if encoding.reading.values == "logits" else "binary"
    return MappingRule(kind, description, is_binary=True)


def _create_threshold_rule(encoding: EncodingStatistics) -> MappingRule:
    is_auto, scale = encoding.is_auto, encoding.full_scale
    is_lossy = encoding.kind == "jpeg" or (encoding.kind == "fraction" and scale > encoding.unit)
    if encoding.max_object_count > 1 and (is_auto or not encoding.id_policy.max_proposals):
        raise create_mask_error(
            "soft_masks",
            f"{encoding.find_example()} holds a soft mask, but the truth has "
            f"{encoding.max_object_count} objects in a sequence",
            SAVE_IDS_ADVICE,
            encoding.suggest_option("If the values are ids", "values", "ids"),
        )
    if is_auto and is_lossy and encoding.values[-1] / scale <= MAX_DARK_VALUE / 255:
        raise create_mask_error(
            "soft_masks",
            f"{encoding.find_example()} and the other frames are nearly black, like ids that were "
            "compressed or interpolated",
            SAVE_IDS_ADVICE,
            encoding.suggest_option("If they are low probabilities", "values", "soft"),
        )
    values = {0, encoding.background, *encoding.values}
    limit = scale - encoding.threshold if encoding.is_inverted else encoding.threshold
    if encoding.is_inverted:
        side, has_object, integer_limit = "below", min(values) < limit, math.ceil(limit)
    else:
        side, has_object, integer_limit = "above", max(values) > limit, math.floor(limit)
    displayed_limit = limit / encoding.unit if encoding.kind == "fraction" else integer_limit
    suffix = "" if has_object else ", and none is"
    description = f"values {side} {displayed_limit:g} are the object{suffix}"
    return MappingRule("threshold", description, is_binary=True)


def _select_id_rule(encoding: EncodingStatistics) -> MappingRule:
    """Select a rule for gray levels, indices or VOC colors."""
    is_color = encoding.space == "color"
    ids = {
        value: get_voc_ids()[value] if is_color else value or encoding.background
        for value in encoding.values
    }
    if encoding.is_auto and _is_binary(encoding, ids):
        return _create_binary_rule(encoding)
    void = _infer_void(encoding, ids)
    ids = {value: object_id for value, object_id in ids.items() if value != void}
    if encoding.is_auto and encoding.is_gray and _may_be_soft(encoding, list(ids)):
        if encoding.values[0] > encoding.threshold and encoding.max_object_count == 1:
            return _create_binary_rule(encoding)  # Both readings give the same masks.
        _reject_ambiguous_values(encoding)
    _reject_extra_values(encoding, void)
    description = "DAVIS colours are ids" if is_color else "values are ids"
    if encoding.is_merged:
        return MappingRule("binary", description, void)
    if ids and not encoding.accepts_any_id:
        _require_true_ids(encoding, ids)
    max_proposals = 0 if encoding.is_truth else encoding.id_policy.max_proposals
    if max_proposals and min(ids.values(), default=0) > max(max_proposals, MAX_DARK_VALUE):
        return _create_enumerating_rule(encoding, "each value is a proposal", void)
    tables = dict.fromkeys(encoding.counts, ids)
    return MappingRule("table" if is_color else "ids", description, void, tables)


def _is_binary(encoding: EncodingStatistics, ids: Mapping[int, int]) -> bool:
    """Return whether no frame has two values, and they mark one object without giving its id."""
    if encoding.has_wide_ids or any(len(values) > 1 for values in encoding.value_sets):
        return False
    all_ids = set(ids.values())
    if not encoding.max_object_count or encoding.id_policy.max_proposals:
        # Any id is valid here, so only white is certain not to be one.
        return bool(all_ids & _WHITE_VALUES) and all_ids <= {1, *_WHITE_VALUES}
    other_ids = {
        ids[value]
        for key, values in encoding.values_by_sequence.items()
        for value in values
        if encoding.is_merged or ids[value] != encoding.get_sole_id(key)
    }
    is_one_object = len(all_ids) == 1 or other_ids <= {1, *_WHITE_VALUES}
    return encoding.max_object_count == 1 and bool(other_ids) and is_one_object


def _infer_void(encoding: EncodingStatistics, ids: Mapping[int, int]) -> int | None:
    """Return the value that marks void: 255 in a truth, or the truth's void in a prediction."""
    void_ids = {255} if encoding.is_truth else encoding.true_voids
    void = next((value for value in ids if value and ids[value] in void_ids), None)
    if void is None or encoding.reading.void != "auto":
        return None
    other_ids = [ids[value] for value in ids if value != void]
    role = "id" if encoding.has_wide_ids else classify_255(other_ids)
    if encoding.is_truth and role == "id":
        return None
    frame_counts, areas = encoding.value_sets, encoding.pixel_counts
    sole_count = frame_counts[frozenset({void})]
    shared_count = sum(count for values, count in frame_counts.items() if values > {void})
    is_true_palette = encoding.is_truth and encoding.space == "index"
    is_sole_value = {void} in encoding.values_by_sequence.values()
    is_void = (shared_count or is_true_palette) and not is_sole_value
    if encoding.is_gray:
        # A white object with a dark fringe has the same values, but most of its area is white.
        are_ids = role == "void" or encoding.are_true_ids(other_ids)
        is_minor = 2 * areas[void] <= areas.total()
        is_void = is_void and are_ids and is_minor and shared_count >= sole_count
    if is_void:
        return void
    if encoding.is_truth:
        is_ambiguous = not (encoding.is_gray and encoding.is_auto)  # Else `_may_be_soft` decides.
    else:
        is_ambiguous = bool(shared_count) and (not encoding.is_gray or role == "void")
    if is_ambiguous:
        _reject_ambiguous_values(encoding, void)
    return None


def _may_be_soft(encoding: EncodingStatistics, values: list[int]) -> bool:
    """Return whether ascending gray `values`, which exclude void, could be ids or a soft mask."""
    is_id_range_wider = encoding.has_wide_ids and encoding.full_scale == 255
    if len(values) < 2 or encoding.are_true_ids(values) or is_id_range_wider:
        return False
    is_range = is_consecutive(values) and values[-1] < 0.9 * encoding.full_scale
    is_bright = values[-1] > encoding.threshold and not is_range
    if encoding.is_truth:
        # A `void` option states that a few values are labels.
        is_labeled = encoding.reading.void != "auto" and len(values) < MIN_GRADIENT_VALUE_COUNT
        return encoding.is_web_palette or (is_bright and not is_labeled)
    if is_range and encoding.accepts_any_id:
        return False
    # A dark soft mask has a gradient in most frames, with far more values than the truth has ids.
    value_counts = sorted(len(subset) for subset in encoding.value_sets.elements() if subset)
    is_gradient = value_counts[len(value_counts) // 2] >= MIN_GRADIENT_VALUE_COUNT
    return (
        encoding.is_web_palette
        or (is_gradient and len(values) > 2 * len(encoding.true_ids))
        or (is_bright and (encoding.max_object_count <= 1 or encoding.accepts_any_id))
    )


def _reject_ambiguous_values(encoding: EncodingStatistics, void: int | None = None) -> NoReturn:
    """Raise the error for values that may be ids, a soft mask, or ids with the value `void`."""
    suggest, values = encoding.suggest_option, encoding.values
    may_be_soft = encoding.is_gray and encoding.is_auto
    options = [_suggest_discrete_option(encoding, may_be_soft)]
    may_be_void = values[-1] in _WHITE_VALUES or len(values) < MIN_GRADIENT_VALUE_COUNT
    if void is not None or (encoding.is_truth and may_be_void):
        void_option = encoding.format_value(void or values[-1])
        options.append(suggest(f"If {void_option} marks pixels to ignore", "void", void_option))
    if may_be_soft and encoding.max_object_count <= 1:
        options.append(suggest("If they are a soft mask of one object", "values", "soft"))
    threshold = round(values[-1] / 2 / encoding.full_scale, 4)
    raise create_mask_error(
        "unclear_values",
        f"{encoding.find_example(values[0])} and other frames hold the values "
        f"{format_truncated_list(_format_values(encoding), 8)}, which have several readings",
        f"A soft mask with full scale {values[-1]} also needs `threshold` {threshold}."
        if may_be_soft and encoding.max_object_count <= 1 and values[-1] <= encoding.threshold
        else "",
        *options,
    )


def _suggest_discrete_option(encoding: EncodingStatistics, may_be_soft: bool) -> SuggestedOption:
    """Return the option under which ambiguous values are neither a soft mask nor void."""
    suggest, condition, values = (
        encoding.suggest_option,
        "If each value is an object",
        encoding.values,
    )
    if encoding.is_per_object or (encoding.max_object_count == 1 and not any(encoding.id_policy)):
        return suggest("If all of them are the object", "values", "nonzero")
    is_true_palette = encoding.is_truth and encoding.kind == "palette"
    # In a palette, `values: ids` selects the indices, which an optimizer may have reordered.
    colors = [color for _, color in encoding.entries]
    if may_be_soft and is_true_palette and (colors != sorted(colors) or encoding.is_web_palette):
        return suggest(condition, "values", "ranked")
    # In a truth, `values: ids` would leave the role of white undecided.
    has_white_label = values[-1] in _WHITE_VALUES and len(values) < MIN_GRADIENT_VALUE_COUNT
    if not may_be_soft or (encoding.is_truth and has_white_label and not is_true_palette):
        return suggest(condition, "void", "none")
    return suggest(condition, "values", "ids")


def _reject_extra_values(encoding: EncodingStatistics, void: int | None) -> None:
    """Raise an error for several ids in one object's file, or an outlier pixel in a truth."""
    suggest, values, areas = encoding.suggest_option, encoding.values, encoding.pixel_counts
    shared_values = next((ids for ids in encoding.value_sets if len(ids - {void}) > 1), None)
    if encoding.is_per_object and shared_values:
        options = [suggest("If all of them are that object", "values", "nonzero")]
        if encoding.is_truth:
            options.insert(0, suggest("If these directories are sequences", "layout", "videos"))
        example = encoding.find_example(max(shared_values - {void}))
        detail = f"{example} has several ids, but it is the file of one object"
        raise create_mask_error("unclear_layout", detail, "", *options)
    is_auto = encoding.is_auto and encoding.reading.void == "auto" and void is None
    if not (is_auto and encoding.is_truth) or encoding.is_merged or is_consecutive(values):
        return
    outlier = next((value for value in values if 0 < areas[value] <= _MAX_OUTLIER_PIXELS), None)
    if outlier and len(values) <= MAX_DISCRETE_VALUE_COUNT and max(areas.values()) > areas[outlier]:
        raise create_mask_error(
            "unclear_values",
            f"{encoding.find_example(outlier)} has the value {encoding.format_value(outlier)}, "
            f"which covers at most {_MAX_OUTLIER_PIXELS} pixels in all",
            "",
            suggest("If it is an annotation error", "void", encoding.format_value(outlier)),
            suggest("If it is an object", "values", "ids"),
        )


def _require_true_ids(encoding: EncodingStatistics, ids: Mapping[int, int]) -> None:
    """Reject ids that are unrelated to the truth's, which some protocols would silently drop."""
    if encoding.is_auto and any(
        objects.has_only_colors and len(objects.ids) > 1
        for objects in encoding.true_objects.values()
    ):
        raise create_mask_error(
            "unknown_ids",
            f"{encoding.find_example()} holds ids, but the truth has only colours",
            "Save masks in the truth's colours.",
            MATCH_IDS_OPTION,
        )
    true_ids, predicted_ids = encoding.true_ids, set(ids.values())
    if (
        not true_ids
        or true_ids & predicted_ids
        or max(*predicted_ids, min(true_ids)) <= MAX_DARK_VALUE
    ):
        return
    value = min(ids)
    key = next(key for key, values in encoding.values_by_sequence.items() if value in values)
    expected = format_truncated_list(sorted(encoding.get_true_objects(key).ids or true_ids), 10)
    detail = f"{encoding.find_example(value)} has id {ids[value]}, but the truth has {expected}"
    raise create_mask_error(
        "unknown_ids",
        detail,
        "Give each object the truth's id, or a separate directory.",
        encoding.suggest_option("If the values are in the order of the ids", "values", "ranked"),
        MATCH_IDS_OPTION,
        FOREGROUND_OPTION,
    )


def _create_enumerating_rule(
    encoding: EncodingStatistics, description: str, void: int | None = None
) -> MappingRule:
    """Number each sequence's values from 1, in ascending order."""
    tables = {
        key: {value: number for number, value in enumerate(sorted(values - {void}), 1)}
        for key, values in encoding.values_by_sequence.items()
    }
    kind: MappingKind = "binary" if encoding.is_merged else "table"
    return MappingRule(kind, description, void, tables, enumerates_colors=encoding.space == "color")


def _create_ranked_rule(encoding: EncodingStatistics) -> MappingRule:
    """Pair values with true ids by distance from the background: globally, or else by sequence."""
    description = "values stand for the ids in their order"
    if encoding.is_merged or encoding.id_policy.max_proposals:
        return _create_enumerating_rule(encoding, description)
    # Objects that count from 0 have a background of -1, which wraps around when it is saved.
    origin = 0 if encoding.values == list(range(len(encoding.values))) else encoding.background
    all_values = sorted(encoding.values, key=lambda value: abs(value - origin))
    max_count = max(map(len, encoding.values_by_sequence.values()))
    all_ids = sorted(encoding.true_ids) or list(range(1, max_count + 1))
    tables = {}
    for key, sequence_values in encoding.values_by_sequence.items():
        values, ids = all_values, all_ids
        if len(values) != len(ids):
            values = [value for value in all_values if value in sequence_values]
            ids = sorted(encoding.get_true_objects(key).ids) or all_ids[: len(values)]
        if values and len(values) != len(ids):
            raise create_mask_error(
                "unknown_ids",
                f"the sequence of {encoding.find_example(values[0], key)} holds "
                f"{format_truncated_list(values, 10)}, which can't be paired one to one with the "
                f"truth's ids ({format_truncated_list(ids, 10)})",
                "Save the masks with the truth's ids.",
            )
        tables[key] = dict(zip(values, ids, strict=False))
    return MappingRule("table", description, tables=tables)


def _find_unknown_colors(encoding: EncodingStatistics) -> dict[Hashable, list[int]]:
    """Return the colors that the truth lacks, for each sequence that has any."""
    return {
        key: unknown_colors
        for key, colors in encoding.values_by_sequence.items()
        if (unknown_colors := sorted(colors - encoding.get_true_objects(key).colors.keys()))
    }


def _create_true_color_rule(encoding: EncodingStatistics) -> MappingRule:
    tables = {key: encoding.get_true_objects(key).colors for key in encoding.counts}
    return MappingRule("table", "in the truth's colours", tables=tables)


def _select_custom_color_rule(encoding: EncodingStatistics) -> MappingRule:
    if encoding.reading.values != "ids":
        _reject_blended_colors(encoding)
    if max(map(len, encoding.values_by_sequence.values())) == 1 and encoding.max_object_count <= 1:
        return _create_binary_rule(encoding)
    _reject_extra_values(encoding, None)
    if encoding.accepts_any_id or encoding.is_merged:
        return _create_enumerating_rule(encoding, "each colour is an object")
    key, colors = next(iter(_find_unknown_colors(encoding).items()))
    ids_option = encoding.suggest_option("If the palette's indices are ids", "values", "ids")
    raise create_mask_error(
        "unknown_colours",
        f"{encoding.find_example(colors[0], key)} and its sequence use colours that stand for no "
        f"id: {format_truncated_list(f'({format_color(color)})' for color in colors)}",
        "Save ids, or use the truth's colours or those of DAVIS (PASCAL VOC).",
        *([ids_option] if encoding.kind == "palette" and not encoding.is_web_palette else []),
        MATCH_IDS_OPTION,
    )


def _reject_blended_colors(encoding: EncodingStatistics) -> None:
    """Raise an error if most colors of a sequence are similar, as after smoothing or dithering."""
    min_color_count = 2 if encoding.is_web_palette and not encoding.is_merged else 4
    options = [encoding.suggest_option("If all of them are one object", "values", "nonzero")]
    if not encoding.is_web_palette and not encoding.is_per_object:
        options.append(encoding.suggest_option("If each colour is an object", "values", "ids"))
    for key, colors in encoding.values_by_sequence.items():
        are_similar = (
            any(are_similar_colors(color, other) for other in colors - {color}) for color in colors
        )
        if len(colors) > MAX_DISCRETE_VALUE_COUNT or (
            len(colors) >= min_color_count and 2 * sum(are_similar) > len(colors)
        ):
            raise create_mask_error(
                "blended_colours",
                f"the sequence of {encoding.find_example(max(colors), key)} has {len(colors):,} "
                "colours that may result from smoothing, JPEG compression or dithering",
                'Save the masks as PNG in flat colours, without Pillow\'s `convert("P")`.',
                *options,
            )


def _format_values(encoding: EncodingStatistics) -> list[str]:
    template = "({})" if encoding.space == "color" else "{}"
    return [template.format(encoding.format_value(value)) for value in encoding.values]


_RULES: tuple[
    tuple[Callable[[EncodingStatistics], bool], Callable[[EncodingStatistics], MappingRule]], ...
] = (
    (lambda encoding: encoding.reading.values == "logits", _create_binary_rule),
    (lambda encoding: encoding.kind == "logit", _reject_logits),
    (lambda encoding: encoding.reading.values == "nonzero", _create_binary_rule),
    (lambda encoding: encoding.kind in ("bit", "runs") or not encoding.values, _create_binary_rule),
    (is_soft_mask, _create_threshold_rule),
    (lambda encoding: encoding.kind == "fraction", _reject_fractions),
    (lambda encoding: encoding.reading.values == "ranked", _create_ranked_rule),
    (lambda encoding: encoding.space != "color", _select_id_rule),
    (lambda encoding: not _find_unknown_colors(encoding), _create_true_color_rule),
    (lambda encoding: all(map(get_voc_ids().get, encoding.values)), _select_id_rule),
    (lambda encoding: True, _select_custom_color_rule),
)
"""(condition, factory) pairs. The first condition that holds selects the factory."""
