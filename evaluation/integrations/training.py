"""The functions that training libraries call. None of those libraries is imported here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from evaluation.scoring.texts import as_table
from toolkit.base.errors import ToolkitError, unknown
from toolkit.tables import Columns, parse_columns
from toolkit.tables.names import parse_name

if TYPE_CHECKING:
    from evaluation.scoring.scorer import Scorer


def compute_metrics(
    scorer: "Scorer", tokenizer: Any, inputs: Any, references: Any, lang: Any, columns: Columns | None
) -> Callable[[Any], dict[str, float]]:
    table = as_table(inputs, references=references, lang=lang, columns=columns, has_outputs=False)

    def compute(prediction: Any) -> dict[str, float]:
        predictions, labels = prediction[0], prediction[1]
        outputs = _decode(tokenizer, predictions[0] if isinstance(predictions, tuple) else predictions)
        if len(outputs) != len(table.rows):
            raise ToolkitError(
                f"The trainer evaluated {len(outputs):,} rows, and compute_metrics was given {len(table.rows):,} "
                "inputs. Give it those of the evaluation set, in order."
            )
        from_labels = None if table.references or labels is None else _decode(tokenizer, labels)
        return scorer(replace(table, outputs=outputs), references=from_labels).means()

    return compute


def _decode(tokenizer: Any, token_ids: Any) -> list[str]:
    ids = np.asarray(token_ids)
    if ids.ndim != 2 or ids.dtype.kind not in "iu":
        raise ToolkitError(
            "The trainer's predictions are not generated texts. Use Seq2SeqTrainer with predict_with_generate=True."
        )
    # The trainer pads with -100, which is no token.
    rows = [row[row >= 0].tolist() for row in ids]
    return [text.strip() for text in tokenizer.batch_decode(rows, skip_special_tokens=True)]


def reward(
    scorer: "Scorer", lang: str | None, columns: Columns | None, metric: str
) -> Callable[..., list[float]]:
    if metric not in (known := [*scorer.metrics, "j"]):
        raise unknown("metric", metric, known)
    names_the_input = "input" in parse_columns(columns or {})

    def detoxification(prompts: Sequence[Any], completions: Sequence[Any], **others: Any) -> list[float]:
        # TRL passes the data set's columns among other keywords.
        table = {
            name: cells
            for name, cells in others.items()
            if isinstance(cells, list) and len(cells) == len(completions) and name != "completion_ids"
        }
        has_inputs = any(
            parse_name(name).kind in ("toxic", "input", "text") and isinstance(cells[0], str)
            for name, cells in table.items()
        )
        if names_the_input or not has_inputs:
            table["prompt" if names_the_input else "toxic_sentence"] = list(map(_last_text, prompts))
        outputs = [_last_text(completion).strip() for completion in completions]
        return scorer(table, outputs, lang=lang, columns=columns)[metric].tolist()

    detoxification.__name__ = f"detoxification_{metric}"  # TRL logs the reward under this name
    return detoxification


def _last_text(turns: Any) -> str:
    """A text as it is, or the content of a conversation's last message."""
    if isinstance(turns, str):
        return turns
    content = (turns[-1].get("content") if turns else None) or ""
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)
