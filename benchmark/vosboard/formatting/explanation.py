"""The report that `explain` prints: bars of causes, failures, conditions and the gap."""

from collections.abc import Iterable, Sequence
from textwrap import indent

from vosboard.analysis.tables import Row, Value
from vosboard.formatting.escaping import to_single_line
from vosboard.formatting.formats import write_terminal
from vosboard.formatting.table import Cell, FormattedColumn, FormattedTable
from vosboard.formatting.values import format_value
from vosboard.metrics.error_analysis import CAUSES, CONDITIONS

_BAR_WIDTH = 24
_PARTIAL_BLOCKS = " ▏▎▍▌▋▊▉"


def format_report(
    methods: Sequence[Row], failures: Sequence[Row], conditions: Sequence[Row], gap: Sequence[Row]
) -> str:
    """Return the report on an explanation's rows. Every number is in points of J, from 0 to 100."""
    # All methods' bars share one scale, so that they are comparable.
    max_loss = max(_to_float(row[cause]) for row in methods for cause in CAUSES)
    sections = []
    for row in methods:
        sections.append(_format_causes(row, max_loss))
        if method_failures := [item for item in failures if item["method"] == row["method"]]:
            sections.append(_format_failures(method_failures))
    sections.append(_format_conditions(conditions))
    if len(methods) > 2:
        sections.append(_format_summary(methods))
    if gap:
        sections.append(_format_gap(gap))
    return "\n".join(sections)


def _format_causes(row: Row, max_loss: float) -> str:
    loss = 1 - _to_float(row["j"])
    title = f"{_to_text(row['method'])}: J is {_format_points(row['j'])}."
    if not loss:
        return f"{title} Every pixel is right.\n"
    lines = [f"{title} The other {_format_points(loss)} points are lost where:", ""]
    for cause in sorted(CAUSES, key=lambda cause: -_to_float(row[cause])):
        block_count, eighths = divmod(round(_to_float(row[cause]) / max_loss * _BAR_WIDTH * 8), 8)
        bar = ("█" * block_count + _PARTIAL_BLOCKS[eighths]).rstrip().ljust(_BAR_WIDTH)
        lines.append(f"  {cause:<8} {_format_points(row[cause]):>5}  {bar}  {CAUSES[cause]}")
    return "\n".join(lines) + "\n"


def _format_failures(rows: Sequence[Row]) -> str:
    objects = (
        f"{row['object']} ({row['group']})" if row.get("group") else row["object"] for row in rows
    )
    frames = (
        row["first"] if row["frames"] == 1 else f"{row['first']}-{row['last']}" for row in rows
    )
    causes = (
        row["cause"] if row["other"] is None else f"confused with {row['other']}" for row in rows
    )
    return _format_columns(
        _create_text_column("Costliest failures", (row["sequence"] for row in rows), is_index=True),
        _create_text_column("Object", objects, is_index=True),
        _create_text_column("Frames", frames),
        _create_text_column("Cause", causes),
        _create_points_column("J there", rows, "j"),
        _create_points_column("Points", rows, "cost"),
    )


def _format_conditions(rows: Sequence[Row]) -> str:
    frame_counts: dict[str, Cell] = {}
    for condition in CONDITIONS:
        # Under some protocols, a method's masks decide an object's first scored frame.
        counts = [_to_float(row["frames"]) for row in rows if row["condition"] == condition]
        if max(counts):
            text = "-".join(f"{count:,.0f}" for count in sorted({min(counts), max(counts)}))
            frame_counts[condition] = Cell(text, is_number=True)
    rows = [row for row in rows if row["condition"] in frame_counts]
    return "J under each condition, over all objects' frames:\n\n" + _format_columns(
        _create_text_column("Condition", frame_counts, is_index=True),
        _create_text_column("", (CONDITIONS[condition] for condition in frame_counts)),
        FormattedColumn("Frames", list(frame_counts.values())),
        *(
            _create_points_column(
                _to_text(method), [row for row in rows if row["method"] == method], "j"
            )
            for method in {row["method"]: None for row in rows}
        ),
    )


def _format_summary(methods: Sequence[Row]) -> str:
    rows = sorted(methods, key=lambda row: -_to_float(row["j"]))
    return "J, and the points lost to each cause:\n\n" + _format_columns(
        _create_text_column("Method", (row["method"] for row in rows), is_index=True),
        _create_points_column("J", rows, "j"),
        *(_create_points_column(cause, rows, cause) for cause in CAUSES),
    )


def _format_gap(rows: Sequence[Row]) -> str:
    gains, half_width = [_to_float(row["gain"]) for row in rows], _BAR_WIDTH // 2
    lead = _format_points(abs(sum(gains)))
    relation = f"{lead} points {'ahead of' if sum(gains) > 0 else 'behind'}"
    first, second = _to_text(rows[0]["method"]), _to_text(rows[0]["against"])
    title = f"{first} is {relation if float(lead) else 'level with'} {second} in J."
    if not any(gains):
        return f"{title} They lose the same to each cause.\n"
    lines = [f"{title} What it gains (+) and loses (-) by cause:", ""]
    for row, gain in zip(rows, gains, strict=True):
        # Unicode has only half blocks for both directions.
        block_count, halves = divmod(round(abs(gain) / max(map(abs, gains)) * half_width * 2), 2)
        bar = "█" * block_count
        left, right = ("▐" * halves + bar, "") if gain < 0 else ("", bar + "▌" * halves)
        bars = f"{left:>{half_width}}│{right:<{half_width}}"
        line = f"  {row['cause']:<8} {_format_gain(gain):>6}  {bars}"
        if float(_format_points(gain)):
            line += f"  most on {_to_text(row['sequence'])} ({_format_gain(row['sequence_gain'])})"
        lines.append(line.rstrip())
    return "\n".join(lines) + "\n"


def _format_columns(*columns: FormattedColumn) -> str:
    return indent(write_terminal(FormattedTable(columns), margin=2), "  ")


def _create_text_column(
    heading: str, values: Iterable[Value], *, is_index: bool = False
) -> FormattedColumn:
    return FormattedColumn(heading, [Cell(_to_text(value)) for value in values], is_index=is_index)


def _create_points_column(heading: str, rows: Sequence[Row], key: str) -> FormattedColumn:
    return FormattedColumn(
        heading, [Cell(_format_points(row[key]), is_number=True) for row in rows]
    )


def _to_text(value: Value) -> str:
    return to_single_line(str(value))


def _to_float(value: Value) -> float:
    return float(value or 0)


def _format_points(fraction: Value) -> str:
    return format_value(None if fraction is None else float(fraction), "percent")


def _format_gain(fraction: Value) -> str:
    text = _format_points(fraction)
    return f"+{text}" if float(text) > 0 else text
