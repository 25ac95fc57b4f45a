from types import SimpleNamespace

import numpy as np
import pytest

from vosboard.optional import is_installed

SHAPE = (72, 112)

CAN_AGGREGATE = is_installed("maxflow") and is_installed("skimage")
collect_ignore = [] if CAN_AGGREGATE else ["test_aggregation.py", "test_graph.py", "test_mincut.py"]


def pytest_runtest_setup(item):
    if "[aggregation" in item.name and not CAN_AGGREGATE:
        pytest.skip("aggregation needs PyMaxflow and scikit-image")


@pytest.fixture(scope="session")
def create_scene():
    """A red body with an arm, which crosses a green and blue texture at 2 pixels per frame."""

    def draw_scene(length=8):
        rng = np.random.default_rng(0)
        background = rng.normal((60, 130, 110), 12, (*SHAPE, 3))
        foreground = rng.normal((210, 50, 40), 6, (*SHAPE, 3))
        body, arm = np.zeros((2, *SHAPE), np.uint8)
        body[20:56, 8:44] = 1
        arm[26:36, 44:60] = 1
        scene = SimpleNamespace(frames=[], truth=[], body=[], arm=[])
        for frame_index in range(length):
            shift = 2 * (frame_index % 24)
            shifted = [np.roll(image, shift, axis=1) for image in (body, arm, foreground)]
            mask = shifted[0] | shifted[1]
            frame = np.where(mask[..., None], shifted[2], background)
            scene.frames.append(np.clip(frame, 0, 255).astype(np.uint8))
            scene.truth.append(mask)
            scene.body.append(shifted[0])
            scene.arm.append(shifted[1])
        return scene

    return draw_scene


@pytest.fixture(scope="session")
def compute_iou():
    def compute_object_iou(masks, truth, object_id=1):
        masks, truth = np.array(masks) == object_id, np.array(truth) == object_id
        return (masks & truth).sum() / (masks | truth).sum()

    return compute_object_iou
