import numpy as np
import pytest

from vosboard.config.fusion import FusionSettings
from vosboard.fusion.aggregation.unary import build_codebook, encode_colors, fit_appearance
from vosboard.fusion.imaging import ColorHistogram, dequantize_colors, quantize_colors


def test_quantization_error_is_at_most_half_a_bin():
    pixels = np.random.default_rng(0).integers(256, size=(500, 3), dtype=np.uint8)
    assert np.abs(dequantize_colors(quantize_colors(pixels)) - pixels).max() == 3.5


def test_color_beyond_threshold_becomes_codeword():
    colors = np.array([[0, 0, 0], [6, 8, 0], [0, 0, 11], [0, 0, 20], [0, 0, 22]], float)
    assert build_codebook(colors, 10).tolist() == [[0, 0, 0], [0, 0, 11], [0, 0, 22]]


def test_encoding_of_distant_color_does_not_underflow():
    codewords = np.array([[0, 0, 0], [1, 0, 0]], float)
    assert encode_colors(np.array([[255.0, 0, 0]]), codewords, 0.1)[0] == pytest.approx(
        [0, 1], abs=1e-4
    )


@pytest.mark.parametrize(("balance", "object_weight"), [(0, 1), (1, 4)])
def test_regression_equals_closed_form_over_pixels(balance, object_weight):
    rng = np.random.default_rng(1)
    foreground = quantize_colors(rng.integers(90, 140, (200, 3), dtype=np.uint8))
    background = quantize_colors(rng.integers(70, 120, (800, 3), dtype=np.uint8))
    halves = [
        ColorHistogram.from_codes(foreground[start::2], background[start::2]) for start in (0, 1)
    ]
    settings = FusionSettings(class_balance=balance, ridge=0.7, codebook_softness=5)
    model = fit_appearance(ColorHistogram.from_parts(halves), settings)

    x, y = (
        dequantize_colors(np.concatenate([foreground, background])),
        np.repeat([1, 0], [200, 800]),
    )
    z = np.exp(-np.linalg.norm(x[:, None] - model.codewords, axis=2) / 5)
    z /= z.sum(axis=1, keepdims=True)
    weighted = z.T * np.where(y, object_weight, 1)
    w = np.linalg.inv(weighted @ z + 0.7 * np.eye(len(model.codewords))) @ weighted @ y
    assert model.weights == pytest.approx(w, abs=1e-8)
    assert model.compute_likelihoods(x) == pytest.approx(np.clip(z @ w, 0, 1), abs=1e-8)
