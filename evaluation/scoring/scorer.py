"""Scoring texts in memory under a protocol. `toolkit score` goes through this too."""

import threading
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from pydantic import ConfigDict

from evaluation.integrations import training
from evaluation.metrics import Detailed, Metric, ModelPool, Triple
from evaluation.metrics.models import ModelUnavailable
from evaluation.protocols import Protocol, load_protocol
from evaluation.scoring import marks
from evaluation.scoring.references import References
from evaluation.scoring.signature import Signature
from evaluation.scoring.stored import DIGITS, Summary, summarise
from evaluation.scoring.texts import as_table
from toolkit.base.errors import ToolkitError
from toolkit.runner.preflight import check_downloads
from toolkit.runtime import Runtime
from toolkit.sources.editions import use_edition
from toolkit.system import Need
from toolkit.tables import Columns
from toolkit.task.edition import Edition
from toolkit.task.languages import language
from toolkit.task.rows import Row

# An array for each metric and for "j", and the details "p_neutral" and "spans".
Values = dict[str, np.ndarray]

_NO_REFERENCE: Sequence[str | None] = (None,)


class TextScores(Summary):
    """What a Scorer found. Each column is an array with a value for each row, as `found.j` or `found["j"]`."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    rows: Values

    def __getitem__(self, column: str) -> np.ndarray:
        return self.rows[column]

    def __getattr__(self, column: str) -> np.ndarray:
        if column not in vars(self).get("rows", ()):
            raise AttributeError(f"These scores have no column {column!r}.")
        return self.rows[column]

    def means(self) -> dict[str, float]:
        """Each column's mean over the languages, and each language's J as `j_en` if there are several."""
        if not self.languages:
            raise ToolkitError("No rows were scored, so there are no means.")
        means = {name: fmean(one[name] for one in self.languages.values()) for name in self.columns}
        if len(self.languages) > 1:
            means |= {f"j_{lang}": one["j"] for lang, one in self.languages.items()}
        return means


class Scorer:
    """Scores lists, data frames and `datasets` splits, from any thread. It writes no result folder.

    Models stay loaded while memory allows, or one at a time without `keep_loaded`. With `cache=False`,
    their outputs are kept only as long as the scorer is.
    """

    def __init__(
        self,
        protocol: Protocol | str | Path | None = None,
        runtime: Runtime | None = None,
        *,
        edition: Edition | str | Path | None = None,
        keep_loaded: bool = True,
        cache: bool = True,
    ) -> None:
        with use_edition(edition) as self.edition:
            self.protocol = load_protocol(protocol)
        self.runtime = runtime or Runtime()
        self.pool = ModelPool(self.runtime, keep_loaded=keep_loaded, cache=cache)
        # By column. Each kind has methods of its own, such as `neutrality` and `cosines`.
        self.metrics: dict[str, Any] = self.protocol.build(self.pool)
        self._lock = threading.RLock()

    def __call__(
        self,
        inputs: Any,
        outputs: Any = None,
        references: Any = None,
        lang: Any = None,
        *,
        columns: Columns | None = None,
    ) -> TextScores:
        """Score each output. An empty one scores 0.

        `references` has a text or a list for each row, and `lang` is one code or one for each row.
        `inputs` may be a whole table, which supplies whatever else is not given; `columns` is as --columns.
        """
        table = as_table(inputs, outputs, references, lang, columns)
        known = table.references or [[] for _ in table.rows]
        values = self.score_rows(table.rows, table.outputs or [""] * len(table.rows), known)
        values["lang"] = np.array([row.lang for row in table.rows], str)
        signature = self.signature(References.as_given(table))
        languages = summarise(values, signature, complete=set(values["lang"].tolist()))
        return TextScores(
            signature=signature,
            columns=signature.columns,
            languages={lang: languages[lang] for lang in self.edition.in_order(languages)},
            groups=self.edition.groups,
            marks=self.marks(languages) + ([] if all(known) else [marks.REFERENCE_FREE]),
            rows=values,
        )

    def compute_metrics(
        self,
        tokenizer: Any,
        inputs: Any,
        references: Any = None,
        lang: Any = None,
        *,
        columns: Columns | None = None,
    ) -> Callable[[Any], dict[str, float]]:
        """The `compute_metrics` of a Seq2SeqTrainer. `inputs` are the evaluation set's texts or table, in order.

        Without references, the set's labels are decoded and serve as such.
        """
        return training.compute_metrics(self, tokenizer, inputs, references, lang, columns)

    def reward(
        self, lang: str | None = None, *, columns: Columns | None = None, metric: str = "j"
    ) -> Callable[..., list[float]]:
        """A reward function for TRL. Inputs, references and languages come from the data set's columns.

        Where no column holds the inputs, the prompts are taken for them.
        """
        return training.Reward(self, lang, columns, metric)

    def needs(self) -> list[Need]:
        needs = (
            need for metric in self.metrics.values() for model in metric.models() for need in model.needs()
        )
        return [need for need in dict.fromkeys(needs) if need.name]

    @cached_property
    def revisions(self) -> dict[str, str]:
        """Each metric's revision. All models are fetched here, before any work is done."""
        try:
            check_downloads(self.needs())
            return {column: metric.revision() for column, metric in self.metrics.items()}
        except ToolkitError as error:
            other = "" if self.is_estimate else ", and `--protocol quick` gives an estimate without it"
            raise ModelUnavailable(f"{error}\nA protocol file can name that folder{other}.") from error

    @property
    def is_estimate(self) -> bool:
        return any(metric.is_estimate for metric in self.metrics.values())

    def signature(self, references: References) -> Signature:
        return Signature(
            protocol=self.protocol.name,
            rules=self.protocol.rules,
            metrics=self.revisions,
            factors=tuple(sorted(self.protocol.factors, key=list(self.metrics).index)),
            precision=self.pool.precision,
            references=None if references.are_absent else references.digest,
            inputs=references.digest if references.are_absent else None,
        )

    def marks(self, languages: Collection[str]) -> list[str]:
        """The marks that follow from the protocol."""
        found = [marks.ESTIMATE] if self.is_estimate else []
        found += [mark for metric in self.metrics.values() for mark in metric.marks(languages)]
        return list(dict.fromkeys(found))

    def refusal(self, lang: str) -> str | None:
        """Why the language cannot be scored, or None if it can."""
        for column, metric in self.metrics.items():
            if not metric.supports(lang):
                return f"The metric {column} of {self.protocol.name} cannot score {language(lang).name} ({lang})."
        return None

    def score_rows(
        self, rows: Sequence[Row], outputs: Sequence[str], references: Sequence[Sequence[str]]
    ) -> Values:
        """Each row's scores. With several references, they are the means of the scores against each."""
        triples = [
            Triple(row.text, output, reference, row.lang)
            for row, output, own in zip(rows, outputs, references, strict=True)
            for reference in own or _NO_REFERENCE
        ]
        measured = self.measure(triples)
        counts = np.array([len(own) or 1 for own in references], int)
        starts = counts.cumsum() - counts
        values = {"spans": measured.pop("spans")[starts]}
        for column, figures in measured.items():
            values[column] = (np.add.reduceat(figures, starts) / counts).round(DIGITS)
        return values

    def measure(self, triples: Sequence[Triple], columns: Collection[str] | None = None) -> Values:
        """Each triple's values, for all metrics or some. There is a "j" if all its factors are among them."""
        distinct = [triple for triple in dict.fromkeys(triples) if triple.output.strip()]
        for lang in {triple.lang for triple in distinct}:
            if refusal := self.refusal(lang):
                raise ToolkitError(f"{refusal} Leave out its rows, or choose another protocol.")
        # The last place is for empty outputs.
        size = len(distinct) + 1
        values = {column: np.zeros(size) for column in columns or self.metrics}
        details = {"p_neutral": np.full(size, np.nan), "spans": np.full(size, "", object)}
        if distinct:
            for column, found in self._run_metrics(list(values), distinct).items():
                values[column][:-1] = found.values
                for name, cells in details.items():
                    if getattr(found, name) is not None:
                        cells[:-1] = getattr(found, name)
        if values.keys() >= set(self.protocol.factors):
            values["j"] = np.prod([values[factor] for factor in self.protocol.factors], axis=0)
        places = {triple: place for place, triple in enumerate(distinct)}
        order = np.array([places.get(triple, -1) for triple in triples], int)
        return {name: cells[order] for name, cells in (values | details).items()}

    def _run_metrics(self, columns: list[str], triples: list[Triple]) -> dict[str, Detailed]:
        with self._lock:
            _ = self.revisions  # a model that cannot be had shows before hours of work
            try:
                return {column: _run_metric(column, self.metrics[column], triples) for column in columns}
            finally:
                self.pool.release()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads its own models."""
        options: dict[str, Any] = {"keep_loaded": self.pool.keep_loaded, "cache": self.pool.persistent}
        runtime = Runtime(self.runtime.device, self.runtime.precision, self.runtime.seed)
        return partial(Scorer, edition=self.edition, **options), (self.protocol, runtime)


def _run_metric(column: str, metric: Metric, triples: list[Triple]) -> Detailed:
    if metric.needs_reference and any(triple.reference is None for triple in triples):
        raise ToolkitError(f"The metric {column} needs references. Give them, or choose another protocol.")
    try:
        found = metric.score(triples)
        detailed = found if isinstance(found, Detailed) else Detailed(found)
        values = np.asarray(detailed.values, float)
    except (ToolkitError, OSError):
        raise
    except Exception as error:  # a user's metric can raise anything
        raise ToolkitError(
            f"The metric {column} failed ({type(error).__name__}: {error}). TOOLKIT_DEBUG=1 shows where."
        ) from error
    if values.shape != (len(triples),):
        raise ToolkitError(
            f"The metric {column} gave {values.size:,} values for {len(triples):,} rows. Return one for each row."
        )
    if not np.isfinite(values).all():
        output = triples[int(np.argmin(np.isfinite(values)))].output
        raise ToolkitError(
            f"The metric {column} gave no number for the output {output[:60]!r}. Mend the metric."
        )
    return detailed._replace(values=values)
