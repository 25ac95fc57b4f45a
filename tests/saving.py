"""Label videos for tests, and writers for each supported encoding and layout."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from PIL import Image
from pycocotools import mask as coco

from vosboard.masks.colors import VOC_PALETTE

SHAPE = (24, 36)


def create_moving_boxes(ids=(1,), length=6, shape=SHAPE, lag=0):
    """Return (length, *shape) labels with a 5x8 box for each id that moves one pixel a frame."""
    video = np.zeros((length, *shape), np.uint8)
    for row, object_id in enumerate(ids):
        for frame_index in range(length):
            left = (frame_index + lag) % (shape[1] - 8)
            video[frame_index, 1 + 6 * row : 6 + 6 * row, left : left + 8] = object_id
    return video


def create_palette_image(labels):
    image = Image.fromarray(labels.astype(np.uint8))
    image.putpalette(VOC_PALETTE.tobytes())
    return image


def create_opaque_image(pixels):
    return Image.fromarray(np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)]))


IMAGES = {
    "palette": lambda labels, path: create_palette_image(labels).save(f"{path}.png"),
    "palette 4-bit": lambda labels, path: create_palette_image(labels).save(f"{path}.png", bits=4),
    "palette BMP": lambda labels, path: create_palette_image(labels).save(f"{path}.BMP"),
    "grey": lambda labels, path: Image.fromarray(labels).save(f"{path}.PNG"),
    "grey 16-bit": lambda labels, path: Image.fromarray(labels.astype("u2")).save(f"{path}.png"),
    "grey and alpha": lambda labels, path: create_opaque_image(labels).save(f"{path}.png"),
    "grey as RGB": lambda labels, path: Image.fromarray(labels).convert("RGB").save(f"{path}.bmp"),
    "PGM": lambda labels, path: Image.fromarray(labels).save(f"{path}.pgm"),
    "TIFF": lambda labels, path: Image.fromarray(labels).save(f"{path}.Tif"),
    "VOC RGB": lambda labels, path: Image.fromarray(VOC_PALETTE[labels]).save(f"{path}.png"),
    "VOC RGBA": lambda labels, path: create_opaque_image(VOC_PALETTE[labels]).save(f"{path}.png"),
    "npy a frame": lambda labels, path: np.save(path, labels.astype(np.int64)),
}


def create_binary_writer(factor, mode=None, suffix="png"):
    def save_mask(mask, path):
        pixels = np.multiply.outer(mask > 0, factor).astype(np.uint8)
        Image.fromarray(pixels).convert(mode).save(f"{path}.{suffix}", quality=100)

    return save_mask


BINARY_IMAGES = {
    "0/1": create_binary_writer(1),
    "0/255": create_binary_writer(255),
    "1-bit": create_binary_writer(255, "1"),
    "JPEG": create_binary_writer(255, suffix="JPG"),
    "red": create_binary_writer([255, 0, 0]),
    "white": create_binary_writer([255, 255, 255]),
    "red palette": lambda mask, path: create_palette_image(mask > 0).save(f"{path}.png", bits=1),
    "probabilities": lambda mask, path: np.save(path, np.where(mask, 0.501, 0.5).astype("f4")),
}


def save_frames(directory, video, encoding="palette", names=None):
    Path(directory).mkdir(parents=True, exist_ok=True)
    names = names or [f"{frame_index:05}" for frame_index in range(len(video))]
    for name, labels in zip(names, video, strict=True):
        (IMAGES | BINARY_IMAGES)[encoding](labels, Path(directory, str(name)))
    return directory


def save_videos(root, videos, encoding="palette"):
    for name, video in videos.items():
        save_frames(root / name, video, encoding)
    return root


def get_object_ids(video):
    return [int(value) for value in np.unique(video) if value]


def save_objects(root, videos, encoding="0/255"):
    for name, video in videos.items():
        for object_id in get_object_ids(video):
            save_frames(root / name / f"{object_id:03}", video == object_id, encoding)
    return root


def save_v73(path, video, cells):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path, "w", userblock_size=512) as file:
        if cells:
            parts = [
                file.create_dataset(f"#refs#/{index}", data=labels.T)
                for index, labels in enumerate(video)
            ]
            file.create_dataset("result", data=[[part.ref for part in parts]], dtype=h5py.ref_dtype)
        else:
            file["result"] = video.transpose(0, 2, 1).astype(float)


def convert_to_cells(video):
    cells = np.empty((len(video), 1), object)
    for frame_index, labels in enumerate(video):
        cells[frame_index, 0] = labels
    return cells


def move_time_last(video):
    return np.ascontiguousarray(np.moveaxis(video, 0, -1))


STACKS = {
    "npy": lambda video, path: np.save(path, video),
    "npy, time last": lambda video, path: np.save(path, move_time_last(video)),
    "npy, Fortran": lambda video, path: np.save(path, np.asfortranarray(move_time_last(video))),
    "npy, channel": lambda video, path: np.save(path, video[:, None].astype(">f4")),
    "npz": lambda video, path: np.savez_compressed(path, masks=video, fps=24),
    "npz, a key a frame": lambda video, path: np.savez(path, *video),
    "mat": lambda video, path: scipy.io.savemat(
        f"{path}.mat", {"m": move_time_last(video), "fps": 2}
    ),
    "mat, cells": lambda video, path: scipy.io.savemat(
        f"{path}.MAT", {"m": convert_to_cells(video)}, do_compression=True
    ),
    "mat v7.3": lambda video, path: save_v73(f"{path}.mat", video, cells=False),
    "mat v7.3, cells": lambda video, path: save_v73(f"{path}.mat", video, cells=True),
}


def save_stacks(root, videos, encoding, prefix=""):
    root.mkdir(parents=True, exist_ok=True)
    for name, video in videos.items():
        STACKS[encoding](video, root / f"{prefix}{name}")
    return root


def encode_rle(mask):
    encoded = coco.encode(np.asfortranarray(mask, np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def encode_uncompressed_rle(mask):
    edges = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    counts = np.diff([0, *edges, mask.size]).tolist()
    return {"size": list(mask.shape), "counts": counts} if mask.any() else None


def save_sav(root, videos):
    root.mkdir(parents=True)
    for name, video in videos.items():
        ids = get_object_ids(video)
        masklet = [[encode_rle(labels == object_id) for object_id in ids] for labels in video]
        content = {"video_id": name, "masklet": masklet, "masklet_id": ids}
        (root / f"{name}_manual.json").write_text(json.dumps(content))
    return root


def create_vis_annotations(videos):
    return [
        {
            "video_id": number,
            "segmentations": [encode_uncompressed_rle(labels == object_id) for labels in video],
        }
        for number, video in enumerate(videos.values(), 1)
        for object_id in get_object_ids(video)
    ]


def save_vis(root, videos):
    entries = [
        {
            "id": number,
            "file_names": [f"{name}/{frame_index:05}.jpg" for frame_index in range(len(video))],
        }
        for number, (name, video) in enumerate(videos.items(), 1)
    ]
    root.mkdir(parents=True)
    content = {"videos": entries, "annotations": create_vis_annotations(videos)}
    (root / "valid.json").write_text(json.dumps(content))
    return root


def add_ignored_files(root):
    for directory in [root, *(path for path in root.rglob("*") if path.is_dir())]:
        for name in (".DS_Store", "Thumbs.db", "._00001.png", "results.csv"):
            (directory / name).write_bytes(b"\0\5\x16\7")
    (root / "scores.json").write_text('{"J&F": 0.9}')
    (root / "__MACOSX" / "a").mkdir(parents=True)
    (root / "__MACOSX" / "a" / "00000.png").write_bytes(b"\0")


def create_zip(directory, *, wrapper=True):
    parts = (directory.parent, directory.name) if wrapper else (directory,)
    return Path(shutil.make_archive(f"{directory}-packed", "zip", *parts))
