"""The scores of some named submissions under one signature, for `compare` and `errors`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from evaluation.board.results import Result, collect_results, read_result
from evaluation.protocols import PROTOCOLS, load_protocol
from evaluation.scoring.marks import ESTIMATE
from evaluation.scoring.references import references_of
from evaluation.scoring.signature import Signature
from evaluation.scoring.stored import summary_path
from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.results.folder import MANIFEST, SUBMISSION, Manifest, linked_edition, result_folder
from toolkit.runtime import Runtime
from toolkit.sources.editions import chosen_edition, current_edition
from toolkit.tables.hints import Named
from toolkit.task.edition import Edition


@dataclass(frozen=True)
class ScoreRequest:
    """What a user has said about the scores that they want."""

    protocol: str | Path | None = None
    split: str | None = None
    references: str | Path | None = None
    reference_free: bool = False
    lang: str | None = None  # of a file that names none
    runtime: Runtime | None = None


def scored_alike(paths: Sequence[Path], request: ScoreRequest) -> list[Result]:
    """A result for each path, all of one signature: a stored one where they share any, or else a new one."""
    stored = [_usable_results(path) for path in paths]
    # A protocol file may have changed under its name, and only the scorer can tell.
    is_file = request.protocol is not None and str(request.protocol) not in PROTOCOLS
    has_precision = request.runtime is not None and request.runtime.precision != "auto"
    if not (request.references or is_file or has_precision) and (shared := _shared(stored, request)):
        if len(shared) > 1:
            note(
                f"There are scores under {len(shared)} signatures. Choose with --protocol, --split or --references."
            )
        return shared[0]
    return _score(paths, request, [result for results in stored for result in results.values()])


def _usable_results(path: Path) -> dict[Signature, Result]:
    folder = result_folder(path)
    results = collect_results([folder], with_superseded=True).results if folder else []
    # A table that was edited after its run is scored anew. Without any table, the stored scores are all there is.
    usable = [
        one for one in results if one.rows and (one.has_table or not (one.folder / SUBMISSION).exists())
    ]
    return {result.scores.signature: result for result in usable}


def _shared(stored: list[dict[Signature, Result]], request: ScoreRequest) -> list[list[Result]]:
    """The results under each signature that all have and that fits the request, the most useful first."""

    def fits(result: Result) -> bool:
        scores = result.scores
        return (
            request.protocol in (None, scores.protocol)
            and request.split in (None, scores.split)
            and (scores.signature.is_reference_free or not request.reference_free)
        )

    def precedence(results: list[Result]) -> tuple[bool, ...]:
        scores = results[0].scores
        is_self_reported = not all(result.is_computed_here for result in results)
        is_default = scores.protocol == current_edition().protocol
        return is_self_reported, scores.signature.is_reference_free, not is_default, ESTIMATE in scores.marks

    signatures = [signature for signature in stored[0] if all(signature in own for own in stored)]
    shared = [[own[signature] for own in stored] for signature in signatures]
    return sorted((results for results in shared if fits(results[0])), key=precedence)


def _score(paths: Sequence[Path], request: ScoreRequest, earlier: list[Result]) -> list[Result]:
    """Score them all. What the request leaves open follows an earlier score of any of them."""
    from evaluation import score_all

    edition, columns = chosen_edition(), None
    if earlier and not (request.split or request.references):
        request, edition, columns = _as_before(request, earlier)
    outcomes = score_all(
        paths,
        protocol=request.protocol or _earlier_protocol(earlier, edition or current_edition()),
        split=request.split,
        references=request.references,
        reference_free=request.reference_free,
        lang=request.lang,
        runtime=request.runtime,
        edition=edition,
        columns=columns,
    )
    results = []
    for outcome in outcomes:
        if isinstance(outcome, ToolkitError):
            raise outcome
        folder, scores = outcome.folder, outcome.scores
        results.append(
            read_result(folder, Manifest.read(folder / MANIFEST), summary_path(folder, scores.signature))
        )
    if len({result.scores.signature for result in results}) > 1:
        raise ToolkitError("They were run on different rows. Choose the rows with --split or --references.")
    return results


def _earlier_protocol(earlier: list[Result], edition: Edition) -> str | None:
    """One that some are scored with already: the edition's own, or else a preset."""
    used = sorted({result.scores.protocol for result in earlier})
    if not used:
        return None
    if load_protocol(edition.protocol).name in used:
        return edition.protocol
    if presets := [preset for preset in PROTOCOLS if preset in used]:
        return presets[0]
    raise ToolkitError(f"The earlier scores are from the protocol file {used[0]!r}. Name it with --protocol.")


def _as_before(
    request: ScoreRequest, earlier: list[Result]
) -> tuple[ScoreRequest, Edition | None, Named | None]:
    """The first earlier references that can still be had: a folder that has moved has lost the path to its own."""
    failures = []
    for result in sorted(earlier, key=lambda result: result.scores.signature.is_reference_free):
        try:
            found = references_of(result.folder, result.scores)
        except ToolkitError as error:
            failures.append(error)
            continue
        edition = chosen_edition()
        with suppress(ToolkitError):
            edition = edition or linked_edition(result.scores.edition, result.folder)
        reference_free = request.reference_free or result.scores.signature.is_reference_free
        request = replace(request, split=found.split, references=found.file, reference_free=reference_free)
        return request, edition, found.columns or None
    raise failures[0]
