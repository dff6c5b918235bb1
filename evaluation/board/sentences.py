"""The sentence browser's data: a compressed block for each language, which the page unpacks when asked."""

import base64
import json
import string
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from evaluation.board.model import Board
from evaluation.board.results import METRICS, Result
from toolkit.base.console import warn
from toolkit.base.errors import ToolkitError
from toolkit.task.rows import Row

_EDGES = string.punctuation + string.whitespace + "。！？、，…«»“”„¿¡؟،।።"
WITHHELD = False  # in place of an output; None stands for a row that an entry lacks

ByRow = dict[Row, list[str]]
Withholder = Callable[[Row, list[Any]], list[Any]]


def sentence_blocks(boards: Sequence[Board], references: bool) -> list[list[dict[str, Any]]]:
    """Each board's blocks. Without `references`, no board's references show in any board's outputs."""
    results = [
        {e.name: e.result for e in board.entries if e.result and e.result.has_table and e.result.rows}
        for board in boards
    ]
    known = [_references(found.values()) for found in results]
    withhold = None if references else _withholder(known)
    blocks = []
    for board, found, own in zip(boards, results, known, strict=True):
        if withhold and found and not own:
            warn("Sentences are left out: without the references, outputs that repeat one cannot be found.")
            found.clear()
        blocks.append(_blocks(board, found, own if references else {}, withhold))
    return blocks


def _blocks(
    board: Board, results: dict[str, Result], references: ByRow, withhold: Withholder | None
) -> list[dict[str, Any]]:
    outputs, inputs = {}, defaultdict[str, dict[int, str]](dict)
    for name, result in results.items():
        try:
            own, outputs[name] = result.texts()
        except ToolkitError as error:
            warn(str(error))
            continue
        for lang, rows in result.rows.items():  # entries share their inputs, so one copy is kept
            inputs[lang].update(zip(rows.keys.tolist(), own[lang], strict=True))

    blocks = []
    with ThreadPoolExecutor() as pool:  # zlib releases the GIL
        for lang in (lang for _, group in board.rankings for lang in group):
            scored = {name: results[name].rows[lang] for name in outputs if lang in outputs[name]}
            if not scored:
                continue
            # By input, then by entry: rewrites of one sentence are alike, and compress well together.
            keys = np.unique(np.concatenate([rows.keys for rows in scored.values()]))
            sources = [inputs[lang][key] for key in keys.tolist()]
            rewrites = np.full((len(keys), len(scored)), None)
            scores = np.zeros((*rewrites.shape, len(METRICS)), "<i2")
            for column, (name, rows) in enumerate(scored.items()):
                at = np.searchsorted(keys, rows.keys)
                rewrites[at, column], scores[at, column] = outputs[name][lang], (1000 * rows.scores.T).round()
            shown = [Row(text, lang) for text in sources]
            texts = {
                "inputs": sources,
                "references": [references.get(row, []) for row in shown],
                "outputs": list(map(withhold, shown, rewrites.tolist())) if withhold else rewrites.tolist(),
            }
            content = scores.tobytes() + json.dumps(texts, ensure_ascii=False).encode()
            facts = {"lang": lang, "rows": len(keys), "systems": list(scored)}
            blocks.append((facts, pool.submit(zlib.compress, content, 1)))
    return [{**facts, "data": base64.b64encode(packed.result()).decode()} for facts, packed in blocks]


def _references(results: Iterable[Result]) -> ByRow:
    """One signature has one set of references, so the first source that can be read will do."""
    sources = {r.scores.split or (r.folder / (r.scores.references or "")).resolve(): r for r in results}
    return next(filter(None, (result.references() for result in sources.values())), {})


def _fold(text: str) -> str:
    return text.lower().replace(" ", "").strip(_EDGES)


def _withholder(known: list[ByRow]) -> Withholder:
    """Withhold outputs that are any input's reference, or hold their own, whatever the case or spacing."""
    folded: dict[Row, set[str]] = defaultdict(set)
    for by_row in known:
        for row, references in by_row.items():
            folded[row].update(map(_fold, references))
    every = {reference for references in folded.values() for reference in references}

    def withhold(row: Row, outputs: list[Any]) -> list[Any]:
        edited = {output: _fold(output) for output in set(outputs) - {None, row.text}}
        secret = {output for output, text in edited.items() if text in every}
        for reference in folded[row]:
            if reference not in _fold(row.text):
                secret |= {output for output, text in edited.items() if reference in text}
        return [WITHHELD if output in secret else output for output in outputs] if secret else outputs

    return withhold
