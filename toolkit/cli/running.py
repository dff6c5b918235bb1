"""Commands that list, make, train and run systems."""

import json
import shutil
from pathlib import Path
from typing import Any

import click

from toolkit import runner
from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import ROOT
from toolkit.base.settings import parse_settings
from toolkit.cli import options, streams
from toolkit.runner.detection import AUTO
from toolkit.runner.export import one_line
from toolkit.runner.rewriting import rewrite, warn_of_fallbacks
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
@options.columns
@options.on_workers
@options.takes_variants
@click.option("--split", metavar="NAME", help="A split that `toolkit list` shows.  [default: the edition's]")
@click.option("--input", type=options.EXISTING, help="A table of inputs, in place of a split.")
@click.option(
    "--lang",
    "languages",
    multiple=True,
    callback=options.split_commas,
    metavar="CODES",
    help="Only these languages, such as en,ru. For a file that names none: its language, or auto.",
)
@click.option("--limit", type=int, help="At most this many rows a language.")
@click.option(
    "--out",
    type=options.PATH,
    help="The result folder, or a file such as x.tsv.  [default: under submissions/]",
)
@options.force
def run(system: System, **choices: Any) -> None:
    """Run a system and print its result folder. An interrupted run resumes.

    SYSTEM is a folder, or a name from `toolkit list`.
    """
    runner.run(system, on_finish=click.echo, **choices)


@click.command()
@options.edition
@options.takes_system
@click.argument("texts", metavar="[TEXT]...", nargs=-1)
@click.option("--lang", default=AUTO, show_default=True, metavar="CODE", help="The sentences' language.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each, with its edits.")
def detox(system: System, texts: tuple[str, ...], lang: str, as_json: bool) -> None:
    """Rewrite sentences, or each line of standard input as it comes."""
    list(rewrite(system, [], lang))  # reports a mistaken option before the wait for input
    count = 0
    for batch in [list(map(streams.argument_text, texts))] if texts else streams.arriving_lines():
        rewrites = []
        for one in rewrite(system, batch, lang):
            rewrites.append(one)
            text = one.output if texts else one_line(one.output)
            # With `color`, click leaves a text's escape sequences in.
            click.echo(json.dumps(one.report()) if as_json else text, color=True)
        warn_of_fallbacks(rewrites, first_number=count + 1)
        count += len(batch)


@click.command()
@options.edition
@options.columns
@options.on_workers
@options.takes_variants
@options.file_language
def train(system: System, **choices: Any) -> None:
    """Train a system and print the folder of its models. An interrupted training resumes."""
    runner.train(system, on_finish=click.echo, **choices)


@click.command()
@options.edition
@options.columns
@options.submissions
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
def combine(protocol: str, assignments: tuple[str, ...], device: str, precision: str, **choices: Any) -> None:
    """Make one submission of several, taking for each row the rewrite with the best expected J."""
    settings = {"protocol": protocol} | parse_settings(assignments)
    click.echo(runner.combine(settings=settings, runtime=Runtime(device, precision), **choices))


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
