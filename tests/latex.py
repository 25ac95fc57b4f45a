"""Compiles tables with pdfLaTeX, in the plain article class."""

import re
import shutil
import subprocess

import pytest

needs_pdflatex = pytest.mark.skipif(
    not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs"
)


def compile_article(directory, body, preamble=""):
    """Return pdfLaTeX's log for an article with this `body`."""
    start = rf"\documentclass{{article}}\usepackage{{booktabs}}{preamble}\begin{{document}}"
    source = f"{start}\n{body}\n\\end{{document}}\n"
    (directory / "article.tex").write_text(source, encoding="ascii")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "article.tex"]
    result = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, errors="replace"
    )
    assert result.returncode == 0, result.stdout[-2000:]
    return result.stdout


def find_overfull_boxes(directory, tables, preamble=""):
    """Typeset each of `tables` on its own page, and return any overflows by the table's title."""
    body = "\n".join(
        f"\\typeout{{TABLE {index}}}\n{text}\n\\clearpage"
        for index, text in enumerate(tables.values())
    )
    logs = re.split(r"^TABLE \d+", compile_article(directory, body, preamble), flags=re.MULTILINE)[
        1:
    ]
    overflows = (re.findall(r"Overfull \\[hv]box \((.*?)\)", log) for log in logs)
    return {title: sizes for title, sizes in zip(tables, overflows, strict=True) if sizes}
