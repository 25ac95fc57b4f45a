"""The content of the pages as they are written, before any script runs."""

import html
import re
import shlex
from dataclasses import replace

import pytest
import yaml

from boards import create_board, create_entry, create_quoted_submission, create_random_scores
from vosboard.analysis.series import average_curves
from vosboard.config.submission import Submission
from vosboard.site.board_page import BoardView
from vosboard.site.data_files import FrameSummary
from vosboard.site.figures import create_figures
from vosboard.viewer.colors import CAUSE_COLORS


def read_html(site, page, section=None):
    text = (site / page).read_text(encoding="utf-8")
    return re.search(f'<section id="{section}".*?</section>', text, re.S)[0] if section else text


def extract_text(text):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", text)).split())


def parse_rows(text):
    """Return each row's cells as text, by the text of its heading."""
    cells_by_heading = {}
    for row in re.findall("<tr.*?</tr>", text, re.S):
        if heading := re.search('<th scope="row".*?</th>', row, re.S):
            cells_by_heading[extract_text(heading[0])] = list(
                map(extract_text, re.findall("<td.*?</td>", row, re.S))
            )
    return cells_by_heading


def get_object_scores(board, method):
    scores = next(entry for entry in board.entries if entry.id == method).record.scores
    return [item for sequence in scores.sequences for item in sequence.objects]


def format_mean_percent(objects, key):
    return f"{100 * sum(scores.scores[key] for scores in objects) / len(objects):.1f}"


def test_overview_ranks_scores_but_not_quotes(site):
    overview = read_html(site, "index.html", "overview")
    assert "Far away" in extract_text(overview)
    table = {name: list(filter(None, cells)) for name, cells in parse_rows(overview).items()}
    assert table["Famous"] == ["98.7 †", "76.5 †"]
    assert table["first"] == ["73.4 #1"]
    assert "first-mask" not in table


def test_quoted_only_benchmark_has_no_board(site):
    assert not (site / "boards/far").exists()
    text = extract_text(read_html(site, "methods/famous.html", "quoted"))
    assert "Far away Its appendix J&F ↑ 76.5 J ↑ 75.4" in text


def test_quoted_row_is_marked_and_unranked(site):
    ranking = read_html(site, "boards/explained/index.html", "ranking")
    table = parse_rows(ranking)
    assert table["Famous a"][1:3] == ["–", "98.7"]
    assert table["Lead"][1] == "1"
    assert "a Quoted from A famous paper." in extract_text(ranking)
    paper = read_html(site, "boards/explained/downloads/ranking.tex")
    assert "A famous paper" in paper
    assert not re.search(r"Kind|Status|textbf\{98", paper)


def test_unpublished_board_appears_in_no_file(site):
    for path in site.rglob("*"):
        assert "secret" not in str(path.relative_to(site))
        assert path.is_dir() or b"secret" not in path.read_bytes()


def test_totals_board_has_ranking_without_breakdowns(site):
    directory = site / "boards/private"
    assert {path.name for path in directory.rglob("*.*")} == {
        *("index.html", "ranking.tex", "ranking.md", "methods.csv", "methods.json")
    }
    table = parse_rows(read_html(directory, "index.html", "ranking"))
    assert list(table.items()) == [
        ("first", ["1", "73.4", "", "72.4", "74.4"]),
        ("second", ["2", "61.2", "", "60.2", "62.2"]),
    ]
    assert "no test of this rank" in extract_text(read_html(site, "methods/first.html"))


def test_totals_board_shows_stored_interval(build_site, boards):
    def add_interval(entry):
        totals = {**entry.record.totals, "jf_low": 0.5, "jf_high": 0.9}
        return replace(entry, record=replace(entry.record, totals=totals))

    board = boards["private"]
    site = build_site([replace(board, entries=tuple(map(add_interval, board.entries)))])
    assert (
        "50.0–90.0" in parse_rows(read_html(site, "boards/private/index.html", "ranking"))["first"]
    )


@pytest.mark.parametrize(("board", "method"), [("lonely", "alone"), ("private", "first")])
def test_compare_page_needs_two_methods_with_sequences(site, board, method):
    assert not (site / f"boards/{board}/compare.html").exists()
    for page in f"boards/{board}/index.html", f"methods/{method}.html":
        assert "Compare" not in read_html(site, page)


