"""`validate` and `pack`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolkit.base.errors import ToolkitError
from toolkit.cli import options

if TYPE_CHECKING:
    from toolkit.results.validation import Validation

_submission = click.argument("submission", type=options.PATH, callback=options.by_name)
_split = click.option(
    "--split", metavar="NAME", help="Compare with this split.  [default: the manifest's, or the evident one]"
)
_inputs = click.option("--input", "inputs", type=options.EXISTING, help="Compare with this input file.")


@click.command()
@_submission
@_split
@_inputs
@options.languages
def validate(submission: Path, split: str | None, inputs: Path | None, languages: list[str]) -> None:
    """Check that the official scorer will take a result folder, table or zip."""
    from toolkit.base.console import warn

    report = _check(submission, split, inputs, languages)
    if report.errors:
        click.echo("\n".join(report.errors))
    if report.quirks:
        fault = (
            f"The official scorer would not read {report.table.source} as it stands: "
            f"{'; '.join(report.quirks)}. `toolkit pack` writes it in the official form."
        )
        # A table has still to be packed, but a zip would be uploaded as it is.
        if report.ok and submission.suffix.lower() == ".zip":
            raise ToolkitError(fault)
        warn(fault)
    if report.errors:
        count = f"{len(report.errors):,} error{'s' if report.errors[1:] else ''}"
        raise ToolkitError(f"Not valid: {count} in {_scope(report)}.")
    click.echo(f"Valid{' once packed' if report.quirks else ''}: {_scope(report)}.")


@click.command()
@_submission
@click.option("--out", type=options.PATH, metavar="FILE", help="The zip.  [default: beside the table]")
@_split
@_inputs
@options.languages
def pack(
    submission: Path, out: Path | None, split: str | None, inputs: Path | None, languages: list[str]
) -> None:
    """Validate a submission and write the zip for CodaLab."""
    from toolkit.base.console import note
    from toolkit.results.folder import zip_path

    report = _check(submission, split, inputs, languages)
    out = out or zip_path(submission)
    report.pack(out)
    note(f"Packed {_scope(report)}.")
    click.echo(out)


def _check(submission: Path, split: str | None, inputs: Path | None, languages: list[str]) -> "Validation":
    from toolkit.base.console import warn
    from toolkit.results import validation

    report = validation.validate(submission, split=split, input=inputs, languages=languages)
    for warning in report.warnings:
        warn(warning)
    return report


def _scope(report: "Validation") -> str:
    basis = f"against {report.against}" if report.against else "on their own"
    return f"{len(report.table.rows):,} rows, checked {basis}"
