"""Each benchmark's rules, on dense arrays, as oracles for its preset on random masks."""

import math
from itertools import groupby, permutations
from statistics import fmean

import numpy as np
import pytest
from PIL import Image

import downloads
import oracles
import vosboard
from vosboard.masks.mask import Mask
from vosboard.metrics.boundary import compute_f_measure


def compute_f_with_radius(truth, estimate, radius):
    """Match boundary pixels within a disk, which is asymmetric unless `radius` is an integer."""
    side_length = math.ceil(2 * radius + 1)
    cells = [(i, j) for i in range(side_length) for j in range(side_length)]
    offsets = np.array(
        [(i, j) for i, j in cells if (i - radius) ** 2 + (j - radius) ** 2 <= radius**2]
    )
    true, estimated = oracles.find_boundary_pixels(truth), oracles.find_boundary_pixels(estimate)
    if not len(true) or not len(estimated):
        return float(len(true) == len(estimated))

    def compute_match_fraction(pixels, other_pixels):
        canvas = np.zeros(np.add(truth.shape, 2 * side_length), bool)
        canvas[tuple((other_pixels + side_length).T)] = True
        hits = np.zeros(len(pixels), bool)
        for offset in offsets:
            hits |= canvas[tuple((pixels + side_length + offset - side_length // 2).T)]
        return hits.mean()

    precision, recall = (
        compute_match_fraction(estimated, true),
        compute_match_fraction(true, estimated),
    )
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def compute_davis(pairs):
    return {
        "j": fmean(oracles.jaccard(*pair) for pair in pairs),
        "f": fmean(oracles.boundary_f(*pair) for pair in pairs),
    }


def trim_to_visible_span(pairs):
    visible_indices = [index for index, (truth, _) in enumerate(pairs) if truth.any()]
    return pairs[visible_indices[0] : visible_indices[-1] + 1]


def compute_sa_v(pairs):
    inner = pairs[1:-1]
    return compute_davis(
        inner[[(truth | estimate).any() for truth, estimate in inner].index(True) :]
    )


def compute_vost(pairs):
    overlaps = [oracles.jaccard(*pair) for pair in pairs[1:-1]]
    scores = {}
    for key, values in ("j", overlaps), ("j_last", overlaps[math.floor(0.75 * len(overlaps)) :]):
        edges = (np.round(np.linspace(1, len(values), 5) + 1e-10) - 1).astype(int)
        scores[key] = fmean(values)
        scores[f"{key}_recall"] = fmean(value > 0.5 for value in values)
        scores[f"{key}_decay"] = fmean(values[: edges[1] + 1]) - fmean(values[edges[3] :])
    return scores


def compute_mose_v2(pairs):
    frames = []
    for truth, estimate in pairs[1:-1]:
        image_radius, area_radius = (
            0.008 * np.linalg.norm(truth.shape),
            math.ceil(0.1 * math.sqrt(truth.sum())),
        )
        radii = (
            (area_radius, math.ceil(image_radius))
            if truth.any() and area_radius < image_radius
            else (image_radius, image_radius)
        )
        overlap = ((truth & estimate).sum() + 1) / ((truth | estimate).sum() + 1)
        frames.append(
            (
                truth.any(),
                overlap,
                *(compute_f_with_radius(truth, estimate, radius) for radius in radii),
            )
        )
    runs = [
        (is_visible, fmean((frame[1] + frame[2]) / 2 for frame in run))
        for is_visible, run in groupby(frames, lambda frame: frame[0])
    ]
    scores = dict(zip(("j", "f_dot", "f"), np.mean(frames, 0)[1:], strict=True))
    for key, kind in ("jf_disappear", False), ("jf_reappear", True):
        values = [value for is_visible, value in runs[1:] if is_visible == kind]
        scores[key] = fmean(values) if values else None
    return scores | {"jf_dot": (scores["j"] + scores["f_dot"]) / 2}


def compute_lvos(pairs):
    scored_pairs = trim_to_visible_span(pairs)[1:-1]
    jf_values = [(oracles.jaccard(*pair) + oracles.boundary_f(*pair)) / 2 for pair in scored_pairs]
    return compute_davis(scored_pairs) | {"v": math.sqrt(round(np.var(jf_values), 4))}


def compute_youtube_vos(pairs):
    def downscale(mask):
        size = [side_length * 360 // min(mask.shape) for side_length in mask.shape[::-1]]
        return np.array(Image.fromarray(mask).resize(size, Image.Resampling.NEAREST))

    scored_pairs = trim_to_visible_span(pairs)[1:]
    return {
        "j": fmean(oracles.jaccard(*pair) for pair in scored_pairs),
        "f": fmean(oracles.boundary_f(*map(downscale, pair)) for pair in scored_pairs),
    }


def compute_vots(pairs, ignored):
    pairs = [(pairs[0][0], np.zeros_like(pairs[0][1])), *pairs[1:]]
    frames = []
    for (truth, estimate), void in zip(pairs, ignored, strict=True):
        union = ((truth | estimate) & ~void).sum()
        overlap = (
            (truth & estimate & ~void).sum() / union if union else not (truth | estimate).any()
        )
        frames.append((overlap, truth.any(), estimate.any()))
    visible = [(overlap, is_reported) for overlap, is_visible, is_reported in frames if is_visible]
    return {
        "quality": fmean(frame[0] for frame in frames),
        "accuracy": fmean(
            [0] * int(frames[0][1]) + [overlap for overlap, _ in visible if overlap] or [0]
        ),
        "robustness": fmean(overlap > 0 for overlap, _ in visible),
        "nre": fmean(not is_reported for _, is_reported in visible),
        "dre": fmean(is_reported and not overlap for overlap, is_reported in visible),
    }


ORACLES = {
    "sa-v": compute_sa_v,
    "vost": compute_vost,
    "mose": lambda pairs: compute_davis(pairs[1:-1]),
    "mose-v2": compute_mose_v2,
    "lvos": compute_lvos,
    "youtube-vos": compute_youtube_vos,
    "mevis": compute_davis,
}
SHAPES = [
    pytest.param((99, 177), id="small"),
    pytest.param((720, 1280), id="720p", marks=pytest.mark.slow),
    pytest.param((1080, 1920), id="1080p", marks=pytest.mark.slow),
    pytest.param((1333, 750), id="upright", marks=pytest.mark.slow),
]


def create_random_videos(shape, seed, length=9):
    """Return a truth and an estimate whose three objects, from large to tiny, appear and vanish."""
    rng = np.random.default_rng(seed)
    videos = np.zeros((2, length, *shape), np.uint8)
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    for frame_index in range(length):
        for object_id, size in enumerate(np.array([0.3, 0.1, 0.03]) * min(shape), 1):
            center = rng.uniform(0, 1, 2) * shape
            for is_estimate, labels in enumerate(videos[:, frame_index]):
                if rng.random() < 0.7 or (not is_estimate and frame_index in (0, 3, 6)):
                    y, x = center + is_estimate * rng.normal(0, 0.008 * math.hypot(*shape), 2)
                    y_radius, x_radius = size * rng.uniform(0.9, 1.2, 2)
                    y, x = np.clip([y, x], 1, np.subtract(shape, 2))
                    labels[((rows - y) / y_radius) ** 2 + ((columns - x) / x_radius) ** 2 <= 1] = (
                        object_id
                    )
    return videos


def score_videos(directory, protocol, truth, estimate):
    root = downloads.save_download(directory / "truth", protocol, {"clip": truth})
    masks = downloads.save_masks(
        directory / "masks", protocol, {"clip": estimate}, {"clip": [1, 2, 3]}
    )
    return vosboard.score(root, masks, protocol=protocol, metrics="columns,j,f", jobs=1)


def assert_rows(rows, expected):
    for row, expected_row in zip(rows, expected, strict=True):
        assert {key: row[key] for key in expected_row} == pytest.approx(expected_row, abs=1e-11)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("protocol", ORACLES)
def test_each_object_equals_the_oracle(tmp_path, protocol, shape):
    truth, estimate = create_random_videos(shape, seed=shape[0] + len(protocol))
    scores = score_videos(tmp_path, protocol, truth, estimate)
    expected = [
        ORACLES[protocol](list(zip(truth == object_id, estimate == object_id, strict=True)))
        for object_id in (1, 2, 3)
    ]
    assert_rows(scores.rows("object"), expected)
    if protocol == "youtube-vos":
        parts = {f"{key}_seen": (expected[0][key] + expected[2][key]) / 2 for key in "jf"}
        parts |= {f"{key}_unseen": expected[1][key] for key in "jf"}
        assert_rows(scores.rows(), [parts | {"g": fmean(parts.values())}])


@pytest.mark.parametrize("shape", SHAPES)
def test_vots_equals_the_oracle(tmp_path, shape):
    truth, estimate = create_random_videos(shape, seed=shape[0])
    truth[2:6, : shape[0] // 2, : shape[1] // 3] = 255
    expected = [
        compute_vots(
            list(zip(truth == object_id, estimate == object_id, strict=True)), truth == 255
        )
        for object_id in (1, 2, 3)
    ]
    assert_rows(score_videos(tmp_path, "vots", truth, estimate).rows("object"), expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_ref_davis_equals_the_oracle(tmp_path, shape):
    truth, estimate = create_random_videos(shape, seed=shape[0], length=4)
    truth[3, : shape[0] // 2, : shape[1] // 3] = 255
    estimate = np.array([0, 2, 1, 3], np.uint8)[estimate]
    cleared = estimate * (truth != 255)
    table = [
        [
            compute_davis(list(zip(truth == true_id, cleared == predicted_id, strict=True)))
            for true_id in (1, 2, 3)
        ]
        for predicted_id in (1, 2, 3)
    ]
    orders = (
        [row[column] for row, column in zip(table, order, strict=True)]
        for order in permutations(range(3))
    )
    best = max(orders, key=lambda assignment: sum(score["j"] + score["f"] for score in assignment))
    rows = score_videos(tmp_path, "ref-davis", truth, estimate).rows("object")
    assert_rows(sorted(rows, key=lambda row: (row["group"], row["object"])), 4 * best)


@pytest.mark.parametrize("seed", range(3))
def test_f_with_any_radius_equals_the_oracle(seed):
    rng = np.random.default_rng(seed)
    for _ in range(25):
        shape, radius = (
            rng.integers(2, [40, 150]).tolist(),
            rng.choice([rng.uniform(0.8, 7), 2.5, 3]),
        )
        truth, estimate = (oracles.create_random_mask(rng, shape) for _ in range(2))
        actual = compute_f_measure(Mask.from_array(truth), Mask.from_array(estimate), float(radius))
        assert actual == pytest.approx(compute_f_with_radius(truth, estimate, radius), abs=1e-12)
