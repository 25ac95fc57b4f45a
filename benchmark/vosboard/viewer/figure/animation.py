"""Renders the truth and the methods side by side as a GIF or an MP4. Lengths are in pixels."""

import io
from collections.abc import Iterator, Sequence
from fractions import Fraction
from math import ceil, sqrt
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from vosboard import limits
from vosboard.errors import VosboardError
from vosboard.viewer.colors import ERROR_STYLES, OverlayStyle, parse_color
from vosboard.viewer.figure.panels import FrameSelection, build_legend, truncate_middle

_MAX_PANEL_SIDE = {"mp4": 640, "gif": 420}
"""By file type. GIF compresses video poorly, so its panels are smaller."""
_MAX_WIDTH = 1920
_CANVAS_COLOR, _TEXT_COLOR, _MUTED_TEXT_COLOR = "#101216", "#f2f4f7", "#a9b1bd"
_PALETTE_SAMPLE_COUNT = 8
_H264_OPTIONS = {"preset": "veryfast", "crf": "20"}


def render_animation(selections: Sequence[FrameSelection], file_type: str, fps: float) -> bytes:
    """Return a GIF or an MP4 that plays `selections` in order."""
    encode = _encode_gif if file_type == "gif" else _encode_mp4
    return encode(_PanelGrid(selections, _MAX_PANEL_SIDE[file_type]), selections, fps)


class _PanelGrid:
    """A grid of titled panels, above a footer with the frame's name and the legend."""

    def __init__(self, selections: Sequence[FrameSelection], max_panel_side: int) -> None:
        names = selections[0].sequence.row_names
        column_count = len(names) if len(names) <= 3 else ceil(sqrt(len(names)))
        aspect_ratio = max(selection.sequence.aspect_ratio for selection in selections)
        width = min(round(max_panel_side * min(aspect_ratio, 1)), _MAX_WIDTH // column_count)
        self._cell_size = width, height = max(width, 200), max(round(width / aspect_ratio), 1)
        font_size = max(round(max(self._cell_size) / 30), 12)
        font_path = Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf")
        self._font = ImageFont.truetype(font_path, font_size)
        self._line_height, self._gap = line_height, gap = 2 * font_size, font_size // 3
        self._cell_origins = [
            (
                gap + index % column_count * (width + gap),
                line_height + index // column_count * (height + line_height),
            )
            for index in range(len(names))
        ]
        self._footer_y = self._cell_origins[-1][1] + height + line_height // 2
        grid_width = gap + column_count * (width + gap)

        legend = self._truncate_legend(build_legend(selections), grid_width)
        legend_width = sum(map(self._measure_legend_entry, legend))
        total_width = max(grid_width, ceil(legend_width) + 2 * gap)
        if legend_width > 0.6 * grid_width:  # The legend gets a line below the footer.
            legend_x, legend_y = float(gap), self._footer_y + line_height
            self._footer_width: float = total_width - 4 * gap
        else:
            legend_x, legend_y = total_width - legend_width - 2 * gap, self._footer_y
            self._footer_width = total_width - 4 * gap - legend_width
        total_height = legend_y + line_height // 2
        # H.264 requires an even width and height.
        self.size = total_width + total_width % 2, total_height + total_height % 2

        self._background = Image.new("RGB", self.size, _CANVAS_COLOR)
        draw = ImageDraw.Draw(self._background)
        self._caption_origins = []
        for (x, y), name in zip(self._cell_origins, names, strict=True):
            title = self._truncate(name, width - self._font.getlength("    J 100.0"))
            x, y = x + gap, y - line_height // 2
            draw.text((x, y), title, _TEXT_COLOR, self._font, "lm")
            self._caption_origins.append((x + self._font.getlength(f"{title}  "), y))
        self._draw_legend(draw, legend, legend_x, legend_y)

    def render_frames(self, selection: FrameSelection, step: int = 1) -> Iterator[Image.Image]:
        """Yield the animation's image for every `step`-th frame of `selection`."""
        sequence, frame_indices = selection
        crop = sequence.compute_crop(frame_indices)
        cell_width, height = self._cell_size
        width = max(min(round(height * sequence.aspect_ratio), cell_width), 1)
        for frame_index in frame_indices[::step]:
            image = self._background.copy()
            draw = ImageDraw.Draw(image)
            panels = sequence.render_panels(frame_index, (width, height), crop)
            for (x, y), caption_origin, panel in zip(
                self._cell_origins, self._caption_origins, panels, strict=True
            ):
                image.paste(Image.fromarray(panel.image), (x + (cell_width - width) // 2, y))
                draw.text(caption_origin, panel.caption, _MUTED_TEXT_COLOR, self._font, "lm")
            footer = self._truncate(
                f"{sequence.name}  {sequence.get_frame_name(frame_index)}", self._footer_width
            )
            draw.text((2 * self._gap, self._footer_y), footer, _MUTED_TEXT_COLOR, self._font, "lm")
            yield image

    def _truncate_legend(self, legend: list[OverlayStyle], max_width: int) -> list[OverlayStyle]:
        if sum(map(self._measure_legend_entry, legend)) <= max_width:
            return legend
        label_width = (max_width - 2 * self._gap) / len(legend) - self._line_height
        return [style._replace(label=self._truncate(style.label, label_width)) for style in legend]

    def _draw_legend(
        self, draw: ImageDraw.ImageDraw, legend: Sequence[OverlayStyle], x: float, y: int
    ) -> None:
        side = 0.35 * self._line_height
        for style in legend:
            left = x + side
            draw.rectangle((left, y - side / 2, left + side, y + side / 2), style.color)
            draw.text((left + 1.5 * side, y), style.label, _MUTED_TEXT_COLOR, self._font, "lm")
            x += self._measure_legend_entry(style)

    def _measure_legend_entry(self, style: OverlayStyle) -> float:
        return self._line_height + self._font.getlength(style.label)

    def _truncate(self, text: str, max_width: float) -> str:
        return truncate_middle(text, max_width, self._font.getlength)


def _encode_mp4(grid: _PanelGrid, selections: Sequence[FrameSelection], fps: float) -> bytes:
    """Encode as H.264 with 4:2:0 chroma, which all browsers and presentation programs play."""
    import av

    with TemporaryDirectory(prefix="vosboard-") as directory:
        path = Path(directory, "animation.mp4")
        with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
            stream = container.add_stream(
                "libx264",
                Fraction(fps).limit_denominator(1001),
                options=_H264_OPTIONS,
                width=grid.size[0],
                height=grid.size[1],
                pix_fmt="yuv420p",
            )
            for selection in selections:
                for image in grid.render_frames(selection):
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(image))))
            container.mux(stream.encode())
        return path.read_bytes()


