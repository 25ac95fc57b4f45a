"""Decoding of COCO and VOT run lengths."""

import numpy as np
import pytest
from pycocotools import mask as coco

from vosboard import Mask
from vosboard.masks.rle import decode_box_lengths, decode_coco_counts


def compute_run_lengths(flat_pixels):
    edges = np.flatnonzero(np.diff(np.r_[0, flat_pixels]))
    return np.diff(np.r_[0, edges, len(flat_pixels)])


def create_random_pixels(rng):
    return rng.random(rng.integers(1, 40, 2)) < rng.choice([0, 0.05, 0.5, 0.95, 1])


def test_coco_counts_decode_to_pixels_encoded_by_pycocotools():
    rng = np.random.default_rng(0)
    for _ in range(200):
        pixels = create_random_pixels(rng).repeat(rng.integers(1, 30), axis=0)
        text = coco.encode(np.asfortranarray(pixels, np.uint8))["counts"].decode()
        expected_runs = Mask.from_array(pixels).runs.tolist()
        for counts in text, compute_run_lengths(pixels.ravel("F")).tolist():
            assert decode_coco_counts(counts, pixels.shape).tolist() == expected_runs


@pytest.mark.parametrize("counts", ["", "3", "5", "4o", "4 ", "o" * 20, [5, -1], [[4]], [2, 3]])
def test_coco_counts_with_wrong_total_are_rejected(counts):
    with pytest.raises(ValueError, match="`counts`"):
        decode_coco_counts(counts, (2, 2))


def test_box_lengths_are_clipped_to_frame():
    rng = np.random.default_rng(1)
    for _ in range(200):
        pixels, (left, top) = create_random_pixels(rng), rng.integers(-20, 40, 2).tolist()
        height, width = pixels.shape
        canvas = np.zeros((120, 120), bool)
        canvas[20 + top :, 20 + left :][:height, :width] = pixels
        lengths = compute_run_lengths(pixels.ravel())
        runs = decode_box_lengths(lengths, (left, top, width, height), (30, 35))
        assert runs.tolist() == Mask.from_array(canvas[20:50, 20:55]).runs.tolist()
