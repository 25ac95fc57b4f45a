"""Lays out panels for print: a row for the truth and for each method, a column for each frame.

Lengths are in inches, from the top left corner. A PDF keeps its text as text.
"""

import io
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from math import ceil
from textwrap import wrap
from typing import Any, NamedTuple

from matplotlib import rc_context, rcParamsDefault
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from vosboard import limits
from vosboard.errors import VosboardError, suggest_argument
from vosboard.viewer.colors import OverlayStyle
from vosboard.viewer.figure.panels import (
    CORNERS,
    FigureSequence,
    FrameSelection,
    Panel,
    build_legend,
    truncate_middle,
)

_DEFAULT_WIDTH = 6.875
"""The text width of the two-column style of CVPR and ICCV."""
_DPI = 300
_FONT_SIZE, _SMALL_FONT_SIZE = 7.0, 6.0
"""In points."""
_LINE_HEIGHT = 1.3 * _FONT_SIZE / 72
_PANEL_GAP, _SEQUENCE_GAP, _MARGIN = 0.015, 0.055, 0.02
_MIN_PANEL_HEIGHT, _MAX_PANEL_HEIGHT = 0.42, 1.5
_MAX_LINE_LENGTH = 14
"""In characters, of a row's name."""
_SWATCH_WIDTH = 0.26
_TEXT_COLOR, _MUTED_TEXT_COLOR = "#111111", "#5c5c5c"
_RC_PARAMETERS: Any = {
    # The user's settings, such as usetex or a tight bounding box, would break the layout.
    **{key: value for key, value in rcParamsDefault.items() if key != "backend"},
    "text.parse_math": False,
    "pdf.fonttype": 42,  # Publishers reject Type 3 fonts.
}

type _Box = tuple[float, float, float, float]
"""x, y, width and height."""


class _Column(NamedTuple):
    sequence: FigureSequence
    frame_index: int


