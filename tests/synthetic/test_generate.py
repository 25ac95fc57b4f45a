import subprocess
import sys
import tracemalloc
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image, ImageDraw

from assertions import expect_error
from vosboard.config.synthetic import Scene
from vosboard.synthetic.generate import render, write_scene

ROOT = Path(__file__).parents[2]
REAL_DATA = ROOT.parent / "shared" / "data"
DATASET = ROOT / "configs" / "datasets" / "taxi-in-garden.yaml"
PRESET_SCENES = yaml.load(DATASET.read_text(), yaml.BaseLoader)["synthetic"]
GREEN, RED = (20, 120, 40), (200, 30, 30)


@pytest.fixture
def data_directory(tmp_path):
    """A green lawn, and a red 21x11 block on blue with its mask."""
    Image.new("RGB", (50, 50), GREEN).save(tmp_path / "lawn.png")
    for name, outside, inside in [("block", "blue", RED), ("mask", "black", "white")]:
        image = Image.new("RGB", (40, 30), outside)
        image.paste(inside, (5, 7, 26, 18))
        image.save(tmp_path / f"{name}.png")
    return tmp_path


def create_block(**fields):
    return {"sprite": "block.png", "mask": "mask.png", "start": (40, 30), **fields}


def create_scene(*objects, **fields):
    defaults = {"size": (96, 64), "length": 4, "background": "lawn.png"}
    return Scene(objects=objects or [create_block()], **defaults | fields)


