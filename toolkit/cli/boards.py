"""`leaderboard`, `compare` and `errors`."""

import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from toolkit.base.console import note
from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.reports import check_report, write_report
from toolkit.cli import options
from toolkit.results.folder import RESULTS
from toolkit.runtime import Runtime

Command = Callable[..., None]

_FORMATS_BY_SUFFIX = {
    ".txt": "table",
    ".md": "markdown",
    ".markdown": "markdown",
    ".tex": "latex",
    ".csv": "csv",
    ".json": "json",
    ".html": "html",
    ".htm": "html",
}
_TABLE_FORMATS = ("table", "markdown", "latex", "csv", "json")

_seed = click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Seeds resampling.")
_private_references = click.option(
    "--private-references", is_flag=True, help="Also show references that are not public."
)


def _writes(*formats: str) -> Callable[[Command], Command]:
    """Give a command --format, --json and --out, and hand it a settled `format` and a checked `out`."""

    def decorate(command: Command) -> Command:
        @click.option("--format", type=click.Choice(formats), help="[default: by --out's suffix, or table]")
        @click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
        @click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
        @wraps(command)
        def checked(format: str | None, as_json: bool, out: Path | None, **rest: Any) -> None:
            format = _chosen_format(format, as_json, out)
            if format not in formats:
                raise unknown("format", format, formats)
            check_report(out, [rest.get("references")])
            command(format=format, out=out, **rest)

        return checked

    return decorate


def _reports_on_rows(command: Command) -> Command:
    """The options of a command that scores what is not scored yet, and quotes some rows."""

    @click.option(
        "--protocol", metavar="NAME|FILE", help="[default: one that they are scored with, or the edition's]"
    )
    @click.option("--split", metavar="NAME", help="Use this split's references.")
    @click.option("--references", type=options.EXISTING, help="Use this file's references.")
    @click.option("--reference-free", is_flag=True, help="Use scores without references.")
    @options.languages
    @options.edition
    @options.columns
    @options.device
    @options.precision
    @_writes(*_TABLE_FORMATS)
    @_private_references
    @wraps(command)
    def prepared(private_references: bool, device: str, precision: str, **rest: Any) -> None:
        # What is only read on the user's own screen may quote their private references.
        is_on_screen = rest["format"] == "table" and not rest["out"] and sys.stdout.isatty()
        runtime = Runtime(device=device, precision=precision)
        command(private_references=private_references or is_on_screen, runtime=runtime, **rest)

    return prepared


def _chosen_format(format: str | None, as_json: bool, out: Path | None) -> str:
    if as_json and format not in (None, "json"):
        raise ToolkitError(f"Give either --json or --format {format}, not both.")
    if as_json:
        return "json"
    if format or not out:
        return format or "table"
    if out.suffix.lower() not in _FORMATS_BY_SUFFIX:
        raise ToolkitError(f"The name {out.name} does not tell the format. Give --format as well.")
    return _FORMATS_BY_SUFFIX[out.suffix.lower()]


def _write(text: str, out: Path | None) -> None:
    if out:
        write_report(out, text)
        note(f"Wrote {out}")
    else:
        click.echo(text, nl=False)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path), required=False)
@click.option("--protocol", metavar="NAME|FILE", help="Only this protocol's scores.  [default: all]")
@click.option("--published", is_flag=True, help="The 2024 and 2025 results: alone, or after those of FOLDER.")
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    callback=options.split_commas,
    metavar="NAMES",
    help="One metric by language, or several side by side, such as sta,sim,fl,j.  [default: j]",
)
@options.languages
@click.option(
    "--system", "systems", multiple=True, metavar="NAMES", help="Only these, such as 'delete,mt0*'."
)
@click.option("--baseline", metavar="NAME", help="Mark what differs significantly from this entry.")
@click.option("--title", metavar="TEXT", help="The title of the page, or of the tables.")
@_writes(*_TABLE_FORMATS, "html")
@_private_references
@click.option("--no-references", is_flag=True, help="Keep even public references out of the page.")
@options.edition
@_seed
def leaderboard(
    folder: Path | None,
    protocol: str | None,
    published: bool,
    metrics: list[str],
    systems: tuple[str, ...],
    title: str | None,
    format: str,
    out: Path | None,
    private_references: bool,
    no_references: bool,
    **choices: Any,
) -> None:
    """Rank the scored results under FOLDER (default: submissions), a table for each signature."""
    from evaluation import board

    if private_references and no_references:
        raise ToolkitError("Give either --private-references or --no-references, not both.")
    if protocol and Path(protocol).is_file():
        from evaluation.protocols import load_protocol

        protocol = load_protocol(protocol).name
    boards = board.leaderboard(
        folder or (None if published else RESULTS),
        protocol=protocol,
        published=published,
        metric=metrics,
        systems=[name.strip() for names in systems for name in names.split(",") if name.strip()],
        **choices,
    )
    if format == "table" and not out:
        board.print_boards(boards, title=title)
    else:
        references = False if no_references else private_references or None
        _write(board.render(boards, format, references, title), out)


@click.command()
@click.argument("submissions", nargs=-1, required=True, metavar="A... B")
@click.option("--baseline", metavar="B", help="Name B here, and only the others as arguments.")
@_reports_on_rows
@click.option("--top", type=click.IntRange(0), default=5, show_default=True, help="How many rows to show.")
@_seed
def compare(
    submissions: tuple[str, ...],
    baseline: str | None,
    format: str,
    out: Path | None,
    **choices: Any,
) -> None:
    """Show where each A gains and loses against B, and whether that is more than chance.

    Each is a result folder, its name under submissions/, a table or a zip. What is unscored is scored first.
    """
    from evaluation.board.differences import print_comparisons, render_comparisons
    from evaluation.comparison import compare_all

    *systems, baseline = (*submissions, baseline) if baseline else submissions
    if not systems:
        raise click.UsageError("Name at least two submissions: the last one is the baseline.")
    found = compare_all(systems, baseline, **choices)
    if format == "table" and not out:
        print_comparisons(found)
    else:
        _write(render_comparisons(found, format), out)


@click.command()
@click.argument("submissions", nargs=-1, required=True)
@_reports_on_rows
@click.option(
    "--top", type=click.IntRange(0), default=3, show_default=True, help="The worst rows of each error."
)
def errors(
    submissions: tuple[str, ...],
    format: str,
    out: Path | None,
    **choices: Any,
) -> None:
    """Show how often outputs are copied, still toxic, cut short, in the wrong language or fallen back.

    Each submission is a result folder, its name under submissions/, a table or a zip. What is unscored is scored
    first.
    """
    from evaluation.analysis import analyse_errors, print_analyses, render_analyses

    found = analyse_errors(submissions, **choices)
    if format == "table" and not out:
        print_analyses(found)
    else:
        _write(render_analyses(found, format), out)
