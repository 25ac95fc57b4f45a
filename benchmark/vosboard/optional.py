"""Imports of libraries that are absent on some platforms or Python versions."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from vosboard.errors import VosboardError

_NO_BUILD_FOR_NEWEST_PYTHON = "It has no build for Python 3.15 yet, so use Python 3.14."
_LIBRARIES = {
    "distributed": ("Dask", "Install vosboard's `cluster` extra."),
    "h5py": ("h5py", _NO_BUILD_FOR_NEWEST_PYTHON),
    "maxflow": ("PyMaxflow", "It is left out on Python 3.15 and on Linux ARM."),
    "skimage": ("scikit-image", _NO_BUILD_FOR_NEWEST_PYTHON),
}
"""By top-level module, the library's name and the reason why it may be absent."""


class MissingLibraryError(VosboardError):
    """A feature needs a library that is not installed. The input itself is valid."""


def is_installed(module_name: str) -> bool:
    """Return whether the top-level module `module_name` can be imported, without importing it."""
    return find_spec(module_name) is not None


def import_optional(module_name: str, feature: str) -> Any:
    """Import `module_name`, or raise an error that names `feature` and the missing library."""
    try:
        return import_module(module_name)
    except ModuleNotFoundError as error:
        library, reason = _LIBRARIES[module_name.partition(".")[0]]
        raise MissingLibraryError(
            f"{feature} needs {library}, which is not installed. {reason}", code="missing_library"
        ) from error
