"""A board's figures for download: their data, their rendering by matplotlib, and their cache."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vosboard.analysis.series import OVERLAP_THRESHOLDS, merge_frame_lists
from vosboard.cache import Cache
from vosboard.formatting.escaping import to_single_line
from vosboard.formatting.values import format_metric_heading, format_value
from vosboard.hashing import compute_digest
from vosboard.metrics.penalties import PENALTIES
from vosboard.parallel import Pool
from vosboard.site import paths
from vosboard.site.board_page import BoardView, EntryRow
from vosboard.site.data_files import FrameSummary
from vosboard.site.downloads import Download, get_download_path
from vosboard.site.output import SiteDirectory, compute_short_digest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_FORMATS: Mapping[str, dict[str, None]] = {
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None},
}
"""By suffix, the metadata to omit so that the bytes are reproducible."""

_RENDERING_VERSION = 1
"""Part of the cache key. Increment it when the same plot data renders differently."""
_MAX_METHODS, _MAX_PENALTY_METHODS = 30, 6
_MAX_PLOTTED_SEQUENCES = 8
_MAX_NAME_LENGTH = 32
_FRAME_NUMBER = re.compile(r"[0-9]{1,15}$")
# The font covers Latin, Greek, Cyrillic, punctuation and mathematical symbols.
_UNSUPPORTED_CHARACTER = re.compile("[^\0-\u052f\u1e00-\u22ff]")
# The Okabe-Ito palette, which is safe for color blindness. Dashes distinguish lines in grayscale.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
_DASHES = ("-", "--", "-.", ":")
_RC_PARAMETERS: Any = {
    "font.size": 8,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "svg.hashsalt": "vosboard",
    "pdf.fonttype": 42,  # Publishers reject Type 3 fonts.
}


@dataclass(frozen=True)
class LinePlot:
    """Panels side by side. The first methods get a color and a legend entry; the rest are gray."""

    x_label: str
    y_labels: list[str]
    names: list[str]
    x_values: list[list[float]]
    """By method."""
    y_values: list[list[list[float]]]
    """By panel, and then by method."""
    title: str = ""

    def draw(self, figure: Figure) -> None:
        from matplotlib.ticker import MaxNLocator

        panel_count = len(self.y_labels)
        figure.set_size_inches((4.2, 3.2) if panel_count == 1 else (7.5, 2.7))
        for number, (label, series) in enumerate(zip(self.y_labels, self.y_values, strict=True), 1):
            axes = figure.add_subplot(1, panel_count, number, xlabel=self.x_label, ylabel=label)
            lines = [
                axes.plot(x, y, **_get_line_style(index))[0]
                for index, (x, y) in enumerate(zip(self.x_values, series, strict=True))
            ]
            axes.margins(x=0)
            axes.set_ylim(bottom=0)
            axes.xaxis.set_major_locator(
                MaxNLocator(5, steps=[1, 2, 5], integer=True, min_n_ticks=3)
            )
            axes.grid()
        names, gray_count = self.names[: len(_COLORS)], len(self.names) - len(_COLORS)
        if gray_count > 0:
            names.append(f"{gray_count} more")
        if panel_count == 1:
            axes.legend(lines[: len(names)], names, loc="lower left")
        else:
            figure.suptitle(self.title, fontweight="bold")
            figure.legend(lines[: len(names)], names, loc="outside lower center", ncols=3)


@dataclass(frozen=True)
class IntervalPlot:
    """A row for each method, with a point and its interval in each panel."""

    x_labels: list[str]
    names: list[str]
    points: list[list[list[float]]]
    """By panel, and then by method: the lower bound, the value and the upper bound."""

    def draw(self, figure: Figure) -> None:
        from matplotlib.ticker import MaxNLocator

        figure.set_size_inches(6.5, 0.7 + 0.19 * len(self.names))
        rows = range(len(self.names))
        for index, (label, points) in enumerate(zip(self.x_labels, self.points, strict=True)):
            axes = figure.add_subplot(1, len(self.points), index + 1, xlabel=label)
            low, value, high = zip(*points, strict=True)
            axes.hlines(rows, low, high, color=_COLORS[0], alpha=0.4, linewidth=4)
            axes.plot(value, rows, "o", color=_COLORS[0], markersize=4)
            axes.set_yticks([] if index else rows, [] if index else self.names)
            axes.set_ylim(len(rows) - 0.4, -0.6)
            axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5], integer=True))
            axes.grid(axis="x")


type Plot = LinePlot | IntervalPlot


class BoardFigure(NamedTuple):
    plot: Plot
    download: Download
    is_fallback: bool
    """Whether it replaces a chart of per-frame scores in a browser without JavaScript."""


def get_plotted_sequences(view: BoardView) -> list[str]:
    """Return the sequences that get a figure: only one on a large board, as rendering is slow."""
    return view.sequences if len(view.sequences) <= _MAX_PLOTTED_SEQUENCES else view.sequences[:1]


def create_figures(view: BoardView, summaries: Mapping[str, FrameSummary]) -> list[BoardFigure]:
    """Return the figures of the best ranked methods, not yet rendered."""
    rows = view.ranked_rows[:_MAX_METHODS]
    methods = [(row, summaries[row.method]) for row in rows if row.method in summaries]
    figures = []
    for name, title, plot in (
        *_create_interval_plot(view, rows),
        *_create_overlap_plot(view, methods),
        *_create_penalty_plots(view, methods[:_MAX_PENALTY_METHODS]),
    ):
        files = {suffix.upper(): get_download_path(view, name, suffix) for suffix in FIGURE_FORMATS}
        digest = compute_digest(_RENDERING_VERSION, version("matplotlib"), asdict(plot))
        download = Download(title, files, compute_short_digest(digest.encode()))
        figures.append(BoardFigure(plot, download, isinstance(plot, LinePlot)))
    return figures


def write_figures(
    figures: Sequence[BoardFigure], directory: SiteDirectory, cache: Cache, pool: Pool
) -> None:
    """Write `figures`, rendering those that `cache` lacks, and remove all others from `cache`."""
    cache = cache.get_subcache("figures")
    keys = {
        path: f"{figure.download.version}.{label.lower()}"
        for figure in figures
        for label, path in figure.download.paths.items()
    }
    contents = {path: content for path, key in keys.items() if (content := cache.read_bytes(key))}
    missing_figures = [
        figure for figure in figures if set(figure.download.paths.values()) - contents.keys()
    ]
    plots = [figure.plot for figure in missing_figures]
    for index, files in pool.run(render_plot, plots, "Drawing figures", small=len(plots) < 3):
        for path, content in zip(
            missing_figures[index].download.paths.values(), files, strict=True
        ):
            contents[path] = content
            cache.write_bytes(keys[path], content)
    for path, content in contents.items():
        directory.write_file(path, content)
    cache.prune("", set(keys.values()))


def render_plot(plot: Plot) -> list[bytes]:
    """Render `plot` in each of `FIGURE_FORMATS`, ignoring the user's matplotlib settings."""
    from matplotlib import style
    from matplotlib.figure import Figure

    files = []
    with style.context(["default", _RC_PARAMETERS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(layout="constrained")
        plot.draw(figure)
        for suffix, metadata in FIGURE_FORMATS.items():
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, metadata=metadata)
            files.append(buffer.getvalue())
            figure.set_layout_engine("none")  # Layout takes most of the time, and is now fixed.
    return files


def _create_interval_plot(view: BoardView, rows: list[EntryRow]) -> Iterator[tuple[str, str, Plot]]:
    if view.has_statistics and len(rows) > 1:
        metric = view.ranking_metric
        scores = np.array([(row.low, row.scores[metric.id], row.high) for row in rows], float)
        ranks = np.array([(row.rank_low, row.rank, row.rank_high) for row in rows], float)
        plot = IntervalPlot(
            [f"{format_metric_heading(metric)}, with 95% interval", "Rank, with 95% interval"],
            list(map(_format_name, rows)),
            [(scores * (100 if metric.style == "percent" else 1)).tolist(), ranks.tolist()],
        )
        yield "intervals", "Intervals of scores and ranks", plot


def _create_overlap_plot(
    view: BoardView, methods: list[tuple[EntryRow, FrameSummary]]
) -> Iterator[tuple[str, str, Plot]]:
    def format_label(row: EntryRow) -> str:
        if (area := row.scores.get("auc")) is None:
            return _format_name(row)
        return f"{_format_name(row)} [{format_value(area, view.board.metric_set['auc'].style)}]"

    curves = [(row, summary.overlap) for row, summary in methods if summary.overlap is not None]
    if curves:
        plot = LinePlot(
            "Overlap threshold",
            ["Share of frames with J above it"],
            [format_label(row) for row, _ in curves],
            [OVERLAP_THRESHOLDS.tolist()] * len(curves),
            [[curve.tolist() for _, curve in curves]],
        )
        yield "overlap", "Overlap plot", plot


def _create_penalty_plots(
    view: BoardView, methods: list[tuple[EntryRow, FrameSummary]]
) -> Iterator[tuple[str, str, Plot]]:
    for sequence in get_plotted_sequences(view):
        curves = [summary.curves[sequence] for _, summary in methods]
        if curves and all(curve.values.keys() >= set(PENALTIES) for curve in curves):
            numbers = _number_frames(merge_frame_lists([curve.frames for curve in curves]))
            plot = LinePlot(
                "Frame",
                [view.board.metric_set[metric_id].label for metric_id in PENALTIES],
                [_format_name(row) for row, _ in methods],
                [[numbers[frame] for frame in curve.frames] for curve in curves],
                [[curve.values[metric_id].tolist() for curve in curves] for metric_id in PENALTIES],
                _to_renderable_text(sequence, paths.slugify(sequence)),
            )
            yield f"penalties-{paths.slugify(sequence)}", f"Penalties by frame: {sequence}", plot


def _number_frames(frames: Sequence[str]) -> dict[str, float]:
    """Map each frame to the number that ends its name, as the pages do, or else to its index."""
    numbers = [int(match[0]) for name in frames if (match := _FRAME_NUMBER.search(name))]
    are_valid = len(numbers) == len(frames) and numbers == sorted(set(numbers))
    return dict(zip(frames, numbers if are_valid else range(len(frames)), strict=True))


def _to_renderable_text(text: str, fallback: str) -> str:
    """Return `text` on one line, or `fallback` if the font lacks one of its characters."""
    renderable_text = "" if _UNSUPPORTED_CHARACTER.search(text) else to_single_line(text)
    return renderable_text or to_single_line(fallback)


def _format_name(row: EntryRow) -> str:
    name = _to_renderable_text(row.name, row.method)
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[: _MAX_NAME_LENGTH - 1]}…"


def _get_line_style(index: int) -> dict[str, Any]:
    if index >= len(_COLORS):
        return {"color": "#c8c8c8", "linewidth": 0.6, "zorder": 1.9}
    return {
        "color": _COLORS[index],
        "linestyle": _DASHES[index % len(_DASHES)],
        "linewidth": 1.3,
        "zorder": 3 - index / 10,
    }
