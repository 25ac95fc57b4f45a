"""Templates read Python attributes by name, so a rename must fail a quick test."""

from importlib.resources import files

import pytest
from jinja2 import PackageLoader, UndefinedError

from clips import Clips
from vosboard.site.board_page import BoardView


def test_every_template_renders(build_site, boards, tmp_path, monkeypatch):
    loaded_names, get_source = set(), PackageLoader.get_source

    def record_name(loader, environment, name):
        loaded_names.add(name)
        return get_source(loader, environment, name)

    monkeypatch.setattr(PackageLoader, "get_source", record_name)
    build_site(boards.values())
    Clips.save(tmp_path / "clips", frame_count=8).view(out=tmp_path / "viewer", jobs=1)
    root = files("vosboard.site") / "templates"
    assert loaded_names == {path.relative_to(root).as_posix() for path in root.rglob("*.html")}


def test_undefined_attribute_is_an_error(build_site, boards, monkeypatch):
    monkeypatch.delattr(BoardView, "entries_by_note")
    with pytest.raises(UndefinedError, match="entries_by_note"):
        build_site([boards["private"]])
