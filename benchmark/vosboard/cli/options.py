"""The arguments and options that several commands share, each declared once."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from vosboard.errors import VosboardError
from vosboard.formatting.formats import FORMATS

type Command = Callable[..., None]

_ENVIRONMENT_PANEL, _READING_PANEL = "Where it runs", "Reading files"
_PAIR_SEPARATOR = re.compile(r",(?=\s*[A-Za-z])")  # A color such as 255,0,0 has commas too.

Dataset = Annotated[str, Argument(help="A dataset's id, or a path to true masks.")]
Prediction = Annotated[str, Argument(metavar="PRED", help="A directory, zip or file of masks.")]
Predictions = Annotated[
    list[str],
    Argument(
        metavar="PRED...", help="Directories, zips or files of masks, NAME=PATH, or submission ids."
    ),
]
Metrics = Annotated[str | None, Option(metavar="j,f", help="Metric ids, or all.")]
Frames = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        help="Video frames, in one directory per video. Default: the dataset's, or JPEGImages.",
    ),
]
if TYPE_CHECKING:
    FormatName = str
else:
    FormatName = Literal[*FORMATS]
Format = Annotated[FormatName, Option("--format", help="JSON and CSV keep full precision.")]
NoRun = Annotated[bool, Option("--no-run", help="Render from the records as they are.")]
Port = Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")]

_SHARED_OPTIONS: dict[str, Any] = {
    "protocol": Annotated[
        str | None,
        Option(help="A preset, such as davis-2017, or a YAML file. Default for a path: plain."),
    ],
    "split": Annotated[
        str | None, Option(help="Such as val: a list in ImageSets, or a download's directory.")
    ],
    "sequences": Annotated[str | None, Option(metavar="a,b", help="Only these sequences.")],
    "reading": Annotated[
        list[str] | None,
        Option(
            "--read",
            metavar="KEY=VALUE",
            help="How to read masks: values, threshold, background, void, time_axis, pairing, "
            "frame_offset, resize.",
            rich_help_panel=_READING_PANEL,
        ),
    ],
    "truth_reading": Annotated[
        list[str] | None,
        Option(
            "--read-truth",
            metavar="KEY=VALUE",
            help="How to read the truth: values, threshold, background, void, time_axis, layout.",
            rich_help_panel=_READING_PANEL,
        ),
    ],
    "workspace": Annotated[
        Path | None,
        Option(
            help="Default: the one that contains the current directory.",
            rich_help_panel=_ENVIRONMENT_PANEL,
        ),
    ],
    "data_dir": Annotated[
        Path | None,
        Option(
            help="Default: $VOSBOARD_DATA, or else datasets/.", rich_help_panel=_ENVIRONMENT_PANEL
        ),
    ],
    "jobs": Annotated[
        int | None,
        Option(
            min=1, help="Processes to use. Default: every core.", rich_help_panel=_ENVIRONMENT_PANEL
        ),
    ],
    "scheduler": Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Use a Dask cluster.", rich_help_panel=_ENVIRONMENT_PANEL),
    ],
}
"""By the name of the API's keyword, the option that sets it."""

ENVIRONMENT_OPTIONS = ("workspace", "data_dir", "jobs", "scheduler")
BOARD_OPTIONS = ("protocol", "split", "reading", *ENVIRONMENT_OPTIONS)
SCORING_OPTIONS = tuple(_SHARED_OPTIONS)


def add_shared_options(*names: str) -> Callable[[Command], Command]:
    """Add the named options to a command, which receives them in `**options` as API keywords."""

    def decorate(command: Command) -> Command:
        def run_command(**arguments: Any) -> None:
            for name in arguments.keys() & {"reading", "truth_reading"}:
                arguments[name] = _parse_key_values(arguments[name] or [])
            command(**arguments, progress=True)

        signature = inspect.signature(command)
        *parameters, _ = signature.parameters.values()
        parameters += [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_SHARED_OPTIONS[name]
            )
            for name in names
            if name not in signature.parameters
        ]
        run_command.__name__, run_command.__doc__ = command.__name__, command.__doc__
        run_command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        run_command.__annotations__ = {
            parameter.name: parameter.annotation for parameter in parameters
        }
        return run_command

    return decorate


def _parse_key_values(arguments: list[str]) -> dict[str, str]:
    """Parse the values of a repeatable option, each of which is `KEY=VALUE[,KEY=VALUE...]`."""
    settings = {}
    for pair in (pair for argument in arguments for pair in _PAIR_SEPARATOR.split(argument)):
        key, _, value = pair.partition("=")
        if not value:
            raise VosboardError(
                f"'{key}' has no value. Write KEY=VALUE, as in resize=nearest.",
                code="invalid_option",
            )
        settings[key.strip().replace("-", "_")] = value
    return settings
