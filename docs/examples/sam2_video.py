"""Run SAM 2.1 on a dataset from each video's first true mask, score it, and save its masks.

In a clone of the repository:

pip install . -r docs/examples/requirements.txt
python docs/examples/sam2_video.py segtrack outputs/sam2
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import interpolate
from transformers import Sam2VideoInferenceSession, Sam2VideoModel

import vosboard

MODEL = "facebook/sam2.1-hiera-tiny"
MEAN = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
STD = torch.tensor([0.229, 0.224, 0.225])[:, None, None]


def resize_planes(planes, size):
    return interpolate(planes[None].float(), size, mode="bilinear", antialias=True)[0]


@torch.inference_mode()
def track_objects(model, images, first_mask, ids):
    """Yield each frame's logits, as one plane for each id."""
    input_shape = (model.config.image_size,) * 2
    session = Sam2VideoInferenceSession(inference_device=model.device, dtype=model.dtype)
    for object_id in ids:
        prompt = resize_planes(torch.from_numpy(first_mask == object_id)[None], input_shape) >= 0.5
        session.add_mask_inputs(session.obj_id_to_idx(object_id), 0, prompt[None].float())
    session.obj_with_new_inputs = list(ids)
    for image in images:
        pixels = resize_planes(torch.tensor(image).permute(2, 0, 1), input_shape) / 255
        frame = ((pixels - MEAN) / STD).to(model.device, model.dtype)
        output = model(inference_session=session, frame=frame[None])
        logits = resize_planes(output.pred_masks[:, 0], first_mask.shape)
        # Where objects overlap, the highest logit keeps the pixel, as in a label image.
        plane_indices = torch.arange(len(ids), device=logits.device)[:, None, None]
        yield logits.where(plane_indices == logits.argmax(0), -torch.inf)


def save_labels(logits, ids, path):
    """Save a frame's logits as a label image."""
    max_logits, plane_indices = logits.max(0)
    labels = torch.tensor(ids, dtype=torch.uint8)[plane_indices.cpu()] * (max_logits > 0).cpu()
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(labels.numpy()).save(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", help="a dataset's id, or its YAML file")
    parser.add_argument("out", type=Path, help="the directory for the masks")
    parser.add_argument("--dtype", default="float32", help="bfloat16 is faster on newer hardware")
    arguments = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = Sam2VideoModel.from_pretrained(MODEL, dtype=arguments.dtype).to(device).eval()
    evaluator = vosboard.Evaluator(truth=arguments.dataset, metrics=["jf", "j", "f", "pixel_error"])
    for video in vosboard.videos(arguments.dataset):
        first_mask = video.truth(video.frames[0])
        ids = np.unique(first_mask[first_mask > 0]).tolist()
        all_logits = track_objects(model, map(video.picture, video.frames), first_mask, ids)
        for frame, logits in zip(video.frames, all_logits, strict=True):
            evaluator.update(video.name, frame, estimate=logits, logits=True, ids=ids)
            save_labels(logits, ids, arguments.out / video.name / f"{frame}.png")
    print(json.dumps(evaluator.compute()))


if __name__ == "__main__":
    main()
