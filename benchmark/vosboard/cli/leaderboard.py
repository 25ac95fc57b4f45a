"""The commands that create, change or serve a workspace."""

import signal
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Exit, Option

import vosboard
from vosboard.cli.options import (
    ENVIRONMENT_OPTIONS,
    Format,
    NoRun,
    Port,
    Prediction,
    add_shared_options,
)
from vosboard.cli.output import print_message, print_readings, print_report, print_table


def _create_detail_option(help_text: str, *flags: str) -> object:
    return Option(*flags, help=help_text, rich_help_panel="About the method")


@add_shared_options("protocol", "split", "truth_reading", "jobs")
def init(
    directory: Annotated[Path, Argument(metavar="DIR", help="Where the workspace goes.")],
    truth: Annotated[Path | None, Option(help="True masks to make a dataset of.")] = None,
    dataset_id: Annotated[
        str | None, Option("--id", help="The dataset's id. Default: made from the truth's path.")
    ] = None,
    publish: Annotated[
        Literal["none", "totals", "objects", "frames", "pictures"] | None,
        Option(
            help="What the repository and the site hold. none: nothing. totals (the default): each "
            "entry's rounded scores. objects: scores by object too, which reveal true areas. "
            "frames: scores by frame too. pictures: the frames and true masks too."
        ),
    ] = None,
    **options: Any,
) -> None:
    """Make a workspace, with a demo board or a board for your own truth."""
    from vosboard.config.dataset import PUBLISH_LEVELS

    board_id = vosboard.init(directory, truth=truth, id=dataset_id, publish=publish, **options)
    config_path = directory / "configs" / "datasets" / f"{board_id}.yaml"
    print_message(f"The workspace is ready, with the board {config_path}.")
    if truth:
        print_message("\nIts `publish` says what the repository and the site hold:")
        for level, description in PUBLISH_LEVELS.items():
            marker = "*" if level == (publish or "totals") else " "
            print_message(f" {marker} {level:9}{description}")
        print_message(
            "If the truth is public anyway, choose `frames` or `pictures` there, or with --publish."
        )
    print_message("\nNext, in that directory:")
    if truth:
        print_message(f"  vosboard submit ID MASKS --dataset {board_id}")
    print_message("  vosboard build")


@add_shared_options("reading", *ENVIRONMENT_OPTIONS)
def submit(
    method: Annotated[
        str, Argument(metavar="ID", help="The name of its directory in submissions/.")
    ],
    prediction: Prediction,
    dataset: Annotated[str, Option(help="The board's id.")],
    replace: Annotated[bool, Option("--replace", help="Replace an entry with this id.")] = False,
    motion: Annotated[Path | None, Option(help="A CSV, where the dataset supplies motion.")] = None,
    format_name: Format = "table",
    name: Annotated[str | None, _create_detail_option("As the board shows it.")] = None,
    authors: Annotated[
        list[str] | None,
        _create_detail_option("Repeat it, or separate with ';'.", "--authors", "--author"),
    ] = None,
    title: Annotated[str | None, _create_detail_option("The paper's title.")] = None,
    venue: Annotated[str | None, _create_detail_option("Where it was published.")] = None,
    paper: Annotated[str | None, _create_detail_option("A link to the paper.")] = None,
    code: Annotated[str | None, _create_detail_option("A link to the code.")] = None,
    date: Annotated[str | None, _create_detail_option("2024, 2024-06 or 2024-06-30.")] = None,
    track: Annotated[
        str | None, _create_detail_option("Such as semi-supervised. A board with tracks needs it.")
    ] = None,
    training_data: Annotated[str | None, _create_detail_option("What it was trained on.")] = None,
    fps: Annotated[float | None, _create_detail_option("Its speed, as you measured it.")] = None,
    hardware: Annotated[str | None, _create_detail_option("What you measured that on.")] = None,
    notes: Annotated[str | None, _create_detail_option("Anything else.")] = None,
    **options: Any,
) -> None:
    """Check masks, enter them on a board, and show their rank."""
    if hardware and fps is None and not replace:
        raise BadParameter("give --fps too: the hardware is what that was measured on.")
    speed = {"fps": fps, "hardware": hardware}
    details = {
        "name": name,
        "authors": [author for author in ";".join(authors or ()).split(";") if author.strip()],
        "title": title,
        "venue": venue,
        "paper": paper,
        "code": code,
        "date": date,
        "supervision": track,
        "training_data": training_data,
        "speed": {key: value for key, value in speed.items() if value is not None},
        "notes": notes,
    }
    report = vosboard.submit(
        method,
        prediction,
        dataset=dataset,
        details={key: value for key, value in details.items() if value},
        motion=motion,
        replace=replace,
        **options,
    )
    print_message(f"Entered {method} on {dataset}.")
    print_readings(report.checked.readings, [*report.checked.notes, *report.notes])
    if report.standing:
        print_table(report.standing, format_name)
        print_message("`vosboard build` puts it on the site.")
    else:
        print_message(
            "No problem was found. The truth isn't here, so the maintainer's run scores it."
        )
    print_message(
        f"For someone else's board, open a pull request that holds only submissions/{method}/."
    )
    if not report.ok:
        print_message("Other entries have errors; `vosboard run` lists them.")


