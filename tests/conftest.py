import sys
from pathlib import Path

import pytest

from workspaces import WorkspaceFixture

REPOSITORY = Path(__file__).parents[1]


def pytest_collection_modifyitems(items):
    """Mark tests by the fixtures that they use, so that none can forget its mark."""
    for item in items:
        for fixture, mark in ("data_dir", "real_data"), ("browser", "browser"):
            if fixture in getattr(item, "fixturenames", ()):
                item.add_marker(mark)


@pytest.fixture(scope="session")
def data_dir():
    """The third-party data, which isn't part of the repository."""
    directory = REPOSITORY.parent / "shared" / "data"
    if not (directory / "expected").is_dir():
        pytest.skip(f"needs the real datasets and expected values in {directory}")
    return directory


@pytest.fixture(autouse=True)
def _unset_data_directory_variable(monkeypatch):
    monkeypatch.delenv("VOSBOARD_DATA", raising=False)


@pytest.fixture(autouse=True)
def _restore_import_path(monkeypatch):
    """Importing a `module:name` metric appends its directory."""
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def fixture_workspace(tmp_path):
    return WorkspaceFixture.create(tmp_path / "work space")
