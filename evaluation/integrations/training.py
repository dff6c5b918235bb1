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


class Reward:
    """A reward function for TRL. Unlike a closure, it can be sent to another process."""

    def __init__(self, scorer: "Scorer", lang: str | None, columns: Columns | None, metric: str) -> None:
        if metric not in (known := [*scorer.metrics, "j"]):
            raise unknown("metric", metric, known)
        self.scorer = scorer
        self.lang = lang
        self.columns = columns
        self.metric = metric
        self.__name__ = f"detoxification_{metric}"  # TRL logs the reward under this name

    def __call__(self, prompts: Sequence[Any], completions: Sequence[Any], **others: Any) -> list[float]:
        # TRL passes the data set's columns among other keywords.
        table = {
            name: cells
            for name, cells in others.items()
            if isinstance(cells, list) and len(cells) == len(completions) and name != "completion_ids"
        }
        requests = [_last_text(prompt, "user") for prompt in prompts]
        if "input" in parse_columns(self.columns or {}):
            table["prompt"] = requests
        else:
            table = _with_inputs(table, requests)
        outputs = [_last_text(completion, "assistant").strip() for completion in completions]
        return self.scorer(table, outputs, lang=self.lang, columns=self.columns)[self.metric].tolist()


def _with_inputs(table: dict[str, list[Any]], prompts: list[str]) -> dict[str, list[Any]]:
    """The table with one column of inputs: its own, or else the prompts."""
    candidates = [name for name in table if parse_name(name).kind in ("toxic", "input", "text")]
    kept = {name: cells for name, cells in table.items() if name not in candidates}
    inputs = {name: table[name] for name in candidates if _holds_inputs(name, table[name], prompts)}
    return kept | (inputs or {"toxic_sentence": prompts})


def _holds_inputs(name: str, cells: list[Any], prompts: list[str]) -> bool:
    """A column such as `source` may just say where a row is from, so the prompts must quote its texts."""
    if not all(isinstance(cell, str) for cell in cells):
        return False
    return parse_name(name).kind == "toxic" or any(
        cell.strip() in prompt for cell, prompt in zip(cells, prompts, strict=True)
    )


def _last_text(turns: Any, role: str) -> str:
    """A text as it is, or the content of a role's last message in a conversation."""
    if isinstance(turns, str):
        return turns
    own = [turn for turn in turns if turn.get("role", role) == role]
    content = (own[-1].get("content") if own else None) or ""
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)
