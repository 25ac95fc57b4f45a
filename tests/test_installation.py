"""The package works as users install it: outside the checkout, on Python 3.14 and 3.15."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not os.environ.get("CI"), reason="downloads packages; set CI=1"),
]

EVALUATOR_SCRIPT = """
import vosboard
evaluator = vosboard.Evaluator(metrics=["j"])
evaluator.update("video", 0, [[1, 1, 0]], [[1, 0, 0]])
print(evaluator.compute()["j"])
"""


def run_program(*command, status=0, **options):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert process.returncode == status, process.stderr
    return process.stderr if status else process.stdout


def run_uv(*arguments):
    return run_program(sys.executable, "-m", "uv", *arguments)


def build_wheel(directory):
    run_uv("build", "--out-dir", directory, REPOSITORY)
    (wheel,) = directory.glob("*.whl")
    return wheel


def assert_demo_board_builds(command, directory, **options):
    run_program(*command, "init", "demo", cwd=directory, **options)
    run_program(*command, "build", cwd=directory / "demo", **options)
    page = (directory / "demo/leaderboard/site/boards/taxi-in-garden/index.html").read_text()
    assert "Motion clustering (simplified)" in page
    assert "Hamburg Taxi" in page


def assert_osvos_has_official_scores(command, data_dir, **options):
    prediction = data_dir / "outputs/davis-2017/osvos.zip"
    arguments = ["davis-2017", prediction, "--data-dir", data_dir, "--format", "json"]
    (row,) = json.loads(run_program(*command, "score", *arguments, **options))
    with (data_dir / "expected/davis-2017.csv").open() as file:
        expected = next(line for line in csv.DictReader(file) if line["method"] == "osvos")
    for metric_id in expected.keys() - {"method", "protocol"}:
        assert row[metric_id] == pytest.approx(float(expected[metric_id]), abs=1e-6)


def install_read_only(package, directory, cache_directory):
    """Install beside this environment's libraries; return the command and its environment."""
    target = directory / "site-packages"
    run_uv("pip", "install", "--python", sys.executable, "--no-deps", "--target", target, package)
    # Permissions don't stop root, so a file blocks each directory for compiled code.
    for module in list(target.rglob("__init__.py")):
        shutil.rmtree(module.with_name("__pycache__"), ignore_errors=True)
        module.with_name("__pycache__").touch()
    environment = os.environ | {"PYTHONPATH": str(target), "XDG_CACHE_HOME": str(cache_directory)}
    environment.pop("NUMBA_CACHE_DIR", None)
    script = "import vosboard; print(vosboard.__file__)"
    origin = run_program(sys.executable, "-c", script, cwd=directory, env=environment)
    assert origin.startswith(str(target))
    return [sys.executable, target / "bin" / "vosboard"], environment


def test_read_only_git_install_builds_demo_board_with_no_cache_directory(tmp_path):
    command, environment = install_read_only(f"git+{REPOSITORY.as_uri()}", tmp_path, os.devnull)
    assert_demo_board_builds(command, tmp_path, env=environment)


def test_read_only_wheel_install_gives_official_scores(tmp_path, data_dir):
    wheel = build_wheel(tmp_path / "dist")
    command, environment = install_read_only(wheel, tmp_path, tmp_path / "cache")
    assert_osvos_has_official_scores(command, data_dir, cwd=tmp_path, env=environment)
    assert list((tmp_path / "cache").rglob("*.nbi"))


def test_python_3_15_works_without_the_unbuilt_libraries(tmp_path, data_dir):
    """One test, since each environment takes a minute to install."""
    run_uv("venv", "--seed", "--python", "3.15", tmp_path / "venv")
    python, command = tmp_path / "venv/bin/python", [tmp_path / "venv/bin/vosboard"]
    for package in REPOSITORY, f"git+{REPOSITORY.as_uri()}", build_wheel(tmp_path / "dist"):
        run_program(python, "-m", "pip", "uninstall", "--yes", "vosboard")
        run_program(python, "-m", "pip", "install", "--no-compile", package)
        assert run_program(*command, "--version").startswith("vosboard")

    assert_osvos_has_official_scores(command, data_dir, cwd=tmp_path)
    assert float(run_program(python, "-c", EVALUATOR_SCRIPT, cwd=tmp_path)) == 0.5
    assert_demo_board_builds(command, tmp_path)

    matlab_files = next((data_dir / "outputs/segtrack").iterdir())
    arguments = ["score", "segtrack", matlab_files, "--data-dir", data_dir]
    assert "h5py" in run_program(*command, *arguments, status=1, cwd=tmp_path)
    arguments = ["taxi-in-garden", "edge-matching", "fuzzy-c-means", "--method", "aggregation"]
    message = run_program(
        *command, "fuse", *arguments, "--out", "fused", status=1, cwd=tmp_path / "demo"
    )
    assert "scikit-image" in message or "PyMaxflow" in message
