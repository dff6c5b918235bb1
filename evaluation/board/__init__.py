"""Leaderboards: `leaderboard` ranks stored scores, `render` writes them out, `print_boards` shows them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from rich.console import Console

from evaluation import statistics
from evaluation.board.entries import local_board, with_other_inputs
from evaluation.board.formats import TEXT_FORMATS, json_document, print_sections
from evaluation.board.human import HUMAN, human_board
from evaluation.board.model import Board, Entry, Figure, Ranking
from evaluation.board.published import published_board
from evaluation.board.ranking import compare_with_baseline, rank_entries
from evaluation.board.results import READ_ERRORS, Collection, Result, collect_results
from evaluation.board.standings import board_section, standings_csv
from evaluation.published import load_published
from evaluation.ratings.stored import find_rounds
from evaluation.scoring.marks import ESTIMATE, REFERENCE_FREE
from evaluation.scoring.signature import Signature
from toolkit.base.errors import ToolkitError, unknown
from toolkit.results.folder import RESULTS, find_results
from toolkit.sources.editions import use_edition
from toolkit.task.edition import Edition
from toolkit.task.languages import check_language

__all__ = ["Board", "Entry", "Figure", "Ranking", "leaderboard", "print_boards", "render", "result_boards"]

FORMATS = (*TEXT_FORMATS, "csv", "json", "html")


def leaderboard(
    folder: Path | str | None = RESULTS,
    *,
    protocol: str | None = None,
    published: bool = False,
    metric: str | Sequence[str] = "j",
    languages: Sequence[str] = (),
    systems: Sequence[str] = (),
    baseline: str | None = None,
    edition: Edition | str | Path | None = None,
    seed: int = 0,
) -> list[Board]:
    """A board for each signature and each round of ratings under `folder`, then the published ones if asked.

    `protocol` is a protocol's name. `metric` is one or several, such as "sta,sim,fl,j". `languages` ranks by
    the mean of those alone. `systems` holds names or patterns such as `mt0*`, and hides the other entries
    after ranking. `baseline` names the entry that the others are tested against.
    """
    languages = [check_language(lang) for lang in languages]
    boards = []
    if folder is not None:
        with use_edition(edition):
            boards = _boards_under(Path(folder), protocol, languages)
    for board in boards:
        comparisons = len(board.entries) if baseline else 0
        rank_entries(board, seed, statistics.resamples_for(comparisons))
    if published:
        boards += _published_boards(protocol, languages, alone=not boards)

    boards = _with_metrics(boards, metric.split(",") if isinstance(metric, str) else metric)
    for board in boards:
        _sort_entries(board)
    _check_languages(boards, languages)
    if systems:
        _keep_systems(boards, [*systems, baseline] if baseline else systems)
    if baseline:
        _mark_differences(boards, baseline)
    return [board for board in boards if board.entries]


def result_boards(folders: Iterable[Path]) -> list[Board]:
    """The ranked boards of just these result folders. There are none if none is scored."""
    boards = _local_boards(collect_results(folders), languages=())
    for board in boards:
        rank_entries(board)
        _sort_entries(board)
    return boards


def _boards_under(folder: Path, protocol: str | None, languages: Sequence[str]) -> list[Board]:
    found = collect_results(find_results(folder))
    rated = []
    for round_folder in find_rounds(folder):
        try:
            rated.append(replace(human_board(round_folder, languages), left_out=found.left_out))
        except READ_ERRORS as error:
            found.leave_out(round_folder, error)
    if not found.results and not rated:
        raise ToolkitError(
            f"There are no scores under {folder}. Make some with `toolkit run` and `toolkit score`, "
            "or see the task's results with `toolkit leaderboard --published`."
        )
    protocols = sorted({result.scores.protocol for result in found.results} | {one.protocol for one in rated})
    if protocol and protocol not in protocols:
        raise ToolkitError(
            f"Nothing under {folder} is scored with {protocol}. Score it with that protocol, or choose from: "
            f"{', '.join(protocols)}."
        )
    found.results = [result for result in found.results if protocol in (None, result.scores.protocol)]
    return _local_boards(found, languages) + (rated if protocol in (None, HUMAN) else [])


def _local_boards(found: Collection, languages: Sequence[str]) -> list[Board]:
    by_signature: defaultdict[Signature, list[Result]] = defaultdict(list)
    for result in found.results:
        by_signature[result.scores.signature].append(result)
    boards = []
    for results in by_signature.values():
        odd = {result.folder for result in with_other_inputs(results)}
        for folder in sorted(odd):
            found.leave_out(folder, "Its row scores are for other inputs. Run `toolkit score` on the folder.")
        if kept := [result for result in results if result.folder not in odd]:
            boards.append(replace(local_board(kept, languages), left_out=found.left_out))
    return sorted(boards, key=_precedence)


def _precedence(board: Board) -> tuple[bool, bool, bool, int]:
    """Boards with scores computed here come first, and among them the official and the largest."""
    is_self_reported = not any(entry.results[0].is_computed_here for entry in board.entries)
    return is_self_reported, ESTIMATE in board.marks, REFERENCE_FREE in board.marks, -len(board.entries)


def _published_boards(protocol: str | None, languages: Sequence[str], alone: bool) -> list[Board]:
    tables = load_published()
    named = [table for table in tables if table.protocol == protocol]
    if protocol and alone and not named:
        raise unknown("published table", protocol, [table.protocol for table in tables])
    return [published_board(table, languages) for table in named or tables]


def _with_metrics(boards: list[Board], wanted: Sequence[str]) -> list[Board]:
    """The boards that have any of the metrics, each set to show those that it has."""
    known = {metric.lower(): metric for board in boards for metric in board.metrics}
    names = list(dict.fromkeys(name.strip().lower() for name in wanted if name.strip())) or ["j"]
    for name in names:
        if name not in known:
            raise unknown("metric", name, known)
    for board in boards:
        board.shown = [known[name] for name in names if known[name] in board.metrics]
    return [board for board in boards if board.shown]


def _sort_entries(board: Board) -> None:
    """Keep the entries that a ranking shows, in the order of the rankings."""
    listed = {entry.name: entry for ranking in board.rankings for entry in board.standings(ranking)}
    board.entries = list(listed.values())


def _check_languages(boards: Sequence[Board], languages: Sequence[str]) -> None:
    scored = {column for board in boards for entry in board.entries for column in entry.figures["j"]}
    if absent := [lang for lang in languages if lang not in scored]:
        raise ToolkitError(f"No entry is scored in {', '.join(absent)}. Leave that out of --lang.")


def _keep_systems(boards: Sequence[Board], patterns: Sequence[str]) -> None:
    names = sorted({name for board in boards for entry in board.entries for name in entry.names})
    kept = set()
    for pattern in patterns:
        matches = [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
        if not matches:
            raise unknown("system", pattern, names)
        kept.update(matches)
    for board in boards:
        board.entries = [entry for entry in board.entries if kept.intersection(entry.names)]


def _mark_differences(boards: Sequence[Board], name: str) -> None:
    names = sorted({name for board in boards for entry in board.entries for name in entry.names})
    if name not in names:
        raise unknown("baseline", name, names)
    for board in boards:
        named = [entry for entry in board.entries if entry.name == name]
        named = named or [entry for entry in board.entries if name in entry.names]
        if len(named) > 1:
            raise ToolkitError(f"{name} could be {' or '.join(entry.name for entry in named)}. Name one.")
        if named:
            compare_with_baseline(board, named[0])
    if not any(board.baseline for board in boards):
        raise ToolkitError(
            f"Nothing can be tested against {name}: a baseline must be ranked, and have row scores for a whole "
            "language. Run it on all the rows and score it here, or choose another."
        )


def render(
    boards: Sequence[Board], format: str = "table", references: bool | None = None, title: str | None = None
) -> str:
    """The boards as `table`, `markdown`, `latex`, `csv`, `json` or `html`. None holds a local path.

    Only `html` holds sentences. By default it shows the references that are public, and hides the others with
    the outputs that repeat them. `references=False` hides all, and `references=True` shows all.
    """
    if format in TEXT_FORMATS:
        return TEXT_FORMATS[format]([board_section(board, title) for board in boards])
    if format == "csv":
        return standings_csv(boards)
    if format == "json":
        left_out = dict.fromkeys(one for board in boards for one in board.left_out)
        errors = [one._asdict() for one in left_out]
        return json_document(
            {"title": title, "boards": [board.report() for board in boards], "errors": errors}
        )
    if format == "html":
        from evaluation.board.page import page

        return page(boards, references, title)
    raise unknown("format", format, FORMATS)


def print_boards(boards: Sequence[Board], console: Console | None = None, title: str | None = None) -> None:
    print_sections([board_section(board, title) for board in boards], console)
