"""The colors of objects, errors and causes, shared by the site, `view` and `figure`."""

from collections.abc import Mapping
from typing import NamedTuple


class OverlayStyle(NamedTuple):
    """How one class of pixels is blended over a frame, and its label in the legend."""

    label: str
    color: str
    opacity: float


ERROR_STYLES: Mapping[str, OverlayStyle] = {
    "hit": OverlayStyle("Hit", "#2f8cff", 0.6),
    "false-positive": OverlayStyle("False positive", "#ff7a00", 0.9),
    "miss": OverlayStyle("Miss", "#ffee33", 0.9),
    "wrong-object": OverlayStyle("Wrong object", "#ffffff", 0.9),
    "unscored": OverlayStyle("Not scored", "#9a6fd0", 0.6),
}
"""Errors are blended over a darkened grayscale frame. `unscored` is for void pixels."""

BACKGROUND_COLOR = "#20242b"
"""Replaces the frame where the video's images are unavailable."""

OBJECT_OPACITY = 0.5

_OBJECT_COLORS = (
    "#f0484f",
    "#22c58b",
    "#ffc21a",
    "#3d9bff",
    "#c86bfa",
    "#19d3e0",
    "#ff8ac2",
    "#a6d62e",
    "#ff8c2e",
    "#8d8dff",
    "#c49a6c",
    "#9fe8c4",
)

CAUSE_COLORS: Mapping[str, str] = {
    "edge": "#9aa5b4",
    "confused": "#b05fd6",
    "ghost": "#7a4a2b",
    "spill": "#ff9440",
    "stray": "#d6342c",
    "lost": "#128a86",
    "part": "#ecc913",
}
"""By metric id, in stacking order."""

SCRIPT_COLORS = {
    "errors": {
        kind: {"label": style.label, "colour": style.color, "opacity": style.opacity}
        for kind, style in ERROR_STYLES.items()
    },
    "objects": _OBJECT_COLORS,
    "objectOpacity": OBJECT_OPACITY,
    "causes": CAUSE_COLORS,
    "ground": BACKGROUND_COLOR,
}
"""All colors as JSON data for the site's scripts."""


def get_object_color(object_index: int) -> str:
    """Return the color of the object at `object_index` in a video's object list.

    >>> get_object_color(0), get_object_color(12)
    ('#f0484f', '#f0484f')
    """
    return _OBJECT_COLORS[object_index % len(_OBJECT_COLORS)]


def parse_color(color: str) -> tuple[int, ...]:
    """Return the red, green and blue channels, from 0 to 255, of a CSS hex `color`.

    >>> parse_color("#2f8cff")
    (47, 140, 255)
    """
    return tuple(bytes.fromhex(color.removeprefix("#")))