def test_groups_and_causes_are_object_means(site, boards):
    objects = get_object_scores(boards["explained"], "lead")
    groups = [[item for item in objects if item.group == group] for group in ("seen", "unseen")]
    by_group = [format_mean_percent(group, key) for group in groups for key in ("jf", "j", "f")]
    assert parse_rows(read_html(site, "boards/explained/index.html", "groups"))["Lead"] == by_group
    lost = f"{100 - float(format_mean_percent(objects, 'j')):.1f}"
    causes = [format_mean_percent(objects, key) for key in CAUSE_COLORS]
    assert parse_rows(read_html(site, "boards/explained/index.html", "causes"))["Lead"] == [
        lost,
        "",
        *causes,
    ]

    page = read_html(site, "methods/lead.html")
    assert parse_rows(page)["unseen 6 objects"] == by_group[3:]
    assert (
        f"Why it loses {lost} points of J on an average object {max(causes, key=float)}"
        in extract_text(page)
    )
    assert 'id="causes"' not in read_html(site, "boards/demo/index.html")


def test_rank_on_few_sequences_has_warning(site):
    sections = map(
        extract_text, re.findall("<header>.*?</header>", read_html(site, "methods/beta.html"), re.S)
    )
    by_board = {text.split()[0]: text for text in sections}
    assert "With 3 sequences, there are too few" in by_board["by-cp"]
    assert "too few" not in by_board["demo"]


def test_inseparable_methods_match_rank_intervals(build_site):
    skills = {"a": 2, "b": 2, "c": 1.9, "d": 0}
    scores = [create_random_scores(name, skill, ord(name)) for name, skill in skills.items()]
    site = build_site([create_board(map(create_entry, scores))])
    inseparable = [
        name
        for name in parse_rows(read_html(site, "boards/demo/index.html", "ranking"))
        if "≈" in name
    ]
    bands = parse_rows(read_html(site, "boards/demo/index.html", "certainty"))
    possible_leaders = [name for name, cells in bands.items() if cells[0].startswith("1")]
    assert [name.split()[0] for name in inseparable] == possible_leaders[1:] != []


@pytest.mark.parametrize(
    ("method", "origin"),
    [
        ("lead", "sent with the submission, as mine.zip"),
        ("twin", "The maintainer supplied these masks, from outputs/lab"),
        ("long", "built-in baseline edge-matching, which starts from the first true mask"),
        ("first-mask", "as a reference"),
    ],
)
def test_method_page_describes_mask_origin(site, method, origin):
    text = extract_text(read_html(site, f"methods/{method}.html"))
    assert origin in text
    assert "Void pixels are ignored." in text
    assert not re.search("[a-z]_[a-z]", text)


def test_submit_page_has_commands_and_valid_example(site):
    blocks = re.findall("<pre.*?</pre>", read_html(site, "submit.html"), re.S)
    texts = [html.unescape(re.sub("<[^>]*>", "", block)) for block in blocks]
    commands = [
        shlex.split(line) for text in texts[:4] for line in text.replace("\\\n", "").split("\n")
    ]
    assert ["git", "clone", "https://example.org/board", "board"] in commands
    assert ["pip", "install", "vosboard>=0.1"] in commands
    assert commands[-1][-2:] == ["--track", "semi-supervised"]
    example = Submission.model_validate(yaml.safe_load(texts[4]))
    assert (example.supervision, list(example.results)) == ("semi-supervised", ["demo"])


def test_printed_average_is_shown_with_computed_average(build_site):
    paper = create_quoted_submission(
        "demo", "A paper", "Old", pixel_error={"a": 100, "b": 200}
    ).model_dump()
    paper["results"]["demo"]["reported"]["averages"] = {"pixel_error": 150}
    reported = {"old": Submission.model_validate(paper)}
    entries = [create_entry(create_random_scores("one", 1, 1, 2))]
    board = create_board(
        entries, "demo", reported, frame_counts={"a": 30, "b": 10}, rank_by="pixel_error"
    )
    site = build_site([board])
    section = read_html(site, "boards/demo/index.html", "reported")
    assert parse_rows(section)["Old"] == ["100", "200", "150"]
    assert "its figures give 125.0" in extract_text(section)
    assert "weighted by frames" in extract_text(
        read_html(site, "boards/demo/index.html", "ranking")
    )


@pytest.mark.parametrize(
    ("frames", "numbers"),
    [(("bird2_00018", "bird2_00020"), [18, 20]), (("a", "b"), [0, 1]), (("a_7", "b_7"), [0, 1])],
)
def test_penalty_figure_has_sequence_title_and_frame_numbers(frames, numbers):
    scores = create_random_scores("one", 1, 1, sequences=1, frames=2)
    curves = average_curves(scores.sequences[0].objects)._replace(frames=frames)
    view = BoardView(create_board([create_entry(scores)]))
    (figure,) = create_figures(view, {"one": FrameSummary(None, {"video-0": curves}, "")})
    assert (figure.plot.title, figure.plot.x_values) == ("video-0", [numbers])
