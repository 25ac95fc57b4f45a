"""Encodes data for the site's scripts, which decode it in `scripts/{packing,curves,data}.js`.

Data files are scripts, because a page under file:// can't use `fetch`.
"""

import json
import zlib
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vosboard.metrics.base import FloatArray, Metric
from vosboard.metrics.catalog import MetricSet
from vosboard.scoring.results import SequenceScores
from vosboard.viewer.colors import CAUSE_COLORS
from vosboard.viewer.video import get_true_name

_SCALE_BY_STYLE = {"percent": 1000, "fixed": 1000, "count": 10}
"""The quantization steps per unit that keep all displayed digits."""
_CAUSE_SCALE = 100
_ROUNDED_FLOAT_SHIFT = 14
"""The low bits of a float32 that three significant digits don't need."""
_MAX_CODE = 2**30


def encode_script(content: object) -> bytes:
    """Return a script that passes `content` to the page that loads it."""
    return f"vosboard.receive({_to_json(content)});\n".encode()


def encode_array(array: NDArray[Any], *, flush_planes: bool = False) -> str:
    """Return base64 of the deflated byte planes of a little-endian `array`.

    Plane n holds byte n of every element. The high planes vary little and compress well.
    `flush_planes` gives each plane its own Huffman table, which pays off in long arrays.
    """
    planes = array.reshape(-1, 1).view(np.uint8).T
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    flush_mode = zlib.Z_BLOCK if flush_planes else zlib.Z_NO_FLUSH
    blocks = [
        compressor.compress(plane.tobytes()) + compressor.flush(flush_mode) for plane in planes
    ]
    return b64encode(b"".join(blocks) + compressor.flush()).decode()


def encode_integers(numbers: NDArray[np.int32]) -> str:
    """Encode the differences of consecutive `numbers`, which should mostly be small."""
    deltas = np.diff(numbers, prepend=np.int32(0))
    # Zigzag coding: with the sign in the lowest bit, a small delta has no high bits.
    return encode_array(((deltas << 1) ^ (deltas >> 31)).astype("<u4"), flush_planes=True)


def encode_curves(
    sequences: Sequence[SequenceScores], metric_set: MetricSet, *, rounded: bool = False
) -> dict[str, object] | None:
    """Return one method's per-frame scores on `sequences` as JSON data, or None if it has none.

    An index lists each sequence's objects and their scored frames. Each metric's values for all
    of them form one block, since long blocks encode fastest and smallest.

    Values keep seven digits. If `rounded`, per-frame values keep only the displayed digits, and
    causes keep whole percentage points.
    """
    objects = [scores for sequence in sequences for scores in sequence.objects]
    metric_ids = dict.fromkeys(metric_id for scores in objects for metric_id in scores.by_frame)
    if not metric_ids:
        return None
    frame_lists: dict[tuple[str, ...], int] = {}
    object_lists = [
        [
            [
                get_true_name(scores),
                scores.group,
                frame_lists.setdefault(scores.frames, len(frame_lists)),
            ]
            for scores in sequence.objects
        ]
        for sequence in sequences
    ]
    index = _to_json({"frameLists": list(frame_lists), "sequences": object_lists})
    totals = [sequence.scores for sequence in sequences] + [scores.scores for scores in objects]

    def encode_metric(metric: Metric) -> dict[str, object]:
        series = [
            scores.by_frame[metric.id]
            if metric.id in scores.by_frame
            else np.full(len(scores.frames), np.nan)
            for scores in objects
        ]
        total_values = np.array([scores.get(metric.id, np.nan) for scores in totals])
        return {
            "frames": _encode_floats(np.concatenate(series), metric, rounded=rounded),
            "totals": _encode_floats(total_values, metric, rounded=False),
        }

    return {
        "index": b64encode(zlib.compress(index.encode())).decode(),
        "metrics": {metric_id: encode_metric(metric_set[metric_id]) for metric_id in metric_ids},
    }


def _encode_floats(values: FloatArray, metric: Metric, *, rounded: bool) -> dict[str, object]:
    """Encode `values` as integers: multiples of 1 / `scale`, or float32 bits after a `shift`."""
    is_defined = np.isfinite(values)
    values = np.where(is_defined, values, 0)
    scale = _CAUSE_SCALE if metric.id in CAUSE_COLORS else _SCALE_BY_STYLE.get(metric.style)
    if rounded and scale and abs(values).max() * scale < _MAX_CODE:
        codes, header = np.floor(values * scale + 0.5).astype(np.int32), {"scale": scale}
        if not (codes % scale).any():  # Integers, such as pixel counts, need no decimal digit.
            codes, header = codes // scale, {"scale": 1}
    else:
        shift = _ROUNDED_FLOAT_SHIFT if rounded else 0
        # Adding 0 turns -0.0, whose code would be the lowest int32, into 0.0.
        bits = (values.astype(np.float32) + 0).view(np.int32)
        codes, header = (bits + (1 << shift >> 1)) >> shift, {"shift": shift}
    undefined_code = int(codes.min()) - 1
    codes[~is_defined] = undefined_code
    return {**header, "undefined": undefined_code, "codes": encode_integers(codes)}


def _to_json(content: object) -> str:
    return json.dumps(content, allow_nan=False, separators=(",", ":"))
