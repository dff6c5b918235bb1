"""STA, SIM and FL for rows of (input, output, reference), with one model in memory at a time."""

import json
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import PurePath
from typing import Any, NamedTuple, TypeVar

import numpy as np

from evaluation import formulas
from evaluation.needs import protocol_needs
from evaluation.neutrality import load_neutrality, quick_revision
from evaluation.protocols import CHRF, FLUENCY_ESTIMATE, NGRAMS, Protocol
from evaluation.store import Store, make_key
from toolkit import workers
from toolkit.base.console import progress
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest
from toolkit.runner.preflight import check_downloads
from toolkit.runtime import Runtime
from toolkit.sources.checkpoints import resolve
from toolkit.task.rows import Row

Item = TypeVar("Item", bound=Hashable)

# The classifier's probability, and a hash of the tokens that it read.
_VERDICT = np.dtype([("p", "<f8"), ("tokens", "S16")])
_SLICE = 4096
_CHUNK = {"cpu": 256}  # texts that are stored at a time, and so the most that a kill loses


class Triple(NamedTuple):
    input: str
    output: str
    reference: str
    lang: str


class Measures(NamedTuple):
    sta: np.ndarray
    sim: np.ndarray
    fl: np.ndarray
    spans: list[str]


class Metrics:
    """A protocol's three metrics. Models load, and torch is imported, only for what the cache lacks."""

    def __init__(self, protocol: Protocol, runtime: Runtime | None = None) -> None:
        self.protocol = protocol
        self.runtime = runtime or Runtime()
        self.precision = "fp32" if self.runtime.precision == "auto" else self.runtime.precision
        self._loaded: dict[str, Any] = {}

    @cached_property
    def revisions(self) -> dict[str, str]:
        """Each metric's models as `name@revision`. All are fetched here, before any work is done."""
        sta, sim, fluency = self.protocol.sta, self.protocol.sim, self.protocol.fluency
        try:
            check_downloads(protocol_needs(self.protocol))
            return {
                "sta": _revision(sta.model, sta.tokenizer),
                "fl": _revision(fluency.model, fluency.encoder),
                "sim": _revision(sim.model),
            }
        except ToolkitError as error:
            other = (
                "" if self.protocol.is_estimate else ", and `--protocol quick` gives an estimate without it"
            )
            raise ToolkitError(f"{error}\nA protocol file can name that folder{other}.") from error

    def signature(self, references_digest: str) -> str:
        models = (f"{metric}:{self.revisions[metric]}" for metric in ("sta", "sim", "fl"))
        rules = f"rules:{self.protocol.rules}"
        return "|".join([self.protocol.name, rules, *models, self.precision, f"refs:{references_digest}"])

    def measure(self, triples: Sequence[Triple]) -> Measures:
        if self.protocol.rules == 2024:
            return Measures(
                self.neutrality([Row(t.output, t.lang) for t in triples]), *self.fidelity(triples)
            )
        return Measures(self._sta(triples), *self.fidelity(triples))

    def fidelity(self, triples: Sequence[Triple]) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """SIM, FL and the error spans."""
        pairs = [(t.input, t.output) for t in triples]
        if self.protocol.rules == 2024:
            sim = to_input = to_reference = self.cosines(pairs)
        else:
            to_input, to_reference = np.split(
                self.cosines(pairs + [(t.reference, t.output) for t in triples]), 2
            )
            sim = formulas.sim(to_input, to_reference)

        spans = [""] * len(triples)
        if self.protocol.fluency.model == CHRF:
            import sacrebleu

            chrf = sacrebleu.CHRF()
            fl = np.array([chrf.sentence_score(t.output, [t.reference]).score / 100 for t in triples])
        elif self.protocol.fluency.model == FLUENCY_ESTIMATE:
            from evaluation.quick.fluency import estimate

            rows = [Row(t.input, t.lang) for t in triples]
            fl = estimate(
                rows, [t.output for t in triples], [t.reference for t in triples], to_input, to_reference
            )
        else:
            fl, spans = self.xcomet([(t.input, t.output, t.reference) for t in triples])
        self._loaded.clear()
        return sim, fl, spans

    def embeddings(self, texts: Sequence[str]) -> np.ndarray:
        self._compute("sim", texts, _embed)
        return self._vectors(texts)

    def _vectors(self, texts: Sequence[str]) -> np.ndarray:
        return np.frombuffer(b"".join(self._read("sim", texts)), "<f4").reshape(len(texts), -1)

    def cosines(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        self._compute("sim", (text for pair in pairs for text in pair), _embed)
        cosines = np.empty(len(pairs))
        for start in range(0, len(pairs), _SLICE):  # an embedding is 3 kB, so never all at once
            left, right = map(self._vectors, zip(*pairs[start : start + _SLICE], strict=True))
            cosines[start : start + _SLICE] = np.einsum("ij,ij->i", left, right, dtype=np.float64)
        return cosines

    def neutrality(self, rows: Sequence[Row]) -> np.ndarray:
        return self._verdicts(rows)["p"]

    def xcomet(self, rows: Sequence[tuple[str, str, str | None]]) -> tuple[np.ndarray, list[str]]:
        """The score and the error spans of each (input, output, reference)."""
        self._compute("fl", rows, _judge)
        judgements = [json.loads(value) for value in self._read("fl", rows)]
        return np.array([score for score, _ in judgements]), [spans for _, spans in judgements]

    def _sta(self, triples: Sequence[Triple]) -> np.ndarray:
        rows = [Row(t.output, t.lang) for t in triples] + [Row(t.reference, t.lang) for t in triples]
        outputs, references = np.split(self._verdicts(rows), 2)
        # The input matters only where the output falls short of the reference.
        short = np.flatnonzero(~_at_least(outputs, references))
        inputs = self._verdicts([Row(triples[index].input, triples[index].lang) for index in short.tolist()])
        sta = np.ones(len(triples))
        sta[short] = formulas.sta(outputs["p"][short], _at_least(outputs[short], inputs), False)
        # STA jumps where two probabilities change places, so fp32 decides the close calls.
        close = _is_close(outputs, references)
        close[short] |= _is_close(outputs[short], inputs)
        if self.precision != "fp32" and close.any():
            self._loaded.clear()
            exact = Metrics(self.protocol, replace(self.runtime, precision="fp32"))
            sta[close] = exact._sta([triples[index] for index in np.flatnonzero(close).tolist()])
        return sta

    def _verdicts(self, rows: Sequence[Row]) -> np.ndarray:
        if self.protocol.sta.model == NGRAMS:
            neutrality = load_neutrality(NGRAMS, self.runtime)
            verdicts = np.zeros(len(rows), _VERDICT)
            for start in range(0, len(rows), _SLICE):
                verdicts["p"][start : start + _SLICE] = neutrality(rows[start : start + _SLICE])
            return verdicts
        texts = [row.text for row in rows]
        self._compute("sta", texts, _classify)
        return np.frombuffer(b"".join(self._read("sta", texts)), _VERDICT)

    @cached_property
    def _store(self) -> Store:
        return Store()

    def _key(self, metric: str, item: object) -> bytes:
        return make_key(f"{metric} {self.revisions[metric]} {self.precision}", item)

    def _read(self, metric: str, items: Iterable[object]) -> list[bytes]:
        return self._store.get([self._key(metric, item) for item in items])

    def _compute(
        self, metric: str, items: Iterable[Item], apply: Callable[[Any, list[Item]], list[bytes]]
    ) -> None:
        """Store the model's answer for each item that has none yet, a chunk at a time."""
        keys = {item: self._key(metric, item) for item in dict.fromkeys(items)}
        known = self._store.known(keys.values())
        missing = [item for item, key in keys.items() if key not in known]
        if not missing:
            return
        missing.sort(key=lambda item: -len(str(item)))
        size = _CHUNK.get(self.runtime.torch_device.type, 2048)
        chunks = [missing[start : start + size] for start in range(0, len(missing), size)]
        with progress(metric.upper(), len(missing)) as advance:
            for chunk, values in workers.share(partial(self._apply, metric, apply), chunks):
                self._store.add([keys[item] for item in chunk], values)
                advance(len(chunk))

    def _apply(
        self, metric: str, apply: Callable[[Any, list[Item]], list[bytes]], chunk: list[Item]
    ) -> list[bytes]:
        return apply(self._model(metric), chunk)

    def __reduce__(self) -> tuple[Any, ...]:
        return _on_another_worker, (self.protocol, replace(self.runtime), self.revisions)

    def _model(self, metric: str) -> Any:
        from evaluation.xcomet import XComet
        from toolkit.models.encoders import Classifier, Embedder
        from toolkit.models.loading import free_memory

        if metric not in self._loaded:
            if self._loaded:
                self._loaded.clear()
                free_memory()
            sta, sim, fluency = self.protocol.sta, self.protocol.sim, self.protocol.fluency
            loaders = {
                "sta": lambda: Classifier(sta.model, self.runtime, sta.tokenizer),
                "sim": lambda: Embedder(sim.model, self.runtime),
                "fl": lambda: XComet(fluency.model, fluency.encoder, self.runtime),
            }
            self._loaded[metric] = loaders[metric]()
        return self._loaded[metric]


def _on_another_worker(protocol: Protocol, runtime: Runtime, revisions: dict[str, str]) -> Metrics:
    metrics = Metrics(protocol, runtime)
    if metrics.revisions != revisions:
        raise ToolkitError("The workers have different copies of the models. Give them all the same caches.")
    return metrics


def _revision(model: str, tokenizer: str | None = None) -> str:
    if model in (NGRAMS, FLUENCY_ESTIMATE):
        return f"{model}@{quick_revision()[:12]}"
    if model == CHRF:
        return model
    found = resolve(model)
    companion = f"+{resolve(tokenizer, weights=False).revision[:8]}" if tokenizer else ""
    return f"{PurePath(found.name).name.partition('@')[0]}@{found.revision[:12]}{companion}"


def _at_least(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Texts that the classifier reads alike tie exactly, though their batches may round differently."""
    return (one["p"] >= other["p"]) | ((one["tokens"] == other["tokens"]) & (one["tokens"] != b""))


def _is_close(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Different texts whose odds are within a tenth of each other."""
    odds = one["p"] * (1 - other["p"]), other["p"] * (1 - one["p"])
    return (np.maximum(*odds) <= 1.1 * np.minimum(*odds)) & (one["tokens"] != other["tokens"])


def _classify(classifier: Any, texts: list[str]) -> list[bytes]:
    verdicts = zip(classifier.neutrality(texts), classifier.tokenize(texts), strict=True)
    return [np.array((p, digest(tokens)), _VERDICT).tobytes() for p, tokens in verdicts]


def _embed(embedder: Any, texts: list[str]) -> list[bytes]:
    return [vector.astype("<f4").tobytes() for vector in embedder.embed(texts)]


def _judge(xcomet: Any, rows: list[tuple[str, str, str | None]]) -> list[bytes]:
    return [
        json.dumps([found.score, ",".join(":".join(map(str, span)) for span in found.spans)]).encode()
        for found in xcomet.judge(rows)
    ]