@add_shared_options(*ENVIRONMENT_OPTIONS)
def run(
    datasets: Annotated[list[str] | None, Argument(help="Default: every board.")] = None,
    everything: Annotated[
        bool,
        Option("--everything", help="Keep frame scores and images locally, whatever is published."),
    ] = False,
    **options: Any,
) -> None:
    """Score what has changed, and write its records."""
    report = vosboard.run(datasets, everything=everything, **options)
    print_report(report)
    raise Exit(not report.ok)


@add_shared_options(*ENVIRONMENT_OPTIONS)
def build(
    out: Annotated[Path | None, Option(help="Default: leaderboard/site.")] = None,
    no_run: NoRun = False,
    **options: Any,
) -> None:
    """Run, then render the site."""
    report = vosboard.build(out, run=not no_run, **options)
    print_report(report)
    print_message(f"The site is at {report.site}/index.html.")
    raise Exit(not report.ok)


@add_shared_options(*ENVIRONMENT_OPTIONS)
def serve(
    port: Port = 8000,
    everything: Annotated[
        bool, Option("--everything", help="Show every score and image here. It changes no record.")
    ] = False,
    no_run: NoRun = False,
    **options: Any,
) -> None:
    """Build the site and show it on 127.0.0.1."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The server then cleans up.
    vosboard.serve(
        port=port, everything=everything, run=not no_run, on_report=print_report, **options
    )


@add_shared_options(*ENVIRONMENT_OPTIONS)
def check_pr(
    commit: Annotated[str, Argument(help="The submitter's commit or branch.")],
    update: Annotated[bool, Option(help="Allow a change to an entry that exists.")] = False,
    **options: Any,
) -> None:
    """Check that a pull request adds one valid submission, and touches nothing else."""
    method = vosboard.check_pull_request(commit, update=update, **options)
    print_message(f"{method} is ready to be merged and scored.")


@add_shared_options(*ENVIRONMENT_OPTIONS)
def synth(
    dataset: Annotated[
        str, Argument(help="A synthetic dataset's id or YAML file.")
    ] = "taxi-in-garden",
    out: Annotated[Path | None, Option(help="Default: datasets/ID.")] = None,
    **options: Any,
) -> None:
    """Generate a synthetic dataset's frames and truth."""
    print_message(f"Generated {vosboard.synth(dataset, out, **options)}.")


def schema(kind: Literal["dataset", "protocol", "submission", "leaderboard", "fusion"]) -> None:
    """Print the JSON Schema of a kind of YAML file, for editors."""
    from vosboard.workspace.scaffold import format_json_schema

    print(format_json_schema(kind), end="")
