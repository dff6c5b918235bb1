"""Score submissions, and rank them. Each function's module is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evaluation.board import leaderboard, render
    from evaluation.comparison import compare
    from evaluation.scoring import score, score_all

__all__ = ["compare", "leaderboard", "render", "score", "score_all"]

_MODULES = dict(zip(__all__, ("comparison", "board", "board", "scoring", "scoring"), strict=True))


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
