"""Value statistics, label mappings as data, and the stateless decoder."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from pydantic import TypeAdapter
from scipy.special import expit

from mask_fixtures import TRUTH_1, TRUTH_2, TRUTH_3
from vosboard import limits
from vosboard.config.reading import MaskReading, TruthReading
from vosboard.errors import MaskError
from vosboard.masks.decoder import MaskSource, ReadStatistics, decode_frame
from vosboard.masks.inference import infer_label_mappings
from vosboard.masks.label_mapping import IdPolicy, LabelMapping, SequenceMapping, TrueObjects
from vosboard.masks.raster import create_raster

PROBABILITIES = (TRUTH_1 * np.random.default_rng(0).random(TRUTH_1.shape)).astype(np.float32)
GRAYS = (PROBABILITIES * 255).astype(np.uint8)


@dataclass
class ArrayFrame:
    pixels: np.ndarray

    def __str__(self):
        return "array"

    def read(self, expected_shape):
        return create_raster(self.pixels)


def create_source(tracks, reading=None, is_foreground=False, shape=TRUTH_1.shape[1:]):
    """`tracks` is a sequence of label images, or a sequence of masks by object id."""
    tracks = tracks if isinstance(tracks, dict) else {None: tracks}
    frames = {track: tuple(map(ArrayFrame, arrays)) for track, arrays in tracks.items()}
    return MaskSource(frames, shape, reading or MaskReading(), is_foreground)


def collect_statistics(source, frame_indices=range(8)):
    statistics = ReadStatistics()
    for frame_index in frame_indices:
        decode_frame(source, frame_index, statistics)
    return statistics


def infer_mapping(source, frame_indices=range(8)):
    true_objects = {"a": TrueObjects(frozenset({1}))} if type(source.reading) is MaskReading else {}
    statistics = {"a": collect_statistics(source, frame_indices).values}
    policy = IdPolicy(source.is_foreground)
    return infer_label_mappings(statistics, source.reading, policy, true_objects)["a"]


def decode_first_frame(source):
    return decode_frame(replace(source, mapping=infer_mapping(source)), 0)


@pytest.mark.parametrize("frames", [TRUTH_3, GRAYS, TRUTH_3 * 85])
def test_statistics_do_not_depend_on_chunks(frames):
    source = create_source(frames)
    merged = collect_statistics(source, range(3))
    merged.merge(collect_statistics(source, range(3, 8)))
    assert merged == collect_statistics(source)


@pytest.mark.parametrize("frames", [TRUTH_3, PROBABILITIES, TRUTH_3 * 85])
def test_statistics_and_mapping_round_trip_through_json(frames):
    source = create_source(frames, TruthReading())
    for value in collect_statistics(source), infer_mapping(source):
        adapter = TypeAdapter(type(value))
        assert adapter.validate_json(adapter.dump_json(value)) == value


def test_probed_mapping_agrees_despite_late_object():
    source = create_source([*TRUTH_2[:7], TRUTH_3[7]], TruthReading())
    probed, verified = infer_mapping(source, [0]), infer_mapping(source)
    assert probed.objects.ids != verified.objects.ids
    assert probed.agrees_with(verified, collect_statistics(source).values)


def test_mappings_disagree_on_different_id_or_missing_kind():
    source = create_source(
        [*TRUTH_2[:7], np.where(TRUTH_3[7] == 3, 255, TRUTH_3[7])], TruthReading()
    )
    verified, statistics = infer_mapping(source), collect_statistics(source).values
    assert not infer_mapping(source, [0]).agrees_with(verified, statistics)
    assert not SequenceMapping().agrees_with(verified, statistics)


def test_mappings_disagree_on_different_probability():
    source = create_source(TRUTH_1 * 200)
    soft = SequenceMapping({"gray": LabelMapping("threshold", threshold=127.5, full_scale=255)})
    assert not infer_mapping(source).agrees_with(soft, collect_statistics(source).values)


@pytest.mark.parametrize(
    ("frames", "options", "expected"),
    [
        (PROBABILITIES, {}, PROBABILITIES),
        (PROBABILITIES * 255, {}, PROBABILITIES),
        (1 - PROBABILITIES, {"background": 1}, PROBABILITIES),
        (GRAYS, {}, GRAYS / 255),
        (np.stack([GRAYS] * 3, -1), {}, GRAYS / 255),
        (GRAYS.clip(1), {}, GRAYS.clip(1) / 255),
        (255 - GRAYS, {"background": 255}, GRAYS / 255),
        (GRAYS.astype(np.uint16) * 257, {}, GRAYS / 255),
        (PROBABILITIES * 8 - 4, {"values": "logits"}, expit(PROBABILITIES * 8 - 4)),
        (PROBABILITIES.repeat(2, 1), {"resize": "nearest"}, PROBABILITIES),
        (TRUTH_1 * 255, {}, TRUTH_1),
        (TRUTH_1, {}, TRUTH_1),
    ],
)
@pytest.mark.parametrize("track", [None, 1])
def test_probabilities_are_not_quantized(frames, options, expected, track):
    frame = decode_first_frame(create_source({track: frames}, MaskReading(**options)))
    probabilities = frame.get_probabilities(1)
    assert probabilities.dtype == np.float32
    np.testing.assert_allclose(probabilities, expected[0], atol=1e-6)
    assert np.array_equal(frame.masks[1].to_array(), expected[0] > 0.5)
    assert not frame.get_probabilities(2).any()


def test_object_below_threshold_has_probabilities_but_no_mask():
    frame = decode_first_frame(create_source(PROBABILITIES / 4))
    assert (frame.masks, frame.probability_ids) == ({}, {1})
    assert np.array_equal(frame.get_probabilities(1), PROBABILITIES[0] / 4)


def test_foreground_probability_is_maximum_over_objects():
    tracks = {1: PROBABILITIES, 2: TRUTH_2 == 2}
    frame = decode_first_frame(create_source(tracks, is_foreground=True))
    assert np.array_equal(frame.get_probabilities(1), np.maximum(tracks[1], tracks[2])[0])


def test_invalid_frame_raises_unless_statistics_collect_it():
    source = create_source(TRUTH_1, shape=(5, 5))
    with pytest.raises(MaskError) as error:
        decode_frame(source, 0)
    assert error.value.code == "wrong_size"
    assert collect_statistics(source).problems["wrong_size"].frame_count == 8


def test_too_many_ids_are_reported_and_not_decoded():
    labels = np.arange(limits.MAX_OBJECTS + 2, dtype=np.uint16).reshape(1, 2, -1)
    source = create_source(labels, TruthReading(), shape=labels.shape[1:])
    assert infer_mapping(source, [0]).problems[0].code == "limit_exceeded"
    probed = SequenceMapping({"wide": LabelMapping("ids")})
    assert decode_frame(replace(source, mapping=probed), 0).masks == {}
