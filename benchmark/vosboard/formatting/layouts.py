"""The layouts of a `Table`: a list, a ranking, a pivot, quoted tables and a paper's table."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import batched
from math import isnan
from typing import TYPE_CHECKING, NamedTuple

from vosboard.analysis.tables import Column, PaperTable, Row, Table, Value, group_by_key
from vosboard.formatting.table import (
    ARTICLE_WIDTH,
    Cell,
    FormattedColumn,
    FormattedTable,
    assign_footnote_marks,
    create_footnotes,
)
from vosboard.formatting.values import (
    UNDEFINED,
    format_average_note,
    format_column_value,
    format_heading,
    format_value,
    get_style,
    round_value,
)

if TYPE_CHECKING:
    from vosboard.analysis.reported_scores import ReportedMetric, ReportedSource, ReportedTable

_FLAG_SYMBOLS = {"true": "✓", "false": ""}
_ANNOTATION_TEMPLATES = {"low": "[{}, {}]", "sd": "± {}", "rank": "#{}"}
"""By the role of the first column that annotates a cell."""
_MAX_PIVOT_COLUMNS_FOR_ONE_METHOD = 12
"""With more, a single method's scores are easier to read as a list."""
_MAX_TOTAL_NAME_LENGTH = 48


class Medium(NamedTuple):
    """The properties of an output format that a layout depends on."""

    is_print: bool = False
    """Whether it is for a document, which omits unscored entries and prefers names to ids."""
    supports_text: Callable[[str], bool] = bool
    """A method's name that fails this test is replaced by its id."""


def arrange_list(table: Table, medium: Medium) -> list[FormattedTable]:
    """Arrange `table` with a line for each row. Scores compete among rows of equal index."""
    index_keys = [column.key for column in table.columns if column.role == "index"]
    ranking_groups = [
        tuple(row[key] for key in index_keys if key != "method") for row in table.rows
    ]
    columns = [
        FormattedColumn(
            format_heading(column),
            _create_list_cells(table, column, ranking_groups, medium),
            is_index=column.role == "index",
        )
        for column in table.columns
        if column.role != "hidden" and not column.parent
    ]
    return [FormattedTable(columns, _find_sections(table.rows))] if table.rows else []


def arrange_ranking(table: Table, medium: Medium) -> list[FormattedTable]:
    """Arrange a board's entries as a list, with notes on averages, tracks and quoted sources."""
    rows = [
        row for row in table.rows if not medium.is_print or row["status"] in ("scored", "quoted")
    ]
    names_by_track = group_by_key(
        (str(row["track"]), _get_name(row, medium)) for row in rows if row["track"]
    )
    hidden_keys = set() if names_by_track and not medium.is_print else {"track"}
    if all(row["kind"] == "quoted" for row in rows):
        keys = (column.key for column in table.columns)
        hidden_keys |= {key for key in keys if all(row[key] is None for row in rows)}
    columns = [column for column in table.columns if column.key not in hidden_keys]
    notes = [format_average_note(*(item.metric for item in table.columns if item.role == "score"))]
    if medium.is_print and len(names_by_track) > 1:  # A column of tracks is too wide for print.
        notes += [
            f"{track[0].upper()}{track[1:]}: {', '.join(names)}."
            for track, names in names_by_track.items()
        ]
    footer = [*map(Cell, filter(None, notes)), *create_footnotes(_get_source_marks(rows))]
    tables = arrange_list(replace(table, columns=columns, rows=rows), medium)
    return [replace(formatted, notes=footer) for formatted in tables]


def arrange_pivot(table: Table, medium: Medium) -> list[FormattedTable]:
    """Arrange `table` with a column for each value of its second index, and one for the totals.

    That suits one metric, or a derived metric with its dependencies. Anything else is a list.
    """
    scores = [column for column in table.columns if column.role == "score"]
    methods = list({row["method"]: row for row in table.rows}.values())
    if len(scores) == 1:
        is_suitable = len(methods) > 1 or 0 < len(table.rows) <= _MAX_PIVOT_COLUMNS_FOR_ONE_METHOD
    else:
        is_suitable = len(methods) > 1 and _is_metric_family(scores)
    if not is_suitable:
        return arrange_list(table, medium)
    _, pivot_key = (column.key for column in table.columns if column.role == "index")
    groups: dict[Value, dict[Value, Row]] = {}
    for row in table.rows:
        groups.setdefault(row[pivot_key], {})[row["method"]] = row
    headings = [*map(str, groups), "Average" if pivot_key == "sequence" else "All"]
    cells = [
        [
            _create_cells(column, [group.get(row["method"], {}) for row in methods])
            for column in scores
        ]
        for group in (*groups.values(), {row["method"]: row for row in table.totals})
    ]
    names = [_get_name(row, medium) for row in methods]
    formatted = _create_pivot_table(scores, names, headings, cells)
    if len(scores) > 1:
        return [formatted]
    notes = list(map(Cell, filter(None, [format_average_note(scores[0].metric)])))
    return [replace(formatted, sections=_find_sections(methods), notes=notes)]


