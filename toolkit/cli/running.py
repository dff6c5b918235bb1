"""Commands that list, make, train and run systems."""

import shutil
import sys
from pathlib import Path

import click

from toolkit import runner
from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import ROOT
from toolkit.base.settings import parse_settings
from toolkit.cli import options
from toolkit.runner import combination
from toolkit.runtime import Runtime
from toolkit.sources.editions import current_edition
from toolkit.system import System
from toolkit.system.loader import built_in_systems, read_card
from toolkit.workers import team


@click.command("list")
@options.edition
def list_everything() -> None:
    """Show the systems with their recipes, the splits and the protocols."""
    from evaluation.protocols import PROTOCOLS

    own = {card.parent.as_posix(): card.parent for card in sorted(Path().glob("systems/*/system.toml"))}
    cards = {name: read_card(folder) for name, folder in (built_in_systems() | own).items()}
    sections = {
        "Systems": {
            n: f"{card.description.rstrip('.')} (recipes: {', '.join(card.recipe_names)})"
            for n, card in cards.items()
        },
        "Splits": {name: split.description for name, split in current_edition().splits.items()},
        "Protocols": {name: protocol.description for name, protocol in PROTOCOLS.items()},
    }
    page = click.HelpFormatter(max_width=110)
    for title, entries in sections.items():
        with page.section(title):
            page.write_dl(list(entries.items()))
    click.echo(page.getvalue(), nl=False)


@click.command()
@options.edition
@options.on_workers
@options.takes_system
@click.option("--split", metavar="NAME", help="A split that `toolkit list` shows.  [default: the edition's]")
@click.option("--input", "input_file", type=options.EXISTING, help="A table of inputs, in place of a split.")
@options.languages
@click.option("--limit", type=int, help="At most this many rows a language.")
@click.option("--out", type=options.PATH, help="The result folder.  [default: submissions/SPLIT/NAME]")
@options.force
def run(
    system: System,
    split: str | None,
    input_file: Path | None,
    languages: list[str],
    limit: int | None,
    out: Path | None,
    force: bool,
) -> None:
    """Run a system and print its result folder. An interrupted run resumes.

    SYSTEM is a folder, or a name from `toolkit list`.
    """
    click.echo(
        runner.run(
            system, split=split, input=input_file, languages=languages, limit=limit, out=out, force=force
        )
    )


@click.command()
@options.takes_system
@click.argument("texts", metavar="[TEXT]...", nargs=-1)
@click.option("--lang", required=True, metavar="CODE", help="The language of the sentences, such as en.")
def detox(system: System, texts: tuple[str, ...], lang: str) -> None:
    """Rewrite sentences, or the lines of standard input."""
    try:
        sentences = texts or [line.rstrip("\r\n") for line in sys.stdin]
    except UnicodeDecodeError as error:
        raise ToolkitError(f"Standard input is not {error.encoding} text. Convert it first.") from None
    for rewrite in runner.detox(system, sentences, lang.strip().lower()):
        click.echo(rewrite)


@click.command()
@options.edition
@options.on_workers
@options.takes_system
def train(system: System) -> None:
    """Train a system and print the folder of its models. An interrupted training resumes."""
    click.echo(runner.train(system))


@click.command()
@click.argument(
    "submissions",
    metavar="SUBMISSION...",
    nargs=-1,
    required=True,
    type=options.PATH,
    callback=options.by_name,
)
@click.option("--out", type=options.PATH, help="The result folder.  [default: under submissions/]")
@click.option(
    "--protocol", default="auto", metavar="NAME|FILE", help="[default: pan25 if it can be had, or quick]"
)
@options.file_language
@options.assignments
@options.force
@options.device
@options.precision
@options.on_workers
def combine(
    submissions: tuple[Path, ...],
    out: Path | None,
    protocol: str,
    lang: str | None,
    assignments: tuple[str, ...],
    force: bool,
    device: str,
    precision: str,
) -> None:
    """Make one submission of several, taking for each row the rewrite with the best expected J."""
    settings = {"protocol": protocol, **parse_settings(assignments)}
    click.echo(
        combination.combine(
            submissions, settings, Runtime(device, precision), lang=lang, out=out, force=force
        )
    )


@click.command(hidden=True)
def worker() -> None:
    """Serve the command that started this one with --devices."""
    with team():
        raise ToolkitError("A worker is started by --devices, not by hand.")


@click.command()
@click.argument("folder", type=options.PATH)
def new(folder: Path) -> None:
    """Make a working system to start from."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise ToolkitError(f"{folder} already exists. Choose a new or empty folder.")
    if folder.name in {system.name for system in built_in_systems().values()}:
        raise ToolkitError(
            f"A built-in system is called {folder.name}, and yours would hide it. Choose another name."
        )
    shutil.copytree(
        ROOT / "toolkit" / "system" / "template",
        folder,
        ignore=shutil.ignore_patterns("__pycache__"),
        copy_function=shutil.copyfile,
        dirs_exist_ok=True,
    )
    note(f"Edit {folder / 'system.py'}, then try it: toolkit run {folder} --split sample")
