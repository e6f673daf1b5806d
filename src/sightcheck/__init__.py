"""Measure whether multimodal models say what is really there.

The names in `__all__` are the public API. They load on first use, so that `--help` is quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sightcheck.core.version import __version__

if TYPE_CHECKING:
    from sightcheck.api import Scorer, compare, run, score
    from sightcheck.core.errors import SightcheckError
    from sightcheck.core.result import Comparison, Result
    from sightcheck.engine.clips import VideoOptions

__all__ = [
    "Comparison",
    "Result",
    "Scorer",
    "SightcheckError",
    "VideoOptions",
    "__version__",
    "compare",
    "run",
    "score",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("sightcheck.api"), name)
