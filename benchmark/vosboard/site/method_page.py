"""The view of a method: its results on every board, and the provenance of its scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vosboard.analysis.matrices import argsort_scores
from vosboard.analysis.reported_scores import ReportedSource
from vosboard.analysis.tables import Column, group_by_key
from vosboard.config.submission import Submission
from vosboard.datasets.loaders import get_loader
from vosboard.formatting.values import format_heading
from vosboard.site.board_page import BoardView, EntryRow

_EXTREME_SEQUENCE_COUNT = 5
_SETTING_DESCRIPTIONS: Mapping[str, Mapping[str, str]] = {
    "skip_first": {"True": "The first annotated frame is left out."},
    "skip_last": {"True": "The last annotated frame is left out."},
    "objects": {
        "all": "Every object in the truth is scored.",
        "first-frame": "The objects of the first frame are scored.",
        "first-frame-range": "Ids up to the highest in the first frame are scored.",
        "metadata": "The benchmark's own files say which objects and frames count.",
        "foreground": "All objects are merged into one foreground.",
    },
    "start": {
        "video": "An object counts from the start of its video.",
        "appearance": "An object counts from its first appearance.",
        "after-appearance": "An object counts from the frame after its first appearance.",
        "appearance-in-either": "An object counts once the truth or the masks show it.",
    },
    "void": {
        "ignore": "Void pixels are ignored.",
        "background": "Void pixels count as background.",
        "object": "The id 255 is an ordinary object, and not void.",
    },
    "ids": {
        "same": "The masks must use the truth's ids.",
        "drop-unknown": "Ids that the truth lacks are dropped.",
        "match": "Up to {max_proposals} proposals are matched to the objects, once a sequence.",
    },
    "match_by": {"jf": "", "*": "Matching maximises the mean of {match_by}."},
    "rows_follow": {"truth": "", "estimate": "A matched object bears its predicted id."},
    "j_smoothing": {"1": "One pixel is added to J's intersection and to its union."},
    "f_radius": {"davis": "", "mose-v2": "F's tolerance is rounded as in MOSEv2."},
    "f_short_side": {"*": "F is measured with the short side scaled to {f_short_side} pixels."},
    "loader": {"*": ""},
    "max_proposals": {"*": ""},
    "average": {"objects": "", "groups": "Each group counts equally in the mean."},
    "error_function": {
        "identity": "A penalty is the plain mean of its values.",
        "square": "A penalty is the mean of its squared values.",
        "maximum": "A penalty is the largest of its values.",
    },
    "object_weights": {
        "equal": "Objects count equally.",
        "area": "Objects count by their area.",
    },
    "shape_sampling": {
        "arc": "DS samples an outline at equal steps.",
        "polar": "DS samples an outline at equal angles.",
    },
}
"""The sentence for each value of a setting. `*` matches any value, and "" prints nothing."""
_READING_HEADINGS = {
    "truth": "The truth was read as",
    "masks": "The masks were read as",
    "pairing": "Frames were paired",
    "resize": "The masks were resized",
}


@dataclass(frozen=True)
class BoardResult:
    """A method's entry on one board."""

    view: BoardView
    row: EntryRow
    sequence_means: Sequence[float]
    """The mean of the ranked methods' scores on each sequence."""

    @property
    def competitor(self) -> EntryRow | None:
        """The best other ranked method, if the two can be compared."""
        can_compare = self.view.can_compare and self.row.entry.record
        rows = (row for row in self.view.ranked_rows if can_compare and row is not self.row)
        return next(rows, None)

    def select_extreme_sequences(self) -> list[list[tuple[str, float, float]]]:
        """Return the best and the worst sequences, as (name, score, mean of the ranked methods)."""
        metric = self.view.ranking_metric
        values = self.view.matrices[metric.id].values[self.row.Index]
        sequences = [
            (self.view.sequences[index], float(values[index]), self.sequence_means[index])
            for index in argsort_scores(values, metric)[: np.count_nonzero(~np.isnan(values))]
        ]
        best = sequences[: min(_EXTREME_SEQUENCE_COUNT, (len(sequences) + 1) // 2)]
        return [best, sequences[len(best) :][::-1][:_EXTREME_SEQUENCE_COUNT]]

    def describe_scoring(self) -> Iterator[tuple[str, str]]:
        """Yield (heading, text) on the protocol's settings, and on how the files were read."""
        entry = self.row.entry
        provenance = entry.record.provenance
        tool = f"vosboard {provenance.tool_version}"
        yield "Scored by", f"{tool}, under the protocol {provenance.protocol}"
        settings = dict(provenance.settings["protocol"])
        if get_loader(self.view.board.protocol.loader).requires_metadata:
            settings |= {"objects": "metadata", "start": None}
        yield "Frames and objects", _describe_settings(settings)
        if "dp" in provenance.metric_versions:
            yield "Penalties", _describe_settings(provenance.settings["penalties"])
        readings = group_by_key(
            reading for sequence in entry.scores.sequences for reading in sequence.readings.items()
        )
        for key, descriptions in readings.items():
            heading = _READING_HEADINGS.get(key) or format_heading(Column(key))
            yield heading, "; ".join(sorted(set(descriptions)))


@dataclass(frozen=True)
class MethodView:
    id: str
    submission: Submission
    results: list[BoardResult] = field(default_factory=list)
    reported_sources: list[tuple[BoardView, ReportedSource]] = field(default_factory=list)
    quoted_boards: list[BoardView] = field(default_factory=list)
    """The boards for which it quotes dataset-wide numbers."""


def create_method_views(views: Sequence[BoardView]) -> list[MethodView]:
    """Return a view of every submission that is entered or quoted on any of the boards."""
    methods: dict[str, MethodView] = {}

    def get_method(method_id: str, submission: Submission) -> MethodView:
        return methods.setdefault(method_id, MethodView(method_id, submission))

    for view in views:
        means = view.get_sequence_means(view.ranking_metric.id).tolist()
        for row in view.rows:
            if row.entry:
                get_method(row.method, row.entry.submission).results.append(
                    BoardResult(view, row, means)
                )
        for method_id, quotation in view.board.quotations.items():
            if quotation.totals:
                get_method(method_id, view.board.reported[method_id]).quoted_boards.append(view)
        for source in view.reported_sources:
            for method_id in source.names:
                method = get_method(method_id, view.board.reported[method_id])
                method.reported_sources.append((view, source))
    return list(methods.values())


def _describe_settings(settings: Mapping[str, Any]) -> str:
    flat_settings = {**settings, **settings.get("parameters", {}), "parameters": None}

    def describe_setting(key: str, value: object) -> str:
        templates = _SETTING_DESCRIPTIONS.get(key, {})
        template = templates.get(str(value), templates.get("*"))
        if template is None:
            return f"{format_heading(Column(key))}: {value}."
        return template.format_map(flat_settings)

    sentences = (describe_setting(key, value) for key, value in flat_settings.items() if value)
    return " ".join(filter(None, sentences))
