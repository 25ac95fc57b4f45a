"""Config files are parsed as typed, and each error has a code, a line and a key."""

import pytest

from assertions import expect_error
from vosboard.config.dataset import Dataset
from vosboard.config.submission import Submission
from vosboard.config.yaml_io import dump_yaml, load_yaml


@pytest.fixture
def load_text(tmp_path):
    def load_config(text, model=Dataset, encoding="utf-8"):
        (tmp_path / "file.yaml").write_bytes(text.encode(encoding))
        return load_yaml(tmp_path / "file.yaml", model)

    return load_config


@pytest.mark.parametrize(
    "name", ["no", "2016", "007", "1e3", "1.10", "0x1F", "on", "12:30", "2024-01-02"]
)
def test_scalars_are_not_coerced(load_text, name):
    dataset = load_text(f"name: {name}\ntruth: t\nsequences: [{name}]\nfolders: {{{name}: {name}}}")
    assert (dataset.name, dataset.sequences, dataset.folders) == (name, (name,), {name: name})
    assert load_text(dump_yaml(dataset)) == dataset


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_bom_crlf_and_null_values_are_accepted(load_text, encoding):
    text = "---\r\nname: Café  \r\nnotes:\r\nauthors: One Team\r\n\r\n"
    assert load_text(text, Submission, encoding) == Submission(name="Café", authors=("One Team",))


def test_anchors_and_merge_keys_are_expanded(load_text):
    text = "results:\n  a: &shared {masks: m, resize: nearest}\n  b: {<<: *shared, masks: n}"
    result = load_text(text, Submission).results["b"]
    assert (result.masks, result.resize) == ("n", "nearest")


@pytest.mark.parametrize(
    ("text", "code", "expected_pattern"),
    [
        ("truth: t\nprotcol: x", "invalid_config", "line 2: .*'protcol'.*'protocol'"),
        (
            "truth: t\npenalties:\n  error_func: x",
            "invalid_config",
            "line 3: .*'penalties.error_func'.*'error_function'",
        ),
        ("synthetic: {a: {objects: [{velocty: 1}]}}", "invalid_config", "'velocity'"),
        ("truth: t\nsplitt:", "invalid_config", "'split'"),
        ("truth: t\npublish: frame", "invalid_config", "'publish'.*'frame'.*'frames'"),
        ("truth: a\nname: x\ntruth: b", "duplicate_key", "line 3: 'truth'.*line 1"),
        ("truth: t\nsequences: a, b", "invalid_config", r"'sequences'.*\[a, b\]"),
        ("truth: t\nattributes: {bear: DEF}", "invalid_config", r"'attributes.bear'.*\[a, b\]"),
        ("truth: t\ncp_weights: {dp: much}", "invalid_config", "'cp_weights.dp'.*'much'"),
        ("truth: t\nrank_by: J&F", "invalid_config", "'rank_by'.*jf.*'J&F'"),
        ("truth: t\n\tname: x", "invalid_yaml", "line 2: .*tabs"),
        ("name:\xa0x\ntruth: t", "invalid_yaml", "no-break spaces"),
        ("# nothing\n", "empty_config", ""),
        ("name: A: B", "invalid_yaml", "single quotes"),
        ("name: x", "invalid_config", "`truth`.*`synthetic`"),
        ("- truth", "invalid_config", "`key: value`"),
    ],
)
def test_error_names_file_key_and_suggestion(load_text, text, code, expected_pattern):
    with expect_error(code, match=rf"file\.yaml.*{expected_pattern}"):
        load_text(text)


def test_non_unicode_file_is_rejected(load_text):
    with expect_error("invalid_encoding"):
        load_text("name: Café x", Submission, "cp1252")
