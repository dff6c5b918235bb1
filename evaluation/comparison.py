"""Submissions against a baseline on the rows they share: how large each difference is, whether it is more than
chance, and which metric causes it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from evaluation import statistics
from evaluation.board.disclosure import Disclosure
from evaluation.board.entries import language_groups, scores_to_resample
from evaluation.board.examples import Output, quote_output
from evaluation.board.ranking import Groups, choose_rankings, in_order
from evaluation.board.results import Result
from evaluation.board.selection import ScoreRequest, scored_alike
from evaluation.board.texts import TextReader
from evaluation.board.variants import entry_labels
from evaluation.scoring.marks import PARTIAL
from evaluation.scoring.signature import Signature
from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.privacy import public
from toolkit.results.folder import locate
from toolkit.runtime import Runtime
from toolkit.sources.editions import use_edition
from toolkit.task.edition import Edition
from toolkit.task.languages import check_language
from toolkit.task.rows import Row


@dataclass
class Difference:
    """J of A less J of B, in one language or as a mean of several."""

    n: int
    a: float
    b: float
    difference: float
    low: float
    high: float
    p: float
    p_holm: float  # corrected for the number of systems that are compared with B
    parts: dict[str, float]  # what each factor of J adds to the difference
    metrics: dict[str, float]  # each metric's own difference
    wins: int
    ties: int
    losses: int

    @property
    def is_significant(self) -> bool:
        return self.p_holm < statistics.ALPHA


@dataclass
class ComparedRow:
    lang: str
    input: str
    references: list[str]
    difference: float
    a: Output
    b: Output


@dataclass
class Comparison:
    a: str
    b: str
    protocol: str
    signature: str
    marks: dict[str, list[str]]  # of "a" and of "b"
    languages: dict[str, Difference]
    averages: dict[str, Difference]  # only those in which both are complete
    rows: list[ComparedRow]  # those that differ most

    @property
    def differences(self) -> dict[str, Difference]:
        return self.languages | self.averages

    def report(self) -> dict[str, Any]:
        """The object that `toolkit compare --json` prints."""
        return {"format": 1, **asdict(self)}


class _Paired(NamedTuple):
    """The rows that two results share in one language."""

    in_a: np.ndarray  # their places among each result's row scores
    in_b: np.ndarray
    a: np.ndarray  # their scores, by metric and row
    b: np.ndarray
    resampled: statistics.Resampled  # the difference in J


def compare(a: str | Path, b: str | Path, **options: Any) -> Comparison:
    """Compare A with B. The options are those of `compare_all`."""
    return compare_all([a], b, **options)[0]


def compare_all(
    systems: Sequence[str | Path],
    baseline: str | Path,
    *,
    protocol: str | Path | None = None,
    split: str | None = None,
    references: str | Path | None = None,
    reference_free: bool = False,
    languages: Sequence[str] = (),
    top: int = 5,
    private_references: bool = False,
    edition: Edition | str | Path | None = None,
    seed: int = 0,
    runtime: Runtime | None = None,
) -> list[Comparison]:
    """Compare result folders, tables, zips or names under `submissions/`, scoring them first if need be.

    The `top` rows that differ most are quoted, with references that are not public only if `private_references`.
    """
    languages = [check_language(lang) for lang in languages]
    only = languages[0] if len(languages) == 1 else None  # also the language of a file that names none
    with use_edition(edition):
        request = ScoreRequest(protocol, split, references, reference_free, only, runtime)
        results = scored_alike(_each_once(locate(*systems, baseline)), request)
        groups = language_groups(results[-1])
    *others, base = results
    *names, base_name = entry_labels([[result] for result in results])
    disclosure = Disclosure([results], private_references or None) if top else None
    resamples = statistics.resamples_for(len(others))

    comparisons = []
    for name, result in zip(names, others, strict=True):
        pairs = _pair(result, base, in_order(result.rows.keys() & base.rows.keys(), groups), seed, resamples)
        if not pairs:
            raise ToolkitError(
                f"{name} and {base_name} have no scored rows in common. Run both on the same rows."
            )
        if absent := [lang for lang in languages if lang not in pairs]:
            raise unknown(f"language of both {name} and {base_name}:", absent[0], pairs)
        pairs = {lang: pair for lang, pair in pairs.items() if lang in languages or not languages}
        signature = base.scores.signature
        comparison = Comparison(
            a=name,
            b=base_name,
            protocol=signature.protocol,
            signature=public(str(signature)),
            marks={"a": result.marks, "b": base.marks},
            languages={lang: _difference([pair], signature) for lang, pair in pairs.items()},
            averages={
                average: _difference([pairs[lang] for lang in group], signature)
                for average, group in _averages(result, base, languages, groups).items()
                if pairs.keys() >= set(group)
            },
            rows=_examples(result, base, pairs, top, disclosure) if disclosure else [],
        )
        comparisons.append(comparison)
    _correct_p_values(comparisons)
    return comparisons


def _each_once(paths: Sequence[Path]) -> list[Path]:
    """A pattern such as `dev/*` names the baseline too, and each repeat would weigh on Holm's correction."""
    *systems, baseline = paths
    others = {path.resolve(): path for path in systems if path.resolve() != baseline.resolve()}
    return [*(others.values() or [baseline]), baseline]


