import shutil
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from boards import (
    UNTRUSTED_TEXT,
    add_causes,
    create_board,
    create_demo_board,
    create_entry,
    create_quoted_submission,
    create_random_scores,
    create_record,
)
from clips import Clips
from vosboard.analysis.board import Entry
from vosboard.cache import Cache
from vosboard.config.dataset import Leaderboard
from vosboard.config.submission import Submission
from vosboard.parallel import Pool
from vosboard.records.record import TotalsRecord
from vosboard.scoring.results import MethodScores
from vosboard.site.build import render_site
from vosboard.viewer.previews import write_previews


def create_untrusted_board():
    """Has markup in every submitted text, and names that are not valid file names."""

    def create_scores(method, seed):
        scores = create_random_scores(method, 1, seed, sequences=1)
        return replace(
            scores, sequences=(replace(scores.sequences[0], name=f"../../{UNTRUSTED_TEXT}"),)
        )

    texts = dict.fromkeys(
        ["name", "title", "venue", "supervision", "notes", "authors"], UNTRUSTED_TEXT
    )
    links = {"paper": "javascript:alert(1)", "code": 'https://example.org/"onclick="alert(1)'}
    entries = [
        replace(create_entry(create_scores("Evil+1.0", 1), **texts, **links), note=UNTRUSTED_TEXT),
        create_entry(create_scores("evil+1.0", 2), name="W" * 500),
        Entry("con", Submission(**texts), status="failed", note=UNTRUSTED_TEXT),
    ]
    reported = {
        "quoted": create_quoted_submission(
            "hostile", UNTRUSTED_TEXT, UNTRUSTED_TEXT, j={UNTRUSTED_TEXT: 0.5}
        )
    }
    return create_board(
        entries, "hostile", reported, tracks=(UNTRUSTED_TEXT,), description=UNTRUSTED_TEXT
    )


LONG_NAME = "A method whose authors could not agree on a name, " * 2 + "so they kept all of those"


def create_explained_board():
    """Has groups, causes, a duplicate of the leader, a 125-character name and a quoted row."""

    def assign_groups(sequence):
        objects = (
            replace(item, group=("seen", "unseen")[item.id - 1]) for item in sequence.objects
        )
        return replace(sequence, objects=tuple(objects))

    def create_grouped_entry(method, skill, seed, **metadata):
        scores = add_causes(create_random_scores(method, skill, seed), seed)
        return create_entry(
            replace(scores, sequences=tuple(map(assign_groups, scores.sequences))), **metadata
        )

    entries = [
        create_grouped_entry(
            "lead", 2, 1, name="Lead", results={"explained": {"masks": "mine.zip"}}
        ),
        create_grouped_entry(
            "twin", 2, 1, name="Twin", results={"explained": {"masks": "outputs/lab"}}
        ),
        create_grouped_entry(
            "long", 0.5, 2, name=LONG_NAME, results={"explained": {"baseline": "edge-matching"}}
        ),
    ]
    entries[1] = replace(entries[1], has_shared_masks=True)
    return create_board(entries, "explained", {"famous": FAMOUS})


FAMOUS = Submission(
    name="Famous",
    results={
        "explained": {"reported": {"source": "A famous paper", "scores": {"jf": 0.987}}},
        "far": {"reported": {"source": "Its appendix", "scores": {"jf": 0.765, "j": 0.754}}},
    },
)


def create_totals_board():
    """A board with a private truth, as a clone loads it."""

    def create_totals_entry(method, jf):
        provenance = create_record(MethodScores(method, (), ())).provenance
        totals = {"jf": jf, "j": jf - 0.01, "f": jf + 0.01}
        return Entry(method, Submission(), record=TotalsRecord(provenance, method, totals))

    counts = {f"private-video-{index}": 10 for index in range(9)}
    entries = [create_totals_entry("second", 0.612), create_totals_entry("first", 0.734)]
    return create_board(entries, "private", frame_counts=counts, publish="totals")


@pytest.fixture(scope="session")
def boards():
    columns = ("cp", "dp_norm", "ds_norm", "dm_norm", "missed")
    all_boards = [
        create_demo_board(publish="pictures"),
        create_demo_board("by-cp", sequences=3, rank_by="cp", columns=columns, publish="objects"),
        create_explained_board(),
        create_totals_board(),
        create_board([], "far", {"famous": FAMOUS}, name="Far away"),
        create_board(
            [create_entry(create_random_scores("secret-entry", 1, 1, 1))],
            "secret-set",
            publish="none",
        ),
        create_untrusted_board(),
        create_board([], "vacant"),
        create_board([Entry("waiting", Submission(), status="pending")], "unscored"),
        create_board(
            [create_entry(create_random_scores("alone", 1, 1, 1))],
            "lonely",
            rank_by="cp",
            publish="objects",
        ),
    ]
    return {board.id: board for board in all_boards}


@pytest.fixture(scope="session")
def previews(tmp_path_factory):
    """The previews of video-1, with only the masks of alpha."""
    root = tmp_path_factory.mktemp("previews")
    previews = Clips.save(root, frame_count=10).load_previews()
    paths = {method: root / f"preview-{method}" for method in (None, "alpha")}
    write_previews({paths[method]: previews["video-1", method] for method in paths}, Pool(1), "")
    return {("demo", "video-1", method): path for method, path in paths.items()}


@pytest.fixture(scope="session")
def build_site(tmp_path_factory, previews):
    shared_cache = tmp_path_factory.mktemp("cache")

    def render(boards, cache=shared_cache, jobs=1, figures=False):
        output_directory = tmp_path_factory.mktemp("site")
        config = Leaderboard(repository="https://example.org/board", package="vosboard>=0.1")
        options = {"previews": previews, "cache": Cache(cache), "pool": Pool(jobs)}
        render_site(config, list(boards), output_directory, **options, defer_figures=not figures)
        return output_directory

    return render


@pytest.fixture(scope="session")
def site(build_site, boards):
    """Without the figures for download, which are slow to render."""
    return build_site(boards.values())


@pytest.fixture(scope="session")
def site_with_figures(build_site, boards):
    return build_site([boards["demo"], boards["hostile"]], figures=True)


# Not session-scoped: Playwright keeps an event loop running, which can break other tests.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    sync_api = pytest.importorskip("playwright.sync_api")
    sync_api.expect.set_options(timeout=30_000)  # Allows for a loaded machine.
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser, site):
    """Return a function that opens a page. An error, dialog or external request fails the test."""
    errors, contexts = [], []

    def open_path(path, root=None, **options):
        root = root or site.as_uri()
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(30_000)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.on(
            "request", lambda request: request.url.startswith(root) or errors.append(request.url)
        )
        page.goto(f"{root}/{path}")
        return page

    yield open_path
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def site_url(site):
    """The site's URL under a sub-path on the loopback interface."""
    handler = partial(SimpleHTTPRequestHandler, directory=site.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{site.name}"
        server.shutdown()
