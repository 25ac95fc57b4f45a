"""Masks in random encodings and layouts give the correct score, or an error that leads to it."""

import os
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from matplotlib.image import imsave
from PIL import Image

import oracles
import vosboard
from mask_fixtures import apply_option
from vosboard.masks.colors import VOC_PALETTE

SHAPE, FRAME_COUNT = (30, 44), 6
TRIAL_COUNT = int(os.environ.get("VOSBOARD_TRIALS", 60))
CUSTOM_COLORS = np.array([(0, 0, 0), (230, 25, 75), (60, 180, 75), (0, 130, 200)], np.uint8)


def create_pillow_writer(create_image, convert_image=lambda image: image, suffix="png"):
    """Return a writer: a function of the labels, the highest id and a path without a suffix."""
    return lambda labels, max_id, path: convert_image(create_image(labels, max_id)).save(
        f"{path}.{suffix}"
    )


def create_id_image(labels, max_id):
    return Image.fromarray(labels)


def create_scaled_image(labels, max_id):
    return Image.fromarray(labels * (255 // max_id))


def create_voc_image(labels, max_id):
    return Image.fromarray(VOC_PALETTE[labels])


def attach_palette(image, colors=VOC_PALETTE):
    image.putpalette(colors.tobytes())
    return image


WRITERS = {
    "ids": create_pillow_writer(create_id_image),
    "ids as GIF": create_pillow_writer(create_id_image, suffix="gif"),
    "palette": create_pillow_writer(create_id_image, attach_palette),
    "custom palette": create_pillow_writer(
        create_id_image, lambda image: attach_palette(image, CUSTOM_COLORS)
    ),
    "VOC colors": create_pillow_writer(create_voc_image, suffix="bmp"),
    "quantized": create_pillow_writer(create_voc_image, lambda image: image.quantize()),
    "adaptive": create_pillow_writer(
        create_voc_image, lambda image: image.convert("P", palette=Image.Palette.ADAPTIVE)
    ),
    "scaled": create_pillow_writer(create_scaled_image),
    "scaled RGBA": create_pillow_writer(create_scaled_image, lambda image: image.convert("RGBA")),
    "scaled and quantized": create_pillow_writer(
        create_scaled_image, lambda image: image.convert("RGB").quantize()
    ),
    "inverted": create_pillow_writer(
        create_scaled_image, lambda image: image.point(lambda value: 255 - value)
    ),
    "OpenCV": lambda labels, max_id, path: cv2.imwrite(f"{path}.png", labels),
    "OpenCV, 16 bits": lambda labels, max_id, path: cv2.imwrite(f"{path}.tif", labels.astype("u2")),
    "NumPy": lambda labels, max_id, path: np.save(path, labels.astype(float)),
    "planes": lambda labels, max_id, path: np.save(
        path, [labels == object_id for object_id in range(1, max_id + 1)]
    ),
    "imsave, gray": lambda labels, max_id, path: imsave(
        f"{path}.png", labels, cmap="gray", vmin=0, vmax=max_id
    ),
}
BINARY_WRITERS = {
    "1-bit": create_pillow_writer(create_scaled_image, lambda image: image.convert("1")),
    "web palette": create_pillow_writer(
        create_scaled_image, lambda image: image.convert("RGB").convert("P")
    ),
    "custom color": create_pillow_writer(lambda labels, _: Image.fromarray(CUSTOM_COLORS[labels])),
    "alpha": create_pillow_writer(
        create_scaled_image, lambda image: Image.merge("LA", [Image.new("L", image.size), image])
    ),
    "JPEG": create_pillow_writer(create_scaled_image, suffix="jpg"),
    "imsave": lambda labels, max_id, path: imsave(f"{path}.png", labels),
    "logits": lambda labels, max_id, path: np.save(path, labels * 9.5 - 4),
}
TRUE_ENCODINGS = ["ids", "palette", "custom palette", "VOC colors", "quantized", "OpenCV", "scaled"]
FILE_NAMES = ["{:05}", "{}", "frame_{:03}", "v2_frame{}_mask", "mask-{:04}"]
DIRECTORIES = ["{}", "results/{}", "{}/masks", "run 3/Annotations/480p/{}"]
DEFECTS = ["", "", "outlier", "no first", "extra frame", "gap", "extra directory", "from 1", "copy"]


def create_random_sequence(rng, object_count):
    """Every object is visible in the first two frames, and may be hidden in later ones."""
    sequence = np.zeros((FRAME_COUNT + 1, *SHAPE), np.uint8)
    for frame_index, labels in enumerate(sequence):
        for object_id in range(1, object_count + 1):
            if frame_index < 2 or rng.random() < 0.8:
                top, left = rng.integers(0, 16), 14 * (object_id - 1) + rng.integers(0, 5)
                height, width = rng.integers(6, 14), rng.integers(6, 10)
                labels[top : top + height, left : left + width] = object_id
    return sequence


def write_sequences(root, sequences, encoding, max_id, rng, defect=""):
    file_name, layout = rng.choice(FILE_NAMES), rng.choice(DIRECTORIES)
    write_frame = (WRITERS | BINARY_WRITERS)[encoding]
    for sequence_index, (name, frames) in enumerate(sequences.items()):
        (directory := root / layout.format(name)).mkdir(parents=True)
        dropped_index = {"no first": 0, "gap": 3}.get(defect) if sequence_index == 0 else None
        frame_count = FRAME_COUNT + (defect == "extra frame" and sequence_index == 0)
        for index in {*range(frame_count)} - {dropped_index}:
            path = directory / file_name.format(index + (defect == "from 1"))
            write_frame(frames[index], max_id, path)
        if defect in ("extra directory", "copy"):
            (subdirectory := directory / ("gt" if defect == "copy" else "old")).mkdir()
            for index in range(FRAME_COUNT):
                path = subdirectory / file_name.format(index)
                write_frame(frames[index][::-1].copy(), max_id, path)
    if defect == "outlier" and encoding == "scaled" and max_id == 1:
        pixels = np.array(Image.open(path := min(root.rglob("*.png"))))
        pixels[tuple(np.argwhere(pixels)[0])] = rng.integers(128, 255)
        Image.fromarray(pixels).save(path)
    return root


def compute_reference_j(truths, estimates, protocol):
    frame_indices = range(FRAME_COUNT) if protocol == "plain" else range(1, FRAME_COUNT - 1)
    if protocol == "davis-2016":
        truths, estimates = (
            {name: labels.clip(0, 1) for name, labels in side.items()}
            for side in (truths, estimates)
        )
    return np.mean(
        [
            oracles.jaccard(truth[index] == object_id, estimates[name][index] == object_id)
            for name, truth in truths.items()
            for object_id in range(1, truth.max() + 1)
            for index in frame_indices
        ]
    )


def follow_suggestions(arguments, depth=3):
    """Yield the score or the error, and recursively those that each suggestion leads to."""
    try:
        yield vosboard.score(metrics="j", jobs=1, **arguments).rows()[0]["j"]
    except vosboard.VosboardError as error:
        yield error
        if not depth:
            return
        problems = getattr(error, "problems", ())
        options = {option for problem in problems for option in problem.suggested_options}
        for option in (option for option in options if option.scope != "argument"):
            yield from follow_suggestions(apply_option(option, arguments), depth - 1)
        for pattern in re.findall(r"'([^']*\{sequence\}[^']*)'", str(error)):
            is_truth = Path(pattern).is_relative_to(Path(arguments["truth"]))
            keyword = "truth" if is_truth else "predictions"
            yield from follow_suggestions(arguments | {keyword: pattern}, depth - 1)


@pytest.mark.parametrize("seed", range(TRIAL_COUNT))
def test_score_is_correct_or_suggestions_lead_to_it(tmp_path, seed):
    rng = np.random.default_rng(seed)
    max_id = int(rng.choice([1, 1, 2, 3]))
    protocol = str(rng.choice(["plain", "davis-2016", "davis-2017"]))
    object_counts = {"bear": max_id, "car 2": int(rng.integers(1, max_id + 1))}
    truths, estimates = (
        {name: create_random_sequence(rng, count) for name, count in object_counts.items()}
        for _ in range(2)
    )
    encoding = rng.choice([*WRITERS, *(BINARY_WRITERS if max_id == 1 else ())])
    true_encoding, defect = rng.choice(TRUE_ENCODINGS), rng.choice(DEFECTS)
    true_defect = defect if defect == "outlier" else ""
    arguments = {
        "truth": write_sequences(
            tmp_path / "truth", truths, true_encoding, max_id, rng, true_defect
        ),
        "predictions": write_sequences(tmp_path / "pred", estimates, encoding, max_id, rng, defect),
        "protocol": protocol,
    }
    expected_j = pytest.approx(compute_reference_j(truths, estimates, protocol))
    outcomes = follow_suggestions(arguments)
    first = next(outcomes)
    case = f"{max_id} objects, {true_encoding} against {encoding}, {defect}, {protocol}: {first}"
    if not isinstance(first, vosboard.VosboardError):
        assert first == expected_j, case
    elif defect == "gap" or (defect == "no first" and protocol == "plain"):
        problems = [p for error in [first, *outcomes] for p in getattr(error, "problems", ())]
        assert "missing_frames" in {problem.code for problem in problems}, case
    else:
        assert expected_j in outcomes, case