def _pair(a: Result, b: Result, languages: Sequence[str], seed: int, resamples: int) -> dict[str, _Paired]:
    pairs = {}
    for lang in languages:
        _, in_a, in_b = np.intersect1d(a.rows[lang].keys, b.rows[lang].keys, return_indices=True)
        if len(in_a):
            scores_a = scores_to_resample(a, a.rows[lang].scores[:, in_a])
            scores_b = scores_to_resample(b, b.rows[lang].scores[:, in_b])
            resampled = statistics.resample(scores_a[-1] - scores_b[-1], lang, seed, resamples)
            pairs[lang] = _Paired(in_a, in_b, scores_a, scores_b, resampled)
    return pairs


def _averages(a: Result, b: Result, chosen: Sequence[str], groups: Groups) -> dict[str, tuple[str, ...]]:
    """The averages in which both are complete. Two partial runs get no mean of what they happen to have."""
    rankings = dict(choose_rankings(chosen or a.scores.languages.keys() | b.scores.languages.keys(), groups))
    if PARTIAL in a.marks and PARTIAL in b.marks and not chosen:
        rankings = {name: group for name, group in rankings.items() if name in groups}
    return {
        name: group
        for name, group in rankings.items()
        if None not in (a.scores.average(group), b.scores.average(group))
    }


def _difference(languages: Sequence[_Paired], signature: Signature) -> Difference:
    resampled = statistics.average([pair.resampled for pair in languages])
    gaps = np.concatenate([pair.a[-1] - pair.b[-1] for pair in languages])
    wins, losses = int((gaps > statistics.TIE).sum()), int((gaps < -statistics.TIE).sum())
    low, high = (resampled.mean + resampled.margins()).tolist()
    metrics = np.mean([(pair.a - pair.b).mean(axis=1) for pair in languages], axis=0)
    parts = np.mean([_parts(pair, signature) for pair in languages], axis=0)
    p = float(resampled.p_value())
    return Difference(
        n=len(gaps),
        a=fmean(pair.a[-1].mean() for pair in languages),
        b=fmean(pair.b[-1].mean() for pair in languages),
        difference=float(resampled.mean),
        low=low,
        high=high,
        p=p,
        p_holm=p,
        parts=dict(zip(dict.fromkeys(signature.factors), parts.tolist(), strict=True)),
        metrics=dict(zip(signature.metrics, metrics[:-1].tolist(), strict=True)),
        wins=wins,
        ties=len(gaps) - wins - losses,
        losses=losses,
    )


def _parts(pair: _Paired, signature: Signature) -> np.ndarray:
    columns = [signature.columns.index(column) for column in dict.fromkeys([*signature.factors, "j"])]
    a, b = pair.a[columns], pair.b[columns]
    if signature.product_of_means:
        a, b = a.mean(axis=1, keepdims=True), b.mean(axis=1, keepdims=True)
    return explain(a, b).mean(axis=1)


def explain(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Split each row's difference in J among its factors, by their Shapley values in the product.

    `a` and `b` hold each factor's row scores, and then J's. A factor's value is its own change times the mean
    product of the others on the straight path from `b` to `a`, which Gaussian quadrature gives exactly.
    """
    changes = a[:-1] - b[:-1]
    parts = np.zeros_like(changes)
    for node, weight in zip(*np.polynomial.legendre.leggauss(len(changes)), strict=True):
        on_the_path = b[:-1] + changes * (node + 1) / 2
        for factor, change in enumerate(changes):
            parts[factor] += weight / 2 * change * np.delete(on_the_path, factor, axis=0).prod(axis=0)
    # With several references J is a mean of products, which leaves a small rest to share out.
    return parts + (a[-1] - b[-1] - parts.sum(axis=0)) / len(parts)


def _correct_p_values(comparisons: Sequence[Comparison]) -> None:
    """The systems in one language, or in one average, are a family for Holm's correction."""
    for column in {column for comparison in comparisons for column in comparison.differences}:
        family = [one.differences[column] for one in comparisons if column in one.differences]
        for found, p in zip(family, statistics.holm([found.p for found in family]).tolist(), strict=True):
            found.p_holm = p


def _examples(
    a: Result, b: Result, pairs: dict[str, _Paired], top: int, disclosure: Disclosure
) -> list[ComparedRow]:
    widest = []
    for lang, pair in pairs.items():
        gaps = a.rows[lang].scores[-1, pair.in_a] - b.rows[lang].scores[-1, pair.in_b]
        for index in np.argsort(-np.abs(gaps), kind="stable")[:top]:
            if abs(gaps[index]) > statistics.TIE:
                widest.append((float(gaps[index]), lang, pair.in_a[index], pair.in_b[index]))
    if not (widest and a.has_table and b.has_table):
        return []
    reader = TextReader()
    texts_a, texts_b = reader.read(a), reader.read(b)
    examples = []
    for gap, lang, in_a, in_b in sorted(widest, key=lambda row: -abs(row[0]))[:top]:
        row = Row(texts_a[lang].inputs.texts[in_a], lang)
        output_a = quote_output(a, texts_a[lang], in_a, disclosure)
        output_b = quote_output(b, texts_b[lang], in_b, disclosure)
        examples.append(ComparedRow(lang, row.text, disclosure.references(a, row), gap, output_a, output_b))
    return examples
