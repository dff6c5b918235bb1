"""`bundle` and `rate`, for those who run a shared task."""

from typing import Any

import click

from toolkit.base.console import note
from toolkit.cli import options
from toolkit.results.folder import RESULTS


@click.command()
@click.argument("edition")
@click.option("--platform", type=click.Choice(["codabench", "tira"]), required=True)
@click.option("--out", type=options.PATH, required=True, help="A folder, or a name that ends in .zip.")
@click.option("--split", metavar="NAME", help="The split to host.  [default: test, or the edition's default]")
@click.option("--protocol", metavar="NAME|FILE", help="[default: the edition's]")
@click.option("--reference-free", is_flag=True, help="Score without references, as where there are none.")
@click.option("--image", metavar="NAME", help="The name that you will push the Docker image under.")
def bundle(**choices: Any) -> None:
    """Write a Codabench competition or a TIRA evaluator for EDITION, a preset or a file."""
    import evaluation

    click.echo(evaluation.bundle(**choices))
    note("Its README.md says how to build the image and upload it. Keep the bundle itself private.")


@click.command("export")
@click.argument(
    "entries", metavar="ENTRY...", nargs=-1, required=True, type=options.PATH, callback=options.by_name
)
@click.option("--out", type=options.PATH, required=True, help="The folder of sheets. The key goes beside it.")
@click.option("--rows", type=click.IntRange(1), default=100, show_default=True, help="Inputs a language.")
@click.option(
    "--raters",
    default="3",
    show_default=True,
    metavar="N|NAMES",
    help="How many, or their names and any limit on their languages, as in ana,ben:es+pt.",
)
@click.option("--votes", type=click.IntRange(1), help="Raters of each item.  [default: up to 3]")
@click.option("--format", type=click.Choice(["xlsx", "label-studio"]), default="xlsx", show_default=True)
@click.option("--seed", default=0, show_default=True, help="Seeds the sample and the order.")
@options.languages
@options.edition
@options.columns
def _export(**choices: Any) -> None:
    """Sample the same inputs from each entry into blind, shuffled sheets.

    An entry is a result folder, its name under submissions/, a table or a zip. A folder of results gives them all.
    """
    import evaluation

    exported = evaluation.export_sheets(**choices)
    click.echo("\n".join(map(str, exported.sheets)))
    note(f"The round has {exported.items:,} items. Keep its key, {exported.key}, from the raters.")


@click.command("import")
@click.argument("files", metavar="SHEET...", nargs=-1, required=True, type=options.EXISTING)
@click.option("--key", type=options.EXISTING, help="The round's key.  [default: beside the sheets' folder]")
@click.option("--name", metavar="NAME", help="What to call the round.  [default: as it was exported]")
@click.option("--partial", is_flag=True, help="Pass over missing answers.")
@click.option(
    "--out", "results", type=options.PATH, default=RESULTS, show_default=True, help="Where it is stored."
)
@options.file_language
@options.edition
@options.columns
def _import(**choices: Any) -> None:
    """Check filled sheets, a folder of them or one table of ratings, and store them as a board."""
    import evaluation
    from evaluation.board import print_boards
    from evaluation.ratings.stored import RATINGS

    folder = evaluation.import_ratings(**choices)
    print_boards(evaluation.leaderboard(folder))
    note(f"Stored in {folder / RATINGS}, which `toolkit correlate` can read.")


rate = click.Group("rate", [_export, _import], help="Run a round of human ratings.")
