"""Users' metrics: importing `module:name`, and validating a function or a `Metric`.

A machine that lacks a metric's code shows its stored scores through a placeholder.
"""

import inspect
import re
import sys
import zlib
from annotationlib import Format
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from math import inf, isinf, nan
from pathlib import Path
from typing import Any, NoReturn, get_args

import numpy as np

from vosboard.config.dataset import Penalties
from vosboard.config.manifest import MetricDescription
from vosboard.config.protocol import Parameters
from vosboard.errors import VosboardError, require_known, suggest_name
from vosboard.masks.mask import Mask
from vosboard.metrics.base import Metric

_ID_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,79}")
_SHARED_FIELDS = {"id", "label", "description", "better", "style", "average", "version"}
_NUMBER, _STATE = "one number", "a dictionary of arrays of numbers"
_RESULT_BY_ROLE = {
    "measure": _NUMBER,
    "measure_pair": _NUMBER,
    "from_series": "a number for each frame",
    "summary": _NUMBER,
    "combine": _NUMBER,
    "derive": "a number for each method and sequence",
    "compute_state": _STATE,
    "merge": _STATE,
    "finalize": _NUMBER,
}
"""The function fields of `Metric`, and what each returns. Stored versions depend on their order."""


def import_definition(reference: str, directory: Path) -> object:
    """Return the object at `module:name` or `file.py:name`. `directory` is searched last."""
    module_name, _, name = reference.rpartition(":")
    if module_name.endswith(".py"):
        directory, module_name = (directory / module_name).parent, Path(module_name).stem
    # The directory stays on the path, since worker processes import the module too.
    if (search_path := str(directory.absolute())) not in sys.path:
        sys.path.append(search_path)
    try:
        module = import_module(module_name)
    except Exception as error:
        raise VosboardError(
            f"The metric '{reference}' can't be imported ({type(error).__name__}: {error}). Its "
            f"module must be installed, or be in {search_path}.",
            code="metric_import_failed",
        ) from error
    if not hasattr(module, name):
        public_names = [key for key in vars(module) if not key.startswith("_")]
        location = getattr(module, "__file__", module_name)
        raise VosboardError(
            f"{location} has no metric '{name}'. {suggest_name(name, public_names)}",
            code="unknown_metric",
        )
    return getattr(module, name)


def create_custom_metric(definition: object) -> Metric:
    """Validate a user's function or `Metric`, and return a metric whose functions are checked."""
    if isinstance(definition, Metric):
        metric = definition
    elif callable(definition):
        name = getattr(definition, "__name__", "")
        description = (inspect.getdoc(definition) or "").partition("\n")[0]
        metric = Metric(name, "", description, style="fixed", range=(-inf, inf), measure=definition)
    else:
        raise VosboardError(
            f"A metric must be an id, a function or a Metric; got {definition!r}.",
            code="invalid_metric",
        )
    functions = {role: function for role in _RESULT_BY_ROLE if (function := getattr(metric, role))}
    _validate_metric(metric, functions)
    checked_functions: dict[str, Any] = {
        role: _CheckedFunction(
            metric.id, role, function, role == "measure" and not _accepts_masks(function)
        )
        for role, function in functions.items()
    }
    # Editing the code makes records stale, whether or not its author increments the version.
    fingerprint = repr([metric.version, *map(_get_source, functions.values())])
    return replace(
        metric,
        label=metric.label or metric.id,
        needs=(metric.needs,) if isinstance(metric.needs, str) else metric.needs,
        optional=True,
        is_custom=True,
        version=zlib.crc32(fingerprint.encode()),
        **checked_functions,
    )


def describe_metric(metric: Metric) -> MetricDescription:
    """Return what tables and pages need to know of `metric`, for a manifest."""
    low, high = (None if isinf(bound) else bound for bound in metric.range)
    values = {key: getattr(metric, key) for key in (*_SHARED_FIELDS, "scope")}
    return MetricDescription.model_validate(values | {"low": low, "high": high})


def create_placeholder_metric(description: MetricDescription, error_message: str) -> Metric:
    """Return a metric that is displayed as described, and raises `error_message` when scoring.

    What only the missing code could compute from stored scores is NaN.
    """

    def raise_error(*_: object) -> NoReturn:
        raise VosboardError(error_message, code="metric_import_failed")

    fields_by_scope: dict[str, dict[str, Any]] = {
        "frame": {"measure": raise_error},
        "object": {"summary": raise_error},
        "sequence": {"compute_state": raise_error, "merge": lambda *_: {}, "finalize": raise_error},
        "board": {"derive": lambda scores: np.full_like(scores["j"], nan), "needs": ("j",)},
    }
    low, high = description.low, description.high
    return Metric(
        **description.model_dump(include=_SHARED_FIELDS),
        **fields_by_scope[description.scope],
        range=(-inf if low is None else low, inf if high is None else high),
        optional=True,
        is_custom=True,
    )


