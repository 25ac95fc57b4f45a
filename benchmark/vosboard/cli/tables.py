"""The commands that print tables from records and quoted numbers."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import vosboard
from vosboard.cli.options import (
    BOARD_OPTIONS,
    ENVIRONMENT_OPTIONS,
    Dataset,
    Format,
    Metrics,
    add_shared_options,
)
from vosboard.cli.output import print_message, print_table
from vosboard.errors import VosboardError

_TOP_COUNT = 5
"""For each pair of methods, in the summary that `compare` prints."""


@add_shared_options(*ENVIRONMENT_OPTIONS)
def paper(
    file: Annotated[Path, Argument(metavar="FILE.yaml", help="The table's columns and rows.")],
    format_name: Format = "table",
    **options: Any,
) -> None:
    """Print a paper's table: methods by datasets, from masks, records and quoted numbers."""
    from vosboard.api.tables import make_paper

    print_table(make_paper(file, **options), format_name)


@add_shared_options(*BOARD_OPTIONS)
def table(
    dataset: Dataset,
    metrics: Metrics = None,
    per: Annotated[
        Literal["method", "sequence", "group", "object", "frame", "attribute"],
        Option(help="What a row is."),
    ] = "method",
    methods: Annotated[str | None, Option(metavar="a,b", help="Only these methods.")] = None,
    sort: Annotated[str | None, Option(help="Order by this metric.")] = None,
    track: Annotated[str | None, Option(help="Only this track.")] = None,
    guests: Annotated[
        list[str] | None,
        Option("--with", metavar="PRED", help="Rank these masks too, without submitting."),
    ] = None,
    intervals: Annotated[bool, Option("--intervals", help="Add 95% intervals.")] = False,
    ranks: Annotated[bool, Option("--ranks", help="Show the rank under each metric.")] = False,
    reported: Annotated[bool, Option("--reported", help="Show the numbers from papers.")] = False,
    format_name: Format = "table",
    **options: Any,
) -> None:
    """Print a board's ranked table, from its records."""
    from vosboard.api.tables import make_table

    board_table = make_table(
        dataset,
        metrics=metrics,
        per=per,
        methods=methods,
        sort=sort,
        track=track,
        intervals=intervals,
        ranks=ranks,
        reported=reported,
        guests=guests,
        **options,
    )
    if all(row.get("status") in ("pending", "stale", "failed") for row in board_table.rows):
        print_message(*board_table.notes)
        raise VosboardError(
            f"{dataset} has no current scores in this workspace. Add some with `vosboard submit` "
            "or `vosboard run`, or rank masks with --with.",
            code="no_scores",
        )
    print_table(board_table, format_name)


@add_shared_options(*BOARD_OPTIONS)
def compare(
    dataset: Dataset,
    methods: Annotated[
        list[str],
        Argument(
            metavar="A B...", help="Submission ids, or masks. In 'runs/seed*', each match is a run."
        ),
    ],
    metric: Annotated[str | None, Option(help="Default: the ranking metric.")] = None,
    per: Annotated[
        Literal["method", "group", "sequence", "frame"] | None,
        Option(
            help="One table in full. Default: the pairs, and in a terminal the top of the others."
        ),
    ] = None,
    format_name: Format = "table",
    **options: Any,
) -> None:
    """Test whether methods really differ, and show where."""
    comparison = vosboard.compare(dataset, methods, metric=metric, **options)
    print_table(comparison.get_table(per or "method"), format_name)
    if per is None and format_name == "table":
        details = {
            "By group": comparison.tables["group"],
            "The sequences where they differ most": comparison.select_largest(
                "sequence", _TOP_COUNT
            ),
            "The frames where they differ most": comparison.select_largest("frame", _TOP_COUNT),
        }
        for heading, detail_table in details.items():
            if detail_table.rows:
                print(f"\n{heading}:")
                print_table(detail_table, format_name)
    print_message(*comparison.notes)
