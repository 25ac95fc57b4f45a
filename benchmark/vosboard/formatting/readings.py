"""Summaries of how mask files were read, and of the notes on them, across sequences."""

from collections.abc import Iterator, Sequence

from vosboard.analysis.tables import group_by_key
from vosboard.errors import format_truncated_list
from vosboard.scoring.results import MethodScores

_MAX_EXCEPTIONS = 3


def describe_readings(methods: Sequence[MethodScores]) -> Iterator[str]:
    """Yield a line on how the truth's files were read, and one for each of `methods`."""
    if truth := _summarize_reading(methods[0], "truth"):  # `check` may have no true masks.
        yield f"truth: {truth}"
    for scores in methods:
        parts = [_summarize_reading(scores, "masks") or "in memory"]
        for key, verb in ("pairing", "paired"), ("resize", "resized"):
            if summary := _summarize_reading(scores, key):
                parts.append(f"{verb} {summary}")
        yield f"{scores.method}: {'; '.join(parts)}"


def describe_notes(scores: MethodScores) -> Iterator[str]:
    """Yield each distinct note in `scores`, with the sequences that have it."""
    sequences_by_note = group_by_key(
        (note, sequence.name) for sequence in scores.sequences for note in sequence.notes
    )
    for note, names in sequences_by_note.items():
        yield f"{scores.method}, on {format_truncated_list(names)}: {note}"


def _summarize_reading(scores: MethodScores, key: str) -> str:
    """Return the most frequent description under `key`, followed by the exceptions."""
    sequences_by_text = group_by_key(
        (sequence.readings.get(key, ""), sequence.name) for sequence in scores.sequences
    )
    most_frequent, *others = sorted(
        sequences_by_text, key=lambda text: -len(sequences_by_text[text])
    )
    if not others:
        return most_frequent
    exceptions = [
        f"{format_truncated_list(sequences_by_text[text], 3)}: {text or 'no'}"
        for text in others[:_MAX_EXCEPTIONS]
    ]
    ellipsis = "; ..." if len(others) > _MAX_EXCEPTIONS else ""
    return f"{most_frequent or 'only in places'} ({'; '.join(exceptions)}{ellipsis})"
