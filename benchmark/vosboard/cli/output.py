"""Prints results to stdout and messages to stderr."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from vosboard.analysis.tables import Row, Table, create_columns, group_by_key
from vosboard.errors import (
    Problem,
    SuggestedOption,
    VosboardError,
    format_count,
    format_problems,
    format_truncated_list,
)
from vosboard.formatting.escaping import to_single_line
from vosboard.formatting.formats import format_table
from vosboard.formatting.values import format_value

if TYPE_CHECKING:
    from vosboard.analysis.leaderboard import RankChange
    from vosboard.api.results import Scores
    from vosboard.workspace.board_run import BoardReport
    from vosboard.workspace.runner import Report


def print_message(*messages: str) -> None:
    """Print each message to stderr."""
    for message in messages:
        print(_remove_control_characters(message), file=sys.stderr)


def print_table(table: Table, format_name: str) -> None:
    """Print `table` to stdout, and its notes to stderr."""
    print(format_table(table, format_name), end="", flush=True)
    print_message(*table.notes)


def print_readings(readings: Iterable[str], notes: Iterable[str]) -> None:
    """Print how the mask files were read, and the notes on them."""
    print_message(*(f"  {line}" for line in readings), *(f"Note: {note}" for note in notes))


def print_scoring_summary(scores: Scores) -> None:
    """Print the protocol, the counts of sequences and objects, the readings and the notes."""
    sequences = scores.methods[0].sequences
    object_count = sum(len(sequence.objects) for sequence in sequences)
    counts = f"{format_count(len(sequences), 'sequence')}, {format_count(object_count, 'object')}"
    print_message(f"Protocol {scores.protocol}: {counts}.")
    print_readings(scores.readings(), scores.notes())


def print_problems(problems: Sequence[Problem], format_name: str) -> None:
    """Print every problem to stdout: grouped for the terminal, or as one row each."""
    if format_name != "table":
        rows: list[Row] = [
            {
                "kind": problem.heading,
                "problem": str(problem),
                "fix": problem.format_suggestion(_format_flag_option),
            }
            for problem in problems
        ]
        print_table(Table(create_columns("value", "kind", "problem", "fix"), rows), format_name)
    elif problems:
        text = format_problems(problems, _format_flag_option, max_per_code=None)
        print(_remove_control_characters(text), flush=True)


def print_report(report: Report) -> None:
    """Print what a run did on each board, then its notes, then its errors."""
    for board in report.boards:
        _print_board_summary(board)
    print_message(*(f"Note: {note}" for note in report.notes))
    for board in report.boards:
        if board.error:
            heading = f"{board.dataset} could not be scored"
            print_message(f"\nError: {heading}.\n{format_error(board.error)}")
        for method, error in board.failed.items():
            heading = f"{method} is left unranked on {board.dataset}"
            print_message(f"\nError: {heading}.\n{format_error(error)}")
    print_message(*(f"\nError: {format_error(error)}" for error in report.errors))


def format_error(error: VosboardError) -> str:
    """Return the message of `error`, with suggested options as command-line flags."""
    return error.format_message(_format_flag_option)


def _format_flag_option(option: SuggestedOption) -> str:
    if option.scope == "argument":
        flag = f"--{option.key.replace('_', '-')}"
        return flag if option.value is None or option.value is True else f"{flag} {option.value}"
    flag = "--read-truth" if option.scope == "truth_reading" else "--read"
    return f"{option.yaml_text} (or {flag} {option.key}={option.value})"


def _remove_control_characters(text: str) -> str:
    """Keep only the line breaks. File names are untrusted, and could hold escape sequences."""
    return "\n".join(map(to_single_line, text.split("\n")))


def _print_board_summary(board: BoardReport) -> None:
    scored = [
        f"{method} ({format_count(sequence_count, 'sequence')})"
        for method, sequence_count in board.scored.items()
    ]
    parts = {
        f"scored {format_truncated_list(scored)}": scored,
        f"{len(board.current)} up to date": board.current,
        f"{len(board.not_scored)} not re-scored": board.not_scored,
        f"{len(board.failed)} failed": board.failed,
        "stopped": board.error,
    }
    summary = "; ".join(text for text, content in parts.items() if content)
    print_message(f"{board.dataset}: {summary or 'no entries'}.")
    methods_by_reason = group_by_key((text, key) for key, text in board.not_scored.items())
    for reason, methods in methods_by_reason.items():
        print_message(f"  Not re-scored: {format_truncated_list(methods, 30)}.", f"  {reason}")
    if board.moves is not None:
        outcome = ", and these moved:" if board.moves else ". Nobody moved."
        print_message(f"  The truth or the protocol has changed{outcome}")
        print_message(*(f"    {_format_rank_change(move)}" for move in board.moves))


def _format_rank_change(move: RankChange) -> str:
    metric, (old_rank, new_rank) = move.metric, move.ranks
    old_score, new_score = (format_value(score, metric.style) for score in move.scores)
    if old_rank != new_rank:
        rank = f"rank {old_rank or '-'} -> {new_rank or '-'}, "
    else:
        rank = f"still rank {new_rank}, " if new_rank else ""
    return f"{move.method}: {rank}{metric.label} {old_score} -> {new_score}"
