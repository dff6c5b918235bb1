"""From the stored scores of one signature to a board's entries."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from evaluation import statistics
from evaluation.board.model import Board, Entry, Figure, Ranking
from evaluation.board.ranking import Groups, choose_rankings
from evaluation.board.results import Result, RowScores
from evaluation.board.variants import entry_labels, fold_seeds, repeats_a_training
from evaluation.scoring.marks import ESTIMATE, MODEL_WRITTEN, PARTIAL, REFERENCE_FREE
from toolkit.base.errors import ToolkitError
from toolkit.base.privacy import public
from toolkit.results.folder import linked_edition
from toolkit.sources.editions import DEFAULT_EDITION, chosen_edition
from toolkit.task.edition import Edition

# These describe what the scores were computed with, and so hold for a whole board.
BOARD_MARKS = (ESTIMATE, REFERENCE_FREE, MODEL_WRITTEN)
_SHOWN_FACTS = (
    "system", "recipe", "seed", "split", "input", "settings", "trainings", "models", "tokenizers", "datasets",
    "packages", "device", "precision", "created", "seconds",
)  # fmt: skip


def trusted(results: Sequence[Result]) -> Sequence[Result]:
    """Those that this installation computed. Self-reported ones shape a board only where it has no others."""
    return [result for result in results if result.is_computed_here] or results


def local_board(results: Sequence[Result], chosen: Sequence[str] = ()) -> Board:
    """The entries of results that share a signature, not yet ranked. `chosen` holds languages to rank by."""
    rivals = trusted(results)
    scores = rivals[0].scores
    groups = language_groups(rivals[0])
    rankings = choose_rankings(chosen or _expected_languages(rivals, groups), groups)

    folded = fold_seeds(results)
    entries = [
        _entry(name, group, rankings) for name, group in zip(entry_labels(folded), folded, strict=True)
    ]
    for entry in entries:
        first = entry.results[0]
        if chosen and first.scores.average(chosen) is not None:  # it lacks no row that this board shows
            entry.marks = [mark for mark in entry.marks if mark != PARTIAL]
        if not first.scores.is_ranked or first.is_computed_here != rivals[0].is_computed_here:
            entry.status = "unranked"
    marks = [mark for mark in BOARD_MARKS if any(mark in result.marks for result in rivals)]
    signature = public(str(scores.signature))
    board = Board(title_of(rivals[0], marks), scores.protocol, signature, rankings, entries, scores.columns)
    board.marks, board.notes = marks, _notes(board, rivals[0])
    return board


def language_groups(result: Result) -> Groups:
    """Those of the chosen edition, or else of the result's own, as its file gives them now."""
    edition = chosen_edition() or _own_edition(result)
    return edition.groups if edition else result.scores.groups


def _own_edition(result: Result) -> Edition | None:
    with suppress(ToolkitError, OSError):
        return linked_edition(result.scores.edition, result.folder)
    return None


def title_of(result: Result, marks: Sequence[str]) -> str:
    scores = result.scores
    if scores.split:
        edition = None if scores.edition == DEFAULT_EDITION else _own_edition(result)
        source = f"the {scores.split} split" + (f" of {edition.name}" if edition else "")
    else:
        source = Path(scores.references or result.public_facts["input"] or "a file").name
    labels = f" ({', '.join(marks)})" if marks else ""
    return f"{scores.protocol}{labels} on {source}"


def _expected_languages(results: Sequence[Result], groups: Groups) -> set[str]:
    """A whole entry shows which languages there are. Without one, expect all of each group that is begun."""
    whole = {lang for result in results if PARTIAL not in result.marks for lang in result.scores.languages}
    present = {lang for result in results for lang in result.scores.languages}
    return whole or present.union(*(group for group in groups.values() if present.intersection(group)))


