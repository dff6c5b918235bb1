"""Commands that score submissions."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolkit.base.console import note, printable_lines, warn
from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.files import write_atomic
from toolkit.cli import options
from toolkit.results.folder import MANIFEST, RESULTS, SUBMISSION, Manifest, find_results
from toolkit.runtime import Runtime
from toolkit.tables import format_table

if TYPE_CHECKING:
    from evaluation.scores import Scores

_protocol = click.option(
    "--protocol",
    default="pan25",
    show_default=True,
    metavar="NAME|FILE",
    help="pan25, pan24, quick or a file.",
)


@click.command()
@click.argument(
    "submissions", metavar="[SUBMISSION]...", nargs=-1, type=options.PATH, callback=options.by_name
)
@click.option("--split", metavar="NAME", help="Take its references.  [default: the run's split, or dev]")
@click.option("--references", type=options.EXISTING, help="A table of references, in place of a split.")
@_protocol
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--rows", type=options.PATH, help="Write each row's scores to this TSV.")
@click.option(
    "--out", type=options.PATH, default=RESULTS, show_default=True, help="Where tables and zips are filed."
)
@click.option(
    "--force", is_flag=True, help="Ignore scores that a folder already holds, as for other people's."
)
@options.file_language
@options.device
@options.precision
@options.on_workers
def score(
    submissions: tuple[Path, ...],
    split: str | None,
    references: Path | None,
    protocol: str,
    as_json: bool,
    rows: Path | None,
    out: Path,
    force: bool,
    lang: str | None,
    device: str,
    precision: str,
) -> None:
    """Score result folders, tables or zips: by default, all under submissions/. An interrupted scoring resumes."""
    from evaluation.scoring import Scored, score_all

    chosen = bool(split or references)
    paths = [found for path in submissions or [out] for found in _expand(path, not submissions, chosen)]
    if rows and len(paths) != 1:
        raise ToolkitError(f"--rows takes one submission, and there are {len(paths)}.")
    options.protect_tables(rows)
    runtime = Runtime(device, precision)
    outcomes = score_all(
        paths,
        split=split,
        references=references,
        protocol=protocol,
        runtime=runtime,
        lang=lang,
        results=out,
        force=force,
    )
    if len(outcomes) == 1 and isinstance(outcomes[0], ToolkitError):
        raise outcomes[0]

    scored = [outcome for outcome in outcomes if isinstance(outcome, Scored)]
    if as_json:
        click.echo(json.dumps([entry.scores.report() for entry in scored], indent=2))
    for entry in scored:
        if not as_json:
            click.echo(printable_lines(_summary(entry.scores, entry.folder)))
        if "trained on these rows" in entry.scores.marks:
            warn(
                f"{entry.scores.name} was trained on some of these rows. For a fair score, use --split holdout."
            )
        if rows:
            write_atomic(rows, format_table(entry.rows()))
    if failures := [str(outcome) for outcome in outcomes if isinstance(outcome, ToolkitError)]:
        raise ToolkitError(
            "\n".join([f"{len(failures)} of {len(paths)} submissions were not scored:", *failures])
        )


def _expand(path: Path, is_default: bool, references_chosen: bool) -> list[Path]:
    """A submission as it is; a folder of results as those that can be scored."""
    if not is_default and (not path.is_dir() or (path / SUBMISSION).exists() or (path / MANIFEST).exists()):
        return [path]
    folders = []
    for folder in find_results(path):
        if not (folder / SUBMISSION).exists():
            continue  # a clone holds the figures of results, without their text
        with suppress(ToolkitError):  # a damaged manifest is reported with the other failures
            if not references_chosen and Manifest.read(folder / MANIFEST).split in (None, "test"):
                note(f"Skipping {folder}, whose references are not public. --references FILE scores it.")
                continue
        folders.append(folder)
    if not folders:
        raise ToolkitError(
            f"Nothing to score in {path}. Name a table or zip, or start with `toolkit run delete`."
        )
    return folders


def _summary(scores: "Scores", folder: Path) -> str:
    marks = f" [{', '.join(scores.marks)}]" if scores.marks else ""
    lines = [f"{scores.name}{marks}", f"{'':5}{'rows':>7}{'STA':>8}{'SIM':>8}{'FL':>8}{'J':>8}"]
    for lang, one in scores.languages.items():
        figures = "".join(f"{value:8.3f}" for value in (one.sta, one.sim, one.fl, one.j))
        lines.append(f"{lang:5}{one.n:7,}{figures}{'' if one.complete else '  partial'}")
    averages = {"AvgP": scores.avg_p, "AvgNP": scores.avg_np}
    lines += [f"{label:36}{value:8.3f}" for label, value in averages.items() if value is not None]
    return "\n".join([*lines, f"signature  {scores.signature}", f"saved in   {folder}", ""])


@click.command()
@_protocol
@options.languages
@options.device
def verify(protocol: str, languages: list[str], device: str) -> None:
    """Check the downloaded official xCOMET against published figures (3,000 rows; --lang en for 600)."""
    from evaluation.metrics import Metrics
    from evaluation.protocols import CHRF, FLUENCY_ESTIMATE, load_protocol
    from evaluation.verification import PUBLISHED_FL, check_fluency

    metrics = Metrics(load_protocol(protocol), Runtime(device))
    if metrics.protocol.fluency.model in (CHRF, FLUENCY_ESTIMATE):
        raise ToolkitError(f"The protocol {metrics.protocol.name} has no xCOMET to verify. Use pan25.")
    for lang in set(languages).difference(PUBLISHED_FL):
        raise unknown("language with a published figure", lang, PUBLISHED_FL)
    click.echo(f"{metrics.revisions['fl']}\nlang  published  measured")
    passed = True
    for lang in languages or PUBLISHED_FL:
        check = check_fluency(metrics, lang)
        click.echo(
            f"{lang:4}{check.published:11.5f}{check.measured:10.5f}  {'ok' if check.passed else 'DIFFERS'}"
        )
        passed &= check.passed
    if not passed:
        raise ToolkitError(
            "This xCOMET does not give the published figures, so its scores are not the official ones."
        )
