"""`validate` and `pack`."""

from pathlib import Path

import click

from toolkit.base.console import note, printable_lines, warn
from toolkit.base.errors import ToolkitError
from toolkit.cli import options
from toolkit.results import packing, validation
from toolkit.results.submission import form_fault, zip_fault

_split = click.option(
    "--split", metavar="NAME", help="Compare with this split.  [default: the manifest's, or the evident one]"
)
_inputs = click.option("--input", "inputs", type=options.EXISTING, help="Compare with this input file.")


@click.command()
@options.edition
@options.columns
@options.submissions
@_split
@_inputs
@options.languages
def validate(
    submissions: tuple[Path, ...], split: str | None, inputs: Path | None, languages: list[str]
) -> None:
    """Check that the official scorer will take each result folder, table or zip."""
    if len(submissions) == 1:
        click.echo(_verdict(submissions[0], split, inputs, languages))
        return
    invalid = 0
    for submission in submissions:
        try:
            verdict = _verdict(submission, split, inputs, languages)
        except (ToolkitError, OSError) as error:
            verdict = str(error) if isinstance(error, _InvalidRowsError) else f"Not valid: {error}"
            invalid += 1
        click.echo(printable_lines(f"{submission}: {verdict}"))
    if invalid:
        raise ToolkitError(f"Not valid: {invalid} of {len(submissions)} submissions.")


@click.command()
@options.edition
@options.columns
@click.argument("submission", type=options.PATH, callback=options.by_name)
@click.option(
    "--out", type=options.PATH, metavar="FILE", help="The file to write.  [default: beside the table]"
)
@click.option(
    "--format",
    type=click.Choice(list(packing.FORMATS)),
    help="The zip for CodaLab and Codabench, TIRA's JSON Lines, or a table with the input's own columns.  "
    "[default: by the suffix of --out, or codalab]",
)
@_split
@_inputs
@options.languages
def pack(
    submission: Path,
    out: Path | None,
    format: str | None,
    split: str | None,
    inputs: Path | None,
    languages: list[str],
) -> None:
    """Validate a submission and write the file to upload."""
    report = _check(submission, split, inputs, languages)
    written = packing.write_packed(report, submission, out, format, inputs)
    note(f"Packed {report.scope}.")
    click.echo(written)


class _InvalidRowsError(ToolkitError):
    """The rows have errors, which have been listed."""


def _verdict(submission: Path, split: str | None, inputs: Path | None, languages: list[str]) -> str:
    """The line that calls a submission valid. For any other, its errors are listed and one is raised."""
    report = _check(submission, split, inputs, languages)
    if report.ok and (fault := zip_fault(submission, report.table)):
        raise ToolkitError(fault)
    if fault := form_fault(report.table):
        warn(fault)
    if report.errors:
        click.echo(printable_lines("\n".join(report.errors)))
        raise _InvalidRowsError(report.refusal)
    return f"{'Valid once packed' if report.quirks else 'Valid'}: {report.scope}."


def _check(
    submission: Path, split: str | None, inputs: Path | None, languages: list[str]
) -> validation.Validation:
    report = validation.validate(submission, split=split, input=inputs, languages=languages)
    for warning in report.warnings:
        warn(warning)
    return report