def _create_pivot_table(
    scores: Sequence[Column],
    names: Sequence[str],
    headings: Sequence[str],
    cells: Sequence[Sequence[Sequence[Cell]]],
) -> FormattedTable:
    """Return a table of `cells`, which are indexed by heading, score and method.

    One score has a row for each method. Several have a row each, and a column for each method under
    each heading, as in Erdem and Sankur's table. There, long `names` are replaced by short keys.
    """
    if len(scores) == 1:
        index = FormattedColumn(format_heading(scores[0]), list(map(Cell, names)), is_index=True)
        return FormattedTable(
            [index, *map(FormattedColumn, headings, (row for (row,) in cells), strict=True)]
        )
    notes = []
    if sum(map(len, names)) > _MAX_TOTAL_NAME_LENGTH:
        names_by_key = _assign_short_keys(names)
        legend = (f"{key}: {name.removesuffix(f' ({key})')}" for key, name in names_by_key.items())
        names, notes = list(names_by_key), [Cell(f"{'; '.join(legend)}.")]
    criteria = [Cell(format_heading(column)) for column in scores]
    columns = [FormattedColumn("Criterion", criteria, is_index=True)] + [
        FormattedColumn(name, method_cells, group_header=heading)
        for heading, rows in zip(headings, cells, strict=True)
        for name, method_cells in zip(names, zip(*rows, strict=True), strict=True)
    ]
    return FormattedTable(columns, notes=notes, splits_by_group=True)


def _create_cells(
    column: Column,
    rows: Sequence[Row],
    ranking_groups: Sequence[Hashable] | None = None,
    emphasis_count: int = 1,
) -> list[Cell]:
    """Return the cells of `column`, with the best `emphasis_count` scores of each group emphasized.

    Scores that print alike tie. A row doesn't compete if its `kind` isn't `method`, its `rank` is
    None, or its element of `ranking_groups` is None.
    """
    values = [row.get(column.key) for row in rows]
    cells = [
        Cell(format_column_value(column, item), isinstance(item, int | float)) for item in values
    ]
    if column.role != "score" or not column.metric:
        return cells
    groups: dict[Hashable, dict[int, float]] = {}
    for index, (row, value) in enumerate(zip(rows, values, strict=True)):
        group = ranking_groups[index] if ranking_groups else ()
        is_ranked = row.get("kind", "method") == "method" and row.get("rank", 1) is not None
        if is_ranked and group is not None and isinstance(value, int | float):
            groups.setdefault(group, {})[index] = round_value(value, get_style(column))
    for scores in groups.values():
        best = sorted({*scores.values()}, reverse=column.metric.better == "higher")[:emphasis_count]
        for index, score in scores.items():
            if score in best and len(scores) > 1:
                cells[index] = cells[index]._replace(emphasis=best.index(score) + 1)
    return cells


def _create_list_cells(
    table: Table, column: Column, ranking_groups: Sequence[Hashable], medium: Medium
) -> list[Cell]:
    if medium.is_print and table.names and column.key in ("method", "against"):
        return [Cell(table.names[str(row[column.key])]) for row in table.rows]
    if column.key == "method":
        marks = _get_source_marks(table.rows)
        return [
            Cell(_get_name(row, medium), footnote_mark=marks.get(str(row.get("source")), ""))
            for row in table.rows
        ]
    cells = _create_cells(column, table.rows, ranking_groups)
    children = [child for child in table.columns if child.parent == column.key]
    for index, row in enumerate(table.rows if children else ()):
        if row[children[0].key] is not None:
            texts = (format_column_value(child, row[child.key]) for child in children)
            annotation = _ANNOTATION_TEMPLATES[children[0].role].format(*texts)
            cells[index] = cells[index]._replace(annotation=annotation)
    return cells


def _get_name(row: Row, medium: Medium) -> str:
    name = str(row.get("name") or "")
    return name if name and medium.supports_text(name) else str(row["method"])


