"""Exact, fast scores and a static leaderboard for video object segmentation."""

from importlib import import_module
from typing import TYPE_CHECKING

from vosboard.errors import VosboardError as VosboardError
from vosboard.version import __version__ as __version__

if TYPE_CHECKING:
    from vosboard import metrics as metrics
    from vosboard.api.evaluator import Evaluator as Evaluator
    from vosboard.api.evaluator import score_arrays as score_arrays
    from vosboard.api.evaluator import score_frame as score_frame
    from vosboard.api.explanation import Explanation as Explanation
    from vosboard.api.explanation import explain as explain
    from vosboard.api.fusion import fuse as fuse
    from vosboard.api.fusion import fuse_arrays as fuse_arrays
    from vosboard.api.leaderboard import build as build
    from vosboard.api.leaderboard import check_pull_request as check_pull_request
    from vosboard.api.leaderboard import init as init
    from vosboard.api.leaderboard import run as run
    from vosboard.api.leaderboard import submit as submit
    from vosboard.api.leaderboard import synth as synth
    from vosboard.api.results import Scores as Scores
    from vosboard.api.scoring import score as score
    from vosboard.api.tables import compare as compare
    from vosboard.api.tables import load_board as load_board
    from vosboard.api.tables import paper as paper
    from vosboard.api.tables import table as table
    from vosboard.api.validation import check as check
    from vosboard.api.validation import pack as pack
    from vosboard.api.viewer import figure as figure
    from vosboard.api.viewer import serve as serve
    from vosboard.api.viewer import videos as videos
    from vosboard.api.viewer import view as view
    from vosboard.masks.mask import Mask as Mask
    from vosboard.metrics.base import Metric as Metric

_NAMES_BY_MODULE = {
    "api.evaluator": ["Evaluator", "score_arrays", "score_frame"],
    "api.explanation": ["Explanation", "explain"],
    "api.fusion": ["fuse", "fuse_arrays"],
    "api.leaderboard": ["build", "check_pull_request", "init", "run", "submit", "synth"],
    "api.results": ["Scores"],
    "api.scoring": ["score"],
    "api.tables": ["compare", "load_board", "paper", "table"],
    "api.validation": ["check", "pack"],
    "api.viewer": ["figure", "serve", "videos", "view"],
    "masks.mask": ["Mask"],
    "metrics.base": ["Metric"],
}

if not TYPE_CHECKING:  # Type checkers use the imports above, and so can flag unknown names.
    __all__ = ["VosboardError", "__version__", "metrics"]
    __all__ += [name for names in _NAMES_BY_MODULE.values() for name in names]

    def __getattr__(name: str) -> object:
        """Import a name on first use, so that each command loads only the libraries it needs."""
        if name == "metrics":
            return import_module("vosboard.metrics")
        for module_name, names in _NAMES_BY_MODULE.items():
            if name in names:
                globals()[name] = getattr(import_module(f"vosboard.{module_name}"), name)
                return globals()[name]
        raise AttributeError(f"module 'vosboard' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return __all__
