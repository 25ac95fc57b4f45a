"""Metrics as plain functions of (truth, estimate).

Each takes two masks of one size: 2-D arrays whose nonzero pixels are the object. A value that is
undefined is NaN.

>>> import numpy as np
>>> truth = np.array([[1, 1, 0, 0]])
>>> jaccard(truth, np.array([[0, 1, 1, 0]]))
0.3333333333333333
"""

from vosboard.metrics.base import Metric
from vosboard.metrics.boundary import adaptive_f, boundary_f
from vosboard.metrics.misclassification import misclassification_penalty
from vosboard.metrics.penalties import centroid, missed, motion_penalty
from vosboard.metrics.region import jaccard, pixel_error
from vosboard.metrics.series import decay, overlap_curve, recall
from vosboard.metrics.shape import ShapeMatch, match_shapes, shape_penalty

__all__ = [
    "Metric",
    "ShapeMatch",
    "adaptive_f",
    "boundary_f",
    "centroid",
    "decay",
    "jaccard",
    "match_shapes",
    "misclassification_penalty",
    "missed",
    "motion_penalty",
    "overlap_curve",
    "pixel_error",
    "recall",
    "shape_penalty",
]
