"""Small videos for the viewer's tests, whose pixels and scores can be computed by hand.

Frames are 160x60. In frame n, object 1 is 16 pixels wide in rows 0 to 19, and starts at column 4n.
Object 2 is static in columns 0 to 19 of rows 40 to 59. Columns 100 to 119 of those rows are void.
"""

import json
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from PIL import Image

import saving
import vosboard
from vosboard.api.options import open_scoring_inputs
from vosboard.scoring.plan import create_plan
from vosboard.viewer.previews import create_previews
from vosboard.viewer.video import score_dataset

SWAPPED_FRAME = 7


def create_truth(frame_count):
    labels = np.zeros((frame_count, 60, 160), np.uint8)
    for frame_index in range(frame_count):
        labels[frame_index, :20, 4 * frame_index : 4 * frame_index + 16] = 1
    labels[:, 40:, :20], labels[:, 40:, 100:120] = 2, 255
    return labels


def create_estimate(frame_count, offset):
    """Object 1 is shifted by `offset`, covers the void, and in one frame half of object 2."""
    labels = np.zeros((frame_count, 60, 160), np.uint8)
    for frame_index in range(frame_count):
        left = 4 * frame_index + offset
        labels[frame_index, :20, left : left + 16] = 1
    labels[:, 40:, :20], labels[:, 40:, 100:120] = 2, 1
    labels[SWAPPED_FRAME, 40:, :10] = 1
    return labels


def get_brightness(frame_index):
    """Each image is one uniform gray, which identifies the frame on screen."""
    return 40 + 6 * frame_index


@dataclass
class Clips:
    """`alpha` is shifted by 4 pixels on video-0 and by 8 on video-1. `beta` is not shifted."""

    root: Path

    @classmethod
    def save(cls, root, frame_count=30):
        clips, names = cls(root), ("video-0", "video-1")
        saving.save_videos(clips.truth, dict.fromkeys(names, create_truth(frame_count)))
        for method, offsets in {"alpha": (4, 8), "beta": (0, 0)}.items():
            estimates = [create_estimate(frame_count, offset) for offset in offsets]
            saving.save_videos(root / method, dict(zip(names, estimates, strict=True)))
        for name in names:
            (clips.frames / name).mkdir(parents=True)
            for frame_index in range(frame_count):
                image = Image.new("L", (160, 60), get_brightness(frame_index))
                image.save(clips.frames / name / f"{frame_index:05}.jpg")
        return clips

    @property
    def truth(self):
        return self.root / "Annotations"

    @property
    def frames(self):
        return self.root / "JPEGImages"

    @property
    def methods(self):
        return [self.root / "alpha", self.root / "beta"]

    def view(self, **options):
        return vosboard.view(self.truth, self.methods, browser=False, wait=False, **options)

    def load_previews(self):
        return load_previews(self.truth, self.methods)


def load_previews(truth, methods, protocol=None):
    """Return the previews by (sequence, method), where None is the video itself."""
    dataset, predictions, pool = open_scoring_inputs(truth, methods, {"protocol": protocol})
    scored = score_dataset(dataset, predictions, ["j"], None, pool)
    return create_previews(scored, create_plan(dataset, ["jf", "j", "f"]))


def fetch(url, path, **headers):
    """Send a GET request to a local server, and return the status and the body."""
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=120)) as connection:
        connection.request("GET", path, headers=headers)
        with connection.getresponse() as response:
            return response.status, response.read()


def decode_script(script):
    return json.loads(script[len("vosboard.receive(") : -len(");\n")])


def fetch_data(url, path):
    return decode_script(fetch(url, f"/{path}")[1])
