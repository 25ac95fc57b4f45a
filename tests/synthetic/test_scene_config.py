import pytest
from pydantic import ValidationError

from vosboard.config.synthetic import Occluder, Scene, SceneObject


def test_the_defaults_are_the_papers_scene():
    scene = Scene()
    assert (scene.size, scene.length, scene.files) == ((352, 240), 15, ())
    assert [item.velocity for item in scene.objects] == [(3, -1)]


def test_scalars_may_arrive_as_strings():
    text = {"size": ["64", "48"], "noise": "2.5", "objects": [{"velocity": ["-1", "0.5"]}]}
    assert Scene(**text) == Scene(size=(64, 48), noise=2.5, objects=[{"velocity": (-1, 0.5)}])


def test_a_dumped_scene_loads_again():
    scene = Scene(objects=[{"sprite": "a.png", "mask": "b.png"}, {}], occluders=[{"x": 3}])
    assert Scene.model_validate_json(scene.model_dump_json()) == scene


def test_files_lists_each_image_once():
    cutout = {"sprite": "a/car.png", "mask": "a/mask.png"}
    scene = Scene(background="garden.png", objects=[cutout, {}, cutout])
    assert scene.files == ("garden.png", "a/car.png", "a/mask.png")


@pytest.mark.parametrize("model", [Scene, SceneObject, Occluder])
def test_every_field_is_described(model):
    assert all(field.description for field in model.model_fields.values())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"length": 0}, "length"),
        ({"noise": "nan"}, "noise"),
        ({"size": (12_000, 12_000)}, "at most"),
        ({"objects": []}, "at least 1"),
        ({"objects": [{}] * 255}, "at most 254"),
        ({"objects": [{"sprite": "car.png"}]}, "go together"),
        ({"objects": [{"sprite": "a", "mask": "b", "colour": (1, 2, 3)}]}, "only the drawn car"),
        ({"objects": [{"scaling": 2}], "length": 5000}, "100-fold"),
        ({"objects": [{"scaling": 0.5}]}, "100-fold"),
        ({"background": "../garden.png"}, "not inside the data directory"),
        ({"background": "/garden.png"}, "not inside the data directory"),
        ({"background": "C:\\garden.png"}, "not inside the data directory"),
    ],
)
def test_invalid_scenes_are_rejected(fields, message):
    with pytest.raises(ValidationError, match=message):
        Scene(**fields)