def with_other_inputs(results: Sequence[Result]) -> list[Result]:
    """The results whose row scores cannot be paired with the rest: a complete language has other keys."""
    inputs: defaultdict[str, dict[Path, bytes]] = defaultdict(dict)
    for result in results:
        for lang, rows in result.rows.items():
            if result.scores.languages[lang].complete:
                is_repeat = np.diff(rows.keys, prepend=rows.keys[0]) == 1
                inputs[lang][result.folder] = rows.keys[~is_repeat].tobytes()
    odd = set()
    for by_folder in inputs.values():
        voters = trusted([result for result in results if result.folder in by_folder])
        ((usual, _),) = Counter(by_folder[result.folder] for result in voters).most_common(1)
        odd |= {folder for folder, keys in by_folder.items() if keys != usual}
    return [result for result in results if result.folder in odd]


def _entry(name: str, results: Sequence[Result], rankings: list[Ranking]) -> Entry:
    """The figures are means over the results, which differ only in their seeds."""
    first = results[0]
    languages = [lang for ranking in rankings for lang in ranking.languages if lang in first.scores.languages]
    entry = Entry(name, {}, first.marks, provenance=_provenance(results), results=list(results))
    entry.rows = {lang: first.scores.languages[lang].n for lang in languages}
    for metric in first.scores.columns:
        figures = entry.figures[metric] = {}
        for average, group in rankings:
            values = [result.scores.average(group, metric) for result in results]
            if None not in values:
                figures[average] = _over_seeds([value for value in values if value is not None])
        for lang in languages:
            figures[lang] = _over_seeds([result.scores.languages[lang][metric] for result in results])
            figures[lang].complete = first.scores.languages[lang].complete
    for lang in languages if first.rows else ():
        seeds = [scores_to_resample(result, result.rows[lang].scores) for result in results]
        entry.row_scores[lang] = RowScores(first.rows[lang].keys, sum(seeds[1:], seeds[0]) / len(seeds))
    return entry


def _over_seeds(values: list[float]) -> Figure:
    return Figure(fmean(values), sd=stdev(values) if len(values) > 1 else None)


def scores_to_resample(result: Result, scores: np.ndarray) -> np.ndarray:
    """Row scores whose means are the result's figures, also where J is a product of means."""
    signature = result.scores.signature
    if not signature.product_of_means:
        return scores
    factors = scores[[signature.columns.index(factor) for factor in signature.factors]]
    return np.vstack([scores[:-1], statistics.product_of_means(factors)])


def _provenance(results: Sequence[Result]) -> dict[str, Any]:
    manifest = results[0].public_facts
    facts = {name: manifest[name] for name in _SHOWN_FACTS} | manifest["provenance"]
    facts["fallbacks"] = {reason: len(rows) for reason, rows in manifest["fallbacks"].items()}
    if len(results) > 1:
        facts["seed"] = [result.manifest.seed for result in results]
        facts["folders"] = [public(result.name) for result in results]
    return {name: value for name, value in facts.items() if value or (name, value) == ("seed", 0)}


def _notes(board: Board, first: Result) -> list[str]:
    notes = []
    ranked = [entry for entry in board.entries if entry.status == "ranked"]
    if untested := [entry.name for entry in ranked if not entry.row_scores]:
        names = "these entries" if len(untested) == len(ranked) else ", ".join(sorted(untested))
        notes.append(f"No row scores are stored for {names}, so their ranks follow the figures alone.")
    if not any(entry.figure("j", name) for entry in board.entries for name, _ in board.rankings):
        notes.append(
            "No entry has all the rows of an average. `--lang` ranks by the mean of fewer languages."
        )
    if first.is_computed_here and any(not entry.results[0].is_computed_here for entry in board.entries):
        notes.append("Self-reported entries are not ranked with those that were scored here.")
    seeds = {len(entry.results) for entry in board.entries}
    if max(seeds) > 1:
        how_many = f"{max(seeds)} seeds" if len(seeds - {1}) == 1 else "several seeds"
        notes.append(
            f"Repeated runs are given as the mean and standard deviation over {how_many}. "
            "Intervals and tests use each row's mean over the seeds."
        )
    if repeated := sorted(entry.name for entry in board.entries if repeats_a_training(entry.results)):
        notes.append(
            f"Several seeds of {', '.join(repeated)} ran the same trained model, so the standard deviation "
            "understates how much a training varies."
        )
    if first.scores.split == "sample" and first.scores.edition == DEFAULT_EDITION:
        notes.append("The sample is small and model-written. It is no benchmark.")
    return notes
