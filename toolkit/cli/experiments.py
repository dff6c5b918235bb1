"""The command that repeats a paper's experiments."""

from pathlib import Path
from typing import Any

import click

from toolkit.base.errors import ToolkitError
from toolkit.cli import options
from toolkit.system import System


def _sizes(_context: click.Context, _parameter: click.Parameter, value: str) -> list[int]:
    return [click.IntRange(min=1)(part) for part in value.split(",")]


@click.command()
@options.on_workers
@options.takes_system
@click.argument("kind", type=click.Choice(["transfer", "size"]))
@click.option(
    "--from",
    "languages",
    multiple=True,
    callback=options.split_commas,
    metavar="CODES",
    help="The languages to train on.  [default: all nine for transfer; en,ru for size]",
)
@click.option(
    "--sizes",
    default="500,1000,2000,3000,5000,7000,10000,20000",
    callback=_sizes,
    show_default=True,
    help="The numbers of training pairs, for size.",
)
@click.option("--references", type=options.EXISTING, help="The pairs to score on.  [default: holdout]")
@click.option("--limit", type=click.IntRange(min=1), help="Score on at most this many rows.")
@click.option("--protocol", default="pan25", show_default=True, metavar="NAME|FILE", help="How to score.")
@click.option("--out", type=options.PATH, help="[default: experiments/KIND-RECIPE-TARGET]")
def experiment(system: System, kind: str, out: Path | None, **rest: Any) -> None:
    """Run one of Tatoxa's experiments, write its table and plot, and print the table. It resumes.

    transfer trains on each language, on all but the target, and on the target. size trains on ever more
    pairs. Both score on the language that --set target=CODE names.
    """
    if not hasattr(system, "experiment"):
        raise ToolkitError(f"{system.origin.name} has no experiments. Try systems/tatoxa.")
    out = out or Path("experiments", f"{kind}-{system.origin.recipe}-{system.settings.target}")
    click.echo(system.experiment(kind, out=out, **rest).read_text(encoding="utf-8"), nl=False)
