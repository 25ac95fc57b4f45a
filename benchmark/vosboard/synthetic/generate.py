"""Renders a scene to video frames and true masks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from vosboard.config.synthetic import Scene, SceneObject
from vosboard.errors import VosboardError, format_truncated_list
from vosboard.masks.io.images import write_labels
from vosboard.masks.mask import Rgb
from vosboard.synthetic.car import draw_car
from vosboard.synthetic.garden import draw_garden, draw_trunk
from vosboard.synthetic.sprites import Pose, Sprite, read_background, read_sprite

_CAR_WIDTH_FRACTION = 0.3


def write_scene(scene: Scene, data_dir: Path, frames_dir: Path, truth_dir: Path) -> None:
    """Write 00000.png and so on into both directories. Invalid input writes nothing."""
    for index, (frame, truth) in enumerate(render(scene, data_dir)):
        name = f"{index:05d}.png"
        frames_dir.mkdir(parents=True, exist_ok=True)
        Image.fromarray(frame).save(frames_dir / name, "PNG", compress_level=1)
        write_labels(truth_dir / name, truth)


def render(scene: Scene, data_dir: Path) -> Iterator[tuple[Rgb, NDArray[np.uint8]]]:
    """Yield each RGB frame with its true labels. Image paths are relative to `data_dir`."""
    # Separate streams, so that adding noise or a trunk leaves the garden as it was.
    garden_random, bark_random, noise_random = np.random.default_rng(scene.seed).spawn(3)
    layers = [*_create_object_layers(scene, data_dir), *_create_trunk_layers(scene, bark_random)]
    if scene.background:
        background = read_background(data_dir / scene.background, scene.size)
    else:
        background = draw_garden(scene.size, garden_random)
    _require_visible_objects(scene, layers)
    for index in range(scene.length):
        frame = _pan_background(background, scene.pan * index)
        truth = _paste_layers(frame, layers, index)
        if scene.noise:
            noise = scene.noise * noise_random.standard_normal(frame.shape, np.float32)
            frame = np.rint(frame + noise).clip(0, 255).astype(np.uint8)
        yield frame, truth


@dataclass(frozen=True)
class _Layer:
    sprite: Sprite
    label: int
    initial_pose: Pose
    velocity: tuple[float, float]
    turning: float = 0.0
    scaling: float = 1.0

    def get_pose(self, index: int) -> Pose:
        return Pose(
            x=self.initial_pose.x + self.velocity[0] * index,
            y=self.initial_pose.y + self.velocity[1] * index,
            width=self.initial_pose.width * self.scaling**index,
            angle=self.initial_pose.angle + self.turning * index,
        )


def _create_object_layers(scene: Scene, data_dir: Path) -> Iterator[_Layer]:
    for label, scene_object in enumerate(scene.objects, 1):
        if scene_object.sprite and scene_object.mask:
            sprite = read_sprite(data_dir / scene_object.sprite, data_dir / scene_object.mask)
            width = scene_object.width or sprite.width
        else:
            width = scene_object.width or round(_CAR_WIDTH_FRACTION * scene.size[0])
            sprite = draw_car(scene_object.colour, width, faces_left=scene_object.velocity[0] < 0)
        x, y = scene_object.start or _get_default_start(scene, scene_object, label)
        initial_pose = Pose(x, y, width, scene_object.angle)
        yield _Layer(
            sprite,
            label,
            initial_pose,
            scene_object.velocity,
            scene_object.turning,
            scene_object.scaling,
        )


def _get_default_start(scene: Scene, scene_object: SceneObject, label: int) -> tuple[float, float]:
    """Return the start that centers the object's path in its own lane, clipped to the frame."""
    size = np.array(scene.size)
    lane_center = size * (0.5, 0.4 + 0.6 * label / (len(scene.objects) + 1))
    max_offset = 0.7 * np.minimum(lane_center, size - lane_center)
    x, y = np.rint(
        lane_center
        - (np.array(scene_object.velocity) * (scene.length - 1) / 2).clip(-max_offset, max_offset)
    )
    return float(x), float(y)


def _create_trunk_layers(scene: Scene, random: np.random.Generator) -> Iterator[_Layer]:
    height = scene.size[1]
    for occluder in scene.occluders:
        trunk = draw_trunk(occluder.width, height, random)
        yield _Layer(trunk, 0, Pose(occluder.x, height // 2, trunk.width), (occluder.speed, 0.0))


def _paste_layers(frame: Rgb, layers: list[_Layer], index: int) -> NDArray[np.uint8]:
    truth = np.zeros(frame.shape[:2], np.uint8)
    for layer in layers:
        layer.sprite.paste(frame, truth, layer.get_pose(index), layer.label)
    return truth


def _require_visible_objects(scene: Scene, layers: list[_Layer]) -> None:
    width, height = scene.size
    frame = np.zeros((height, width, 3), np.uint8)
    unseen_ids = set(range(1, len(scene.objects) + 1))
    for index in range(scene.length):
        unseen_ids -= set(np.unique(_paste_layers(frame, layers, index)).tolist())
        if not unseen_ids:
            return
    raise VosboardError(
        f"No frame of the {width}x{height} scene shows object "
        f"{format_truncated_list(sorted(unseen_ids))}. Change its `start` or `velocity` in the "
        "dataset's YAML, or move what hides it.",
        code="invisible_object",
    )


def _pan_background(background: Rgb, distance: float) -> Rgb:
    width = background.shape[1]
    integer_part, fractional_part = divmod(distance, 1)
    mirrored_indices = (np.arange(-1, width) - int(integer_part)) % (2 * width)
    columns = background.take(
        np.minimum(mirrored_indices, 2 * width - 1 - mirrored_indices), axis=1
    )
    if not fractional_part:
        return np.array(columns[:, 1:], np.uint8)
    blend = (
        np.float32(fractional_part) * columns[:, :-1]
        + np.float32(1 - fractional_part) * columns[:, 1:]
    )
    return np.asarray(np.rint(blend), np.uint8)
