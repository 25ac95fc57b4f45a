"""Trains multilayer perceptrons with AdamW. They are small enough for NumPy on one core."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from vosboard.fusion.consensus.fitting.videos import Array
from vosboard.fusion.consensus.mlp import MLP

type LossGradient = Callable[[Array, Array], Array]
"""Maps a batch's (batch, ..., outputs) and (batch,) row indices to the gradient by the outputs."""

_PEAK_LEARNING_RATE = 4e-3
_BETA1, _BETA2 = 0.9, 0.99


def train_mlp(
    features: Array,
    layer_sizes: Sequence[int],
    loss_gradient: LossGradient,
    *,
    step_count: int,
    batch_size: int,
    weight_decay: float,
    seed: int,
) -> MLP:
    """Minimize a loss over random batches of `features`, which is (rows, ..., features)."""
    rng, feature_count = np.random.default_rng(seed), features.shape[-1]
    sample = features[rng.integers(len(features), size=20_000)].reshape(-1, feature_count)
    mean = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
    std = sample.std(axis=0, dtype=np.float64).astype(np.float32) + 0.02
    layers = [
        (rng.uniform(-1, 1, (fan_in + 1, fan_out)) / np.sqrt(fan_in)).astype(np.float32)
        for fan_in, fan_out in pairwise([feature_count, *layer_sizes])
    ]
    layers[-1] *= 0
    moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in layers]
    for step in range(1, step_count + 1):
        rows = rng.integers(len(features), size=batch_size)
        gradients = backpropagate(layers, (features[rows] - mean) / std, loss_gradient, rows)
        # Linear warmup over 10% of the steps, then linear decay to 0.
        rate = _PEAK_LEARNING_RATE * min(10 * step / step_count, (1 - step / step_count) / 0.9)
        for layer, gradient, (momentum, variance) in zip(layers, gradients, moments, strict=True):
            momentum += (1 - _BETA1) * (gradient - momentum)
            variance += (1 - _BETA2) * (gradient**2 - variance)
            layer -= rate * (
                momentum / (np.sqrt(variance / (1 - _BETA2**step)) + 1e-8) + weight_decay * layer
            )
    # Fold the standardization into the first layer.
    layers[0][:-1] /= std[:, None]
    layers[0][-1] -= mean @ layers[0][:-1]
    return MLP(tuple(layers))


def backpropagate(
    layers: Sequence[Array], batch: Array, loss_gradient: LossGradient, rows: Array
) -> list[Array]:
    """Return the gradient of the loss by each of `layers`. `rows` are the indices of `batch`."""
    activations = [batch.reshape(-1, batch.shape[-1])]
    for layer in layers[:-1]:
        activations.append(np.maximum(activations[-1] @ layer[:-1] + layer[-1], 0))
    outputs = activations[-1] @ layers[-1][:-1] + layers[-1][-1]
    delta = loss_gradient(outputs.reshape(*batch.shape[:-1], -1), rows)
    delta, gradients = delta.reshape(outputs.shape).astype(batch.dtype), []
    for index in reversed(range(len(layers))):
        gradients.append(np.vstack([activations[index].T @ delta, delta.sum(axis=0)]))
        if index > 0:
            delta = delta @ layers[index][:-1].T * (activations[index] > 0)
    return gradients[::-1]


def build_ensemble(networks: Sequence[MLP]) -> MLP:
    """Return one wider network whose output is the mean of the outputs of `networks`."""
    first, *hidden, last = zip(*(network.layers for network in networks), strict=True)
    layers = [np.hstack(first)]
    for parallel_layers in hidden:
        biases = np.hstack([layer[-1] for layer in parallel_layers])
        layers.append(np.vstack([block_diag(*(layer[:-1] for layer in parallel_layers)), biases]))
    biases = np.sum([layer[-1] for layer in last], axis=0)
    layers.append(np.vstack([*(layer[:-1] for layer in last), biases]) / len(networks))
    return MLP(tuple(layers))
