"""The command that repeats a paper's experiments."""

import click

from toolkit.base.errors import ToolkitError
from toolkit.cli import options
from toolkit.system import System


@click.command(context_settings={"ignore_unknown_options": True})
@options.on_workers
@options.edition
@options.takes_system
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def experiment(system: System, arguments: tuple[str, ...]) -> None:
    """Run an experiment from a system's paper.

    Each system has its own ARGUMENTS. Give none to see them.
    """
    if not hasattr(system, "experiment"):
        raise ToolkitError(
            f"{system.origin.name} has no experiments. To vary its settings, use `toolkit run --sweep`."
        )
    system.experiment(list(arguments) or ["--help"])
