"""Two submissions on the rows they share: how large the difference is, whether it is real, and its cause."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from evaluation import statistics
from evaluation.board.entries import choose_rankings, in_task_order
from evaluation.board.results import METRICS, Result, read_results
from evaluation.protocols import DEFAULT_PROTOCOL, PROTOCOLS, load_protocol
from evaluation.scoring.references import References
from evaluation.scoring.stored import summary_path
from toolkit.base.console import note
from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.privacy import public
from toolkit.results.folder import MANIFEST, Manifest, locate, result_folder
from toolkit.runtime import Runtime
from toolkit.task.rows import Row

FACTORS = METRICS[:3]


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
    parts: dict[str, float]  # what STA, SIM and FL each add to the difference
    wins: int
    ties: int
    losses: int


@dataclass
class Output:
    text: str
    scores: dict[str, float]
    spans: list[tuple[int, int, str]]  # xCOMET's errors: start, end and severity


@dataclass
class Example:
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
    rows: list[Example]  # those that differ most

    def report(self) -> dict[str, Any]:
        """The object that `toolkit compare --json` prints."""
        return {"format": 1, **asdict(self)}


def compare(
    a: str | Path,
    b: str | Path,
    *,
    protocol: str | Path | None = None,
    split: str | None = None,
    references: Path | None = None,
    languages: Sequence[str] = (),
    top: int = 5,
    seed: int = 0,
    runtime: Runtime | None = None,
) -> Comparison:
    """Compare result folders, tables, zips or names under `submissions/`, scoring them first if need be."""
    only = languages[0] if len(languages) == 1 else None  # also the language of a file that names none
    first, second = _scored(locate(a, b), protocol, split, references, lang=only, runtime=runtime)
    matches = {}
    for lang in in_task_order(first.rows.keys() & second.rows.keys()):
        _, ours, theirs = np.intersect1d(first.rows[lang].keys, second.rows[lang].keys, return_indices=True)
        if len(ours):
            matches[lang] = ours, theirs
    if not matches:
        raise ToolkitError(f"{a} and {b} have no scored rows in common. Run both on the same rows.")
    if absent := [lang for lang in languages if lang not in matches]:
        raise unknown("language of both submissions", absent[0], matches)
    matches = {lang: match for lang, match in matches.items() if not languages or lang in languages}

    series, resampled = {}, {}
    for lang, (ours, theirs) in matches.items():
        series[lang] = first.rows[lang].scores[:, ours], second.rows[lang].scores[:, theirs]
        resampled[lang] = statistics.resample(series[lang][0][-1] - series[lang][1][-1], lang, seed)

    def difference(group: Sequence[str]) -> Difference:
        return _difference([series[x] for x in group], statistics.average([resampled[x] for x in group]))

    whole = languages or not ({*first.scores.marks} & {*second.scores.marks} & {"partial"})
    covered = languages or first.scores.languages.keys() | second.scores.languages.keys()
    averages = {
        name: difference(group)
        for name, group in choose_rankings(covered)
        if (whole or name != "Mean")
        and None not in (first.scores.average(group), second.scores.average(group))
    }
    return Comparison(
        first.scores.name,
        second.scores.name,
        first.scores.protocol,
        public(str(first.scores.signature)),
        {"a": list(first.scores.marks), "b": list(second.scores.marks)},
        {lang: difference([lang]) for lang in matches},
        averages,
        _examples(first, second, matches, top),
    )


def explain(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Split each row's difference in J among STA, SIM and FL, by their Shapley values in the product."""
    parts = []
    for own, x, y in ((0, 1, 2), (1, 0, 2), (2, 0, 1)):
        others = (a[x] * a[y] + b[x] * b[y]) / 3 + (a[x] * b[y] + b[x] * a[y]) / 6
        parts.append((a[own] - b[own]) * others)
    # With several references J is a mean of products, which leaves a small rest to share out.
    return np.array(parts) + (a[-1] - b[-1] - sum(parts)) / 3


