"""Score submissions, and keep the scores in their result folders."""

import os
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evaluation.metrics.models import ModelUnavailable
from evaluation.protocols import PROTOCOLS, Protocol
from evaluation.scoring import marks
from evaluation.scoring.filing import file_away, find_filed
from evaluation.scoring.intake import Intake, Submission, entry_names
from evaluation.scoring.scorer import Scorer
from evaluation.scoring.signature import Signature
from evaluation.scoring.stored import (
    Scores,
    computed_here,
    read_rows,
    row_scores,
    save_scores,
    summarise,
    summary_path,
)
from toolkit.base.console import warn
from toolkit.base.errors import FULL_DISK, ToolkitError, first_line
from toolkit.base.files import digest, file_digest
from toolkit.results.folder import RESULTS, SUBMISSION, Manifest, edition_link, mend_edition_link, path_from
from toolkit.runtime import Runtime
from toolkit.sources.editions import use_edition, was_ever_chosen
from toolkit.tables import Columns, use_hints
from toolkit.task.edition import Edition


class Scored(NamedTuple):
    folder: Path
    scores: Scores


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
    reference_free: bool = False,
    protocol: str | Path | Protocol | None = None,
    edition: Edition | str | Path | None = None,
    runtime: Runtime | None = None,
    lang: str | None = None,
    columns: Columns | None = None,
    results: str | Path = RESULTS,
    force: bool = False,
) -> list[Scored | ToolkitError]:
    """Score many at once: each model loads once, and a row that several share is computed once.

    A broken submission gets its error in its place. Tables and zips are filed under `results`. Scores that
    this installation computed earlier are reused, unless `force`.
    """
    paths = list(map(Path, submissions))
    outcomes: dict[int, Scored | ToolkitError] = {}
    by_scorer: dict[Scorer, dict[int, Submission]] = defaultdict(dict)
    with use_edition(edition), use_hints(columns, lang):
        scorers = _Scorers(protocol, runtime)
        intake = Intake(split, Path(references) if references else None, reference_free)
        for place, (path, name) in enumerate(zip(paths, entry_names(paths), strict=True)):
            with _errors_into(outcomes, place, path):
                submission = intake.open(path, name)
                scorer = scorers.of(submission)
                _leave_out_refused_languages(submission, scorer)
                by_scorer[scorer][place] = submission
    for scorer, own in by_scorer.items():
        try:
            _score_together(scorer, own, Path(results), force, outcomes)
        except ModelUnavailable as error:
            if len(by_scorer) == 1:
                raise
            outcomes = dict.fromkeys(own, error) | outcomes
    return [outcomes[place] for place in range(len(paths))]


class _Scorers:
    """A scorer for the protocol that was asked for, or else for that of each submission's edition."""

    def __init__(self, protocol: str | Path | Protocol | None, runtime: Runtime | None) -> None:
        self.runtime = runtime
        self.asked = Scorer(protocol, runtime, keep_loaded=False) if protocol else None
        self.by_protocol: dict[str, Scorer] = {}

    def of(self, submission: Submission) -> Scorer:
        if self.asked:
            return self.asked
        edition = submission.edition
        # A protocol file can run code, so a manifest from someone else must not be able to choose one.
        if edition.protocol not in PROTOCOLS and not was_ever_chosen(edition):
            raise ToolkitError(
                f"{submission.table.source} belongs to an edition that has not been used here, whose protocol "
                f"file could run code. If you trust it, pass --edition {edition.source}. If not, pass --protocol."
            )
        if edition.protocol not in self.by_protocol:
            self.by_protocol[edition.protocol] = Scorer(edition.protocol, self.runtime, keep_loaded=False)
        return self.by_protocol[edition.protocol]


@contextmanager
def _errors_into(outcomes: dict[int, Scored | ToolkitError], place: int, source: object) -> Iterator[None]:
    """Whatever one submission causes is its own outcome, and never stops the others."""
    try:
        yield
    except ModelUnavailable:
        raise
    except ToolkitError as error:
        outcomes[place] = error
    except Exception as error:
        if getattr(error, "errno", None) in FULL_DISK or os.environ.get("TOOLKIT_DEBUG"):
            raise
        cause = (
            error.strerror if isinstance(error, OSError) else f"{type(error).__name__}: {first_line(error)}"
        )
        outcomes[place] = ToolkitError(
            f"Cannot score {source} ({cause}). Check the file and its permissions."
        )


def _leave_out_refused_languages(submission: Submission, scorer: Scorer) -> None:
    rows = submission.table.rows
    languages = dict.fromkeys(rows[index].lang for index in submission.matched)
    refusals = {lang: refusal for lang in languages if (refusal := scorer.refusal(lang))}
    if len(refusals) == len(languages):
        raise ToolkitError(
            f"{' '.join(refusals.values())} Choose another protocol for {submission.table.source}."
        )
    for refusal in refusals.values():
        warn(f"{refusal} Those rows of {submission.table.source} are left out.")
    submission.matched = [index for index in submission.matched if rows[index].lang not in refusals]


