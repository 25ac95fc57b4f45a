"""The commands that read masks and need no workspace."""

import signal
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option

import vosboard
from vosboard.cli.options import (
    ENVIRONMENT_OPTIONS,
    SCORING_OPTIONS,
    Dataset,
    Format,
    Frames,
    Metrics,
    Port,
    Prediction,
    Predictions,
    add_shared_options,
)
from vosboard.cli.output import (
    print_message,
    print_problems,
    print_readings,
    print_scoring_summary,
    print_table,
)
from vosboard.errors import format_count

_CONTENT_PANEL, _STYLE_PANEL = "What it shows", "How it looks"


@add_shared_options(*SCORING_OPTIONS)
def score(
    truth: Dataset,
    predictions: Predictions,
    metrics: Metrics = None,
    per: Annotated[
        Literal["method", "sequence", "group", "object", "frame"], Option(help="What a row is.")
    ] = "method",
    format_name: Format = "table",
    **options: Any,
) -> None:
    """Score masks against the truth, by default in the protocol's metrics."""
    uses_columns = not metrics and format_name == "table"
    scores = vosboard.score(
        truth, predictions, metrics="columns" if uses_columns else metrics, **options
    )
    print_scoring_summary(scores)
    if uses_columns and not scores.has_values(per):
        names = ", ".join(scores.metrics)
        print_message(f"Note: {names} have no value here, so their parts are shown.")
        scores = scores.select_dependencies()
    table = scores.as_table(per)
    if metrics and (absent_ids := [key for key in scores.metrics if key not in table.rows[0]]):
        print_message(f"Note: {', '.join(absent_ids)} can't be given by {per}.")
    print_table(table, format_name)


@add_shared_options(*SCORING_OPTIONS)
def explain(
    truth: Dataset,
    predictions: Predictions,
    per: Annotated[
        Literal["method", "sequence", "group", "object", "frame", "condition", "failure", "gap"]
        | None,
        Option(
            metavar="LEVEL",
            help="Print rows in place of the report, one for each method, sequence, group, "
            "object, frame, condition, failure, or cause of the gap between methods (gap).",
        ),
    ] = None,
    failures: Annotated[
        int, Option(min=0, metavar="N", help="How many failures the report lists for a method.")
    ] = 5,
    format_name: Format = "table",
    **options: Any,
) -> None:
    """Say why J is lost: seven causes, the costliest failures, and J under each condition."""
    explanation = vosboard.explain(truth, predictions, **options)
    print_scoring_summary(explanation)
    if per or format_name != "table":
        print_table(explanation.as_table(per or "method"), format_name)
    else:
        print(explanation.report(failures), end="", flush=True)


