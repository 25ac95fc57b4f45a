import csv
import json
import re
from dataclasses import replace
from functools import partial
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest

import boards as factory
import vosboard
from boards import create_dataframe
from latex import find_overfull_boxes, needs_pdflatex
from vosboard.analysis.tables import to_rows
from vosboard.site import downloads, figures, paths
from vosboard.site.board_page import BoardView
from vosboard.site.output import SiteDirectory


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def get_values(self, *names):
        return [
            attributes[name] for _, attributes in self.tags for name in names if name in attributes
        ]


def read_files(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def set_publish_level(board, level):
    return replace(board, dataset=board.dataset.model_copy(update={"publish": level}))


@pytest.fixture(scope="module")
def pages(site):
    return {path: Page(path) for path in site.rglob("*.html")}


def test_links_are_relative_and_resolve(pages):
    external_urls = set()
    for path, page in pages.items():
        assert len(page.get_values("id")) == len(set(page.get_values("id"))), path
        for link in map(urlsplit, page.get_values("href", "src")):
            if link.scheme:
                external_urls.add(link.geturl())
                continue
            target = (path.parent / link.path).resolve() if link.path else path
            assert not link.path.startswith("/")
            assert target.is_file() or target.suffix in (".svg", ".pdf"), (path, link)
            assert not link.fragment or link.fragment in pages[target].get_values("id"), (
                path,
                link,
            )
    assert external_urls == {"https://example.org/paper", "https://example.org/board"}


def test_untrusted_text_adds_no_markup(pages):
    for page in pages.values():
        assert not [
            name for _, attributes in page.tags for name in attributes if name.startswith("on")
        ]
        assert [tag for tag, _ in page.tags].count("script") == 1


@pytest.mark.slow
def test_every_linked_figure_exists(site_with_figures):
    page = site_with_figures / "boards/demo/index.html"
    links = [urlsplit(link) for link in Page(page).get_values("href") if "/downloads/" in link]
    assert {Path(link.path).suffix for link in links} >= {".svg", ".pdf"}
    assert all((page.parent / link.path).is_file() and link.query for link in links)


@pytest.mark.slow
def test_untrusted_text_adds_no_svg_elements(site_with_figures):
    svg_paths = list((site_with_figures / "boards/hostile/downloads").glob("*.svg"))
    assert svg_paths
    for path in svg_paths:
        tags = {element.tag.rpartition("}")[2] for element in ElementTree.parse(path).iter()}
        assert not tags & {"script", "img", "image", "a"}
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_slugs_are_unique_and_safe():
    names = ["stm", "STM", "a/b", "a\\b", "..", "con", "中", "x" * 999, paths.slugify("STM")]
    slugs = set(map(paths.slugify, names))
    assert len(slugs) == len(names)
    assert all(re.fullmatch("[a-z0-9-]{1,60}", slug) and slug != "con" for slug in slugs)


def test_downloads_match_tables(site, boards):
    directory = site / "boards/demo/downloads"
    methods = json.loads((directory / "methods.json").read_text())
    expected = to_rows(create_dataframe(boards["demo"], intervals=True))
    assert all(row.items() <= actual.items() for row, actual in zip(expected, methods, strict=True))
    with (directory / "sequences.csv").open() as file:
        actual = [float(row["cp"]) for row in csv.DictReader(file)]
    assert actual == create_dataframe(boards["demo"], per="sequence", metrics=["cp"])["cp"].tolist()


@pytest.mark.slow
def test_builds_are_byte_identical(build_site, boards, site_with_figures, tmp_path, monkeypatch):
    rebuild = partial(build_site, [boards["demo"], boards["hostile"]], cache=tmp_path, figures=True)
    assert read_files(rebuild(jobs=2)) == read_files(site_with_figures)
    monkeypatch.setattr(figures, "render_plot", None)  # Every figure must be a cache hit.
    assert read_files(rebuild()) == read_files(site_with_figures)


def test_lower_publish_level_removes_private_data(build_site, boards, site):
    def find_private_data(directory):
        files = read_files(directory / "boards/demo")
        text = " ".join([*files, files["index.html"].decode()])
        markers = "previews/", "frames/", "overlap.pdf", "penalties-"
        return {marker for marker in markers if marker in text}

    assert find_private_data(site) == {"previews/", "frames/", "overlap.pdf", "penalties-"}
    assert find_private_data(
        build_site([set_publish_level(boards["demo"], "frames")])
    ) == find_private_data(site) - {"previews/"}
    # The same bytes as from records that never had frame scores.
    private_board = set_publish_level(boards["demo"], "objects")
    board_without_frames = replace(
        private_board,
        entries=tuple(replace(entry, load_frames=None) for entry in private_board.entries),
    )
    assert find_private_data(private_site := build_site([private_board])) == set()
    assert read_files(private_site) == read_files(build_site([board_without_frames]))


@pytest.mark.parametrize(
    "scores", [{"j": {}}, {"j": {"a": 1e308, "b": 1e308}}, {"unheard-of": {"method": -1}}, {"x": 7}]
)
def test_unusual_reported_numbers_build(build_site, scores):
    board = factory.create_board(
        [], reported={"odd": factory.create_quoted_submission("demo", "A paper", **scores)}
    )
    assert b"A paper" in read_files(build_site([board]))["methods/odd.html"]


def test_large_board_limits_detailed_downloads_to_columns(build_site, boards, monkeypatch):
    monkeypatch.setattr(downloads, "_MAX_VALUE_COUNT", 100)
    files = read_files(build_site([boards["demo"]]) / "boards/demo/downloads")
    assert files["objects.csv"].startswith(b"method,name,kind,sequence,object,jf,j,f\n")
    first = json.loads(files["methods.json"])[0]
    assert {"jf_low", "dp"} <= first.keys()
    assert "dp_low" not in first


@pytest.mark.slow
@needs_pdflatex
def test_preset_downloads_fit_article_with_all_columns(tmp_path):
    repository = Path(__file__).parents[2]
    for board_id in ("davis-2016", "davis-2017", "segtrack", "taxi-in-garden"):
        view = BoardView(vosboard.load_board(board_id, workspace=repository))
        downloads.write_tables(view, SiteDirectory(tmp_path))
        ranking = (tmp_path / downloads.get_download_path(view, "ranking", "tex")).read_text()
        assert len(re.findall(r"\\(up|down)arrow", ranking)) == len(view.columns)
    tables = {str(path): path.read_text() for path in tmp_path.rglob("*.tex")}
    assert find_overfull_boxes(tmp_path, tables) == {}
