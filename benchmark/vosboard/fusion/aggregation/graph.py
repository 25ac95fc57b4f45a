"""A window's superpixel graph, its energy (equation 2), and the labeling that minimizes it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from vosboard.config.fusion import FusionSettings
from vosboard.fusion.aggregation.mincut import find_minimum_cut
from vosboard.fusion.aggregation.unary import Floats, ObjectModel
from vosboard.fusion.imaging import (
    Box,
    Downsampler,
    Flow,
    Indices,
    compute_optical_flow,
    create_empty_labels,
    find_object_boxes,
    merge_boxes,
)
from vosboard.fusion.voting import get_votes
from vosboard.masks.mask import Labels, Rgb
from vosboard.optional import import_optional

type _NodeGains = tuple[NDArray[np.intp], Floats]
"""The nodes near one object in one frame, and Φ(background) - Φ(object) for each."""

_SLIC_ITERATION_COUNT = 4
"""More iterations take longer and don't change the scores."""


class Superpixels(NamedTuple):
    """The superpixels of `box`: each pixel's index, and each one's size, mean RGB and centroid."""

    box: Box
    indices: Indices
    sizes: Floats
    colors: Floats
    centroids: Floats


def find_superpixels(frame: Rgb, box: Box, size: int, compactness: float) -> Superpixels:
    """Run SLIC on `box`, with about `size` pixels per superpixel."""
    crop = frame[box.slices]
    lab = cv2.cvtColor(crop.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    indices = import_optional("skimage.segmentation", "The aggregation method").slic(
        lab,
        n_segments=max(lab.size // 3 // size, 1),
        # scikit-image rescales its input to [0, 1]. This keeps the compactness in Lab units.
        compactness=compactness / max(float(np.ptp(lab)), 1),
        max_num_iter=_SLIC_ITERATION_COUNT,
        # Merging small segments into a neighbor of any color would blur edges.
        min_size_factor=0.2,
        convert2lab=False,
        start_label=0,
    )
    sizes = np.maximum(np.bincount(indices.ravel()), 1).astype(np.float64)
    channels = [*crop.transpose(2, 0, 1), *np.indices(box.shape)]
    means = np.stack(
        [np.bincount(indices.ravel(), channel.ravel()) / sizes for channel in channels], 1
    )
    return Superpixels(box, indices.astype(np.int32), sizes, means[:, :3], means[:, 3:])


def find_adjacent_pairs(indices: Indices) -> Indices:
    """Return each pair of superpixels that share a side in the image `indices`, once."""
    first = np.concatenate([indices[:, :-1].ravel(), indices[:-1].ravel()])
    second = np.concatenate([indices[:, 1:].ravel(), indices[1:].ravel()])
    is_boundary = first != second
    first, second = first[is_boundary], second[is_boundary]
    return _count_pairs(np.minimum(first, second), np.maximum(first, second))[0]


def find_flow_pairs(source: Superpixels, target: Superpixels, flow: Flow) -> tuple[Indices, Floats]:
    """Return the pairs that `flow` links, and the fraction of the source superpixel in each."""
    rows, columns = np.indices(source.box.shape, sparse=True)
    rows = rows + np.rint(flow[..., 1]).astype(np.intp) + source.box.top - target.box.top
    columns = columns + np.rint(flow[..., 0]).astype(np.intp) + source.box.left - target.box.left
    height, width = target.box.shape
    is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    pairs, pixel_counts = _count_pairs(
        source.indices[is_inside], target.indices[rows[is_inside], columns[is_inside]]
    )
    return pairs, pixel_counts / source.sizes[pairs[:, 0]]


def _count_pairs(first: Indices, second: Indices) -> tuple[Indices, NDArray[np.intp]]:
    keys, counts = np.unique(first.astype(np.int64) << 32 | second, return_counts=True)
    return np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1).astype(np.int32), counts


@dataclass
class _EdgeList:
    """Edges of one kind: their nodes, their affinity (1/d or φ) and their color contrast q."""

    pairs: list[Indices] = field(default_factory=lambda: [np.zeros((0, 2), np.int32)])
    affinities: list[Floats] = field(default_factory=lambda: [np.zeros(0)])
    contrasts: list[Floats] = field(default_factory=lambda: [np.zeros(0)])

    def add_edges(self, pairs: Indices, affinities: Floats, color_differences: Floats) -> None:
        self.pairs.append(pairs)
        self.affinities.append(affinities)
        self.contrasts.append(np.square(color_differences).sum(axis=1))

    def compute_penalties(self) -> Floats:
        """Return affinity · exp(-β q), where β = 0.5 / mean(q · affinity)."""
        affinities, contrasts = np.concatenate(self.affinities), np.concatenate(self.contrasts)
        total = float(np.sum(contrasts * affinities))
        beta = 0.5 * len(contrasts) / total if total > 1e-9 else 0
        return affinities * np.exp(-beta * contrasts)


class Graph:
    """The pairwise terms Φ_w and Φ_b. Nodes are numbered in the order in which they are added."""

    def __init__(self) -> None:
        self.node_count = 0
        self._spatial, self._temporal = _EdgeList(), _EdgeList()
        self._previous: tuple[int, Rgb, Superpixels] | None = None

    def add_frame(self, frame_index: int, frame: Rgb, superpixels: Superpixels) -> None:
        """Add a node for each of `superpixels`, linked to frame `frame_index - 1` if it exists."""
        start, colors, centroids = self.node_count, superpixels.colors, superpixels.centroids
        pairs = find_adjacent_pairs(superpixels.indices)
        first, second = pairs.T
        # A ring and the superpixel that it encloses can share a centroid.
        distances = np.maximum(np.linalg.norm(centroids[first] - centroids[second], axis=1), 1)
        self._spatial.add_edges(pairs + start, 1 / distances, colors[first] - colors[second])

        if self._previous and self._previous[0] == frame_index - 1:
            _, previous_frame, previous = self._previous
            box = merge_boxes([previous.box, superpixels.box])
            flow = compute_optical_flow(previous_frame[box.slices], frame[box.slices])
            pairs, fractions = find_flow_pairs(
                previous, superpixels, flow[previous.box.get_relative_slices(box)]
            )
            offsets = np.array([start - len(previous.sizes), start], np.int32)
            differences = previous.colors[pairs[:, 0]] - colors[pairs[:, 1]]
            self._temporal.add_edges(pairs + offsets, fractions, differences)

        self._previous = frame_index, frame, superpixels
        self.node_count += len(superpixels.sizes)

    def compute_edges(
        self, spatial_weight: float, temporal_weight: float
    ) -> tuple[Indices, Floats]:
        """Return the (edges, 2) nodes, and each edge's penalty if their labels differ."""
        penalties = [
            spatial_weight * self._spatial.compute_penalties(),
            temporal_weight * self._temporal.compute_penalties(),
        ]
        return np.concatenate(self._spatial.pairs + self._temporal.pairs), np.concatenate(penalties)


def minimize_energy(
    downsampler: Downsampler, models: Mapping[int, ObjectModel], settings: FusionSettings
) -> Iterator[Labels]:
    """Yield the downsampled labels of each of the window's frames, constant on each superpixel."""
    graph, radius = Graph(), downsampler.scale_length(settings.radius)
    node_images: dict[int, tuple[Box, Indices]] = {}
    gains_by_object: dict[int, list[_NodeGains]] = {}
    for frame_index in downsampler.window.context_indices:
        masks = downsampler.read_masks(frame_index)
        boxes = {
            object_id: box.expand(radius, downsampler.shape)
            for object_id, box in find_object_boxes(masks).items()
            if object_id in models
        }
        if not boxes:
            continue
        frame, region = downsampler.read_frame(frame_index), merge_boxes(boxes.values())
        superpixels = find_superpixels(
            frame, region, settings.superpixel_size, settings.compactness
        )
        node_images[frame_index] = region, superpixels.indices + graph.node_count
        for object_id, box in boxes.items():
            indices, gains = _compute_gains(
                superpixels, box, frame, masks, object_id, models[object_id]
            )
            gains_by_object.setdefault(object_id, []).append((indices + graph.node_count, gains))
        graph.add_frame(frame_index, frame, superpixels)
    node_labels = _label_nodes(graph, gains_by_object, settings)
    for frame_index in downsampler.window.frame_indices:
        labels = create_empty_labels(downsampler.shape, gains_by_object)
        if frame_index in node_images:
            region, nodes = node_images[frame_index]
            labels[region.slices] = node_labels[nodes]
        yield labels


def _compute_gains(
    superpixels: Superpixels,
    box: Box,
    frame: Rgb,
    masks: Sequence[Labels | None],
    object_id: int,
    model: ObjectModel,
) -> _NodeGains:
    """Return the superpixels in `box`, and the sum of their unary terms (equations 3 and 6)."""
    indices = superpixels.indices[box.get_relative_slices(superpixels.box)].ravel()
    sizes, settings = np.bincount(indices), model.settings
    nodes = np.flatnonzero(sizes)
    terms = (
        (model.compute_vote_term(get_votes(masks, object_id, box)), settings.vote_floor),
        (model.compute_appearance_term(frame[box.slices]), settings.appearance_floor),
    )
    vote_gains, appearance_gains = (
        logit(np.clip(np.bincount(indices, term.ravel())[nodes] / sizes[nodes], floor, 1 - floor))
        for term, floor in terms
    )
    gains = vote_gains + settings.appearance_weight * appearance_gains
    return nodes, gains + logit(settings.foreground_prior)


def _label_nodes(
    graph: Graph, gains_by_object: Mapping[int, list[_NodeGains]], settings: FusionSettings
) -> Labels:
    """Cut each object's subgraph. A node that several objects take goes to the highest gain."""
    edges, penalties = graph.compute_edges(settings.spatial_weight, settings.temporal_weight)
    labels = create_empty_labels((graph.node_count,), gains_by_object)
    max_gains = np.full(graph.node_count, -np.inf)
    for object_id in sorted(gains_by_object):
        nodes, gains = map(np.concatenate, zip(*gains_by_object[object_id], strict=True))
        subgraph_indices = np.full(graph.node_count, -1, np.int32)
        subgraph_indices[nodes] = np.arange(len(nodes))
        pairs = subgraph_indices[edges]
        is_included = (pairs[:, 0] >= 0) & (pairs[:, 1] >= 0) & (penalties > 0)
        is_foreground = find_minimum_cut(gains, pairs[is_included], penalties[is_included])
        is_best = is_foreground & (gains > max_gains[nodes])
        labels[nodes[is_best]] = object_id
        max_gains[nodes[is_best]] = gains[is_best]
    return labels
