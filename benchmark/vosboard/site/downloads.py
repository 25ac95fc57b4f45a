"""A board's tables as files in each of the output formats."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vosboard.analysis.board_tables import BoardLevel, create_detail_table, create_ranking_table
from vosboard.analysis.score_tables import filter_metrics
from vosboard.analysis.tables import Table
from vosboard.formatting.formats import FORMATS, Format
from vosboard.site import paths
from vosboard.site.board_page import BoardView
from vosboard.site.output import SiteDirectory, compute_short_digest

_MAX_PRINTED_SEQUENCES = 14
_MAX_VALUE_COUNT = 1_000_000
"""About 20 MB of CSV. Above it, the detailed tables have only the board's columns."""


class Download(NamedTuple):
    title: str
    paths: dict[str, str]
    """Relative to the site's root, by the label of the format."""
    version: str
    """A digest of the content. Links carry it as a query, so that file names stay citable."""


def get_download_path(view: BoardView, name: str, suffix: str) -> str:
    return paths.get_board_path(view.board.id, f"downloads/{name}.{suffix}")


def write_tables(view: BoardView, directory: SiteDirectory) -> list[Download]:
    """Write the tables of a board, if it has a scored entry."""
    downloads = []
    for name, title, table, formats in _create_tables(view) if view.scored_rows else ():
        texts = [file_format.render(table) for file_format in formats]
        paths_by_label = {
            file_format.label: get_download_path(view, name, file_format.suffix)
            for file_format in formats
        }
        for path, text in zip(paths_by_label.values(), texts, strict=True):
            directory.write_file(path, text)
        version = compute_short_digest("".join(texts).encode(errors="replace"))
        downloads.append(Download(title, paths_by_label, version))
    return downloads


def _create_tables(view: BoardView) -> Iterator[tuple[str, str, Table, Sequence[Format]]]:
    """Yield the file name, the title, the table and the formats of each download."""
    formats = sorted(FORMATS.values(), key=lambda file_format: file_format.label)
    data_formats = [file_format for file_format in formats if file_format.audience == "program"]
    print_formats = [file_format for file_format in formats if file_format.audience == "paper"]
    entries = view.sort_entries()

    ranking = create_ranking_table(view, entries[entries["section"] != "unscored"], view.columns)
    yield "ranking", "Ranking, for a paper", ranking, print_formats
    if 1 < len(view.sequences) <= _MAX_PRINTED_SEQUENCES:
        grid = create_detail_table(view, entries, [view.ranking_metric], "sequence")
        yield "grid", f"{view.ranking_metric.label} by sequence, for a paper", grid, print_formats

    is_large = len(view.scored_rows) * view.object_count * len(view.metrics) > _MAX_VALUE_COUNT
    interval_metrics = view.columns if is_large else view.metrics
    table = create_ranking_table(
        view,
        entries[entries["section"] != "quoted"],
        view.metrics,
        interval_metrics if view.has_statistics else (),
    )
    yield "methods", "Every metric, by method" if view.sequences else "Totals", table, data_formats

    levels: list[tuple[BoardLevel, str, object]] = [
        ("sequence", "sequence", view.sequences),
        ("group", "group", view.matrices.groups),
        ("object", view.object_noun, view.object_count),
        ("attribute", "attribute", view.attribute_masks),
    ]
    for level, noun, has_rows in levels:
        metrics, scope = filter_metrics(view.metrics, level), "Every metric"
        if is_large and level in ("sequence", "object"):
            metrics, scope = (
                filter_metrics(view.columns, level) or metrics[:1],
                "The board's columns",
            )
        if has_rows:
            table = create_detail_table(view, entries, metrics, level)
            yield f"{level}s", f"{scope}, by {noun}", table, [FORMATS["csv"]]
