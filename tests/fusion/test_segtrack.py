import csv

import pytest

import vosboard

INPUTS = ("keyseg", "fastseg", "dagseg", "seamseg", "jotseg")


def compute_pixel_error(data_dir, output_directory, method, sequence):
    masks = [data_dir / "outputs" / "segtrack" / name for name in INPUTS]
    options = {"sequences": sequence, "data_dir": data_dir, "jobs": 1}
    vosboard.fuse("segtrack", masks, output_directory, method=method, **options)
    return vosboard.score("segtrack", output_directory, metrics="pixel_error", **options).rows()[0][
        "pixel_error"
    ]


def read_expected_vote_error(data_dir, sequence):
    with (data_dir / "expected" / "segtrack.csv").open() as file:
        rows = {(row["method"], row["sequence"]): row for row in csv.DictReader(file)}
    return float(rows["vote", sequence]["pixel_error"])


@pytest.mark.parametrize("sequence", ["birdfall", "girl"])
def test_vote_matches_independent_implementation(data_dir, tmp_path, sequence):
    error = compute_pixel_error(data_dir, tmp_path / "fused", "vote", sequence)
    assert error == pytest.approx(read_expected_vote_error(data_dir, sequence), rel=1e-6)


@pytest.mark.parametrize("method", ["aggregation", "consensus"])
def test_other_methods_have_lower_error_than_vote(data_dir, tmp_path, method):
    error = compute_pixel_error(data_dir, tmp_path / "fused", method, "girl")
    assert error < 0.9 * read_expected_vote_error(data_dir, "girl")
