"""Score submissions against references, and keep the scores in their result folders."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evaluation.entries import Entry, entry_names, open_submission
from evaluation.metrics import Measures, Metrics, Triple
from evaluation.protocols import DEFAULT_PROTOCOL, Protocol, load_protocol
from evaluation.references import References
from evaluation.scores import (
    METRICS,
    LanguageScores,
    Mark,
    Scores,
    read_rows,
    row_scores,
    save_scores,
    summary_path,
)
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest, file_digest
from toolkit.results.folder import RESULTS, SUBMISSION
from toolkit.runtime import Runtime
from toolkit.sources.editions import current_edition
from toolkit.tables import Table, read_table
from toolkit.task.languages import LANGUAGES


class Scored(NamedTuple):
    folder: Path
    scores: Scores

    def rows(self) -> Table:
        """The scored rows of the submission, in its order, with `sta`, `sim`, `fl` and `j` as further columns."""
        rows = read_rows(summary_path(self.folder, self.scores.protocol, self.scores.signature), self.scores)
        table = read_table(self.folder / SUBMISSION).select(rows["row"].tolist())
        columns = {metric: list(map(str, rows[metric].tolist())) for metric in METRICS}
        return Table(table.source, table.rows, table.outputs, columns)


def score(submission: str | Path, **options: Any) -> Scores:
    """Score a result folder, a table or a zip. The options are those of `score_all`."""
    (outcome,) = score_all([submission], **options)
    if isinstance(outcome, ToolkitError):
        raise outcome
    return outcome.scores


def score_all(
    submissions: Sequence[str | Path],
    *,
    split: str | None = None,
    references: str | Path | None = None,
    protocol: str | Path | Protocol = DEFAULT_PROTOCOL,
    runtime: Runtime | None = None,
    lang: str | None = None,
    results: str | Path = RESULTS,
    force: bool = False,
) -> list[Scored | ToolkitError]:
    """Score many at once: each model loads once, and a row that several share is computed once.

    Without a split or references, each is scored on its own split, or `dev`. A broken submission gets its
    error in its place. Tables and zips are filed under `results`. `force` ignores the scores in a folder.
    """
    if split and references:
        raise ToolkitError("Give either --split or --references, not both.")
    metrics = Metrics(protocol if isinstance(protocol, Protocol) else load_protocol(protocol), runtime)
    load = cache(lambda name: References.load(name, Path(references) if references else None, lang))
    given = load(split) if split or references else None

    paths = list(map(Path, submissions))
    outcomes: dict[int, Scored | ToolkitError] = {}
    entries: dict[int, Entry] = {}
    for place, (path, name) in enumerate(zip(paths, entry_names(paths), strict=True)):
        try:
            folder, manifest, table = open_submission(path, name, lang)
            against = given or load(manifest.split or current_edition().default_split)
            entries[place] = Entry(folder, manifest, table, against, against.match(table))
        except ToolkitError as error:
            outcomes[place] = error

    unscored: dict[int, Path] = {}
    for place, entry in entries.items():
        signature = metrics.signature(entry.references.digest)
        try:
            summary = summary_path(entry.file_away(Path(results)), metrics.protocol.name, signature)
        except ToolkitError as error:
            outcomes[place] = error
            continue
        if force or not (stored := _stored(summary, entry)):
            unscored[place] = summary
        else:
            outcomes[place] = _keep(entry, metrics, summary, *stored)

    if unscored:
        distinct = dict.fromkeys(t for place in unscored for row in entries[place].triples() for t in row)
        measures = metrics.measure(list(distinct))
        positions = {triple: position for position, triple in enumerate(distinct)}
        for place, summary in unscored.items():
            outcomes[place] = _keep(
                entries[place], metrics, summary, _rows(entries[place], measures, positions)
            )
    return [outcomes[place] for place in range(len(paths))]


def _stored(summary: Path, entry: Entry) -> tuple[np.ndarray, Scores] | None:
    """The row scores and their summary, if the folder has whole ones of this very table."""
    with suppress(ToolkitError, OSError, ValueError):
        scores = Scores.read(summary)
        rows = read_rows(summary, scores)
        if scores.submission == entry.manifest.submission and rows["row"].tolist() == entry.matched:
            return rows, scores
    return None


def _rows(entry: Entry, measures: Measures, positions: dict[Triple, int]) -> np.ndarray:
    groups = [[positions[triple] for triple in row] for row in entry.triples()]
    picked, sizes = np.concatenate(groups), np.array([len(group) for group in groups])
    sta, sim, fl = (values[picked] for values in (measures.sta, measures.sim, measures.fl))
    # Several references for one input: the mean of their scores.
    sums = np.add.reduceat(np.stack([sta, sim, fl, sta * sim * fl], 1), sizes.cumsum() - sizes)
    values, rows = (sums / sizes[:, None]).round(9), entry.table.rows
    return row_scores(
        (index, digest(rows[index]), rows[index].lang, *figures, measures.spans[group[0]])
        for index, figures, group in zip(entry.matched, values.tolist(), groups, strict=True)
    )


def _keep(
    entry: Entry, metrics: Metrics, summary: Path, rows: np.ndarray, stored: Scores | None = None
) -> Scored | ToolkitError:
    """The summary always follows from the rows and the manifest, so neither can leave it stale."""
    folder, references = summary.parent.parent, entry.references
    answered = Counter(row.lang for row in {entry.table.rows[index] for index in entry.matched})
    by_language = {lang: rows[rows["lang"] == lang] for lang in LANGUAGES if lang in answered}
    languages = {
        lang: LanguageScores(
            n=len(own),
            complete=answered[lang] == references.sizes[lang],
            **{metric: own[metric].mean().round(9) for metric in METRICS},
        )
        for lang, own in by_language.items()
    }
    scores = Scores(
        name=entry.manifest.name_in(folder),
        protocol=metrics.protocol.name,
        signature=metrics.signature(references.digest),
        languages=languages,
        marks=_marks(entry, metrics, partial=answered != references.sizes),
        submission=entry.manifest.submission,
        split=references.split,
        references=os.path.relpath(references.file.resolve(), folder.resolve()) if references.file else None,
        gives_references_away=bool(references.file) and 2 * entry.copies > len(entry.matched),
    )
    if scores != stored:
        table = folder / SUBMISSION
        if not table.is_file() or file_digest(table) != scores.submission:
            return ToolkitError(f"{table} was moved or changed while it was being scored. Score it again.")
        save_scores(summary, scores, rows)
    return Scored(folder, scores)


def _marks(entry: Entry, metrics: Metrics, partial: bool) -> list[Mark]:
    manifest, judge = entry.manifest, metrics.protocol.sta.model
    seen = {index for start, stop in manifest.seen_rows for index in range(start, stop)}
    # By revision too, since a copy of the classifier goes by another name.
    rankers = manifest.provenance.ranked_by
    revisions = [manifest.models[name][:12] for name in rankers if name in manifest.models]
    self_ranked = judge in rankers or any(revision in metrics.revisions["sta"] for revision in revisions)
    marks: dict[Mark, bool] = {
        "partial": partial,
        "estimate": metrics.protocol.is_estimate,
        "untuned": manifest.provenance.untuned,
        "trained on these rows": not seen.isdisjoint(entry.matched),
        "ranked by the scorer's classifier": self_ranked,
    }
    return [mark for mark, applies in marks.items() if applies]
