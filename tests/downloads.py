"""Saves label videos as each benchmark's download, and as a method's masks for it.

A video is an array of ids from 1 with shape (time, height, width), or a sequence of its frames.
"""

import json
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from vosboard.masks.colors import VOC_PALETTE

UNSEEN_VIDEO = "K3OUeINk"
"""A name on LVOS's list of unseen videos."""

SPLITS = {
    "mose": "train",
    "mose-v2": "train",
    "lvos": "val",
    "youtube-vos": "val",
    "mevis": "valid_u",
}


def save_file(path, content):
    """Write text, bytes, JSON, or an array as a PNG."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        image = Image.fromarray(content.astype(np.uint8) * (255 if content.dtype == bool else 1))
        if content.dtype != bool:
            image.putpalette(VOC_PALETTE.tobytes())
        image.save(path, compress_level=1)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))


def get_object_ids(video):
    return sorted({int(value) for labels in video for value in np.unique(labels)} - {0, 255})


def get_frame_names(protocol, frame_count):
    template, start, step = {
        "lvos": ("{:08}", 1, 5),
        "youtube-vos": ("{:05}", 10, 5),
        "sa-v": ("{:05}", 0, 4),
        "vost": ("frame{:05}", 6, 6),
        "vots": ("{:08}", 1, 1),
    }.get(protocol, ("{:05}", 0, 1))
    return [template.format(start + step * index) for index in range(frame_count)]


def _encode_vot_region(mask):
    if not mask.any():
        return "m0,0,0,0,0"
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    box = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    edges = np.flatnonzero(np.diff(box.ravel(), prepend=False))
    numbers = [columns[0], rows[0], *box.shape[::-1], *np.diff([0, *edges, box.size])]
    return "m" + ",".join(map(str, numbers))


def _encode_coco_mask(mask):
    from pycocotools.mask import encode

    if not mask.any():
        return None
    counts = encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    return {"size": list(mask.shape), "counts": counts}


def save_masks(root, protocol, videos, ids=None):
    """Save a method's masks. `ids` has each video's true ids, in case the masks lack some."""
    for name, video in videos.items():
        object_ids = ids[name] if ids else get_object_ids(video)
        if protocol == "vots":
            for object_id in object_ids:
                stem = f"{name}_{object_id - 1}" if len(object_ids) > 1 else name
                lines = ["1", *(_encode_vot_region(labels == object_id) for labels in video[1:])]
                save_file(root / "baseline" / name / f"{stem}_001.txt", "\n".join(lines) + "\n")
            continue
        groups = [f"anno_{index}" for index in range(4)] if protocol == "ref-davis" else [""]
        for frame_name, labels in zip(get_frame_names(protocol, len(video)), video, strict=True):
            if protocol in ("sa-v", "mevis"):
                for object_id in object_ids:
                    directory = f"{object_id - 1:03}" if protocol == "sa-v" else str(object_id - 1)
                    save_file(root / name / directory / f"{frame_name}.png", labels == object_id)
            else:
                for group in groups:
                    save_file(root / group / name / f"{frame_name}.png", labels)
    return root


def save_download(root, protocol, videos, *, prompts_only=False):
    """Save the truth in the benchmark's layout. With `prompts_only`, withhold all other masks."""
    root, metadata, mask_dict = Path(root), {}, {}
    split = root / {"mose": "train", "mose-v2": "train", "mevis": "valid_u"}.get(protocol, "valid")
    masks, images = split / "Annotations", split / "JPEGImages"
    if protocol.startswith(("davis", "ref-davis")):
        masks, images = root / "Annotations/480p", root / "JPEGImages/480p"
        save_file(root / "ImageSets/2017/val.txt", "\n".join(videos))
    elif protocol == "vost":
        masks, images = root / "Annotations", root / "JPEGImages"
        save_file(root / "ImageSets/val.txt", "\n".join(videos))
    elif protocol == "sa-v":
        masks, images = root / "Annotations_6fps", root / "JPEGImages_24fps"
        save_file(root / "sav_val.txt", "\n".join(videos))
    for name, video in videos.items():
        frame_names, object_ids = get_frame_names(protocol, len(video)), get_object_ids(video)
        visible_frames = {
            object_id: [index for index, labels in enumerate(video) if (labels == object_id).any()]
            for object_id in object_ids
        }
        metadata[name] = _create_metadata(protocol, name, frame_names, visible_frames)
        if protocol == "vots":
            _save_vots_sequence(root / name, video, object_ids, prompts_only)
            continue
        if prompts_only:
            Image.new("L", video[0].shape[::-1]).save(blank_image := BytesIO(), "JPEG")
            for frame_name in frame_names:
                save_file(images / name / f"{frame_name}.jpg", blank_image.getvalue())
        if protocol == "mevis":
            for object_id in object_ids:
                encoded = [_encode_coco_mask(labels == object_id) for labels in video]
                mask_dict[f"{name}-{object_id}"] = encoded
        elif protocol == "sa-v":
            save_masks(masks, protocol, {name: video[:1] if prompts_only else video})
        else:
            for index, (frame_name, labels) in enumerate(zip(frame_names, video, strict=True)):
                new_ids = [key for key, indices in visible_frames.items() if indices[0] == index]
                if new_ids or not prompts_only:
                    content = labels * np.isin(labels, new_ids) if prompts_only else labels
                    save_file(masks / name / f"{frame_name}.png", content)
    metadata_paths = {
        "mose-v2": root / "meta_train.json",
        "lvos": split / "valid_meta.json",
        "youtube-vos": split / "meta.json",
        "mevis": split / "meta_expressions.json",
    }
    if protocol in metadata_paths:
        save_file(metadata_paths[protocol], {"videos": metadata})
    if mask_dict and not prompts_only:
        save_file(split / "mask_dict.json", mask_dict)
    if protocol == "vots":
        save_file(root / "list.txt", "\n".join(videos))
    return root


def _create_metadata(protocol, video_name, frame_names, visible_frames):
    """An object spans its first to its last appearance. Even ids have an unseen category."""
    if protocol == "mose-v2":
        return {
            "frames": [f"{name}.jpg" for name in frame_names],
            "objects": list(visible_frames),
            "length": len(frame_names),
        }
    if protocol == "mevis":
        expressions = {
            object_id - 1: {"exp": f"thing {object_id}", "anno_id": [f"{video_name}-{object_id}"]}
            for object_id in visible_frames
        }
        return {"frames": frame_names, "expressions": expressions}
    objects = {}
    for object_id, indices in visible_frames.items():
        span = frame_names[indices[0] : indices[-1] + 1]
        if protocol == "lvos":
            frame_range = {"start": span[0], "end": int(span[-1]), "frame_nums": len(span)}
            objects[object_id] = {"frame_range": frame_range}
        else:
            objects[object_id] = {"category": "dog" if object_id % 2 else "yak", "frames": span}
    return {"objects": objects}


def _save_vots_sequence(directory, video, object_ids, prompts_only):
    height, width = video[0].shape
    save_file(directory / "sequence", f"width={width}\nheight={height}\nlength={len(video)}\n")
    values_by_name = {str(object_id - 1): object_id for object_id in object_ids}
    if any((labels == 255).any() for labels in video):
        values_by_name["_ignore"] = 255
    for name, value in values_by_name.items():
        frames = video[:1] if prompts_only else video
        lines = [_encode_vot_region(labels == value) for labels in frames]
        save_file(directory / f"groundtruth_{name}.txt", "\n".join(lines) + "\n")