def _encode_gif(grid: _PanelGrid, selections: Sequence[FrameSelection], fps: float) -> bytes:
    frame_count = sum(len(selection.frame_indices) for selection in selections)
    # Pillow holds all frames of a GIF in memory, at one byte per pixel.
    max_frame_count = limits.MAX_LOADED_BYTES // (grid.size[0] * grid.size[1])
    if frame_count > max_frame_count:
        raise VosboardError(
            f"The GIF would have {frame_count:,} frames, and the limit at its size is "
            f"{max_frame_count:,}. Write an .mp4, or select fewer with `at`, as VIDEO:FIRST-LAST.",
            code="too_many_frames",
        )
    images = (image for selection in selections for image in _quantize_frames(grid, selection))
    duration_ms = 10 * round(100 / fps)  # GIF stores durations in hundredths of a second.
    buffer = io.BytesIO()
    next(images).save(
        buffer, "GIF", save_all=True, append_images=images, duration=duration_ms, loop=0
    )
    return buffer.getvalue()


def _quantize_frames(grid: _PanelGrid, selection: FrameSelection) -> Iterator[Image.Image]:
    """Yield all frames of `selection` with one shared palette, which prevents flicker."""
    step = ceil(len(selection.frame_indices) / _PALETTE_SAMPLE_COUNT)
    samples = [np.asarray(image)[::3, ::3] for image in grid.render_frames(selection, step)]
    # Overlay colors are reserved, since a rare error may occur in none of the samples.
    styles = [*ERROR_STYLES.values(), *selection.sequence.object_styles.values()]
    reserved_colors = dict.fromkeys(
        [_CANVAS_COLOR, _TEXT_COLOR, _MUTED_TEXT_COLOR, *(style.color for style in styles)]
    )
    palette = Image.fromarray(np.concatenate(samples)).quantize(256 - len(reserved_colors))
    reserved_channels = [channel for color in reserved_colors for channel in parse_color(color)]
    palette.putpalette(reserved_channels + (palette.getpalette() or []))
    for image in grid.render_frames(selection):
        yield image.quantize(palette=palette, dither=Image.Dither.NONE)
