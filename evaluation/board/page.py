"""The HTML page: one file that needs no network."""

import html
import json
import re
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from evaluation.board.error_kinds import ERRORS
from evaluation.board.model import Board
from evaluation.board.ranking import explain_ranking
from evaluation.board.sentences import sentence_blocks
from evaluation.scoring.marks import MODEL_WRITTEN
from evaluation.statistics import ALPHA
from toolkit.base.files import digest
from toolkit.task.languages import language

DEFAULT_TITLE = "Multilingual text detoxification"

_ASSETS = Path(__file__).parent / "assets"
_SCRIPTS = ("elements", "address", "heatmap", "plot", "provenance", "edits", "sentences", "errors", "page")
_P_UNITS = 100_000


def page(boards: Sequence[Board], references: bool | None = None, title: str | None = None) -> str:
    blocks = sentence_blocks(boards, references)
    data = {
        "alpha": ALPHA,
        "errors": ERRORS,
        "languages": {lang: _language(lang) for board in boards for lang in board.languages},
        "boards": [_board(board) | {"sentences": own} for board, own in zip(boards, blocks, strict=True)],
    }
    return Template(_asset("page.html")).substitute(
        title=html.escape(title or DEFAULT_TITLE),
        style=_asset("page.css"),
        script="\n".join(_asset(f"{name}.js") for name in _SCRIPTS),
        # Without a "<", no text can end the element that holds it.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _language(lang: str) -> dict[str, str]:
    record = language(lang)
    # To a browser, `hin` would be Hindi in its own script.
    tag = "hi-Latn" if record.base == "hin" else record.code
    return {"name": record.name, "direction": record.direction, "tag": tag}


def _board(board: Board) -> dict[str, Any]:
    # The id goes into links, so it must stay the same when other boards come and go.
    protocol = re.sub(r"\W+", "-", board.protocol, flags=re.ASCII)
    report = {name: value for name, value in board.report().items() if name != "p_values"}
    return report | {
        "id": f"{protocol}-{digest(board.signature)[:6]}" if board.signature else f"published-{protocol}",
        "digits": board.digits,
        "languages": board.languages,
        "explanations": {ranking.name: explain_ranking(ranking) for ranking in board.rankings},
        "legend": board.legend(),
        "reference_label": "Reference (model-written)" if MODEL_WRITTEN in board.marks else "Reference",
        "tests": _tests(board),
    }


def _tests(board: Board) -> dict[str, dict[str, Any]]:
    """By metric and column: the entries that are listed, and the lower triangle of their p-values."""
    listed = {entry.name for entry in board.entries}
    found: dict[str, dict[str, Any]] = {}
    for (metric, column), tests in board.tests.items():
        kept = [place for place, name in enumerate(tests.names) if name in listed]
        p = tests.p[np.ix_(kept, kept)][np.tril_indices(len(kept), -1)]
        found.setdefault(metric, {})[column] = {
            "names": [tests.names[place] for place in kept],
            "p": (p * _P_UNITS).round().astype(int).tolist(),
        }
    return found


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