class _Page:
    """A matplotlib figure whose coordinates are inches."""

    def __init__(self, width: float, height: float) -> None:
        if width * height * _DPI**2 > limits.MAX_PIXELS:
            raise VosboardError(
                f"The page would be {width:.0f} by {height:.0f} inches, and the limit is "
                f"{limits.MAX_PIXELS // _DPI**2} square inches.",
                suggest_argument("For a smaller page", "width"),
                code="page_too_large",
            )
        self.width, self.height = width, height
        self.figure = Figure((width, height), dpi=_DPI)
        self._captioned_panels: list[tuple[_Box, Panel]] = []

    def draw_text(self, x: float, y: float, text: str, **style: Any) -> None:
        defaults = {"size": _FONT_SIZE, "color": _TEXT_COLOR, "ha": "center"}
        style = {**defaults, "va": "center_baseline", **style}
        self.figure.text(x / self.width, 1 - y / self.height, text, **style)

    def draw_rectangle(self, box: _Box, **style: Any) -> None:
        left, bottom, width, height = self._normalize_box(box)
        self.figure.add_artist(Rectangle((left, bottom), width, height, **style))

    def draw_sequence(
        self, columns: Sequence[_Column], left: float, top: float, panel_height: float
    ) -> float:
        """Draw one sequence's `columns` under its name, and return the x of their right edge."""
        sequence = columns[0].sequence
        panel_width = panel_height * sequence.aspect_ratio
        size = max(round(panel_width * _DPI), 1), round(panel_height * _DPI)
        measure_label = partial(_measure_text, font_size=_SMALL_FONT_SIZE)
        for column_index, (_, frame_index) in enumerate(columns):
            x = left + column_index * (panel_width + _PANEL_GAP)
            self.draw_text(
                x + panel_width / 2,
                top - _LINE_HEIGHT / 2,
                truncate_middle(sequence.get_frame_name(frame_index), panel_width, measure_label),
                size=_SMALL_FONT_SIZE,
                color=_MUTED_TEXT_COLOR,
            )
            panels = sequence.render_panels(frame_index, size, sequence.compute_crop([frame_index]))
            for row_index, panel in enumerate(panels):
                y = top + row_index * (panel_height + _PANEL_GAP)
                self._draw_panel((x, y, panel_width, panel_height), panel)
        total_width = len(columns) * (panel_width + _PANEL_GAP) - _PANEL_GAP
        title = truncate_middle(sequence.name, total_width, _measure_text)
        self.draw_text(left + total_width / 2, top - 1.45 * _LINE_HEIGHT, title)
        return left + total_width

    def draw_captions(self) -> None:
        """Draw all captions in the same corner: the one that hides the fewest mask pixels."""
        is_bottom, is_right = min(
            CORNERS,
            key=lambda corner: sum(
                panel.corner_coverage[CORNERS.index(corner)] for _, panel in self._captioned_panels
            ),
        )
        for (x, y, panel_width, panel_height), panel in self._captioned_panels:
            width = _measure_text(panel.caption, _SMALL_FONT_SIZE) + 0.05
            x += panel_width - width if is_right else 0
            y += panel_height - _LINE_HEIGHT if is_bottom else 0
            box = x, y, width, _LINE_HEIGHT
            self.draw_rectangle(box, facecolor="black", alpha=0.6, linewidth=0)
            center = x + width / 2, y + _LINE_HEIGHT / 2
            self.draw_text(*center, panel.caption, size=_SMALL_FONT_SIZE, color="white")

    def draw_legend_line(self, styles: Sequence[OverlayStyle], center_x: float, y: float) -> None:
        x = center_x - sum(map(_measure_legend_entry, styles)) / 2 + 0.06
        for style in styles:
            self.draw_rectangle(
                (x, y - 0.04, 0.08, 0.08),
                facecolor=style.color,
                edgecolor=_MUTED_TEXT_COLOR,
                lw=0.3,
            )
            self.draw_text(x + 0.12, y, style.label, ha="left")
            x += _measure_legend_entry(style)

    def _draw_panel(self, box: _Box, panel: Panel) -> None:
        axes = self.figure.add_axes(self._normalize_box(box))
        axes.set_axis_off()
        axes.imshow(panel.image, aspect="auto", interpolation="none")
        if panel.caption:
            self._captioned_panels.append((box, panel))

    def _normalize_box(self, box: _Box) -> _Box:
        """Convert `box` to matplotlib's figure fractions, whose origin is at the bottom left."""
        x, y, width, height = box
        bottom = 1 - (y + height) / self.height
        return x / self.width, bottom, width / self.width, height / self.height


def render_page(selections: Sequence[FrameSelection], file_type: str, width: float | None) -> bytes:
    """Return a PDF or a PNG that is `width` inches wide, by default up to a paper's text width."""
    columns = [
        _Column(sequence, frame_index)
        for sequence, frame_indices in selections
        for frame_index in frame_indices
    ]
    panel_count = len(columns) * len(columns[0].sequence.row_names)
    if panel_count > limits.MAX_PANELS:
        raise VosboardError(
            f"The page would have {panel_count:,} panels, and the limit is {limits.MAX_PANELS:,}. "
            "Select fewer frames or methods, or write an animation: an .mp4 or a .gif.",
            code="too_many_panels",
        )
    buffer = io.BytesIO()
    with rc_context(_RC_PARAMETERS):
        page = _draw_page(columns, build_legend(selections), width)
        metadata = {"CreationDate": None} if file_type == "pdf" else None
        page.figure.savefig(buffer, format=file_type, metadata=metadata)
    return buffer.getvalue()