def _difference(series: list[tuple[np.ndarray, np.ndarray]], resampled: statistics.Resampled) -> Difference:
    gaps = np.concatenate([a[-1] - b[-1] for a, b in series])
    wins, losses = int((gaps > statistics.TIE).sum()), int((gaps < -statistics.TIE).sum())
    low, high = (resampled.mean + resampled.margins()).tolist()
    parts = np.mean([explain(a, b).mean(axis=1) for a, b in series], axis=0)
    return Difference(
        n=len(gaps),
        a=fmean(a[-1].mean() for a, _ in series),
        b=fmean(b[-1].mean() for _, b in series),
        difference=float(resampled.mean),
        low=low,
        high=high,
        p=float(resampled.p_value()),
        parts=dict(zip(FACTORS, parts.tolist(), strict=True)),
        wins=wins,
        ties=len(gaps) - wins - losses,
        losses=losses,
    )


def _examples(
    a: Result, b: Result, matches: dict[str, tuple[np.ndarray, np.ndarray]], top: int
) -> list[Example]:
    gaps = [
        (float(a.rows[lang].scores[-1, ours] - b.rows[lang].scores[-1, theirs]), lang, ours, theirs)
        for lang, match in matches.items()
        for ours, theirs in zip(*match, strict=True)
    ]
    widest = sorted((gap for gap in gaps if abs(gap[0]) > statistics.TIE), key=lambda gap: -abs(gap[0]))[:top]
    if not widest:
        return []
    (inputs, texts_a), texts_b, references = a.texts(), b.texts().outputs, a.references() or b.references()

    def output(result: Result, texts: dict[str, np.ndarray], lang: str, at: int) -> Output:
        rows = result.rows[lang]
        spans = [span.split(":") for span in rows.spans[at].split(",") if span]
        scores = dict(zip(METRICS, rows.scores[:, at].tolist(), strict=True))
        return Output(texts[lang][at], scores, [(int(start), int(end), kind) for start, end, kind in spans])

    examples = []
    for gap, lang, ours, theirs in widest:
        row = Row(inputs[lang][ours], lang)
        sides = output(a, texts_a, lang, ours), output(b, texts_b, lang, theirs)
        examples.append(Example(lang, row.text, references.get(row, []), gap, *sides))
    return examples


def _scored(
    paths: list[Path],
    protocol: str | Path | None,
    split: str | None,
    file: Path | None,
    **options: Any,
) -> list[Result]:
    """Both under one signature: a stored one if there is any, and official scores before others."""
    name = load_protocol(protocol).name if protocol else None
    ours, theirs = (
        {r.scores.signature: r for r in read_results(folder) if r.has_table} if folder else {}
        for folder in map(result_folder, paths)
    )
    pairs = [
        [result, theirs[signature]]
        for signature, result in ours.items()
        if signature in theirs
        and name in (None, result.scores.protocol)
        and split in (None, result.scores.split)
    ]
    pairs = [pair for pair in pairs if pair[0].rows and pair[1].rows]
    # A protocol file may have changed under its name, and only the scorer can tell.
    asked = (protocol and str(protocol) not in PROTOCOLS) or (
        options.get("runtime") or Runtime()
    ).precision != "auto"
    if pairs and not file and not asked:
        pairs.sort(key=lambda p: (p[0].scores.protocol != DEFAULT_PROTOCOL, "estimate" in p[0].scores.marks))
        if len(pairs) > 1:
            note(f"They share {len(pairs)} signatures. Choose with --protocol, --split or --references.")
        return pairs[0]

    from evaluation import score_all

    if not (split or file) and (earlier := [*ours.values(), *theirs.values()]):
        references = _earlier_references(earlier)
        split, file = references.split, references.file
    used = {result.scores.protocol for result in [*ours.values(), *theirs.values()]}
    protocol = protocol or next((preset for preset in PROTOCOLS if preset in used), DEFAULT_PROTOCOL)
    results = []
    for outcome in score_all(paths, split=split, references=file, protocol=protocol, **options):
        if isinstance(outcome, ToolkitError):
            raise outcome
        folder, scores = outcome
        summary = summary_path(folder, scores.signature)
        results.append(Result(folder, Manifest.read(folder / MANIFEST), scores, summary))
    if results[0].scores.signature != results[1].scores.signature:
        raise ToolkitError("The two were run on different splits. Choose one with --split or --references.")
    return results


def _earlier_references(results: list[Result]) -> References:
    """The first that can still be had: a folder that has moved has lost the path to its own."""
    for result in results[:-1]:
        with suppress(ToolkitError):
            return result.load_references()
    return results[-1].load_references()
