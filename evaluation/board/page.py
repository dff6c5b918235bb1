"""The HTML page: one file that needs no network."""

import json
from collections.abc import Sequence
from pathlib import Path
from string import Template

from evaluation.board.model import MARKS, Board
from evaluation.board.sentences import sentence_blocks
from toolkit.task.languages import LANGUAGE_NAMES

_ASSETS = Path(__file__).parent / "assets"
_SCRIPTS = ("elements.js", "heatmap.js", "plot.js", "sentences.js", "page.js")


def page(boards: Sequence[Board], references: bool) -> str:
    data = {
        "languages": LANGUAGE_NAMES,
        "marks": {mark: meaning for mark, (_, meaning) in MARKS.items()},
        "boards": [
            {**board.report(), "digits": board.digits, "sentences": blocks}
            for board, blocks in zip(boards, sentence_blocks(boards, references), strict=True)
        ],
    }
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script="\n".join(map(_asset, _SCRIPTS)),
        # Without a "<", no text can end the element that holds it.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