def _draw_page(
    columns: Sequence[_Column], legend: Sequence[OverlayStyle], width: float | None
) -> _Page:
    names, max_right = columns[0].sequence.row_names, (width or _DEFAULT_WIDTH) - _MARGIN
    # Row names are rotated if they fit the panel's height, which leaves the most width for panels.
    left = _MARGIN + _LINE_HEIGHT
    bands, panel_height = _split_into_bands(columns, max_right - left)
    are_names_rotated = max(map(_measure_text, names)) <= panel_height
    if not are_names_rotated:
        names = list(map(_wrap_row_name, names))
        name_width = max(_measure_text(line) for name in names for line in name.split("\n"))
        left = _MARGIN + 0.06 + name_width
        bands, panel_height = _split_into_bands(columns, max_right - left)
    if not width:
        panel_height = min(panel_height, _MAX_PANEL_HEIGHT)
    right = left + max(_sum_gaps(band) + panel_height * _sum_aspect_ratios(band) for band in bands)
    band_height = 2 * _LINE_HEIGHT + len(names) * (panel_height + _PANEL_GAP) + _SEQUENCE_GAP
    bottom = _MARGIN + len(bands) * band_height - _PANEL_GAP - _SEQUENCE_GAP
    legend_lines = _wrap_legend(legend, right - left)
    legend_height = (len(legend_lines) + 0.4) * _LINE_HEIGHT if legend else 0
    page = _Page(right + _MARGIN, bottom + _MARGIN + legend_height)

    for band_index, band in enumerate(bands):
        x, top = left, _MARGIN + band_index * band_height + 2 * _LINE_HEIGHT
        for row_index, name in enumerate(names):
            y = top + row_index * (panel_height + _PANEL_GAP) + panel_height / 2
            if are_names_rotated:
                page.draw_text(x - 0.6 * _LINE_HEIGHT, y, name, rotation=90, rotation_mode="anchor")
            else:
                page.draw_text(x - 0.05, y, name, ha="right", va="center")
        for sequence_columns in _group_by_sequence(band):
            x = page.draw_sequence(sequence_columns, x, top, panel_height) + _SEQUENCE_GAP
    page.draw_captions()
    for line_index, line in enumerate(legend_lines):
        page.draw_legend_line(line, (left + right) / 2, bottom + (line_index + 0.9) * _LINE_HEIGHT)
    return page


def _split_into_bands(
    columns: Sequence[_Column], available_width: float
) -> tuple[list[Sequence[_Column]], float]:
    """Return the fewest horizontal bands whose panels are legible, and the panels' height."""
    for band_count in range(1, len(columns) + 1):
        size = ceil(len(columns) / band_count)
        bands = [columns[start : start + size] for start in range(0, len(columns), size)]
        height = min(
            (available_width - _sum_gaps(band)) / _sum_aspect_ratios(band) for band in bands
        )
        if height >= _MIN_PANEL_HEIGHT:
            break
    return bands, max(height, _PANEL_GAP)


def _group_by_sequence(columns: Sequence[_Column]) -> list[list[_Column]]:
    return [list(group) for _, group in groupby(columns, lambda column: column.sequence.name)]


def _sum_gaps(band: Sequence[_Column]) -> float:
    sequence_count = len(_group_by_sequence(band))
    return _PANEL_GAP * (len(band) - sequence_count) + _SEQUENCE_GAP * (sequence_count - 1)


def _sum_aspect_ratios(band: Sequence[_Column]) -> float:
    return sum(column.sequence.aspect_ratio for column in band)


def _wrap_row_name(name: str) -> str:
    """Wrap `name` into at most three lines, at word boundaries where possible.

    >>> _wrap_row_name("Ours with a long memory and eight frames, seed 2").splitlines()
    ['Ours with a', 'long memory', 'and ei… seed 2']
    """
    name = " ".join(name.split())
    lines = wrap(name, _MAX_LINE_LENGTH)
    if len(lines) > 3:
        remainder = name[name.index(lines[1], len(lines[0])) + len(lines[1]) :].strip()
        lines[2:] = [truncate_middle(remainder, _MAX_LINE_LENGTH, len)]
    return "\n".join(lines)


def _wrap_legend(legend: Sequence[OverlayStyle], max_width: float) -> list[list[OverlayStyle]]:
    lines: list[list[OverlayStyle]] = []
    for style in legend:
        label = truncate_middle(style.label, max_width - _SWATCH_WIDTH, _measure_text)
        entry = style._replace(label=label)
        if not lines or sum(map(_measure_legend_entry, [*lines[-1], entry])) > max_width:
            lines.append([])
        lines[-1].append(entry)
    return lines


def _measure_legend_entry(style: OverlayStyle) -> float:
    return _SWATCH_WIDTH + _measure_text(style.label)


def _measure_text(text: str, font_size: float = _FONT_SIZE) -> float:
    """Return the width of `text` in inches, at `font_size` points."""
    font = FontProperties(size=font_size)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 72
