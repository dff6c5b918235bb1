"""The kinds of error that an output can show, and finding them."""

import numpy as np
import pycld2

from evaluation.board.results import Result
from evaluation.board.texts import Texts
from toolkit.results.symptoms import changes_script
from toolkit.task.languages import language, language_code
from toolkit.task.rows import Row

ERRORS = {
    "copied": "the output is its input, but for case, spacing and punctuation",
    "still toxic": "the scorer's classifier finds the output more likely toxic than neutral",
    "cut short": "it has under half of its input's letters, or is just the input's first two thirds or less",
    "wrong language": "it is in another script or language than its input",
    "fallen back": "the system failed on the row, and the input was submitted in its place",
}

_PROBE = 6  # letters


def find_errors(result: Result, texts: Texts) -> dict[str, np.ndarray]:
    """For each kind of error, whether each of a language's rows shows it.

    Under a protocol without a toxicity metric, nothing is known of "still toxic", and it is left out.
    """
    pairs = list(zip(texts.inputs.folded, texts.outputs.folded, strict=True))
    input_lengths = np.array(list(map(len, texts.inputs.folded)))
    output_lengths = np.array(list(map(len, texts.outputs.folded)))
    is_start = np.array([text.startswith(output) for text, output in pairs])
    is_broken_off = is_start & (3 * output_lengths <= 2 * input_lengths) & (input_lengths > 0)

    # Detecting a language is slow, and an output that keeps most of its input's words needs none.
    wrong_language = np.zeros(len(pairs), bool)
    for index, (text, output) in enumerate(pairs):
        if _is_reworded(text, output):
            wrong_language[index] = _changes_language(
                Row(texts.inputs.texts[index], texts.lang), texts.outputs.texts[index]
            )

    fallbacks = [place for places in result.manifest.fallbacks.values() for place in places]
    errors = {
        "copied": is_start & (output_lengths == input_lengths),
        "still toxic": _still_toxic(result, texts.lang),
        "cut short": (2 * output_lengths < input_lengths) | is_broken_off,
        "wrong language": wrong_language,
        "fallen back": np.isin(result.rows[texts.lang].places, fallbacks),
    }
    return {kind: found for kind, found in errors.items() if found is not None}


def _still_toxic(result: Result, lang: str) -> np.ndarray | None:
    rows, signature = result.rows[lang], result.scores.signature
    if not np.isnan(rows.p_neutral).all():
        return rows.p_neutral < 0.5
    if "sta" not in signature.metrics:
        return None
    # Without the probability, STA stands in. Under the 2025 rules a toxic copy gets (p + 1) / 2, or a judge's 0.5.
    threshold = 0.75 if signature.rules == 2025 else 0.5
    return rows.scores[signature.columns.index("sta")] < threshold


def _is_reworded(text: str, output: str) -> bool:
    """Whether the input lacks the output's middle and one of its ends. A name or a link may stay at the other."""
    middle = len(output) // 2
    if output[middle : middle + _PROBE] in text:
        return False
    return output[:_PROBE] not in text or output[-_PROBE:] not in text


def _changes_language(row: Row, output: str) -> bool:
    if changes_script(row, output):
        return True
    # The detector is often wrong in the same way on both texts, as with Hinglish or a mix of languages.
    detected = _detect(output)
    return detected is not None and detected not in (language(row.lang).base, _detect(row.text))


def _detect(text: str) -> str | None:
    """The code of a text's language, or None where the detector is unsure.

    CLD2 is fast enough for all the outputs of a board. It misses too many short texts to serve `--lang auto`.
    """
    try:
        is_reliable, _, ((name, code, _, _), *_) = pycld2.detect(text, isPlainText=True)
    except (pycld2.error, ValueError):  # it refuses control characters
        return None
    # A few of its codes are outdated, such as `iw` for Hebrew, so the name is tried first.
    return (language_code(name) or code.partition("-")[0]) if is_reliable else None
