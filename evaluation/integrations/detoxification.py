"""A module for `evaluate.load`, which copies this file and imports the copy."""

from typing import Any

import datasets
import evaluate

from evaluation.scoring.scorer import Scorer
from evaluation.scoring.texts import as_table

_USAGE = """
Args:
    predictions: the rewrites.
    sources: the toxic sentences.
    references: optional; a text or a list of texts for each row.
    lang: a language code, or one for each row. It can also be given once, to `evaluate.load`.
Returns:
    The mean of each metric and of J, `j_LANG` if there are several languages, `signature` and `marks`.
"""


class Detoxification(evaluate.Metric):
    def __init__(
        self, config_name: str | None = None, protocol: Any = None, lang: str | None = None, **options: Any
    ) -> None:
        super().__init__(config_name, **options)
        self.scorer = Scorer(protocol or config_name)
        self.lang = lang

    def _info(self) -> Any:
        text = datasets.Value("string")
        features = {"predictions": text, "sources": text, "references": datasets.List(text), "lang": text}
        return evaluate.MetricInfo(
            description="STA, SIM, FL and J, the scores of the PAN text detoxification task.",
            citation="",
            inputs_description=_USAGE,
            features=datasets.Features(features),
        )

    # evaluate drops an argument that is no feature, and fails without one that is. So these fill in the rest.

    def add_batch(self, *, predictions: Any, sources: Any, references: Any = None, lang: Any = None) -> None:
        """Add rows to those that `compute` will score."""
        table = as_table(sources, predictions, references, self.lang if lang is None else lang)
        super().add_batch(
            predictions=table.outputs,
            sources=[row.text for row in table.rows],
            references=[texts or [""] for texts in table.references or [[]] * len(table.rows)],
            lang=[row.lang for row in table.rows],
        )

    def add(self, *, prediction: Any, sources: str, reference: Any = None, lang: str | None = None) -> None:
        """Add one row."""
        self.add_batch(predictions=[prediction], sources=[sources], references=[reference], lang=lang)

    def compute(self, *, predictions: Any = None, **others: Any) -> dict[str, Any] | None:
        """Score these rows, and any that were added before."""
        if predictions is not None:
            self.add_batch(predictions=predictions, **others)
        return super().compute()

    def _compute(self, predictions: Any, sources: Any, references: Any, lang: Any) -> dict[str, Any]:
        found = self.scorer(sources, predictions, references, lang)
        return {**found.means(), "signature": str(found.signature), "marks": found.marks}
