from functools import partial

import numpy as np
import pytest
import yaml
from scipy.special import softmax

from vosboard.fusion.consensus.fitting.__main__ import TRAINING_SEQUENCES
from vosboard.fusion.consensus.fitting.optimizer import backpropagate, build_ensemble
from vosboard.fusion.consensus.fitting.sampling import MAX_INPUT_COUNT, PixelBatch, VoteBatch
from vosboard.fusion.consensus.fitting.training import (
    compute_vote_gradient,
    train_networks,
    train_pixel_network,
)
from vosboard.fusion.consensus.fitting.videos import generate_video
from vosboard.fusion.consensus.mlp import MLP, load_networks


def create_random_mlp(rng, *layer_shapes):
    return MLP(tuple(rng.normal(0, 0.5, shape) for shape in layer_shapes))


def test_vote_gradient_matches_finite_differences():
    rng, rows, pattern_count = np.random.default_rng(0), np.arange(3), 2**MAX_INPUT_COUNT
    has_frame = np.arange(MAX_INPUT_COUNT) < np.array([[2], [5], [MAX_INPUT_COUNT]])
    features = rng.normal(size=(3, MAX_INPUT_COUNT, 4))
    histograms = rng.random((3, pattern_count, 2)) / 50
    votes = [
        [pattern >> input_index & 1 for pattern in range(pattern_count)]
        for input_index in range(MAX_INPUT_COUNT)
    ]
    network = create_random_mlp(rng, (5, 6), (7, 3))

    def compute_loss():
        scores, thresholds, gains = network(features).transpose(2, 0, 1)
        weights = softmax(np.where(has_frame, scores, -np.inf), axis=1)
        threshold = np.sum(weights * (0.5 + 0.5 * np.tanh(thresholds)), axis=1, keepdims=True)
        gain = np.sum(weights * 8 * np.exp(np.tanh(gains)), axis=1, keepdims=True)
        logits = gain * (weights @ votes - threshold)
        background, foreground = histograms.transpose(2, 0, 1)
        cross_entropy = background * np.logaddexp(0, logits) + foreground * np.logaddexp(0, -logits)
        return np.log1p(2 * cross_entropy.sum(axis=1)).mean()

    loss_gradient = partial(compute_vote_gradient, VoteBatch(features, has_frame, histograms))
    gradients = backpropagate(network.layers, features, loss_gradient, rows)
    initial_loss = compute_loss()
    for layer, gradient in zip(network.layers, gradients, strict=True):
        for index in np.ndindex(layer.shape):
            layer[index] += 1e-7
            expected = (compute_loss() - initial_loss) / 1e-7
            assert expected == pytest.approx(gradient[index], abs=1e-4)
            layer[index] -= 1e-7


def test_ensemble_returns_mean_of_networks():
    rng = np.random.default_rng(0)
    networks = [create_random_mlp(rng, (4, 5), (6, 4), (5, 2)) for _ in range(3)]
    features = rng.random((9, 3))
    expected = np.mean([network(features) for network in networks], axis=0)
    assert build_ensemble(networks)(features) == pytest.approx(expected)


def test_pixel_network_learns_xor():
    features = np.random.default_rng(0).normal(50, 9, (2000, 2)).astype(np.float32)
    truth = (features[:, 0] > 50) ^ (features[:, 1] > 50)
    batch = PixelBatch(features, np.zeros(2000), truth, np.ones(2000))
    network = train_pixel_network([batch], width=16, ensemble_size=1, step_count=400)
    assert np.mean((network(features)[:, 0] > 0) == truth) > 0.95


def test_consensus_records_exclude_training_sequences(pytestconfig):
    root = pytestconfig.rootpath
    entry = yaml.safe_load((root / "submissions/consensus/submission.yaml").read_text("utf-8"))
    for board in entry["results"]:
        record = (root / "leaderboard/results" / board / "consensus.jsonl").read_text("utf-8")
        assert not [sequence for sequence in TRAINING_SEQUENCES if sequence in record]


@pytest.mark.slow
def test_trained_layers_have_shapes_of_packaged_weights():
    videos = [generate_video(np.random.default_rng(seed)) for seed in range(2)]
    for network, packaged in zip(train_networks(videos, budget=0.1), load_networks(), strict=True):
        expected_shapes = [layer.shape for layer in packaged.layers]
        assert [layer.shape for layer in network.layers] == expected_shapes
        assert all(np.isfinite(layer).all() and layer.any() for layer in network.layers)
