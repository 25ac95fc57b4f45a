"""Times `view` and `serve --everything`, from the command's start to the first image in Chromium.

    python tests/speed/first_picture.py [--data-dir ../shared/data] [--repeats 3]

Browser start-up is excluded. `serve` runs on a copy of this repository's boards.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

REPOSITORY = Path(__file__).parents[2]
PAINTED_PANEL_SELECTOR = "figure[data-method]:is([data-state=shown], [data-state=differs])"


def measure_first_image(browser, arguments, page_path):
    """Return the seconds until the server is listening, and until a method's panel is painted."""
    page, start = browser.new_page(), time.perf_counter()
    command = [sys.executable, "-m", "vosboard", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            stderr_lines = []
            while "Serving" not in (line := process.stderr.readline()):
                if not line:
                    sys.exit("".join(stderr_lines))
                stderr_lines.append(line)
            serving_seconds = time.perf_counter() - start
            page.goto(line.split()[1] + page_path)
            page.wait_for_selector(PAINTED_PANEL_SELECTOR, timeout=300_000)
            return serving_seconds, time.perf_counter() - start
        finally:
            process.terminate()
            page.close()


def create_cases(data_directory, workspace):
    """Return the command's arguments and the page's path, by case name."""
    outputs_directory = data_directory / "outputs"
    view_arguments = ["view", "--no-browser", "--data-dir", data_directory]
    serve_arguments = [
        "serve",
        "--everything",
        "--workspace",
        workspace,
        "--data-dir",
        data_directory,
    ]
    return {
        "view, DAVIS 2017, 1 method": (
            [*view_arguments, "davis-2017", outputs_directory / "davis-2017/osvos.zip"],
            "",
        ),
        "view, DAVIS 2016, 1 method": (
            [*view_arguments, "davis-2016", outputs_directory / "davis-2016/stm.zip"],
            "",
        ),
        "view, DAVIS 2016, 15 methods": (
            [*view_arguments, "davis-2016", *sorted(outputs_directory.glob("davis-2016/*.zip"))],
            "",
        ),
        "serve --everything, four boards": (
            serve_arguments,
            "boards/davis-2016/sequences/blackswan.html",
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data-dir", type=Path, default=REPOSITORY.parent / "shared" / "data")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="run only cases whose name contains this text")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as workspace, sync_playwright() as playwright:
        for subdirectory in "configs", "submissions", "leaderboard/results":
            shutil.copytree(REPOSITORY / subdirectory, Path(workspace, subdirectory))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, case in create_cases(options.data_dir.absolute(), workspace).items():
            if options.only in name:
                timings = [measure_first_image(browser, *case) for _ in range(options.repeats)]
                serving_seconds, painted_seconds = map(median, zip(*timings, strict=True))
                print(
                    f"{name}: serving after {serving_seconds:.1f} s, "
                    f"first image after {painted_seconds:.1f} s "
                    f"({timings[0][1]:.1f} s on the first run)",
                    flush=True,
                )


if __name__ == "__main__":
    main()
