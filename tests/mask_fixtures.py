"""Small label sequences for the tests of mask reading, and functions that save and score them."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import oracles
import vosboard
from assertions import format_option, get_reading_options
from saving import create_moving_boxes

# Truths with one, two and three objects, and estimates that lag behind them by one pixel.
TRUTH_1, TRUTH_2, TRUTH_3 = (create_moving_boxes(range(1, count + 1), 8) for count in (1, 2, 3))
ESTIMATE_1, ESTIMATE_2, ESTIMATE_3 = (
    create_moving_boxes(range(1, count + 1), 8, lag=1) for count in (1, 2, 3)
)
LAGGED_J = pytest.approx(7 / 9)
PHOTOS = np.random.default_rng(0).integers(0, 256, (*TRUTH_1.shape, 3), np.uint8)


def write_frames(pattern, frames, palette=None, numbers=None):
    """Save arrays or images to `pattern`, in which `%d` is the frame number."""
    for number, frame in zip(numbers or range(len(frames)), frames, strict=True):
        (path := Path(pattern % number)).parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".npy":
            np.save(path, frame)
            continue
        image = frame if isinstance(frame, Image.Image) else Image.fromarray(frame)
        if palette is not None:
            image.putpalette(np.array(palette, np.uint8).tobytes())
        image.save(path)


def map_labels(labels, *values, dtype=np.uint8):
    """Replace each label by the value or color at that index of `values`."""
    return np.array(values, dtype)[labels]


def compute_j(truth="truth", masks="pred", protocol="plain", **options):
    return vosboard.score(truth, masks, metrics="j", protocol=protocol, **options).rows()[0]["j"]


def compute_expected_j(truth, estimate):
    pairs = [(truth == label, estimate == label) for label in np.unique(truth) if label]
    return pytest.approx(
        np.mean([list(map(oracles.jaccard, *pair, strict=True)) for pair in pairs])
    )


def get_error(*arguments, **options):
    """Return the error that `compute_j` raises."""
    with pytest.raises(vosboard.VosboardError) as raised:
        compute_j(*arguments, **options)
    return raised.value


def get_error_message(*arguments, **options):
    return str(get_error(*arguments, **options))


def get_suggested_patterns(*arguments, **options):
    return re.findall(r"'([^' ]*[{*][^' ]*)'", get_error_message(*arguments, **options))


def apply_option(option, options):
    """Return the keyword `options` of `vosboard.score`, with a `SuggestedOption` added."""
    return options | {option.scope: options.get(option.scope, {}) | {option.key: option.value}}


def score_suggested_options(expected_code, **options):
    """Expect an error, and return J under each option that it suggests, by "key=value".

    The keys of a truth's options start with "truth.". Every suggested option must read the files.
    """
    error = get_error(**options)
    assert error.code == expected_code, error
    return {
        format_option(option): compute_j(**apply_option(option, options))
        for option in get_reading_options(error)
    }
