"""Slow reference implementations on dense arrays. A metric has the name of its public function."""

import math

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree


def jaccard(truth, estimate):
    union = (truth | estimate).sum()
    return (truth & estimate).sum() / union if union else 1.0


def find_boundary_pixels(mask):
    boundary = np.zeros_like(mask)
    boundary[:, :-1] |= mask[:, :-1] != mask[:, 1:]
    boundary[:-1] |= mask[:-1] != mask[1:]
    boundary[:-1, :-1] |= mask[:-1, :-1] != mask[1:, 1:]
    return np.argwhere(boundary)


def boundary_f(truth, estimate):
    true, estimated = find_boundary_pixels(truth), find_boundary_pixels(estimate)
    if not len(true) or not len(estimated):
        return float(len(true) == len(estimated))
    radius = math.ceil(0.008 * math.hypot(*truth.shape))
    precision = np.mean(KDTree(true).query(estimated)[0] <= radius + 1e-9)
    recall = np.mean(KDTree(estimated).query(true)[0] <= radius + 1e-9)
    return 2 * precision * recall / (precision + recall) if precision else 0.0


def misclassification_penalty(truth, estimate):
    boundary = truth & ~ndimage.binary_erosion(truth, border_value=1)
    weights = np.full(truth.shape, 10**9 if boundary.any() else 1)
    rows, columns = np.indices(truth.shape)
    for row, column in np.argwhere(boundary):
        dy, dx = abs(rows - row), abs(columns - column)
        weights = np.minimum(weights, 3 * np.maximum(dx, dy) + np.minimum(dx, dy))
    weights[boundary] = 1
    return weights[truth ^ estimate].sum() / weights.sum()


def compute_motion_penalties(truth, estimate):
    """Return DM on each frame of two (frames, height, width) arrays."""
    penalties = [math.nan]
    for frame_index in range(1, len(truth)):
        frames = slice(frame_index - 1, frame_index + 1)
        if not truth[frames].any(axis=(1, 2)).all():
            penalties.append(math.nan)
        elif not estimate[frames].any(axis=(1, 2)).all():
            penalties.append(1.0)
        else:
            true_motion, estimated_motion = (
                np.argwhere(masks[frame_index]).mean(0)
                - np.argwhere(masks[frame_index - 1]).mean(0)
                for masks in (truth, estimate)
            )
            lengths = math.hypot(*true_motion) + math.hypot(*estimated_motion)
            penalties.append(
                math.hypot(*(true_motion - estimated_motion)) / lengths if lengths else 0.0
            )
    return penalties


def create_random_mask(rng, shape):
    """Return an empty mask, a full one, noise, or boxes and ellipses that may cross the edges."""
    kind = rng.integers(10)
    if kind < 2:
        return np.full(shape, kind == 1)
    if kind < 4:
        return rng.random(shape) < rng.choice([0.02, 0.5, 0.97])
    mask = np.zeros(shape, bool)
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    for _ in range(rng.integers(1, 5)):
        dy, dx = rows - rng.integers(shape[0]), columns - rng.integers(shape[1])
        half_height, half_width = (rng.integers(1, side // 2 + 2) for side in shape)
        if rng.integers(2):
            mask ^= (abs(dy) < half_height) & (abs(dx) < half_width)
        else:
            mask ^= (dy / half_height) ** 2 + (dx / half_width) ** 2 <= 1
    return mask
