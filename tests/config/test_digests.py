"""Records hold digests of config field names and values, with the defaults left out.

Renaming a field, or changing a default, makes committed records stale or lets stale ones pass as
current. Adding a field changes no stored digest: list it in `ADDED_FIELDS`.
"""

import pytest

from vosboard.config.dataset import Dataset
from vosboard.config.protocol import Protocol
from vosboard.config.submission import SubmissionResult
from vosboard.hashing import compute_digest

ADDED_FIELDS: dict[str, set[str]] = {"dataset": set(), "protocol": set(), "result": set()}

SCENE = {"objects": [{}], "occluders": [{"x": 1}]}
CONFIGS = {
    "dataset": Dataset(synthetic={"scene": SCENE}),
    "protocol": Protocol(),
    "result": SubmissionResult(fusion={"inputs": ["a"], "votes": "hard"}),
    "default fusion": SubmissionResult(fusion={"inputs": ["a"]}).fusion,
}


@pytest.mark.parametrize(
    ("name", "expected_digest"),
    [
        ("dataset", "1bc63358510ae11a"),
        ("protocol", "b71a0c307fd45672"),
        ("result", "d78a7da5dedd3dd3"),
        ("default fusion", "6fa27c91ddae0928"),
    ],
)
def test_field_names_and_defaults_are_unchanged(name, expected_digest):
    content = CONFIGS[name].model_dump(mode="json", exclude=ADDED_FIELDS.get(name))
    assert compute_digest(content)[:16] == expected_digest


@pytest.mark.parametrize(
    ("name", "expected_digest"),
    [
        ("dataset", "7f118de825d1c639"),
        ("protocol", "e10808d43975dc40"),
        ("result", "f059dbb6dff0ca5d"),
        ("default fusion", "14bd11c0807b75c6"),
    ],
)
def test_config_digest_is_unchanged(name, expected_digest):
    assert compute_digest(CONFIGS[name])[:16] == expected_digest
