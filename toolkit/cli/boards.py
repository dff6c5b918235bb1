"""`leaderboard` and `compare`."""

import json
from pathlib import Path
from typing import Any

import click

from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import write_atomic
from toolkit.cli import options
from toolkit.results.folder import RESULTS
from toolkit.runtime import Runtime

_SUFFIXES = {
    "table": (".txt",),
    "markdown": (".md", ".markdown"),
    "latex": (".tex",),
    "csv": (".csv",),
    "json": (".json",),
    "html": (".html", ".htm"),
}

_seed = click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seeds resampling.")


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path), required=False)
@click.option("--protocol", metavar="NAME|FILE", help="Only this protocol's scores.  [default: all]")
@click.option("--published", is_flag=True, help="The 2024 and 2025 results: alone, or after those of FOLDER.")
@click.option(
    "--metric",
    type=click.Choice(["j", "sta", "sim", "fl"], case_sensitive=False),
    default="j",
    show_default=True,
)
@options.languages
@click.option(
    "--system", "systems", multiple=True, metavar="NAMES", help="Only these, such as 'delete,mt0*'."
)
@click.option("--format", type=click.Choice(list(_SUFFIXES)), help="[default: by --out's suffix, or table]")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
@click.option(
    "--no-references", is_flag=True, help="Keep the references out of the HTML page, to publish it."
)
@_seed
def leaderboard(
    folder: Path | None,
    protocol: str | None,
    published: bool,
    metric: str,
    languages: list[str],
    systems: tuple[str, ...],
    format: str | None,
    out: Path | None,
    no_references: bool,
    seed: int,
) -> None:
    """Rank the scored results under FOLDER (default: submissions), a table for each signature."""
    from evaluation import board
    from evaluation.protocols import load_protocol

    options.protect_tables(out)
    if out and not format:
        format = next((name for name, suffixes in _SUFFIXES.items() if out.suffix.lower() in suffixes), None)
        if not format:
            raise ToolkitError(f"The name {out.name} does not tell the format. Give --format as well.")
    if protocol and Path(protocol).is_file():
        protocol = load_protocol(protocol).name
    boards = board.leaderboard(
        folder or (None if published else RESULTS),
        protocol=protocol,
        published=published,
        metric=metric,
        languages=languages,
        systems=[name.strip() for names in systems for name in names.split(",")],
        seed=seed,
    )
    if not out and format in (None, "table"):
        board.print_boards(boards)
        return
    text = board.render(boards, format or "table", references=not no_references)
    if out:
        write_atomic(out, text)
        note(f"Wrote {out}")
    else:
        click.echo(text, nl=False)


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--protocol", metavar="NAME|FILE", help="[default: one that they are scored with, or pan25]")
@click.option("--split", metavar="NAME", help="Compare on this split's references.")
@click.option("--references", type=options.EXISTING, help="Compare on this file's references.")
@options.languages
@click.option("--top", type=click.IntRange(0), default=5, show_default=True, help="How many rows to show.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@_seed
@options.device
@options.precision
def compare(a: str, b: str, as_json: bool, device: str, precision: str, **choices: Any) -> None:
    """Show where A gains and loses against B, and whether that is more than chance.

    Each is a result folder, its name under submissions/, a table or a zip. What is unscored is scored first.
    """
    from evaluation import comparison
    from evaluation.board.differences import print_comparison

    found = comparison.compare(a, b, runtime=Runtime(device=device, precision=precision), **choices)
    if as_json:
        click.echo(json.dumps(found.report(), indent=2, ensure_ascii=False))
    else:
        print_comparison(found)
