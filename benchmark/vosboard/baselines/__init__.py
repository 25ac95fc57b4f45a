"""Simplified trackers, one from each family that Erdem and Sankur compare."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from vosboard.errors import require_known

if TYPE_CHECKING:
    from vosboard.masks.mask import Clip, Labels, Rgb

VERSION: int = 1
"""Increment it whenever a baseline's masks change, so that its scores become stale."""


def segment(name: str, frames: Clip[Rgb], first_mask: Labels) -> Iterator[Labels]:
    """Yield each frame's labels by the baseline `name`. `first_mask` is the only truth it gets."""
    # Reading VERSION must not import OpenCV.
    from vosboard.baselines.methods import PROPAGATORS
    from vosboard.baselines.tracking import track_objects

    require_known("baseline", name, PROPAGATORS)
    return track_objects(PROPAGATORS[name], frames, first_mask)
