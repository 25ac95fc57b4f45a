"""Slow reference implementations of the causes of lost J and of the conditions."""

import math

import numpy as np
from scipy import ndimage

CAUSES = ("edge", "confused", "ghost", "spill", "stray", "lost", "part")


def dilate_mask(mask):
    """Return the pixels within the boundary F's radius of `mask`."""
    if not mask.any():
        return mask
    radius = math.ceil(0.008 * math.hypot(*mask.shape))
    return ndimage.distance_transform_edt(~mask) <= radius + 1e-9


def compute_causes(truth, estimate, other_truths=(), other_estimates=()):
    intersection, false_positives, false_negatives = (
        truth & estimate,
        estimate & ~truth,
        truth & ~estimate,
    )
    in_other_truth, in_other_estimate = (
        np.any([np.zeros_like(truth), *others], axis=0)
        for others in (other_truths, other_estimates)
    )
    components = ndimage.label(estimate, np.ones((3, 3)))[0]
    candidates = {
        "edge": dilate_mask(intersection),
        "confused": (false_positives & in_other_truth) | (false_negatives & in_other_estimate),
        "ghost": false_positives & (not truth.any()),
        "spill": false_positives & np.isin(components, components[intersection]),
        "stray": false_positives,
        "lost": false_negatives & (not intersection.any()),
        "part": false_negatives,
    }
    unclassified, fractions = false_positives | false_negatives, {}
    for cause in CAUSES:
        fractions[cause] = (unclassified & candidates[cause]).sum() / (
            (truth | estimate).sum() or 1
        )
        unclassified = unclassified & ~candidates[cause]
    return fractions


def create_random_videos(seed, frame_count=14, shape=(60, 140), void=False):
    """Return a truth of boxes that move, vanish and touch, and an estimate with all causes."""
    rng = np.random.default_rng(seed)
    truth, estimate = np.zeros((2, frame_count, *shape), np.uint8)

    def get_box(corner, size):
        return tuple(
            slice(max(start, 0), max(start + side, 0))
            for start, side in zip(corner, size, strict=True)
        )

    for object_id, size in enumerate([(28, 34), (14, 20), (5, 6)], 1):
        corner = np.array([8, 42 * object_id - 36])
        for frame_index in range(frame_count):
            if frame_index == 0 or rng.random() > 0.2:
                truth[frame_index][get_box(corner, size)] = object_id
            if rng.random() > 0.15:
                box = get_box(corner + rng.integers(-3, 4, 2), size + rng.integers(-4, 7, 2))
                estimate[frame_index][box] = (
                    object_id if rng.random() > 0.15 else rng.integers(1, 4)
                )
            if rng.random() > 0.6:
                estimate[frame_index][get_box(rng.integers(shape), (4, 5))] = object_id
            corner = np.clip(corner + rng.integers(-1, 2, 2) * rng.choice([1, 14]), 0, (45, 120))
    if void:
        truth[1:, 18:21] = 255
    return truth, estimate


def iter_conditions(truth, object_id, scored_frames):
    """Yield the conditions of each scored frame of an object that the first frame shows."""
    masks = truth == object_id
    absent_indices = [
        frame_index for frame_index in range(len(truth)) if not masks[frame_index].any()
    ]
    for index, frame_index in enumerate(scored_frames):
        mask, previous_mask = masks[frame_index], masks[max(frame_index - 1, 0)]
        others = (truth[frame_index] > 0) & ~mask
        conditions = {
            "small": 0 < mask.mean() < 0.005,
            "large": mask.mean() > 0.1,
            "absent": not mask.any(),
            "returned": mask.any()
            and any(0 < frame_index - absent_index <= 5 for absent_index in absent_indices),
            "fast": mask.any()
            and previous_mask.any()
            and (mask & previous_mask).sum() < (mask | previous_mask).sum() / 2,
            "touching": others.any() and (dilate_mask(mask) & others).any(),
            f"quarter_{4 * index // len(scored_frames) + 1}": True,
        }
        yield {condition for condition, is_met in conditions.items() if is_met}
