"""Inference for small multilayer perceptrons, and the file that stores their weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vosboard.fusion.imaging import FloatImage

WEIGHTS_PATH = Path(__file__).with_name("weights.npz")

# Stored format: a layer's key is "{prefix}.{layer_index}". The order is that of `Networks`.
_KEY_PREFIXES = ("rater", "decider", "refiner")
# BLAS multiplies blocks of this many rows on one thread, so workers don't oversubscribe the cores.
_BLOCK_SIZE = 32
_BATCH_SIZE = 2048  # rows whose activations fit in the CPU cache


@dataclass(frozen=True)
class MLP:
    """A multilayer perceptron with ReLU between its layers."""

    layers: tuple[FloatImage, ...]
    """Each is (inputs + 1, outputs). Its last row is the bias."""

    def __call__(self, features: FloatImage) -> FloatImage:
        """Map (..., features) to (..., outputs)."""
        rows = features.reshape(-1, features.shape[-1])
        outputs = [
            self._predict_batch(rows[start : start + _BATCH_SIZE])
            for start in range(0, len(rows), _BATCH_SIZE)
        ]
        return np.concatenate(outputs).reshape(*features.shape[:-1], -1)

    def _predict_batch(self, rows: FloatImage) -> FloatImage:
        padding = (0, -len(rows) % _BLOCK_SIZE), (0, 0)
        activations = np.pad(rows, padding).reshape(-1, _BLOCK_SIZE, rows.shape[1])
        for layer_index, layer in enumerate(self.layers):
            if layer_index > 0:
                np.maximum(activations, 0, out=activations)
            activations = activations @ layer[:-1]
            activations += layer[-1]
        return activations.reshape(-1, activations.shape[-1])[: len(rows)]


class Networks(NamedTuple):
    """The three networks of the consensus method, in the order in which they run."""

    weighting_network: MLP
    pixel_classifier: MLP
    boundary_refiner: MLP


def save_networks(networks: Networks, path: Path) -> None:
    """Write the layers of `networks` to the .npz file `path`."""
    layers = {
        f"{prefix}.{layer_index}": layer
        for prefix, network in zip(_KEY_PREFIXES, networks, strict=True)
        for layer_index, layer in enumerate(network.layers)
    }
    np.savez_compressed(path, allow_pickle=False, **layers)


def load_networks(path: Path = WEIGHTS_PATH) -> Networks:
    """Read a file that `save_networks` wrote."""
    with np.load(path) as layers:
        return Networks._make(
            MLP(tuple(layers[key] for key in sorted(layers) if key.startswith(prefix)))
            for prefix in _KEY_PREFIXES
        )
