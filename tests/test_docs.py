"""The manual's commands and examples run as they are written, and its links lead somewhere."""

import doctest
import glob
import importlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from latex import compile_article, needs_pdflatex
from vosboard.metrics.catalog import BUILTIN_METRICS
from vosboard.workspace.workspace import Workspace
from workspaces import run_command

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
SOURCE = REPOSITORY / "benchmark"
MODULES_WITH_DOCTESTS = sorted(
    path for path in SOURCE.rglob("*.py") if b">>> " in path.read_bytes()
)
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
ARRAY_EXAMPLES = {
    f"{page.stem}-{index}": text
    for page in PAGES
    for index, (language, text) in enumerate(BLOCK.findall(page.read_text()))
    if language == "python" and ("import numpy" in text or "vosboard.synthetic" in text)
}


@pytest.fixture
def clone(tmp_path, data_dir, monkeypatch):
    """The repository with its data, and the `masks.zip` and `DAVIS` that the examples name."""
    for part in ("configs", "submissions", "leaderboard/results"):
        shutil.copytree(REPOSITORY / part, tmp_path / part)
    (tmp_path / "datasets").mkdir()
    for directory in data_dir.iterdir():
        (tmp_path / "datasets" / directory.name).symlink_to(directory)
    (tmp_path / "masks.zip").symlink_to(data_dir / "outputs" / "davis-2017" / "osvos.zip")
    (tmp_path / "DAVIS").symlink_to(data_dir / "davis-2017")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def add_runs(clone):
    """Three runs of a method on both DAVIS sets, taken from published masks."""
    methods_by_dataset = {
        "davis-2016": ("cinm", "ranet", "premvos"),
        "davis-2017": ("osvos", "dino", "osvos"),
    }
    for dataset, methods in methods_by_dataset.items():
        for seed, method in enumerate(methods, 1):
            masks = clone / "datasets" / "outputs" / dataset / f"{method}.zip"
            shutil.unpack_archive(masks, clone / "runs" / f"seed{seed}" / dataset)


def run_shell(text):
    """Run the vosboard commands, except `serve`, which never ends. `view` writes a directory."""
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.split(line.partition(" > ")[0], comments=True)
        if words[:2] == ["vosboard", "view"] and "--out" not in words:
            words += ["--out", "viewed"]
        if words[:1] == ["vosboard"] and words[1] != "serve":
            process = run_command(
                *(argument for word in words[1:] for argument in sorted(glob.glob(word)) or [word])
            )
            assert process.returncode == 0, f"{line}\n{process.stdout}{process.stderr}"
            if " > " in line:
                Path(line.partition(" > ")[2].split()[0]).write_text(process.stdout, "utf-8")


def save_example_file(text):
    """An example whose first line is a comment with its path."""
    if path := re.match(r"# (\S+\.(yaml|py))\n", text):
        Path(path[1]).parent.mkdir(parents=True, exist_ok=True)
        Path(path[1]).write_text(text)


def run_script(text):
    """Run a Python example as a script file in the current directory."""
    Path("example.py").write_text(text)
    command = [sys.executable, "example.py"]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, f"{text}\n{process.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_on_real_data(page, clone):
    if "runs/seed*" in page.read_text():
        add_runs(clone)
    for language, text in BLOCK.findall(page.read_text()):
        save_example_file(text)
        if language == "sh":
            run_shell(text)
        elif language == "python":
            run_script(text)
    process = run_command("run", "davis-2017")
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("name", ARRAY_EXAMPLES)
def test_array_examples_run_without_data(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_script(ARRAY_EXAMPLES[name])


@needs_pdflatex
def test_paper_example_compiles_to_one_page(clone):
    add_runs(clone)
    blocks = BLOCK.findall((REPOSITORY / "docs" / "paper.md").read_text())
    first_blocks = dict(reversed(blocks))
    save_example_file(first_blocks["yaml"])
    run_shell(first_blocks["sh"])
    body = first_blocks["latex"].partition(r"\begin{document}")[2].partition(r"\end{document}")[0]
    log = compile_article(clone, body)
    assert "(1 page," in log
    assert "Overfull" not in log
    assert (clone / "table.tex").read_text().count(r"\toprule") == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_every_metric_and_protocol_is_documented():
    for page, ids in (
        ("metrics", BUILTIN_METRICS),
        ("protocols", Workspace.open().list_configs("protocols")),
    ):
        text = (REPOSITORY / "docs" / f"{page}.md").read_text()
        assert [name for name in ids if f"`{name}`" not in text] == []


@pytest.mark.parametrize("path", MODULES_WITH_DOCTESTS, ids=lambda path: path.stem)
def test_docstring_examples(path):
    parts = path.relative_to(SOURCE).with_suffix("").parts
    results = doctest.testmod(importlib.import_module(".".join(parts).removesuffix(".__init__")))
    assert (results.failed, results.attempted > 0) == (0, True)
