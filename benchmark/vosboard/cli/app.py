"""The Typer application, and the order of its commands in `--help`."""

from collections.abc import Callable
from typing import Annotated

import typer

from vosboard.cli import leaderboard, scoring, tables
from vosboard.version import __version__

app = typer.Typer(
    help="Exact, fast scores and a static leaderboard for video object segmentation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_COMMANDS_BY_PANEL: dict[str, list[Callable[..., None]]] = {
    "Your masks": [
        scoring.score,
        scoring.explain,
        scoring.view,
        scoring.figure,
        scoring.check,
        scoring.pack,
        scoring.fuse,
    ],
    "Tables": [tables.paper, tables.table, tables.compare],
    "Boards": [
        leaderboard.submit,
        leaderboard.init,
        leaderboard.run,
        leaderboard.build,
        leaderboard.serve,
        leaderboard.check_pr,
        leaderboard.synth,
        leaderboard.schema,
    ],
}
for panel, commands in _COMMANDS_BY_PANEL.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"vosboard {__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass
