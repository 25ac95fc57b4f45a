"""`view`, `serve`, `figure` and `videos`: masks and video frames to look at."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from vosboard.api.options import (
    DatasetOptions,
    Environment,
    Metrics,
    Predictions,
    ScoringOptions,
    open_dataset,
    open_environment,
    open_scoring_inputs,
    parse_names,
)
from vosboard.site.viewer_page import StandaloneViewer
from vosboard.viewer.figure.panels import ColorMode, PanelOptions
from vosboard.viewer.figure.writer import (
    SELECTION_METRIC_IDS,
    FigureOptions,
    FrameArgument,
    parse_frame_ranges,
    write_figure,
)
from vosboard.viewer.server import Server, launch_server
from vosboard.viewer.video import DatasetVideo, open_dataset_videos, score_dataset
from vosboard.workspace.workspace import PathLike

if TYPE_CHECKING:
    from vosboard.workspace.runner import Report


def view(
    truth: PathLike,
    predictions: Predictions,
    *,
    frames: PathLike | None = None,
    out: PathLike | None = None,
    metrics: Metrics | None = None,
    port: int = 0,
    browser: bool = True,
    wait: bool = True,
    **options: Unpack[ScoringOptions],
) -> Server | Path:
    """Show the methods' errors over each video, the worst video first. No workspace is needed.

    With `out`, write the viewer into that directory and return the path of its page. Otherwise
    serve it on 127.0.0.1 until Ctrl-C; with `wait=False`, return the running server, which has a
    `url` and a `close` method. The first of `metrics` orders the videos.
    """
    dataset, resolved_predictions, pool = open_scoring_inputs(truth, predictions, options)
    dataset, metric_ids = dataset.resolve_metrics(metrics) if metrics else (dataset, [])
    frames_path = Path(frames).expanduser() if frames else None
    viewer = StandaloneViewer(dataset, resolved_predictions, pool, metric_ids, frames_path)
    if out:
        return viewer.write(Path(out).expanduser())
    with launch_server(port, open_browser=browser, wait=wait) as server:
        viewer.serve(server)
    return server


def serve(
    *,
    port: int = 8000,
    everything: bool = False,
    run: bool = True,
    browser: bool = False,
    wait: bool = True,
    on_report: Callable[[Report], None] = lambda _: None,
    **environment: Unpack[Environment],
) -> Server:
    """Build the workspace's site, and serve it on 127.0.0.1 as `view` does.

    With `everything`, the site ignores the publish levels, previews are rendered on request, and
    no committed file changes. `on_report` receives the report of the run before serving starts.
    """
    from vosboard.api.leaderboard import build
    from vosboard.workspace.runner import serve_everything

    with launch_server(port, open_browser=browser, wait=wait) as server:
        if everything:
            on_report(serve_everything(server, *open_environment(environment), run=run))
        else:
            on_report(report := build(run=run, **environment))
            assert report.site
            server.start(report.site)
    return server


def figure(
    truth: PathLike,
    predictions: Predictions,
    out: PathLike,
    *,
    frames: PathLike | None = None,
    worst: int | None = None,
    at: FrameArgument = None,
    objects: int | str | Sequence[int | str] | None = None,
    colours: ColorMode = "objects",
    scores: bool = True,
    zoom: bool = False,
    width: float | None = None,
    fps: float = 12,
    **options: Unpack[ScoringOptions],
) -> Path:
    """Write a PDF, PNG, GIF or MP4, according to the suffix of `out`, and return its path.

    A page has a row for the truth and for each method, and a column for each frame: the `worst`
    ones, those of some `sequences`, or those named by `at`, as in "dog:0,30" or {"dog": [0, 30]}.
    An animation plays the worst videos, or the named ones. `frames` is the directory of the videos'
    images, and `width` is a page's width in inches. The other arguments are those of `score`.
    """
    object_names = str(objects) if isinstance(objects, int | str) else [*map(str, objects or ())]
    panel_options = PanelOptions(colours, scores, zoom, parse_names(object_names) or ())
    figure_options = FigureOptions(
        Path(out).expanduser(),
        parse_names(options.get("sequences")) or (),
        parse_frame_ranges(at),
        worst,
        panel_options,
        width,
        fps,
    )
    options["sequences"] = figure_options.sequence_names
    dataset, resolved_predictions, pool = open_scoring_inputs(truth, predictions, options)
    frames_path = Path(frames).expanduser() if frames else None
    scored = score_dataset(dataset, resolved_predictions, SELECTION_METRIC_IDS, frames_path, pool)
    write_figure(scored, figure_options)
    return figure_options.path


def videos(
    truth: PathLike, *, frames: PathLike | None = None, **options: Unpack[DatasetOptions]
) -> list[DatasetVideo]:
    """Return the videos of a dataset's id or of a path to true masks, decoded as in scoring."""
    dataset, _ = open_dataset(truth, options)
    return open_dataset_videos(dataset, Path(frames).expanduser() if frames else None)