def _get_source_marks(rows: Sequence[Row]) -> dict[str, str]:
    return assign_footnote_marks(str(row["source"]) for row in rows if row.get("source"))


def _find_sections(rows: Sequence[Row]) -> dict[int, str]:
    """Start an untitled section at each row whose `kind` differs from the previous one's."""
    kinds = [row.get("kind") for row in rows]
    return {index: "" for index in range(1, len(kinds)) if kinds[index] != kinds[index - 1]}


def _is_metric_family(columns: Sequence[Column]) -> bool:
    """Return whether these are a derived metric and its dependencies, as CP, DP, DS and DM are."""
    metrics = [column.metric for column in columns if column.metric]
    stored_ids = {metric.id for metric in metrics if metric.stored}
    return any(not metric.stored and stored_ids <= set(metric.needs) for metric in metrics)


def _assign_short_keys(names: Sequence[str]) -> dict[str, str]:
    """Return `names` by key: their suffixes, such as `(M2)`, if all have one, or else M1, M2..."""
    by_suffix = {match[1]: name for name in names if (match := re.search(r" \((\w{1,5})\)$", name))}
    if len(by_suffix) == len(names):
        return by_suffix
    return {f"M{number}": name for number, name in enumerate(names, 1)}


def arrange_reported(table: ReportedTable, medium: Medium) -> list[FormattedTable]:
    """Arrange each source's table by sequence, as it prints it, then the dataset-wide numbers."""
    return [*map(_arrange_source, table.sources), *arrange_ranking(table.ranking, medium)]


def format_reported_values(metric: ReportedMetric) -> list[list[str]]:
    """Return each method's text on each sequence, followed by that of its average.

    The average is the printed one, or else the computed one.
    """
    style = get_style(metric.column)
    rows = _format_trimmed(metric.values.tolist(), style)
    (printed_averages,) = _format_trimmed([metric.printed_averages.tolist()], style)
    return [
        [*row, format_value(average, style) if printed == UNDEFINED else printed]
        for row, printed, average in zip(rows, printed_averages, metric.averages, strict=True)
    ]


def format_reported_notes(source: ReportedSource, method: str | None = None) -> list[str]:
    """Return notes on weighted averages, and on the inconsistent numbers of `method` or of all."""
    notes = [format_average_note(item.column.metric) for item in source.metrics if item.is_weighted]
    return [*filter(None, notes), *_describe_inconsistencies(source, method)]


def _arrange_source(source: ReportedSource) -> FormattedTable:
    texts = list(map(format_reported_values, source.metrics))
    headings = [*source.sequences, "Average"]
    cells = [
        [[Cell(row[index], row[index] != UNDEFINED) for row in rows] for rows in texts]
        for index in range(len(headings))
    ]
    columns = [metric.column for metric in source.metrics]
    formatted = _create_pivot_table(columns, list(source.names.values()), headings, cells)
    notes = [f"Quoted from {source.source.rstrip('.')}.", *format_reported_notes(source)]
    computed = [_get_label(metric) for metric in source.metrics if not metric.is_printed]
    if all(isnan(value) for metric in source.metrics for value in metric.printed_averages):
        computed.append("the averages")
    if computed:
        notes.append(f"Worked out from the quoted numbers: {' and '.join(computed)}.")
    return replace(formatted, notes=[*formatted.notes, *map(Cell, notes)])


def _describe_inconsistencies(source: ReportedSource, selected_method: str | None) -> Iterator[str]:
    """Yield a sentence for each printed number that doesn't follow from the source's others."""
    metrics = list(zip(source.metrics, map(format_reported_values, source.metrics), strict=True))
    for row, (method, name) in enumerate(source.names.items()):
        checks = [
            (metric, f"the average {_get_label(metric)}", texts[row][-1], metric.averages[row])
            for metric, texts in metrics
        ] + [
            (metric, f"{_get_label(metric)} on {sequence}", text, value)
            for metric, texts in metrics
            if metric.derived_values is not None
            for sequence, text, value in zip(
                source.sequences, texts[row][:-1], metric.derived_values[row], strict=True
            )
        ]
        for metric, subject, printed, value in checks if selected_method in (None, method) else ():
            computed = format_value(value, get_style(metric.column))
            if UNDEFINED not in (printed, computed) and not _rounds_to(computed, printed):
                yield (
                    f"{name}: the source prints {printed} as {subject}; "
                    f"its figures give {computed}."
                )


