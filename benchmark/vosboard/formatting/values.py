"""The text of numbers and headings, which is the same in every human-readable format."""

from decimal import ROUND_HALF_UP, Context, Decimal
from math import isfinite
from typing import TYPE_CHECKING

from vosboard.analysis.tables import Column, Value

if TYPE_CHECKING:
    from vosboard.metrics.base import Metric

UNDEFINED = "–"

_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)
_THREE_DIGITS = Context(prec=3, rounding=ROUND_HALF_UP)


def format_value(value: float | None, style: str) -> str:
    """Return `value` in a `Metric.style`. Halves round up, as in the site's scripts.

    >>> format_value(0.8125, "percent"), format_value(0.000123456, "significant")
    ('81.3', '1.23e-4')
    """
    if value is None or not isfinite(value):
        return UNDEFINED
    if style == "significant":
        rounded = _THREE_DIGITS.plus(Decimal(value))
        if 0 < abs(rounded) < Decimal("0.01"):
            return f"{rounded:.2e}"
        return f"{rounded:.{max(2 - rounded.adjusted(), 0)}f}" if rounded else "0"
    exact = Decimal(value * 100 if style == "percent" else value)
    rounded = _EXACT.quantize(exact, Decimal("0.001" if style == "fixed" else "0.1"))
    return str(rounded or abs(rounded))


def round_value(value: float, style: str) -> float:
    """Return the number that `format_value` prints, on the scale of `value`.

    >>> round_value(0.8125, "percent"), round_value(465.26, "count")
    (0.813, 465.3)
    """
    if not isfinite(value):
        return value
    return float(Decimal(format_value(value, style)).scaleb(-2 if style == "percent" else 0))


def format_p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else format_value(value, "fixed")


def format_column_value(column: Column, value: Value) -> str:
    """Return the text of `value` in `column`. An index column with a metric shows its heading."""
    if isinstance(value, str):
        return format_metric_heading(column.metric) if column.metric else value
    if isinstance(value, int) and not column.metric:
        return str(value)
    if column.role == "p_value":
        return format_p_value(value)
    return format_value(value, get_style(column))


def get_style(column: Column) -> str:
    return column.metric.style if column.metric else "significant"


def get_arrow(metric: Metric) -> str:
    return "↑" if metric.better == "higher" else "↓"


def format_metric_heading(metric: Metric) -> str:
    return f"{metric.label} {get_arrow(metric)}"


def format_heading(column: Column) -> str:
    if column.role == "score" and column.metric:
        return format_metric_heading(column.metric)
    return column.label or column.key.replace("_", " ").capitalize()


def format_average_note(*metrics: Metric | None) -> str:
    """Return a sentence on those of `metrics` that are weighted by frames, or "" if none is."""
    labels = [metric.label for metric in metrics if metric and metric.average == "frames"]
    subject = "average of {} is" if len(labels) == 1 else "averages of {} are"
    return f"The {subject.format(' and '.join(labels))} weighted by frames." if labels else ""
