"""Infers label mappings from value statistics, once for each encoding of a truth or prediction."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace

from vosboard import limits
from vosboard.config.reading import Reading
from vosboard.errors import MaskError, SuggestedOption, create_limit_error, create_mask_error
from vosboard.masks.colors import WHITE, get_voc_ids
from vosboard.masks.encoding_statistics import EncodingStatistics
from vosboard.masks.label_mapping import (
    IdPolicy,
    LabelMapping,
    SequenceMapping,
    TrueObjects,
    extract_value,
)
from vosboard.masks.mapping_rules import SAVE_IDS_ADVICE, MappingRule, is_soft_mask, select_rule
from vosboard.masks.mask import VOID
from vosboard.masks.raster import Kind
from vosboard.masks.value_statistics import ValueCounts, ValueStatistics

_KIND_DESCRIPTIONS: dict[Kind, str] = {
    "palette": "palette",
    "bit": "1-bit",
    "runs": "run lengths",
    "gray": "grey",
    "wide": "16-bit grey",
    "jpeg": "JPEG",
    "color": "RGB",
    "fraction": "floats",
    "logit": "logits",
}

_MIN_BORDER_FRAME_FRACTION = 0.8
"""A value that covers the border in this fraction of the frames may be the background."""


def infer_label_mappings[Key: Hashable](
    statistics_by_sequence: Mapping[Key, ValueStatistics],
    reading: Reading,
    id_policy: IdPolicy,
    true_objects: Mapping[Key, TrueObjects],
) -> dict[Key, SequenceMapping]:
    """Return the mapping of each sequence of a whole truth or prediction.

    `true_objects` is empty if these are the true masks. An encoding without a unique reading gets
    no `LabelMapping`: the reason is in the `problems` of each sequence that uses it.
    """
    counts_by_encoding: dict[tuple[Kind, bool], dict[Key, ValueCounts]] = {}
    for key, statistics in statistics_by_sequence.items():
        for kind, counts in statistics.by_kind.items():
            counts_by_encoding.setdefault((kind, statistics.is_per_object), {})[key] = counts
    has_wide_ids = any(
        255 < value < limits.MAX_ID and value != reading.void
        for statistics in statistics_by_sequence.values()
        for kind in statistics.by_kind.keys() & {"gray", "wide"}
        for value in statistics.by_kind[kind].examples
    )
    mappings = dict.fromkeys(statistics_by_sequence, SequenceMapping())
    for (kind, is_per_object), counts_by_sequence in sorted(counts_by_encoding.items()):
        encoding = EncodingStatistics(
            kind, is_per_object, counts_by_sequence, reading, id_policy, true_objects, has_wide_ids
        )
        try:
            rule = _select_validated_rule(encoding)
            for key in counts_by_sequence:
                mappings[key] = _add_encoding(mappings[key], encoding, rule, key)
        except MaskError as error:
            for key in counts_by_sequence:
                problems = mappings[key].problems + error.problems
                mappings[key] = replace(mappings[key], problems=problems)
    return mappings


def _select_validated_rule(encoding: EncodingStatistics, max_depth: int = 2) -> MappingRule:
    """Return the rule, or raise an error that suggests only options that lead to a rule.

    An option may lead there through the suggestions of up to `max_depth` - 1 further errors.
    """
    try:
        _validate_background(encoding)
        return select_rule(encoding)
    except MaskError as error:
        (problem,) = error.problems
    options = tuple(
        option
        for option in problem.suggested_options
        if max_depth
        and (option.scope == "argument" or _is_option_usable(encoding, option, max_depth - 1))
    )
    suggestion = problem.suggestion or ("" if options else SAVE_IDS_ADVICE)
    raise MaskError(replace(problem, suggestion=suggestion, suggested_options=options))


def _is_option_usable(
    encoding: EncodingStatistics, option: SuggestedOption, max_depth: int
) -> bool:
    reading = encoding.reading.model_validate(dict(encoding.reading) | {option.key: option.value})
    try:
        _select_validated_rule(replace(encoding, reading=reading), max_depth)
    except MaskError as error:
        # Another `layout` gives other statistics, so it can't be checked here.
        scopes = {other.scope for other in error.suggested_options}
        return option.key == "layout" or encoding.reading.scope in scopes
    return True


def _create_label_mapping(
    encoding: EncodingStatistics, rule: MappingRule, key: Hashable
) -> LabelMapping:
    void = encoding.configured_void if rule.void is None else rule.void
    mapping = LabelMapping(rule.kind, encoding.space, encoding.background, void)
    if rule.kind == "table" and rule.tables:
        return replace(mapping, table=rule.tables[key])
    # Where any sequence has several true objects, a 1-bit image holds the id 1 in all of them.
    if rule.is_binary and (encoding.max_object_count <= 1 or not encoding.is_auto):
        mapping = replace(mapping, object_id=encoding.get_sole_id(key))
    if rule.kind != "threshold":
        return mapping
    scale, is_inverted = encoding.full_scale, encoding.is_inverted
    threshold = scale - encoding.threshold if is_inverted else encoding.threshold
    return replace(mapping, threshold=threshold, full_scale=scale, is_inverted=is_inverted)


def _add_encoding(
    previous: SequenceMapping, encoding: EncodingStatistics, rule: MappingRule, key: Hashable
) -> SequenceMapping:
    """Return `previous`, the mapping of the sequence `key`, extended by `encoding`."""
    mapping = _create_label_mapping(encoding, rule, key)
    ids = {value: mapping.get_id(value) for value in encoding.counts[key].examples}
    object_ids = frozenset() if encoding.is_per_object else frozenset(ids.values()) - {0, VOID}
    if len(object_ids) > limits.MAX_OBJECTS:
        example = encoding.find_example(max(encoding.values_by_sequence[key]), key)
        raise create_limit_error(example, "too many ids in its sequence", f"{limits.MAX_OBJECTS:,}")
    colors = dict(previous.objects.colors)
    if not encoding.is_gray and not encoding.is_per_object:
        color_ids = {(value & WHITE, object_id) for value, object_id in ids.items() if object_id}
        if len(dict(color_ids)) == len(color_ids):  # No color stands for two ids.
            colors.update(color_ids)
    void = get_voc_ids().get(mapping.void or -1) if encoding.space == "color" else mapping.void
    has_only_colors = rule.enumerates_colors and not encoding.is_per_object
    description = _describe_rule(encoding, rule, mapping.void) if encoding.values else ""
    return SequenceMapping(
        {**previous.by_kind, encoding.kind: mapping},
        "; ".join(filter(None, [previous.description, description])),
        previous.objects.merge(TrueObjects(object_ids, void, colors, has_only_colors)),
        previous.problems,
        previous.is_binary or (rule.is_binary and bool(object_ids)),
        previous.has_void or VOID in ids.values(),
    )


def _describe_rule(encoding: EncodingStatistics, rule: MappingRule, void: int | None) -> str:
    parts = [_KIND_DESCRIPTIONS[encoding.kind], rule.description]
    if encoding.kind == "palette" and encoding.space != "index":
        parts[0] += " read by its colours"
    if encoding.is_per_object:
        parts.insert(0, "each object apart")
    for value, role in (encoding.background or None, "background"), (void, "void"):
        if value is not None:
            parts.append(f"{encoding.format_value(value)} is {role}")
    return ", ".join(parts)


def _validate_background(encoding: EncodingStatistics) -> None:
    """Raise an error if an object value covers the border of nearly all frames.

    The first tracks are also checked separately, because the first of several planes or
    directories may hold the background.
    """
    if encoding.kind in ("runs", "logit") or encoding.is_background_configured:
        return
    if not encoding.values or ((is_soft := is_soft_mask(encoding)) and encoding.is_inverted):
        return
    min_value = encoding.threshold if is_soft else -1
    object_values = {value for value in encoding.values if value > min_value}
    for is_first_track_only in False, True:
        frame_count, border_counts = 0, Counter[int]()
        for summary, count in encoding.frame_counts.items():
            if summary.is_first_track or not is_first_track_only:
                frame_count += count
                value = extract_value(summary.border_median, encoding.space)
                if value in object_values and (is_soft or summary.is_border_majority):
                    border_counts[max(object_values) if is_soft else value] += count
        for value, count in border_counts.most_common(1):
            if count >= _MIN_BORDER_FRAME_FRACTION * frame_count:
                background = encoding.full_scale if is_soft else value
                raise _create_background_error(encoding, value, background, is_first_track_only)


def _create_background_error(
    encoding: EncodingStatistics, example_value: int, background: int, is_first_track_only: bool
) -> MaskError:
    option = encoding.format_value(background)
    detail = (
        f"{option} covers most of the border of {encoding.find_example(example_value)} and of "
        "the other frames"
    )
    object_option = encoding.suggest_option("If it is an object", "background", 0)
    if is_first_track_only:
        advice = "If the first plane or directory of each sequence is the background, remove it."
        return create_mask_error("unclear_background", detail, advice, object_option)
    background_option = encoding.suggest_option("If it is the background", "background", option)
    return create_mask_error("unclear_background", detail, "", background_option, object_option)
