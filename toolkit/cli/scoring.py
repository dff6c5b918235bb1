"""Commands that score submissions."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from toolkit.base.console import note, printable_lines, warn
from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.reports import check_report, write_report
from toolkit.cli import options
from toolkit.results.folder import MANIFEST, RESULTS, SUBMISSION, find_results
from toolkit.runtime import Runtime
from toolkit.tables import format_table

if TYPE_CHECKING:
    from evaluation.correlation import Agreement, Estimate
    from evaluation.scoring.submissions import Scored

_protocol = click.option(
    "--protocol", metavar="NAME|FILE", help="pan25, pan24, quick or a file.  [default: the edition's]"
)
_references = click.option("--references", type=options.EXISTING, help="A table of references.")
_reference_free = click.option(
    "--reference-free", is_flag=True, help="Score without references, as where there are none."
)
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command()
@click.argument(
    "submissions", metavar="[SUBMISSION]...", nargs=-1, type=options.PATH, callback=options.by_name
)
@click.option("--split", metavar="NAME", help="Take its references.  [default: the run's own]")
@_references
@_reference_free
@_protocol
@_json
@click.option("--rows", type=options.PATH, help="Write each row's scores to this TSV.")
@click.option(
    "--out", type=options.PATH, default=RESULTS, show_default=True, help="Where tables and zips are filed."
)
@click.option("--force", is_flag=True, help="Compute even the scores that this installation has stored.")
@options.edition
@options.columns
@options.file_language
@options.device
@options.precision
@options.on_workers
def score(
    submissions: tuple[Path, ...],
    as_json: bool,
    rows: Path | None,
    out: Path,
    device: str,
    precision: str,
    **choices: Any,
) -> None:
    """Score result folders, tables or zips: by default, all under submissions/. An interrupted scoring resumes."""
    from evaluation.scoring.export import rows_table
    from evaluation.scoring.submissions import Scored, score_all

    paths = _entries(submissions, out, choices["force"])
    check_report(rows, inputs=[*paths, choices["references"]])
    outcomes = score_all(paths, runtime=Runtime(device, precision), results=out, **choices)

    scored = [outcome for outcome in outcomes if isinstance(outcome, Scored)]
    if as_json:
        click.echo(json.dumps(_reports(paths, outcomes), indent=2))
    for one in scored:
        if not as_json:
            click.echo(printable_lines(_figures(one)))
        _warn_of_training_rows(one)
    if rows and scored:
        write_report(rows, format_table(rows_table(scored)))
    failures = [outcome for outcome in outcomes if isinstance(outcome, ToolkitError)]
    if failures and len(paths) == 1:
        raise failures[0]
    if failures:
        causes = dict.fromkeys(map(str, failures))
        raise ToolkitError(
            "\n".join([f"{len(failures)} of {len(paths)} submissions were not scored:", *causes])
        )


def _entries(submissions: tuple[Path, ...], out: Path, force: bool) -> list[Path]:
    """What to score. Among several arguments, a folder without results is an entry that fails on its own."""
    entries = []
    for path in submissions or [out]:
        if submissions and not _holds_results(path):
            entries.append(path)
        elif results := _results_in(path, force):
            entries += results
        elif len(submissions) > 1:
            entries.append(path)
        else:
            raise ToolkitError(
                f"Nothing to score in {path}. Name a table or zip, or start with `toolkit run delete`."
            )
    return entries


def _holds_results(path: Path) -> bool:
    # Path's own tests raise for a name that is too long, or a folder that may not be read.
    is_entry = any(map(os.path.exists, (path / SUBMISSION, path / MANIFEST)))
    return os.path.isdir(path) and not is_entry  # noqa: PTH112


def _results_in(root: Path, force: bool) -> list[Path]:
    """The current results below a folder. Under --force, one without its table is among them, and fails."""
    from evaluation.scoring.filing import is_superseded

    current = [folder for folder in find_results(root) if not is_superseded(folder)]
    folders = [folder for folder in current if force or (folder / SUBMISSION).exists()]
    if skipped := [folder.name for folder in current if folder not in folders]:
        note(f"These results have no table to score, so they stay self-reported: {', '.join(skipped)}.")
    return folders


def _reports(paths: list[Path], outcomes: list["Scored | ToolkitError"]) -> list[dict[str, Any]]:
    from evaluation.scoring.intake import entry_names

    return [
        {"name": name, "path": str(path), "error": str(outcome)}
        if isinstance(outcome, ToolkitError)
        else outcome.scores.report()
        for path, name, outcome in zip(paths, entry_names(paths), outcomes, strict=True)
    ]


def _figures(scored: "Scored") -> str:
    scores = scored.scores
    averages = {name: value for name, value in scores.averages.items() if value is not None}
    first = max(5, *(len(name) + 1 for name in [*scores.languages, *averages]))
    widths = {column: max(8, len(column) + 2) for column in scores.columns}
    lines = [f"{scores.name} [{', '.join(scores.marks)}]" if scores.marks else scores.name]
    lines.append(
        f"{'':{first}}{'rows':>7}" + "".join(f"{name.upper():>{width}}" for name, width in widths.items())
    )
    for lang, means in scores.languages.items():
        figures = "".join(f"{means[column]:{width}.3f}" for column, width in widths.items())
        lines.append(f"{lang:{first}}{means.n:7,}{figures}{'' if means.complete else '  partial'}")
    lines += [f"{name:{first + 7}}{value:{sum(widths.values())}.3f}" for name, value in averages.items()]
    return "\n".join([*lines, f"signature  {scores.signature}", f"saved in   {scored.folder}", ""])


def _warn_of_training_rows(scored: "Scored") -> None:
    from evaluation.scoring.marks import TRAINED_ON_ROWS
    from toolkit.results.folder import linked_edition

    folder, scores = scored
    if TRAINED_ON_ROWS in scores.marks:
        protected = linked_edition(scores.edition, folder).protected
        unseen = " or ".join(name for name in protected if name != scores.split)
        cure = f"run it on {unseen}" if unseen else "use rows that it has not seen"
        warn(f"{scores.name} was trained on some of these rows. For a fair score, {cure}.")


@click.command()
@click.argument("ratings", type=options.EXISTING)
@_protocol
@_references
@_reference_free
@_json
@options.edition
@options.columns
@options.languages
@options.device
@options.precision
@options.on_workers
def correlate(ratings: Path, as_json: bool, device: str, precision: str, **choices: Any) -> None:
    """Judge a protocol against human ratings, by row and by system."""
    import evaluation

    found = evaluation.correlate(ratings, runtime=Runtime(device, precision), **choices)
    if as_json:
        click.echo(json.dumps(found.report(), indent=2))
        return
    marks = f" [{', '.join(found.marks)}]" if found.marks else ""
    lines = [f"{found.protocol}{marks}: Spearman's correlation with people, and its 95% interval", ""]
    lines += _correlations("rows", found.by_row) + _correlations("systems", found.by_system)
    lines += [f"{metric.upper()} is compared with {one.rating}." for metric, one in found.by_row.items()]
    click.echo(printable_lines("\n".join([*lines, f"signature  {found.signature}"])))


def _correlations(unit: str, by_metric: dict[str, "Agreement"]) -> list[str]:
    if not by_metric:
        return []
    agreements = list(by_metric.values())
    lines = [f"{'':6}{unit:>7}" + "".join(f"{metric.upper():>22}" for metric in by_metric)]
    for lang in agreements[0].languages:
        estimates = [one.languages[lang] for one in agreements]
        lines.append(
            f"{lang:6}{max(one.n for one in estimates):7,}" + "".join(map(_with_interval, estimates))
        )
    if len(agreements[0].languages) > 1:
        lines.append(f"{'mean':13}" + "".join(_with_interval(one.mean) for one in agreements))
    return [*lines, ""]


def _with_interval(estimate: "Estimate") -> str:
    if estimate.spearman is None:
        return f"{'-':>22}"
    return f"{estimate.spearman:7.2f} [{estimate.low:5.2f}, {estimate.high:5.2f}]"


@click.command()
@click.option("--protocol", default="pan25", show_default=True, metavar="NAME|FILE", help="pan25 or a file.")
@options.languages
@options.device
def verify(protocol: str, languages: list[str], device: str) -> None:
    """Check the downloaded official xCOMET against published figures (3,000 rows; --lang en for 600)."""
    from evaluation import Scorer
    from evaluation.metrics.xcomet_fluency import XCometFluency
    from evaluation.verification import PUBLISHED_FL, check_fluency

    scorer = Scorer(protocol, Runtime(device))
    if not isinstance(scorer.metrics.get("fl"), XCometFluency):
        raise ToolkitError(f"The protocol {scorer.protocol.name} has no xCOMET to verify. Use pan25.")
    if unpublished := [lang for lang in languages if lang not in PUBLISHED_FL]:
        raise unknown("language with a published figure", unpublished[0], PUBLISHED_FL)
    click.echo(f"{scorer.revisions['fl']}\nlang  published  measured")
    passed = True
    for lang in languages or PUBLISHED_FL:
        check = check_fluency(scorer, lang)
        click.echo(
            f"{lang:4}{check.published:11.5f}{check.measured:10.5f}  {'ok' if check.passed else 'DIFFERS'}"
        )
        passed &= check.passed
    if not passed:
        raise ToolkitError(
            "This xCOMET does not give the published figures, so its scores are not the official ones."
        )
