"""The data files that a board's scripts load on demand.

`board.js` lists the methods, metrics and sequences. `metrics/<id>.js` has one metric's scores by
sequence and its statistics for every pair of methods, and `frames/<id>.js` one method's curves. So
a page stays small on a board of any size, and the browser computes no statistics.
"""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from vosboard.analysis.matrices import ScoreMatrix, nan_to_none
from vosboard.analysis.series import (
    FrameCurves,
    average_curves,
    compute_overlap_plot,
)
from vosboard.analysis.statistics import CONFIDENCE_LEVEL, PairedTests
from vosboard.formatting.values import format_average_note
from vosboard.metrics.base import BoolArray, FloatArray
from vosboard.metrics.catalog import MetricSet
from vosboard.parallel import Pool
from vosboard.scoring.results import MethodScores
from vosboard.site import paths
from vosboard.site.board_page import BoardView, bin_by_quantile
from vosboard.site.output import SiteDirectory
from vosboard.site.viewer_page import serialize_metric
from vosboard.viewer.colors import CAUSE_COLORS
from vosboard.viewer.encoding import encode_array, encode_curves

_MIN_PARALLEL_CELLS = 3000
"""Methods times sequences, below which starting workers costs more than it saves."""
_MAX_EXACT_FRAMES = 1_000_000
"""The scored frames of all objects and methods, above which a board's curves are rounded."""
_PAIR_DTYPES = {
    "difference": "float64",  # It can be an exact half, which must round as it does in Python.
    **dict.fromkeys(["low", "high", "p"], "float32"),
    **dict.fromkeys(["wins", "ties", "losses"], "uint32"),
}


class FrameSummary(NamedTuple):
    """What the figures and `board.js` need of one method's per-frame scores."""

    overlap: FloatArray | None
    curves: dict[str, FrameCurves]
    """By sequence, for the plotted ones."""
    path: str
    """Of its data file."""


def write_frame_files(
    view: BoardView, plotted_sequences: Collection[str], directory: SiteDirectory, pool: Pool
) -> dict[str, FrameSummary]:
    """Write the curves of each method whose per-frame scores are published, and summarize them."""
    board = view.board
    if not board.dataset.publishes("frames"):
        return {}
    loaders = {
        row.method: row.entry.load_frames for row in view.scored_rows if row.entry.load_frames
    }
    frame_count = sum(
        scores.frame_count
        for sequence in view.matrices.methods[0].sequences
        for scores in sequence.objects
    )
    is_rounded = len(view.scored_rows) * frame_count > _MAX_EXACT_FRAMES
    write = partial(
        _write_frame_file, directory, board.id, board.metric_set, plotted_sequences, is_rounded
    )
    summaries = pool.map(write, list(loaders.items()), "Drawing curves", small=_is_small(view))
    return {method: summary for method, summary in zip(loaders, summaries, strict=True) if summary}


def write_board_file(
    view: BoardView, summaries: Mapping[str, FrameSummary], directory: SiteDirectory, pool: Pool
) -> str:
    """Write `board.js` and the metrics' files. Return its path, which changes with any data."""
    board = view.board
    content = {
        "rankBy": view.ranking_metric.id,
        "significance": round(1 - CONFIDENCE_LEVEL, 6),
        "metrics": [
            serialize_metric(metric, board.metric_set, view.matrices.metric_ids)
            | {"averageNote": format_average_note(metric), "file": path}
            for metric, path in zip(
                view.metrics, _write_metric_files(view, directory, pool), strict=True
            )
        ],
        "causes": [{"id": cause.id, "colour": CAUSE_COLORS[cause.id]} for cause in view.causes],
        "sequences": [
            {"name": name, "page": paths.get_sequence_path(board.id, name)}
            for name in view.sequences
        ],
        "methods": [
            {
                "id": row.method,
                "name": row.name,
                "ranked": row.entry.is_ranked,
                "versusBest": row.versus_best,
                "page": paths.get_method_path(row.method),
                "scores": row.scores,
                **_serialize_summary(summaries.get(row.method)),
            }
            for row in view.scored_rows
        ],
    }
    return directory.write_data(paths.get_board_path(board.id, "data/board"), content)


def _serialize_summary(summary: FrameSummary | None) -> dict[str, object]:
    if summary is None:
        return {}
    overlap = [] if summary.overlap is None else summary.overlap.round(4).tolist()
    return {"framesFile": summary.path, "overlap": list(map(nan_to_none, overlap))}


def _is_small(view: BoardView) -> bool:
    return len(view.scored_rows) * len(view.sequences) < _MIN_PARALLEL_CELLS


def _write_metric_files(view: BoardView, directory: SiteDirectory, pool: Pool) -> list[str]:
    """Write a data file for each of `view.metrics`, and return their paths."""
    order = view.matrix_order
    tasks = [
        (
            view.matrices[metric.id].select(order),
            {
                group: view.matrices.get_matrix(metric.id, group).scores[order]
                for group in view.matrices.groups
                if metric.per_object
            },
        )
        for metric in view.metrics
    ]
    write = partial(_write_metric_file, directory, view.board.id, view.matrices.is_ranked[order])
    return pool.map(write, tasks, "Comparing methods", small=_is_small(view))


def _write_metric_file(
    directory: SiteDirectory,
    board_id: str,
    is_ranked: BoolArray,
    task: tuple[ScoreMatrix, Mapping[str, FloatArray]],
) -> str:
    matrix, scores_by_group = task
    pairs = PairedTests(matrix).compare_all_pairs()
    bins = bin_by_quantile(matrix.values, matrix.metric, is_ranked)
    return directory.write_data(
        paths.get_board_path(board_id, f"data/metrics/{paths.slugify(matrix.metric.id)}"),
        {
            "values": _encode_typed_array(matrix.values, "float64"),
            "shades": (bins + ord("0")).astype(np.uint8).tobytes().decode(),
            "pairs": {
                key: _encode_typed_array(pairs[key], dtype) for key, dtype in _PAIR_DTYPES.items()
            },
            "groups": [
                (group, list(map(nan_to_none, scores))) for group, scores in scores_by_group.items()
            ],
        },
    )


def _write_frame_file(
    directory: SiteDirectory,
    board_id: str,
    metric_set: MetricSet,
    plotted_sequences: Collection[str],
    is_rounded: bool,
    task: tuple[str, Callable[[], MethodScores]],
) -> FrameSummary | None:
    method, load_frames = task
    scores = load_frames()
    if not (content := encode_curves(scores.sequences, metric_set, rounded=is_rounded)):
        return None
    curves = {
        sequence.name: average_curves(sequence.objects)
        for sequence in scores.sequences
        if sequence.name in plotted_sequences
    }
    stem = paths.get_board_path(board_id, f"data/frames/{paths.slugify(method)}")
    return FrameSummary(compute_overlap_plot(scores), curves, directory.write_data(stem, content))


def _encode_typed_array(values: FloatArray, dtype: str) -> tuple[str, str]:
    """Return `dtype` and the encoded `values`, for `scripts/data.js`."""
    # NaN has many bit patterns, and builds must be byte-identical.
    canonical_values = np.where(np.isnan(values), np.nan, values)
    return dtype, encode_array(canonical_values.astype(np.dtype(dtype).newbyteorder("<")))
