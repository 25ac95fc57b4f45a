"""Renders a figure's panels: one frame under the true masks, and under each method's masks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate
from math import isnan
from operator import or_
from statistics import fmean
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np

from vosboard.datasets.model import ObjectName
from vosboard.formatting.escaping import to_single_line
from vosboard.formatting.values import format_value
from vosboard.masks.mask import Mask, Rgb, to_labels
from vosboard.metrics.geometry import get_bounding_box
from vosboard.scoring.results import ObjectScores
from vosboard.viewer.colors import (
    BACKGROUND_COLOR,
    ERROR_STYLES,
    OBJECT_OPACITY,
    OverlayStyle,
    get_object_color,
    parse_color,
)
from vosboard.viewer.video import MaskPair, ScoredVideo, Video

type ColorMode = Literal["objects", "errors"]
type Size = tuple[int, int]
"""A width and a height in pixels."""
type Crop = tuple[slice, slice]
"""The displayed rows and columns of a frame."""
type _Layers = Sequence[tuple[Mask, OverlayStyle]]
"""Masks from the bottom layer to the top one."""

CORNERS = ((False, False), (True, False), (False, True), (True, True))
"""(is_bottom, is_right) of each corner of a panel."""

_ERROR_BLEND, _OBJECT_BLEND = (0, 0.6), (0.55, 0.33)
"""The weights of a frame's color and grayscale versions. Errors stand out on gray in any scene,
and a desaturated frame can't be mistaken for an object's overlay."""
_PIXELS_PER_OUTLINE_PIXEL = 150
_ZOOM_MARGIN, _MAX_ZOOM = 1.5, 5


class Panel(NamedTuple):
    image: Rgb
    corner_coverage: Sequence[int]
    """The number of overlaid pixels near each of `CORNERS`."""
    caption: str


class PanelOptions(NamedTuple):
    color_mode: ColorMode
    has_captions: bool
    """Whether each method's panel is captioned with its J."""
    is_zoomed: bool
    """Whether frames are cropped to the true objects."""
    object_names: Sequence[str]
    """The objects to display. If it is empty, all are displayed."""

    def includes(self, name: ObjectName) -> bool:
        return not self.object_names or str(name) in self.object_names