def create_box_mask(x, y, width=21, height=11):
    mask = np.zeros((64, 96), bool)
    mask[max(y - height // 2, 0) : y + height // 2 + 1, x - width // 2 : x + width // 2 + 1] = True
    return mask


def render_truths(scene, data_directory):
    return [truth for _, truth in render(scene, data_directory)]


def read_images(directory):
    return [np.array(Image.open(path)) for path in sorted(directory.iterdir())]


def test_the_papers_car_moves_exactly_over_a_still_busy_garden(tmp_path):
    write_scene(Scene(), tmp_path, tmp_path / "frames", tmp_path / "truth")
    for directory in ("frames", "truth"):
        names = sorted(path.name for path in (tmp_path / directory).iterdir())
        assert names == [f"{index:05d}.png" for index in range(15)]
    frames, masks = read_images(tmp_path / "frames"), read_images(tmp_path / "truth")
    assert frames[0].shape == (240, 352, 3)
    car = frames[0][masks[0] == 1]
    assert np.median(car) > 180
    assert frames[0][200:].std(axis=(0, 1)).min() > 25
    for index, (frame, mask) in enumerate(zip(frames, masks, strict=True)):
        assert np.array_equal(mask, np.roll(masks[0], (-index, 3 * index), (0, 1)))
        assert np.array_equal(frame[mask == 1], car)
        garden = (mask == 0) & (masks[0] == 0)
        assert np.array_equal(frame[garden], frames[0][garden])


def test_preset_taxi_scene_has_the_default_settings():
    assert Scene(**PRESET_SCENES["taxi"]) == Scene()


@pytest.mark.parametrize("name", PRESET_SCENES)
def test_preset_scenes_need_no_files_and_start_with_every_object(name, tmp_path):
    scene = Scene(**PRESET_SCENES[name])
    _, truth = next(render(scene, tmp_path))
    assert not scene.files
    assert np.unique(truth).tolist() == list(range(len(scene.objects) + 1))


def test_seed_determines_frames_but_not_truth(tmp_path):
    fields = {"size": (64, 48), "length": 1, "noise": 3, "occluders": [{"x": 9, "width": 4}]}
    first, repeated, other = (
        next(render(Scene(seed=seed, **fields), tmp_path)) for seed in (5, 5, 6)
    )
    assert np.array_equal(first[0], repeated[0])
    assert not np.array_equal(first[0], other[0])
    assert np.array_equal(first[1], other[1])


def test_every_pixel_is_wholly_object_or_wholly_background(data_directory):
    scene = create_scene(create_block(velocity=(1.3, 0.7), turning=17, scaling=1.2, width=17))
    for frame, truth in render(scene, data_directory):
        assert np.array_equal(frame, np.where(truth[..., None], RED, GREEN))


def test_turning_is_anticlockwise_about_the_centre(data_directory):
    masks = render_truths(create_scene(create_block(velocity=(0, 0), turning=45)), data_directory)
    assert np.array_equal(masks[0], create_box_mask(40, 30))
    assert masks[1][30 - 6, 40 + 6]
    assert not masks[1][30 + 6, 40 + 6]
    assert np.array_equal(masks[2], create_box_mask(40, 30, 11, 21))


@pytest.mark.parametrize("scaling", [0.85, 1.4])
def test_area_follows_the_square_of_the_scale(data_directory, scaling):
    for index, mask in enumerate(
        render_truths(create_scene(create_block(scaling=scaling, width=30)), data_directory)
    ):
        assert mask.sum() == pytest.approx(30 * 30 * 11 / 21 * scaling ** (2 * index), rel=0.12)


def test_later_objects_hide_earlier_ones(data_directory):
    masks = render_truths(
        create_scene(create_block(velocity=(2, 0)), create_block(start=(55, 34), velocity=(-3, 0))),
        data_directory,
    )
    for index, mask in enumerate(masks):
        assert np.array_equal(
            mask,
            np.where(create_box_mask(55 - 3 * index, 34), 2, create_box_mask(40 + 2 * index, 30)),
        )


def test_a_trunk_hides_the_object_and_is_background(data_directory):
    scene = create_scene(
        create_block(velocity=(0, 0)), occluders=[{"x": 38, "width": 5, "speed": 1}]
    )
    for index, (frame, truth) in enumerate(render(scene, data_directory)):
        trunk = create_box_mask(38 + index, 32, 5, 65)
        assert np.array_equal(truth, create_box_mask(40, 30) & ~trunk)
        assert (frame[trunk] != GREEN).any(axis=1).all()


def test_an_object_may_leave_the_frame(data_directory):
    masks = render_truths(create_scene(create_block(velocity=(0, -30))), data_directory)
    assert [mask.sum() for mask in masks] == [21 * 11, 21 * 6, 0, 0]


def test_noise_has_its_deviation_and_is_new_in_each_frame(data_directory):
    clean, noisy = (
        [frame for frame, _ in render(create_scene(noise=n), data_directory)] for n in (0, 5)
    )
    noise = np.array(noisy, float) - clean
    assert noise.std() == pytest.approx(5, rel=0.03)
    assert abs(np.corrcoef(noise[0].ravel(), noise[1].ravel())[0, 1]) < 0.05


@pytest.mark.parametrize("pan", [2, -2])
def test_pan_slides_the_background(data_directory, pan):
    texture = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    Image.fromarray(texture).save(data_directory / "lawn.png")
    mirrored = np.pad(texture, ((0, 0), (10, 10), (0, 0)), "symmetric")
    for index, (frame, truth) in enumerate(render(create_scene(pan=pan), data_directory)):
        expected = mirrored[:, 10 - pan * index :][:, :96]
        assert np.array_equal(frame[truth == 0], expected[truth == 0])


def test_memory_does_not_grow_with_length(data_directory):
    def measure_peak_memory(length):
        tracemalloc.start()
        write_scene(
            create_scene(length=length),
            data_directory,
            data_directory / "frames",
            data_directory / "truth",
        )
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    measure_peak_memory(1)
    assert measure_peak_memory(80) < measure_peak_memory(5) + 10 * 96 * 64 * 3


@pytest.mark.parametrize("kind", ["ones", "bits", "palette", "alpha", "soft", "deep"])
def test_masks_are_read_however_they_were_saved(data_directory, kind):
    inside = (np.array(Image.open(data_directory / "mask.png"))[..., 0] > 0).astype(np.uint8)
    pixels = {
        "bits": inside.astype(bool),
        "alpha": np.dstack([np.full((30, 40, 3), 255, np.uint8), 255 * inside]),
        "soft": 200 * inside + 40,
        "deep": 1000 * inside.astype(np.uint16),
    }
    mask = Image.fromarray(pixels.get(kind, inside))
    if kind == "palette":
        mask.putpalette([255, 255, 255, 0, 0, 0])
    mask.save(data_directory / "mask.png")
    assert np.array_equal(render_truths(create_scene(), data_directory)[0], create_box_mask(40, 30))


@pytest.mark.parametrize(
    ("name", "corrupt", "code"),
    [
        ("lawn.png", Path.unlink, "not_found"),
        ("mask.png", Path.unlink, "not_found"),
        ("block.png", lambda path: path.write_text("hello"), "unreadable_file"),
        ("block.png", lambda path: path.write_bytes(path.read_bytes()[:60]), "unreadable_file"),
        ("mask.png", Image.new("L", (40, 30)).save, "empty_mask"),
        ("mask.png", Image.new("L", (9, 8), 255).save, "wrong_size"),
        ("lawn.png", Image.new("L", (13_000, 1)).save, "limit_exceeded"),
    ],
)
def test_invalid_image_raises_and_writes_nothing(data_directory, name, corrupt, code):
    corrupt(data_directory / name)
    with expect_error(code, match=name):
        write_scene(
            create_scene(),
            data_directory,
            data_directory / "out" / "frames",
            data_directory / "out" / "truth",
        )
    assert not (data_directory / "out").exists()


def test_an_object_may_enter_late_but_must_be_seen(data_directory):
    late = create_block(start=(-20, 50), velocity=(10, 0))
    assert [
        mask.max() for mask in render_truths(create_scene(create_block(), late), data_directory)
    ] == [1, 2, 2, 2]
    with expect_error("invisible_object", match="shows object 2"):
        render_truths(create_scene(create_block(), late, length=1), data_directory)


@pytest.mark.skipif(not (REAL_DATA / "taxi-garden").is_dir(), reason="needs the taxi-garden data")
def test_scene_from_the_papers_source_images(tmp_path):
    for name in ("garden.png", "taxi1.pgm"):
        (tmp_path / name).write_bytes((REAL_DATA / "taxi-garden" / name).read_bytes())
    taxi = Image.open(tmp_path / "taxi1.pgm")
    mask = Image.new("1", taxi.size)
    outline = [(76, 96), (94, 88), (110, 89), (140, 108), (139, 114), (120, 124), (77, 103)]
    ImageDraw.Draw(mask).polygon(outline, 1)  # model-labelled
    mask.save(tmp_path / "car.png")
    scene = Scene(background="garden.png", objects=[{"sprite": "taxi1.pgm", "mask": "car.png"}])
    for frame, truth in islice(render(scene, tmp_path), 3):
        assert np.array_equal(frame[truth == 1][:, 0], np.array(taxi)[np.array(mask)])


def test_versions_and_config_load_without_numpy():
    modules = "vosboard.synthetic, vosboard.baselines, vosboard.config.synthetic"
    code = f"import sys, {modules}; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_default_lanes_keep_many_cars_in_view(data_directory):
    _, truth = next(render(Scene(background="lawn.png", objects=[{}] * 6), data_directory))
    assert np.unique(truth).tolist() == list(range(7))
