"""The sentence browser's data: a compressed block for each language, which the page unpacks when asked."""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from evaluation.board.disclosure import Disclosure
from evaluation.board.error_kinds import find_errors
from evaluation.board.model import Board
from evaluation.board.results import READ_ERRORS, Result
from evaluation.board.texts import TextReader
from toolkit.base.console import warn
from toolkit.task.rows import Row

WITHHELD = False  # in place of an output; None stands for a row that an entry lacks
_LARGEST_STORED = 32_000  # scores are stored as int16


class _Column(NamedTuple):
    """One entry's part of one language's block."""

    name: str
    result: Result
    outputs: np.ndarray
    errors: dict[str, np.ndarray]


def sentence_blocks(boards: Sequence[Board], references: bool | None) -> list[list[dict[str, Any]]]:
    """Each board's blocks. A reference that one board hides shows in no board's outputs."""
    groups = [[result for entry in board.entries for result in entry.results] for board in boards]
    disclosure = Disclosure([group for group in groups if any(one.has_table for one in group)], references)
    return [_blocks(board, disclosure) for board in boards]


def _blocks(board: Board, disclosure: Disclosure) -> list[dict[str, Any]]:
    columns: defaultdict[str, list[_Column]] = defaultdict(list)
    inputs: defaultdict[str, dict[int, str]] = defaultdict(dict)  # by key, so that one copy is kept
    reader = TextReader()
    for entry in board.entries:
        if not entry.results or not disclosure.shows_sentences(result := entry.results[0]):
            continue
        try:
            by_language = reader.read(result)
        except READ_ERRORS as error:
            warn(f"The sentences of {entry.name} are left out. {error}")
            continue
        for lang in by_language.keys() & board.languages:
            texts = by_language[lang]
            outputs = np.array(texts.outputs.texts, object)
            outputs[disclosure.withheld(result, texts)] = WITHHELD
            columns[lang].append(_Column(entry.name, result, outputs, find_errors(result, texts)))
            keys = result.rows[lang].keys.tolist()
            if not inputs[lang].keys() >= set(keys):
                # The first entry to give an input wins, and unranked entries come last.
                inputs[lang] = dict(zip(keys, texts.inputs.texts, strict=True)) | inputs[lang]

    blocks = []
    with ThreadPoolExecutor() as pool:  # zlib releases the GIL
        for lang in filter(columns.get, board.languages):
            facts, content = _block(lang, inputs[lang], columns[lang], disclosure)
            blocks.append((facts, pool.submit(zlib.compress, content, 1)))
    return [{**facts, "data": base64.b64encode(packed.result()).decode()} for facts, packed in blocks]


def _block(
    lang: str, inputs: dict[int, str], columns: list[_Column], disclosure: Disclosure
) -> tuple[dict[str, Any], bytes]:
    """What the page knows of a language before it is unpacked, and the content to pack."""
    # By input, then by entry: rewrites of one sentence are alike, and compress well together.
    keys = np.array(sorted(inputs), "u8")
    outputs = np.full((len(keys), len(columns)), None)
    scores = np.zeros((*outputs.shape, len(columns[0].result.scores.columns)))
    kinds = [kind for kind in columns[0].errors if all(kind in column.errors for column in columns)]
    errors: dict[str, list[list[int]]] = {kind: [] for kind in kinds}
    for index, column in enumerate(columns):
        rows = column.result.rows[lang]
        places = np.searchsorted(keys, rows.keys)
        outputs[places, index], scores[places, index] = column.outputs, rows.scores.T
        for kind in kinds:
            errors[kind].append(places[column.errors[kind]].tolist())

    # Thousandths, unless a metric's figures are too large for that.
    largest = np.abs(scores).max(axis=(0, 1)).clip(min=1)
    scales = np.minimum(1000, _LARGEST_STORED / largest)
    shown = [inputs[key] for key in keys.tolist()]
    texts = {
        "inputs": shown,
        "references": [disclosure.references(columns[0].result, Row(text, lang)) for text in shown],
        "outputs": outputs.tolist(),
        "errors": errors,
    }
    facts = {
        "lang": lang,
        "rows": len(keys),
        "systems": [column.name for column in columns],
        "scales": scales.tolist(),
        "errors": {kind: [round(column.errors[kind].mean(), 4) for column in columns] for kind in kinds},
    }
    packed_scores = (scores * scales).round().astype("<i2").tobytes()
    return facts, packed_scores + json.dumps(texts, ensure_ascii=False).encode(errors="replace")
