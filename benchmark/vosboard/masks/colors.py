"""Packed colors, and the PASCAL VOC palette, which DAVIS uses for object ids.

A packed color is red + 256 green + 65536 blue.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

WHITE = 0xFFFFFF
GRAY_STEP = 0x010101
"""The packed color of the gray level n is n times this."""

_WEB_STEP = 51


def _create_voc_palette() -> NDArray[np.uint8]:
    # The bits of an id go to red, green and blue in turn, from each channel's top bit down.
    ids = np.arange(256)
    palette = np.zeros((256, 3), np.int64)
    for bit in range(8):
        palette[:, bit % 3] |= (ids >> bit & 1) << (7 - bit // 3)
    return palette.astype(np.uint8)


VOC_PALETTE = _create_voc_palette()


def pack_palette(palette: bytes) -> list[int]:
    """Return the packed colors of a palette with three bytes for each entry."""
    offsets = range(0, len(palette), 3)
    return [int.from_bytes(palette[offset : offset + 3], "little") for offset in offsets]


@cache
def get_voc_ids() -> dict[int, int]:
    """Return the id of each packed VOC color. The palette that DAVIS ships has 191 for 192."""
    palettes = VOC_PALETTE.tobytes(), VOC_PALETTE[:22].tobytes().replace(b"\xc0", b"\xbf")
    return {
        color: index for palette in palettes for index, color in enumerate(pack_palette(palette))
    }


def parse_color(text: str) -> int:
    """Return the packed color of `red,green,blue`."""
    return int.from_bytes(map(int, text.split(",")), "little")


def format_color(color: int) -> str:
    return ",".join(map(str, color.to_bytes(3, "little")))


def is_gray(color: int) -> bool:
    return color % GRAY_STEP == 0


def compute_brightness(color: int) -> int:
    return sum(color.to_bytes(3))


def get_web_color(index: int) -> int:
    """Return the packed color at `index` (10 to 225) in the palette of Pillow's `convert("P")`."""
    return sum((index - 10) // 6**channel % 6 * _WEB_STEP << 8 * channel for channel in range(3))


def are_similar_colors(first: int, second: int) -> bool:
    """Return whether two colors differ by at most one web palette step, or only in brightness."""
    channels = np.array([list(first.to_bytes(3)), list(second.to_bytes(3))])
    hues = channels / channels.max(axis=1, keepdims=True).clip(1)
    return bool(np.ptp(channels, axis=0).max() <= _WEB_STEP or np.ptp(hues, axis=0).max() < 0.05)