def _score_together(
    scorer: Scorer,
    submissions: dict[int, Submission],
    results: Path,
    force: bool,
    outcomes: dict[int, Scored | ToolkitError],
) -> None:
    rows: dict[int, np.ndarray] = {}
    for place, submission in submissions.items():
        signature = scorer.signature(submission.references)
        if not force and (stored := _stored_rows(submission, signature, results)) is not None:
            rows[place] = stored

    unscored = {place: submission for place, submission in submissions.items() if place not in rows}
    if len(unscored) > 1:
        try:
            rows |= zip(unscored, _compute_rows(scorer, list(unscored.values())), strict=True)
        except ModelUnavailable:
            raise
        except ToolkitError:
            pass  # one submission's text may be at fault, so each is tried on its own below

    for place, submission in submissions.items():
        with _errors_into(outcomes, place, submission.table.source):
            own = rows.pop(place) if place in rows else _compute_rows(scorer, [submission])[0]
            outcomes[place] = _keep(scorer, submission, own, results)


def _stored_rows(submission: Submission, signature: Signature, results: Path) -> np.ndarray | None:
    """The row scores that this installation has computed for this very table."""
    with suppress(ToolkitError, OSError, ValueError):
        folder = submission.folder or find_filed(submission, results)
        if folder and computed_here(summary := summary_path(folder, signature)):
            scores = Scores.read(summary)
            rows = read_rows(summary, scores)
            if scores.signature == signature and rows["row"].tolist() == submission.matched:
                submission.earlier = scores
                return rows
    return None


def _compute_rows(scorer: Scorer, submissions: Sequence[Submission]) -> list[np.ndarray]:
    """Each submission's row scores. All go through each model together."""
    inputs, outputs, references = [], [], []
    for submission in submissions:
        table = submission.table.select(submission.matched)
        inputs += table.rows
        outputs += table.outputs or []
        references += [submission.references.by_row[row] for row in table.rows]
    values = scorer.score_rows(inputs, outputs, references)

    columns = [*scorer.metrics, "j"]
    keys = {row: digest(row) for row in set(inputs)}
    cells = [
        [index for submission in submissions for index in submission.matched],
        [keys[row] for row in inputs],
        [row.lang for row in inputs],
        *(values[name].tolist() for name in (*columns, "spans", "p_neutral")),
    ]
    ends = np.cumsum([len(submission.matched) for submission in submissions])
    return np.split(row_scores(columns, zip(*cells, strict=True)), ends[:-1])


def _keep(scorer: Scorer, submission: Submission, rows: np.ndarray, results: Path) -> Scored:
    """Store the scores. The summary is always made afresh from the rows and the manifest."""
    folder, manifest = submission.folder, submission.manifest
    if not folder:
        folder, manifest = file_away(submission, results)
    scores = _summary(scorer, submission, rows, folder, manifest)
    table, summary = folder / SUBMISSION, summary_path(folder, scores.signature)
    if not table.is_file() or file_digest(table) != scores.submission:
        raise ToolkitError(f"{table} was moved or changed while it was being scored. Score it again.")
    if not (computed_here(summary) and Scores.read(summary) == scores):
        save_scores(summary, scores, rows, manifest)
    mend_edition_link(folder, manifest, submission.edition)
    return Scored(folder, scores)


def _summary(
    scorer: Scorer, submission: Submission, rows: np.ndarray, folder: Path, manifest: Manifest
) -> Scores:
    references, table = submission.references, submission.table.select(submission.matched)
    signature = scorer.signature(references)
    answered = Counter(row.lang for row in set(table.rows))
    complete = [lang for lang, count in answered.items() if count == references.sizes[lang]]
    means = summarise(rows, signature, complete)
    if references.file and submission.earlier and submission.earlier.references:
        given_away = submission.earlier.gives_references_away  # a file's references stay private
    else:
        given_away = references.are_given_away_by(table)
    # A local model that ranked for a training was not loaded by the run, and its name ends in its revision.
    rankers = {
        name: manifest.models.get(name, name.partition("@")[2]) for name in manifest.provenance.ranked_by
    }
    applies = {
        marks.PARTIAL: answered != references.sizes,
        **dict.fromkeys(scorer.marks(answered), True),
        marks.REFERENCE_FREE: references.are_absent,
        marks.MODEL_WRITTEN: references.model_written,
        marks.UNTUNED: manifest.provenance.untuned,
        marks.TRAINED_ON_ROWS: _overlaps(manifest.seen_rows, submission.matched),
        marks.SELF_RANKED: bool(rankers)
        and any(metric.is_among(rankers) for metric in scorer.metrics.values()),
        marks.COPIES_REFERENCES: given_away,
    }
    return Scores(
        name=manifest.name_in(folder),
        protocol=signature.protocol,
        signature=signature,
        columns=signature.columns,
        languages={lang: means[lang] for lang in submission.edition.in_order(means)},
        groups=submission.edition.groups,
        marks=[mark for mark, is_true in applies.items() if is_true],
        submission=manifest.submission,
        edition=edition_link(submission.edition, folder),
        split=references.split,
        references=path_from(folder, references.file) if references.file else None,
        reference_columns=references.columns,
        gives_references_away=given_away,
    )


def _overlaps(ranges: list[tuple[int, int]], indices: list[int]) -> bool:
    """Whether any of the sorted indices lies in one of the half-open ranges."""
    return any(bisect_left(indices, start) < bisect_left(indices, stop) for start, stop in ranges)
