"""The repository's config files, their JSON schemas, and references between configs."""

import json
from pathlib import Path

import pytest

from assertions import expect_error
from vosboard.datasets.loaders import get_loader
from vosboard.workspace.resolver import resolve_dataset
from vosboard.workspace.scaffold import SCHEMAS, format_json_schema
from vosboard.workspace.submissions import load_submissions
from vosboard.workspace.workspace import Workspace

REPOSITORY = Workspace.open(Path(__file__).parents[2])


@pytest.mark.parametrize(
    ("setting", "code", "suggestion"),
    [
        ("protocol: davis2017", "unknown_protocol", "davis-2017"),
        ("rank_by: pixelerror", "unknown_metric", "pixel_error"),
    ],
)
def test_unknown_id_error_suggests_closest_id(tmp_path, setting, code, suggestion):
    (path := tmp_path / "zoo.yaml").write_text(f"truth: truth\n{setting}")
    with expect_error(code, match=rf"zoo\.yaml: \w+: .*'{suggestion}'"):
        resolve_dataset(REPOSITORY, path)


def test_every_preset_is_valid():
    for dataset_id in REPOSITORY.list_configs("datasets"):
        assert REPOSITORY.load_dataset(dataset_id).description
    for protocol_id in REPOSITORY.list_configs("protocols"):
        protocol = REPOSITORY.load_protocol(protocol_id)
        assert protocol.description
        assert get_loader(protocol.loader)
    submissions = load_submissions(REPOSITORY)
    assert not submissions.errors
    entered_ids = set(filter(submissions.get_entered, submissions.list_dataset_ids()))
    assert entered_ids == set(REPOSITORY.leaderboard_config.boards)


@pytest.mark.parametrize("kind", SCHEMAS)
def test_schema_rejects_unknown_keys(kind):
    schema = json.loads(format_json_schema(kind))
    assert schema["additionalProperties"] is False
    assert schema["properties"].keys() == SCHEMAS[kind].model_fields.keys()
