"""The loaders by id. A protocol's `loader` names one, and no other module names a benchmark."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast

from vosboard.config.protocol import DEFAULT_PROTOCOL_ID
from vosboard.datasets.loaders.base import Loader
from vosboard.datasets.model import Truth
from vosboard.errors import VosboardError, require_known, suggest_argument
from vosboard.masks.patterns import PathMatches, has_match

LOADERS = {
    "lvos": "label_images:LvosLoader",
    "mevis": "mevis:MevisLoader",
    "mose-v2": "label_images:MoseV2Loader",
    "ref-davis": "base:RefDavisLoader",
    "sa-v": "base:SaVLoader",
    "split-folders": "base:SplitDirectoryLoader",
    "vots": "vots:VotsLoader",
    "youtube-vos": "label_images:YouTubeVosLoader",
}
"""Each loader's `module:class` in this package, imported on first use to shorten start-up."""

_SIGNATURES = (
    ("LVOS", ("lvos",), ("*_meta.json", "Annotations/")),
    ("MeViS", ("mevis",), ("meta_expressions.json",)),
    ("MOSE", ("mose-v2", "mose"), ("meta_*.json", "*/Annotations/")),
    ("SA-V", ("sa-v",), ("sav_*.txt",)),
    ("VOTS", ("vots",), ("list.txt", "*/groundtruth*.txt")),
    ("YouTube-VOS", ("youtube-vos",), ("meta.json", "Annotations/", "JPEGImages/")),
)
"""A benchmark, the protocols to suggest, and path patterns that all match in one of its splits."""

_SPLIT_NAMES = ("train", "valid", "val", "valid_u", "test", "sav_val", "sav_test", "sequences")
_DAVIS_MASKS = re.compile(r"Annotations(_unsupervised)?[/\\](480p|1080p|Full-Resolution)\b")


def get_loader(loader_id: str | None) -> Loader[Any]:
    """Return a loader by its id. None gives the loader of ordinary mask files."""
    if loader_id is None:
        return Loader()
    require_known("loader", loader_id, LOADERS)
    return cast(Loader[Any], resolve_name(f"{__name__}.{LOADERS[loader_id]}")())


def require_no_benchmark(root: PathMatches) -> None:
    """Raise an error that asks for a protocol if `root`, or a split in it, has a signature."""
    if not (top := root.directory):
        return
    for directory in filter(None, [top, *map(top.subdirectories.get, _SPLIT_NAMES)]):
        for benchmark_name, protocol_ids, patterns in _SIGNATURES:
            if all(has_match(directory, pattern) for pattern in patterns):
                raise _create_protocol_error(root.location, benchmark_name, protocol_ids)


def has_davis_layout(truths: Iterable[Truth]) -> bool:
    """Return whether the masks are in a DAVIS download, which has no metadata to identify it."""
    return any(_DAVIS_MASKS.search(os.path.abspath(truth.location)) for truth in truths)


def require_no_davis(root: Path, truths: Iterable[Truth]) -> None:
    if has_davis_layout(truths):
        protocol_ids = "davis-2016", "davis-2017", "davis-2017-unsupervised"
        raise _create_protocol_error(root, "DAVIS", protocol_ids)


def _create_protocol_error(
    location: object, benchmark_name: str, protocol_ids: tuple[str, ...]
) -> VosboardError:
    return VosboardError(
        f"{location} looks like {benchmark_name}, which no paper scores under the default "
        "protocol.",
        suggest_argument("For its official scores", "protocol", *protocol_ids),
        suggest_argument("To use the default protocol", "protocol", DEFAULT_PROTOCOL_ID),
        code="protocol_required",
    )
