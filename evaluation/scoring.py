"""Score submissions against references, and keep the scores in their result folders."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evaluation.metrics import Measures, Metrics, Triple
from evaluation.protocols import DEFAULT_PROTOCOL, Protocol, load_protocol
from evaluation.references import References
from evaluation.scores import METRICS, ROW_COLUMNS, LanguageScores, Mark, Scores, summary_path
from toolkit.console import note
from toolkit.errors import ToolkitError
from toolkit.files import digest, file_digest, locked, text_digest, write_atomic
from toolkit.results import MANIFEST, RESULTS, SUBMISSION, Manifest, result_folder, save_result, table_path
from toolkit.runtime import Runtime
from toolkit.splits import DEFAULT_SPLIT
from toolkit.tables import Table, format_table, read_table
from toolkit.task import LANGUAGES


class Scored(NamedTuple):
    folder: Path
    scores: Scores

    def rows(self) -> Table:
        """The scored rows of the submission, in its order, with `sta`, `sim`, `fl` and `j` as further columns."""
        path = summary_path(self.folder, self.scores.protocol, self.scores.signature).with_suffix(".tsv")
        header, *lines = (line.split("\t") for line in path.read_text(encoding="utf-8").splitlines())
        columns = dict(zip(header, map(list, zip(*lines, strict=True)), strict=True))
        table = read_table(self.folder / SUBMISSION).select([int(row) for row in columns["row"]])
        return Table(table.source, table.rows, table.outputs, {metric: columns[metric] for metric in METRICS})


@dataclass
class _Entry:
    """A submission that can be scored."""

    folder: Path | None  # None until a table that stands alone has been filed
    manifest: Manifest
    table: Table
    references: References
    matched: list[int]

    def triples(self) -> Iterator[list[Triple]]:
        """For each matched row, a triple for each of its references."""
        assert self.table.outputs is not None
        for index in self.matched:
            row, output = self.table.rows[index], self.table.outputs[index]
            yield [Triple(row.text, output, reference, row.lang) for reference in self.references.by_row[row]]


def score(
    submission: str | Path,
    *,
    split: str | None = None,
    references: str | Path | None = None,
    protocol: str | Path | Protocol = DEFAULT_PROTOCOL,
    runtime: Runtime | None = None,
) -> Scores:
    """Score a result folder, a table or a zip. Without a split or references, on its own split or `dev`."""
    return score_entry(
        submission, split=split, references=references, protocol=protocol, runtime=runtime
    ).scores


def score_entry(submission: str | Path, **options: Any) -> Scored:
    """`score_all` for one submission, raising its error."""
    (outcome,) = score_all([submission], **options)
    if isinstance(outcome, ToolkitError):
        raise outcome
    return outcome


def score_all(
    submissions: Sequence[str | Path],
    *,
    split: str | None = None,
    references: str | Path | None = None,
    protocol: str | Path | Protocol = DEFAULT_PROTOCOL,
    runtime: Runtime | None = None,
    lang: str | None = None,
    results: Path = RESULTS,
) -> list[Scored | ToolkitError]:
    """Score many at once: each model loads once, and a row that several share is computed once.

    A broken submission gets its error in its place. Tables and zips are filed under `results`.
    """
    if split and references:
        raise ToolkitError("Give either --split or --references, not both.")
    metrics = Metrics(protocol if isinstance(protocol, Protocol) else load_protocol(protocol), runtime)
    given = (
        References.load(split, Path(references) if references else None, lang)
        if split or references
        else None
    )
    of_split = cache(lambda name: References.load(name, None))

    outcomes: dict[int, Scored | ToolkitError] = {}
    entries: dict[int, _Entry] = {}
    for place, path in enumerate(map(Path, submissions)):
        try:
            folder, manifest, table = _open(path, lang)
            against = given or of_split(manifest.split or DEFAULT_SPLIT)
            entries[place] = _Entry(folder, manifest, table, against, against.match(table))
        except ToolkitError as error:
            outcomes[place] = error

    unscored: dict[int, tuple[Path, str]] = {}
    for place, entry in entries.items():
        signature = metrics.signature(entry.references.digest)
        folder = entry.folder or _file_away(entry, results)
        if stored := _stored(summary_path(folder, metrics.protocol.name, signature), entry.manifest):
            outcomes[place] = Scored(folder, stored)
        else:
            unscored[place] = folder, signature

    if unscored:
        triples = dict.fromkeys(
            triple for place in unscored for row in entries[place].triples() for triple in row
        )
        measures = metrics.measure(list(triples))
        positions = {triple: position for position, triple in enumerate(triples)}
        for place, (folder, signature) in unscored.items():
            scores = _save(entries[place], folder, metrics, signature, measures, positions)
            outcomes[place] = Scored(folder, scores)
    return [outcomes[place] for place in range(len(submissions))]


def _open(path: Path, lang: str | None) -> tuple[Path | None, Manifest, Table]:
    file, folder = table_path(path), result_folder(path)
    table = read_table(file, lang)
    if folder:
        manifest = Manifest.read(folder / MANIFEST)
        if manifest.submission == file_digest(file):
            return folder, manifest, table
        note(f"{file} was edited after its run, so it is scored as an entry of its own.")
        origin = {
            "name": f"{manifest.name}-edited",
            "split": manifest.split,
            "provenance": manifest.provenance,
        }
    else:
        origin = {"name": file.absolute().parent.name if file.name == SUBMISSION else file.stem}
    try:
        fingerprint = text_digest(format_table(table))
    except UnicodeEncodeError:
        raise ToolkitError(f"{file} holds a lone surrogate. `toolkit validate` names the row.") from None
    rows = Counter(row.lang for row in table.rows)
    return None, Manifest.model_validate({**origin, "submission": fingerprint, "rows": rows}), table


def _file_away(entry: _Entry, results: Path) -> Path:
    """Give a table a result folder, so that the leaderboard finds it. Another table of its name keeps its own."""
    manifest, references = entry.manifest, entry.references
    manifest.split = references.split
    group = results / (references.file.stem if references.file else str(references.split))
    stem = manifest.name.strip(". ") or "submission"
    for name in (stem, f"{stem}-{manifest.submission[:6]}"):
        folder = group / name
        with suppress(ToolkitError), locked(folder):
            if all(file.name == ".lock" for file in folder.iterdir()):
                manifest.name = name
                save_result(folder, manifest, format_table(entry.table))
                return folder
            filed = (folder / MANIFEST).exists() and (folder / SUBMISSION).exists()
            if filed and file_digest(folder / SUBMISSION) == manifest.submission:
                entry.manifest = Manifest.read(folder / MANIFEST)
                return folder
    raise ToolkitError(f"Cannot file {entry.table.source}: {folder} is in use. Give --out another folder.")


def _stored(summary: Path, manifest: Manifest) -> Scores | None:
    if summary.exists() and summary.with_suffix(".tsv").exists():
        scores = Scores.read(summary)
        if scores.submission == manifest.submission:
            return scores
    return None


def _save(
    entry: _Entry,
    folder: Path,
    metrics: Metrics,
    signature: str,
    measures: Measures,
    positions: dict[Triple, int],
) -> Scores:
    groups = [[positions[triple] for triple in row] for row in entry.triples()]
    picked, sizes = np.concatenate(groups), np.array([len(group) for group in groups])
    sta, sim, fl = (values[picked] for values in (measures.sta, measures.sim, measures.fl))
    # Several references for one input: the mean of their scores.
    table = (
        np.add.reduceat(np.stack([sta, sim, fl, sta * sim * fl], 1), sizes.cumsum() - sizes) / sizes[:, None]
    )

    rows, references = [entry.table.rows[index] for index in entry.matched], entry.references
    langs, answered = np.array([row.lang for row in rows]), Counter(row.lang for row in set(rows))
    languages = {
        lang: LanguageScores(
            n=int((langs == lang).sum()),
            complete=answered[lang] == references.sizes[lang],
            **dict(zip(METRICS, table[langs == lang].mean(0).tolist(), strict=True)),
        )
        for lang in LANGUAGES
        if lang in answered
    }
    scores = Scores(
        name=entry.manifest.name,
        protocol=metrics.protocol.name,
        signature=signature,
        languages=languages,
        marks=_marks(entry, metrics, partial=answered != references.sizes),
        submission=entry.manifest.submission,
        split=references.split,
        references=os.path.relpath(references.file.resolve(), folder.resolve()) if references.file else None,
    )
    lines = [
        [str(index), digest(row), row.lang, *(f"{value:.9g}" for value in values), measures.spans[group[0]]]
        for index, row, values, group in zip(entry.matched, rows, table.tolist(), groups, strict=True)
    ]
    summary = summary_path(folder, scores.protocol, signature)
    write_atomic(
        summary.with_suffix(".tsv"), "".join("\t".join(line) + "\n" for line in [ROW_COLUMNS, *lines])
    )
    scores.write(summary)
    return scores


def _marks(entry: _Entry, metrics: Metrics, partial: bool) -> list[Mark]:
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
