"""Renders the whole site."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from vosboard.analysis.board import Board
from vosboard.analysis.leaderboard import create_overview
from vosboard.analysis.statistics import MIN_SEQUENCES, RESAMPLE_COUNT
from vosboard.analysis.tables import group_by_key, to_rows
from vosboard.cache import Cache
from vosboard.config.dataset import Leaderboard
from vosboard.metrics.base import Metric
from vosboard.metrics.catalog import BUILTIN_METRICS
from vosboard.parallel import Pool
from vosboard.site import paths
from vosboard.site.board_page import BoardView, build_sequence_table
from vosboard.site.data_files import write_board_file, write_frame_files
from vosboard.site.downloads import write_tables
from vosboard.site.figures import BoardFigure, create_figures, get_plotted_sequences, write_figures
from vosboard.site.method_page import create_method_views
from vosboard.site.output import PageWriter, SiteDirectory
from vosboard.site.viewer_page import VIEWER_SETTINGS, PreviewLocations, link_previews


def render_site(
    config: Leaderboard,
    boards: Sequence[Board],
    output_directory: Path,
    *,
    previews: PreviewLocations,
    cache: Cache,
    pool: Pool,
    defer_figures: bool = False,
) -> Callable[[Path, Pool], None]:
    """Write the site into the empty `output_directory`. The same boards give the same bytes.

    No file reveals more than its dataset's `publish` level allows, whatever the entries and
    `previews` contain. `cache` keeps the figures between builds.

    Return a function that writes the figures for download into a site's directory. It has already
    been called, unless `defer_figures` leaves that slow step to the caller.
    """
    directory = SiteDirectory(output_directory)
    views = [BoardView(board) for board in boards if board.dataset.publishes("totals")]
    page_views = [view for view in views if view.has_page]
    writer = PageWriter(directory, config, [view.board for view in page_views])
    figures = [
        figure
        for view in page_views
        for figure in _write_board(view, previews, writer, directory, pool)
    ]
    for method in create_method_views(views):
        writer.write_page(paths.get_method_path(method.id), "method.html", method=method)
    _write_index(views, writer)
    writer.write_page(
        "metrics.html",
        "metrics.html",
        metrics=_list_metrics(views),
        resample_count=RESAMPLE_COUNT,
        min_sequences=MIN_SEQUENCES,
    )
    writer.write_page("submit.html", "submit.html")

    def write_site_figures(site_directory: Path, pool: Pool) -> None:
        write_figures(figures, SiteDirectory(site_directory), cache, pool)

    if not defer_figures:
        write_site_figures(output_directory, pool)
    return write_site_figures


def _write_board(
    view: BoardView,
    previews: PreviewLocations,
    writer: PageWriter,
    directory: SiteDirectory,
    pool: Pool,
) -> list[BoardFigure]:
    """Write a board's files, but return its figures, which are rendered for all boards at once."""
    board, summaries, data_path = view.board, {}, None
    if view.sequences:
        summaries = write_frame_files(view, get_plotted_sequences(view), directory, pool)
        data_path = write_board_file(view, summaries, directory, pool)
    figures, tables = create_figures(view, summaries), write_tables(view, directory)
    write_page = partial(
        writer.write_page, data_path=data_path, view=view, has_frames=bool(summaries)
    )
    write_page(paths.get_board_path(board.id), "board.html", figures=figures, tables=tables)
    if view.can_compare:
        write_page(paths.get_board_path(board.id, "compare.html"), "compare.html")
    methods = [row.method for row in view.scored_rows]
    published_previews = previews if board.dataset.publishes("pictures") else {}
    for sequence_index, sequence in enumerate(view.sequences):
        write_page(
            paths.get_sequence_path(board.id, sequence),
            "sequence.html",
            sequence_index=sequence_index,
            table=build_sequence_table(view, sequence_index),
            previews=link_previews(board.id, sequence, methods, published_previews, directory),
            settings=VIEWER_SETTINGS,
        )
    return figures


def _write_index(views: Sequence[BoardView], writer: PageWriter) -> None:
    overview = to_rows(create_overview(views))
    cells_by_method = group_by_key((cell["method"], cell) for cell in overview)
    board_ids = {cell["board"] for cell in overview}
    writer.write_page(
        "index.html",
        "index.html",
        views=[view for view in views if view.has_page],
        overview_views=[view for view in views if view.board.id in board_ids],
        overview_rows=list(cells_by_method.values()),
    )


def _list_metrics(views: Sequence[BoardView]) -> list[Metric]:
    """Return the metrics of all boards, the built-in ones first. With no board, the defaults."""
    metrics = {metric.id: metric for view in views for metric in view.metrics} or {
        metric_id: BUILTIN_METRICS[metric_id] for metric_id in BUILTIN_METRICS.get_default_ids()
    }
    ordered_ids = dict.fromkeys([*BUILTIN_METRICS, *metrics])
    return [metrics[metric_id] for metric_id in ordered_ids if metric_id in metrics]