@dataclass(frozen=True, eq=False)
class FigureSequence:
    """One sequence of a figure, with a row for the truth and for each method."""

    video: Video
    methods: Mapping[str, ScoredVideo]
    options: PanelOptions

    @property
    def name(self) -> str:
        return to_single_line(self.video.truth.name)

    @property
    def row_names(self) -> list[str]:
        """A method has one row for each of the truth's `estimate_groups`, if there are any."""
        names = (f"{method} ({group})" if group else method for method, group in self._rows)
        return ["Truth", *map(to_single_line, names)]

    @property
    def aspect_ratio(self) -> float:
        height, width = self.video.truth.shape
        return width / height

    @property
    def object_scores(self) -> list[ObjectScores]:
        """The scores of every object under every method."""
        return [scores for scored in self.methods.values() for scores in scored.scores.objects]

    @cached_property
    def object_styles(self) -> dict[ObjectName, OverlayStyle]:
        """The displayed objects. Each keeps the color that it has when all are displayed."""
        return {
            name: OverlayStyle(
                to_single_line(f"{name}: {description}" if description else f"Object {name}"),
                get_object_color(index),
                OBJECT_OPACITY,
            )
            for index, (name, description) in enumerate(self.video.object_descriptions.items())
            if self.options.includes(name)
        }

    def get_frame_name(self, frame_index: int) -> str:
        return to_single_line(self.video.truth.frames[frame_index])

    def has_overlap(self, frame_index: int) -> bool:
        """Return whether a displayed true object mostly lies on others, as expressions often do."""
        layers = self._build_object_layers(self.video.read_truth(frame_index).objects)
        masks = [mask for mask, _ in layers]
        return any(
            2 * (mask - lower_masks).area < mask.area
            for lower_masks, mask in zip(accumulate(masks, or_), masks[1:], strict=False)
        )

    def compute_crop(self, frame_indices: Sequence[int]) -> Crop:
        """Return a crop with the frame's aspect ratio that contains these frames' true objects."""
        shape = self.video.truth.shape
        object_boxes = [
            get_bounding_box(mask)
            for frame_index in (frame_indices if self.options.is_zoomed else ())
            for name, mask in self.video.read_truth(frame_index).objects.items()
            if mask.area and self.options.includes(name)
        ]
        boxes = np.array(object_boxes or [(0, 0, *shape)])
        start, stop = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
        fraction = np.clip(_ZOOM_MARGIN * ((stop - start) / shape).max(), 1 / _MAX_ZOOM, 1)
        extent = np.maximum(np.rint(fraction * np.array(shape)), 1).astype(int)
        top, left = np.clip((start + stop - extent) // 2, 0, shape - extent).tolist()
        return slice(top, top + int(extent[0])), slice(left, left + int(extent[1]))

    def render_panels(self, frame_index: int, size: Size, crop: Crop) -> Iterator[Panel]:
        """Yield one panel for each of `row_names`."""
        canvas = _Canvas(self.video, frame_index, size, crop)
        true_masks = self.video.read_truth(frame_index)
        void_layers = [(true_masks.void, ERROR_STYLES["unscored"])] if true_masks.void else []
        yield canvas.render(void_layers + self._build_object_layers(true_masks.objects), "objects")
        for method, group in self._rows:
            pairs = [
                pair
                for pair in self.methods[method].read_pairs(frame_index, true_masks)
                if not group or pair.group == group
            ]
            displayed_pairs = [pair for pair in pairs if self.options.includes(pair.name)]
            if not displayed_pairs:
                yield canvas.render([], "errors", ERROR_STYLES["unscored"].label)
                continue
            if self.options.color_mode == "errors":
                layers = _build_error_layers(displayed_pairs, pairs, true_masks.objects)
            else:
                layers = self._build_object_layers({pair.name: pair.estimate for pair in pairs})
            caption = self._format_caption(method, displayed_pairs, frame_index)
            yield canvas.render(void_layers + layers, self.options.color_mode, caption)

    @property
    def _rows(self) -> list[tuple[str, str]]:
        groups = self.video.truth.estimate_groups or [""]
        return [(method, group) for method in self.methods for group in groups]

    def _format_caption(self, method: str, pairs: Sequence[MaskPair], frame_index: int) -> str:
        if not self.options.has_captions:
            return ""
        frame, objects = self.video.truth.frames[frame_index], self.methods[method].scores.objects
        values = [
            float(j)
            for scores in (objects[pair.object_index] for pair in pairs)
            if not isnan(j := scores.by_frame["j"][scores.frames.index(frame)])
        ]
        return f"J {format_value(fmean(values) if values else None, 'percent')}"

    def _build_object_layers(
        self, masks: Mapping[ObjectName, Mask]
    ) -> list[tuple[Mask, OverlayStyle]]:
        """Put small objects on top, so that overlapping objects all stay visible."""
        styles = self.object_styles
        layers = [(mask, styles[name]) for name, mask in masks.items() if name in styles]
        return sorted(layers, key=lambda layer: -layer[0].area)


class FrameSelection(NamedTuple):
    """Frames of one sequence, as indices into its truth's frames."""

    sequence: FigureSequence
    frame_indices: Sequence[int]


class _Canvas:
    """One frame. Masks are blended at up to twice the panel's size, to antialias their edges."""

    def __init__(self, video: Video, frame_index: int, size: Size, crop: Crop) -> None:
        self._shape, self._size, self._crop = video.truth.shape, size, crop
        scale = min(max((crop[0].stop - crop[0].start) / size[1], 1), 2)
        self._blend_size = round(size[0] * scale), round(size[1] * scale)
        self._image = None
        if video.images is not None:
            # Images often have another resolution than their masks.
            full_image = _resize_image(
                video.images.frames[frame_index].read_rgb(), self._shape[::-1]
            )
            self._image = _resize_image(full_image[crop], self._blend_size)

    def render(self, layers: _Layers, color_mode: ColorMode, caption: str = "") -> Panel:
        """Blend `layers` over the frame. Objects get opaque outlines, and errors don't."""
        masks = {label: mask for label, (mask, _) in enumerate(layers, 1)}
        labels: Any = to_labels(masks, self._shape)[self._crop]
        labels = cv2.resize(labels, self._blend_size, interpolation=cv2.INTER_NEAREST_EXACT)
        colors = np.array([(0, 0, 0), *(parse_color(style.color) for _, style in layers)], np.uint8)
        opacity = np.array([0, *(style.opacity for _, style in layers)], np.float32).take(labels)
        if color_mode == "objects":
            outline_width = max(min(self._blend_size) // _PIXELS_PER_OUTLINE_PIXEL, 1)
            kernel = np.ones((2 * outline_width + 1,) * 2, np.uint8)
            opacity[(cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, kernel) > 0) & (labels > 0)] = 1
        background = self._render_background(color_mode)
        image = cv2.blendLinear(background, colors.take(labels, axis=0), 1 - opacity, opacity)
        corner = np.s_[: len(labels) // 5, : labels.shape[1] // 4]
        corner_coverage = [
            int(
                np.count_nonzero(
                    labels[:: -1 if is_bottom else 1, :: -1 if is_right else 1][corner]
                )
            )
            for is_bottom, is_right in CORNERS
        ]
        return Panel(_resize_image(image, self._size), corner_coverage, caption)

    def _render_background(self, color_mode: ColorMode) -> Any:
        if self._image is None:
            return np.full((*self._blend_size[::-1], 3), parse_color(BACKGROUND_COLOR), np.uint8)
        gray_image = cv2.cvtColor(cv2.cvtColor(self._image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        color_weight, gray_weight = _ERROR_BLEND if color_mode == "errors" else _OBJECT_BLEND
        return cv2.addWeighted(self._image, color_weight, gray_image, gray_weight, 0)


def build_legend(selections: Sequence[FrameSelection]) -> list[OverlayStyle]:
    """Return the legend's entries. Objects are listed only for a figure of one sequence."""
    sequences = [selection.sequence for selection in selections]
    has_several_objects = any(len(sequence.video.object_descriptions) > 1 for sequence in sequences)
    if sequences[0].options.color_mode == "errors":
        kinds = ["hit", "false-positive", "miss"] + (
            ["wrong-object"] if has_several_objects else []
        )
        legend = [ERROR_STYLES[kind] for kind in kinds]
    else:
        styles = list(sequences[0].object_styles.values())
        is_single_sequence = all(sequence is sequences[0] for sequence in sequences)
        # Colors repeat after 12 objects, which would make the legend ambiguous.
        has_unique_colors = len({style.color for style in styles}) == len(styles)
        legend = styles if is_single_sequence and has_several_objects and has_unique_colors else []
    has_void = any(
        sequence.video.read_truth(frame_index).void
        for sequence, frame_indices in selections
        for frame_index in frame_indices
    )
    return [*legend, ERROR_STYLES["unscored"]] if has_void else legend


def truncate_middle(text: str, max_width: float, measure_width: Callable[[str], float]) -> str:
    """Elide the middle of `text` until it fits, since names often differ only at one end.

    >>> truncate_middle("runs/2024/seed-1", 9, len)
    'runs…ed-1'
    """
    length, truncated = len(text), text
    while length > 2 and measure_width(truncated) > max_width:
        length = min(length - 1, int(length * max_width / measure_width(truncated)) + 1)
        truncated = f"{text[: length // 2]}…{text[len(text) - (length + 1) // 2 :]}"
    return truncated


def _build_error_layers(
    displayed_pairs: Sequence[MaskPair],
    all_pairs: Sequence[MaskPair],
    true_objects: Mapping[ObjectName, Mask],
) -> list[tuple[Mask, OverlayStyle]]:
    def compute_union(masks: Iterable[Mask]) -> Mask:
        return reduce(or_, masks, Mask.empty(displayed_pairs[0].truth.shape))

    extra = compute_union(pair.estimate - pair.truth for pair in displayed_pairs)
    missed = compute_union(pair.truth - pair.estimate for pair in displayed_pairs)
    return [
        (compute_union(pair.truth for pair in displayed_pairs), ERROR_STYLES["hit"]),
        (extra | missed, ERROR_STYLES["wrong-object"]),
        (extra - compute_union(true_objects.values()), ERROR_STYLES["false-positive"]),
        (missed - compute_union(pair.estimate for pair in all_pairs), ERROR_STYLES["miss"]),
    ]


def _resize_image(image: Any, size: Size) -> Any:
    interpolation = cv2.INTER_AREA if size[1] < len(image) else cv2.INTER_LINEAR
    return cv2.resize(image, size, interpolation=interpolation)