@add_shared_options(*SCORING_OPTIONS)
def view(
    truth: Dataset,
    predictions: Predictions,
    frames: Frames = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Only write the viewer, with every video, here.")
    ] = None,
    metrics: Annotated[
        str | None, Option(metavar="j,f", help="More metrics to show. The first orders the videos.")
    ] = None,
    port: Port = 0,
    browser: Annotated[bool, Option(help="Open the viewer in your browser.")] = True,
    **options: Any,
) -> None:
    """Show masks' errors frame by frame in a browser, the worst video first."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The server then cleans up.
    page = vosboard.view(
        truth,
        predictions,
        frames=frames,
        out=out,
        metrics=metrics,
        port=port,
        browser=browser,
        **options,
    )
    if out:
        print_message(f"Wrote the viewer. Open {page}, which shows the true masks too.")


@add_shared_options(*SCORING_OPTIONS)
def figure(
    truth: Dataset,
    predictions: Predictions,
    out: Annotated[
        Path, Option(metavar="FILE", help="A page (.pdf or .png) or an animation (.gif or .mp4).")
    ],
    frames: Frames = None,
    worst: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="The N worst frames, from different videos (default 5). "
            "In an animation, the N worst videos (default 1).",
            rich_help_panel=_CONTENT_PANEL,
        ),
    ] = None,
    sequences: Annotated[
        str | None,
        Option(
            metavar="a,b",
            help="These videos, at their worst frames.",
            rich_help_panel=_CONTENT_PANEL,
        ),
    ] = None,
    frame_specs: Annotated[
        list[str] | None,
        Option(
            "--at",
            metavar="VIDEO:FRAMES",
            help="These frames, as in dog:0,30,cat:10-12.",
            rich_help_panel=_CONTENT_PANEL,
        ),
    ] = None,
    objects: Annotated[
        str | None,
        Option(metavar="1,3", help="Only these objects.", rich_help_panel=_CONTENT_PANEL),
    ] = None,
    colors: Annotated[
        Literal["objects", "errors"],
        Option(
            "--colours", "--colors", help="What a color stands for.", rich_help_panel=_STYLE_PANEL
        ),
    ] = "objects",
    scores: Annotated[
        bool, Option(help="Write J on each panel.", rich_help_panel=_STYLE_PANEL)
    ] = True,
    zoom: Annotated[
        bool, Option("--zoom", help="Crop to the true objects.", rich_help_panel=_STYLE_PANEL)
    ] = False,
    width: Annotated[
        float | None,
        Option(
            metavar="INCHES",
            help="Of a page. Default: 6.875 at most.",
            rich_help_panel=_STYLE_PANEL,
        ),
    ] = None,
    fps: Annotated[
        float, Option(help="An animation's frames per second.", rich_help_panel=_STYLE_PANEL)
    ] = 12,
    **options: Any,
) -> None:
    """Draw the truth and methods side by side, as a paper's figure or as an animation."""
    path = vosboard.figure(
        truth,
        predictions,
        out=out,
        frames=frames,
        worst=worst,
        sequences=sequences,
        at=",".join(frame_specs) if frame_specs else None,
        objects=objects,
        colours=colors,
        scores=scores,
        zoom=zoom,
        width=width,
        fps=fps,
        **options,
    )
    print_message(f"Wrote {path}.")


@add_shared_options(*SCORING_OPTIONS)
def check(
    dataset: Annotated[
        str, Argument(help="A dataset's id or a path to true masks; or, alone, a submission.")
    ],
    prediction: Annotated[
        str | None, Argument(metavar="PRED", help="Masks, or a submission's id or directory.")
    ] = None,
    format_name: Format = "table",
    **options: Any,
) -> None:
    """List every problem with masks, or with a submission and its YAML. It needs no truth."""
    problems = vosboard.check(dataset, prediction, **options)
    print_readings(problems.readings, problems.notes)
    print_problems(problems, format_name)
    verdict = format_count(len(problems), "problem") if problems else "ready to be scored"
    print_message(f"{prediction or dataset}: {verdict}.")
    raise Exit(bool(problems))


@add_shared_options(*SCORING_OPTIONS)
def pack(
    dataset: Dataset,
    prediction: Prediction,
    out: Annotated[Path, Option(metavar="F.zip", help="The zip to write.")],
    **options: Any,
) -> None:
    """Check masks, then write the zip that the benchmark's server takes. It needs only prompts."""
    packed = vosboard.pack(dataset, prediction, out, **options)
    print_readings(packed.checked.readings, packed.checked.notes)
    files, videos = format_count(packed.files, "file"), format_count(packed.videos, "video")
    print_message(f"Wrote {out}: {files} for {videos}.")


@add_shared_options("sequences", "reading", *ENVIRONMENT_OPTIONS)
def fuse(
    dataset: Annotated[
        str, Argument(help="A dataset's id, or a directory with one frame directory per video.")
    ],
    predictions: Predictions,
    out: Annotated[Path, Option(help="Where to write the masks.")],
    method: Annotated[
        Literal["vote", "aggregation", "consensus"] | None, Option(help="Default: consensus.")
    ] = None,
    settings: Annotated[Path | None, Option(help="Parameters, in YAML.")] = None,
    **options: Any,
) -> None:
    """Fuse several methods' masks into one, without the truth."""
    names = vosboard.fuse(dataset, predictions, out, method=method, settings=settings, **options)
    inputs, videos = format_count(len(predictions), "input"), format_count(len(names), "video")
    print_message(f"Fused {inputs} on {videos} into {out}.")