def _validate_metric(metric: Metric, functions: dict[str, object]) -> None:
    location = f"The metric '{metric.id}'"
    if not _ID_PATTERN.fullmatch(metric.id):
        raise VosboardError(
            f"A metric's id must consist of letters, digits and _; got '{metric.id}'. Name the "
            'function, or pass Metric("my_id", measure=...).',
            code="invalid_metric",
        )
    if not functions:
        raise VosboardError(
            f"{location} computes nothing. Give it a `measure`.", code="invalid_metric"
        )
    state_roles = functions.keys() & {"compute_state", "merge", "finalize"}
    if state_roles and functions.keys() - {"merge"} != {"compute_state", "finalize"}:
        raise VosboardError(
            f"{location} has a state, so its functions must be `compute_state`, `finalize` and "
            f"optionally `merge`; got {', '.join(functions)}.",
            code="invalid_metric",
        )
    if not (metric.needs or metric.measure or metric.measure_pair or metric.compute_state):
        raise VosboardError(
            f'{location} is computed from other metrics. Name them, as in `needs=("j",)`.',
            code="invalid_metric",
        )
    if metric.input == "probabilities" and not metric.measure:
        raise VosboardError(
            f"{location} takes probabilities, which only a `measure` receives.",
            code="invalid_metric",
        )
    for key in ("better", "style", "average", "input"):
        choices = get_args(Metric.__annotations__[key])
        require_known(f"`{key}`", getattr(metric, key), choices, location)
    for role, names in metric.parameters.items():
        require_known("function", role, functions, location)
        for name in names:
            valid_names = [*Parameters.model_fields, *Penalties.model_fields]
            require_known("parameter", name, valid_names, location)


@dataclass(frozen=True)
class _CheckedFunction:
    """Calls a user's function, converts its result, and names the metric in any error."""

    metric_id: str
    role: str
    """The field of `Metric` that holds the function."""
    function: Callable[..., Any]
    takes_arrays: bool

    def __call__(self, *arguments: Any, **parameters: object) -> Any:
        if self.takes_arrays:
            arguments = tuple(
                item.to_array() if isinstance(item, Mask) else item for item in arguments
            )
        expected = _RESULT_BY_ROLE[self.role]
        try:
            # Dividing by an empty mask's area gives NaN, which means "undefined".
            with np.errstate(invalid="ignore", divide="ignore"):
                result = self.function(*arguments, **parameters)
            if expected == _NUMBER:
                return nan if result is None or isinf(result) else float(result)
            if expected == _STATE:
                return {str(key): np.array(array, float) for key, array in result.items()}
            values = np.asarray(result, float)
            if self.role == "from_series" and values.shape != arguments[0].frame_indices.shape:
                frame_count = len(arguments[0].frame_indices)
                raise ValueError(f"{values.size} values for {frame_count} frames")
            return np.where(np.isinf(values), nan, values)
        except Exception as error:
            if isinstance(error, ZeroDivisionError) and expected == _NUMBER:
                return nan
            raise VosboardError(
                f"The metric '{self.metric_id}' failed ({type(error).__name__}: {error}). It must "
                f"return {expected}, or NaN where it is undefined, also for empty masks.",
                code="metric_failed",
            ) from error


def _accepts_masks(function: Callable[..., Any]) -> bool:
    """Return whether the first parameter of `function` is annotated as a `Mask`."""
    try:
        signature = inspect.signature(function, annotation_format=Format.STRING)
    except ValueError:  # Compiled functions often have no signature.
        return False
    first_parameter = next(iter(signature.parameters.values()), None)
    return bool(first_parameter and str(first_parameter.annotation).endswith("Mask"))


def _get_source(function: Callable[..., Any]) -> str:
    """Return the source of the module of `function`, or else its bytecode, as in a notebook."""
    with suppress(OSError, TypeError):
        return inspect.getsource(inspect.getmodule(function) or function)
    code = getattr(function, "__code__", None)
    return repr((code.co_code, code.co_consts, code.co_names)) if code else ""
