"""Score texts and submissions, and rank them. Each name's module is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evaluation.analysis import analyse_errors
    from evaluation.board import leaderboard, render
    from evaluation.comparison import compare, compare_all
    from evaluation.correlation import correlate
    from evaluation.hosting.bundling import bundle
    from evaluation.integrations import EVALUATE_MODULE
    from evaluation.metrics import Metric
    from evaluation.ratings.importing import import_ratings
    from evaluation.ratings.sampling import export_sheets
    from evaluation.scoring.scorer import Scorer
    from evaluation.scoring.submissions import score, score_all

__all__ = [
    "EVALUATE_MODULE",
    "Metric",
    "Scorer",
    "analyse_errors",
    "bundle",
    "compare",
    "compare_all",
    "correlate",
    "export_sheets",
    "import_ratings",
    "leaderboard",
    "render",
    "score",
    "score_all",
]

_MODULES = {
    "EVALUATE_MODULE": "integrations",
    "Metric": "metrics",
    "Scorer": "scoring.scorer",
    "analyse_errors": "analysis",
    "bundle": "hosting.bundling",
    "compare": "comparison",
    "compare_all": "comparison",
    "correlate": "correlation",
    "export_sheets": "ratings.sampling",
    "import_ratings": "ratings.importing",
    "leaderboard": "board",
    "render": "board",
    "score": "scoring.submissions",
    "score_all": "scoring.submissions",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
