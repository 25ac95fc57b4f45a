"""Times the site of one large board, from its record files to the last page.

    python tests/speed/large_board.py [--methods 200] [--videos 500] [--frames 60] [--causes]

With `--frames 0` the board withholds frame scores. With `--causes` its records also hold the seven
causes of lost J, as those that `vosboard run` writes do.
"""

import argparse
import gc
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1]))

from playwright.sync_api import sync_playwright

from boards import TRACKS, add_causes, create_board, create_random_scores, create_record
from vosboard.analysis.board import Entry
from vosboard.cache import Cache
from vosboard.config.dataset import Leaderboard
from vosboard.config.submission import Submission
from vosboard.parallel import Pool
from vosboard.records.record import read_record, write_record
from vosboard.site.build import render_site

# From the click to the first frame that is painted after it.
CLICK_TO_PAINT_SCRIPT = """async (column) => {
    const start = performance.now();
    document.querySelector(`#ranking th[data-column=${column}]`).click();
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - start;
}"""


def write_method_record(directory, options, method_index):
    skill = 2 - 3 * method_index / options.methods
    scores = create_random_scores(
        f"method-{method_index}", skill, method_index + 1, options.videos, options.frames or 4
    )
    if options.causes:
        scores = add_causes(scores, method_index)
    path = directory / f"{scores.method}.jsonl"
    write_record(path, replace(create_record(scores), has_frames=options.frames > 0))
    return path


def read_frame_scores(path):
    return read_record(path, with_frames=True).scores


def load_board(paths, options):
    entries = [
        Entry(path.stem, Submission(supervision=TRACKS[index % 2]), record=read_record(path))
        for index, path in enumerate(paths)
    ]
    if options.frames:
        entries = [
            replace(entry, load_frames=partial(read_frame_scores, path))
            for entry, path in zip(entries, paths, strict=True)
        ]
    attributes = {
        f"video-{index}": (f"A{index % 7}", f"B{index % 8}") for index in range(options.videos)
    }
    return create_board(entries, "large", attributes=attributes, tracks=TRACKS)


def measure_sort_milliseconds(page_path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(page_path.as_uri())
        page.wait_for_timeout(1000)
        return median(
            page.evaluate(CLICK_TO_PAINT_SCRIPT, column) for column in ["j", "j", "f", "name"] * 3
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--methods", type=int, default=200)
    parser.add_argument("--videos", type=int, default=500)
    parser.add_argument("--frames", type=int, default=60, help="in each video")
    parser.add_argument("--causes", action="store_true")
    parser.add_argument("--keep", type=Path, help="a new directory in which to keep the site")
    options = parser.parse_args()
    # Configure the process as vosboard.cli does. Forked workers also count in `os.times`.
    gc.set_threshold(200_000)
    if sys.platform == "linux":
        multiprocessing.set_start_method("fork")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory, pool = Path(temporary_directory), Pool(progress=True)
        write_method = partial(write_method_record, directory, options)
        paths = pool.map(write_method, range(options.methods), "Writing records")
        site_directory = (options.keep or directory / "site").absolute()
        cache = Cache(directory / "cache")
        start, cpu_start = time.perf_counter(), sum(os.times()[:4])
        board = load_board(paths, options)
        render_site(Leaderboard(), [board], site_directory, previews={}, cache=cache, pool=pool)
        print(f"Records to site: {time.perf_counter() - start:.1f} s on {pool.worker_count} cores")
        print(f"CPU time: {sum(os.times()[:4]) - cpu_start:.1f} s")
        page_path = site_directory / "boards" / "large" / "index.html"
        print(f"Board page: {page_path.stat().st_size / 1e6:.2f} MB")
        site_bytes = sum(path.stat().st_size for path in site_directory.rglob("*"))
        print(f"Whole site: {site_bytes / 1e6:.0f} MB")
        if shutil.which("chromium"):
            print(f"Sorting, from click to paint: {measure_sort_milliseconds(page_path):.0f} ms")


if __name__ == "__main__":
    main()