def _rounds_to(text: str, printed: str) -> bool:
    tolerance = 0.5 * 10.0 ** int(Decimal(printed).as_tuple().exponent)
    return abs(float(text) - float(printed)) <= tolerance * (1 + 1e-9)


def _get_label(metric: ReportedMetric) -> str:
    return metric.column.metric.label if metric.column.metric else metric.column.label


def _format_trimmed(values: list[list[float]], style: str) -> list[list[str]]:
    """Format `values` without the trailing zeros that all have, which the source didn't print."""
    texts = [[format_value(value, style) for value in row] for row in values]
    numbers = [text for row in texts for text in row if text != UNDEFINED]
    if style == "significant" or not numbers:
        return texts
    excess = min(len(text) - len(text.rstrip("0").removesuffix(".")) for text in numbers)
    return [
        [text if text == UNDEFINED else text[: len(text) - excess] for text in row] for row in texts
    ]


def arrange_paper(table: PaperTable, _: Medium) -> list[FormattedTable]:
    """Arrange `table` with a row for each method, and a column group for each dataset.

    A row with a single source has its footnote mark on its name.
    """
    config = table.config
    grid = list(batched(table.rows, len(table.score_columns), strict=True))
    sources = [[cell["source"] for cell in row if cell["value"] is not None] for row in grid]
    marks = assign_footnote_marks(str(source) for row in sources for source in row if source)
    row_marks = [marks.get(str(row[0] or ""), "") if len({*row}) == 1 else "" for row in sources]
    names = [
        Cell(row.name or "", footnote_mark=mark, citation_key=row.cite or "")
        for row, mark in zip(config.rows, row_marks, strict=True)
    ]
    columns = [FormattedColumn("Method", names, is_index=True)]
    # If rows share a name, as in an ablation, only the extra columns identify them.
    has_duplicate_names = len({row.name for row in config.rows}) < len(config.rows)
    for heading in {key: None for row in config.rows for key in row.extra}:
        texts = (row.extra.get(heading) or "" for row in config.rows)
        cells = [Cell(_FLAG_SYMBOLS.get(text.lower(), text)) for text in texts]
        columns.append(FormattedColumn(heading, cells, is_index=has_duplicate_names))
    ranking_groups: list[Hashable] = [
        {"table": (), "group": (row.group,), "none": None}[config.best] for row in config.rows
    ]
    for (title, metric), rows in zip(table.score_columns, zip(*grid, strict=True), strict=True):
        column = Column("value", "score", metric)
        cells = [
            _annotate_cell(cell, column, row, {} if row_mark else marks)
            for cell, row, row_mark in zip(
                _create_cells(column, rows, ranking_groups, emphasis_count=2),
                rows,
                row_marks,
                strict=True,
            )
        ]
        columns.append(FormattedColumn(format_heading(column), cells, group_header=title))
    sections = {
        index: row.group or ""
        for index, row in enumerate(config.rows)
        if row.group != (config.rows[index - 1].group if index else None)
    }
    metrics = {metric.id: metric for _, metric in table.score_columns}
    notes = [_describe_runs(table, grid), format_average_note(*metrics.values()), *table.footer]
    footer = [*map(Cell, filter(None, notes)), *create_footnotes(marks)]
    return [FormattedTable(columns, sections, footer, width=config.width or ARTICLE_WIDTH)]


def _annotate_cell(cell: Cell, column: Column, row: Row, marks: Mapping[str, str]) -> Cell:
    return cell._replace(
        annotation="" if row["sd"] is None else f"± {format_column_value(column, row['sd'])}",
        footnote_mark=marks.get(str(row["source"] or ""), "") if cell.is_number else "",
    )


def _describe_runs(table: PaperTable, grid: Sequence[Sequence[Row]]) -> str:
    """Return a note with the usual number of runs behind a ±, and with the exceptions."""
    run_counts = {
        (index, cell["name"], title): cell["runs"]
        for index, row in enumerate(grid)
        for (title, _), cell in zip(table.score_columns, row, strict=True)
        if cell["value"] is not None and cell["runs"] not in (None, 0, 1)
    }
    if not run_counts:
        return ""
    ((usual_count, _),) = Counter(run_counts.values()).most_common(1)
    exceptions = "; ".join(
        f"{count} for {name} on {title}"
        for (_, name, title), count in run_counts.items()
        if count != usual_count
    )
    suffix = f" ({exceptions})" if exceptions else ""
    return f"Mean ± standard deviation of {usual_count} runs{suffix}."
