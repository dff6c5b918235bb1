"""Leaderboards: `leaderboard` ranks stored scores, `render` writes them out, `print_boards` shows them."""

import io
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from rich.console import Console

from evaluation.board import formats
from evaluation.board.entries import local_board, published_board
from evaluation.board.model import Board, Entry, Figure, Ranking
from evaluation.board.page import page
from evaluation.board.results import METRICS, Result, collect_results
from evaluation.board.terminal import print_boards
from evaluation.published import load_published
from toolkit.base.errors import ToolkitError, unknown
from toolkit.results.folder import RESULTS

__all__ = ["Board", "Entry", "Figure", "Ranking", "leaderboard", "print_boards", "render"]


def leaderboard(
    folder: Path | str | None = RESULTS,
    *,
    protocol: str | None = None,
    published: bool = False,
    metric: str = "j",
    languages: Sequence[str] = (),
    systems: Sequence[str] = (),
    seed: int = 0,
) -> list[Board]:
    """A board for each signature under `folder`, then one for each published table if those are asked for.

    `protocol` is a protocol's name. `languages` ranks by the mean of those alone. `systems` holds names or
    patterns such as `mt0*`, and hides the other entries after ranking.
    """
    if metric not in METRICS:
        raise unknown("metric", metric, METRICS)
    groups = [] if folder is None else _by_signature(Path(folder), protocol)
    tables = [table for table in load_published() if metric in table.figures] if published else []
    if protocol and not groups and protocol not in (names := [table.protocol for table in tables]):
        raise unknown("published table", protocol, names)
    tables = [table for table in tables if table.protocol == protocol] or tables

    known = {lang for results in groups for result in results for lang in result.scores.languages}
    known |= {column for table in tables for column in table.columns if column.islower()}
    for lang in languages:
        if lang not in known:
            raise unknown("language", lang, sorted(known))
    boards = [local_board(results, Path(folder or ""), metric, languages, seed) for results in groups]
    boards += [published_board(table, metric, languages) for table in tables]

    for board in boards:
        listed = {entry.name: entry for ranking in board.rankings for entry, _ in board.standings(ranking)}
        board.entries = list(listed.values())
    if systems:
        _keep_systems(boards, systems)
    return [board for board in boards if board.entries]


def _by_signature(folder: Path, protocol: str | None) -> list[list[Result]]:
    results = collect_results(folder)
    if not results:
        raise ToolkitError(
            f"There are no scores under {folder}. Make some with `toolkit run` and `toolkit score`, "
            "or see the task's results with `toolkit leaderboard --published`."
        )
    groups: dict[str, list[Result]] = {}
    for result in results:
        if protocol in (None, result.scores.protocol):
            groups.setdefault(str(result.scores.signature), []).append(result)
    if not groups:
        raise ToolkitError(
            f"Nothing under {folder} is scored with {protocol}. Score it with that protocol, or choose from: "
            f"{', '.join(sorted({result.scores.protocol for result in results}))}."
        )
    return sorted(groups.values(), key=lambda group: ("estimate" in group[0].scores.marks, -len(group)))


def _keep_systems(boards: list[Board], patterns: Sequence[str]) -> None:
    names = sorted({entry.name for board in boards for entry in board.entries})
    kept = set()
    for pattern in patterns:
        matches = [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
        if not matches:
            raise unknown("system", pattern, names)
        kept.update(matches)
    for board in boards:
        board.entries = [entry for entry in board.entries if entry.name in kept]
        board.p_values = {
            ranking: {a: {b: p for b, p in row.items() if b in kept} for a, row in pairs.items() if a in kept}
            for ranking, pairs in board.p_values.items()
        }


def render(boards: Sequence[Board], format: str = "table", references: bool = True) -> str:
    """The boards as `table`, `markdown`, `latex`, `csv`, `json` or `html`. None holds a local path.

    Only `html` holds sentences. With `references=False` it has no reference, nor an output that repeats one.
    """
    writers: dict[str, Callable[[Sequence[Board]], str]] = {
        "table": _table,
        "markdown": formats.markdown,
        "latex": formats.latex,
        "csv": formats.spreadsheet,
        "json": formats.report,
        "html": lambda boards: page(boards, references),
    }
    if format not in writers:
        raise unknown("format", format, writers)
    return writers[format](boards)


def _table(boards: Sequence[Board]) -> str:
    text = io.StringIO()
    print_boards(boards, Console(file=text, width=80, color_system=None, force_jupyter=False))
    return text.getvalue()
