"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from toolkit import workers
from toolkit.base.errors import ToolkitError
from toolkit.base.settings import parse_settings
from toolkit.results.folder import RESULTS, find_results, locate
from toolkit.runtime import PRECISIONS, Runtime
from toolkit.sources.editions import use_edition
from toolkit.system.loader import load_system
from toolkit.tables import read_table, use_hints
from toolkit.tables.formats import PLAIN_TEXT
from toolkit.task.languages import check_language

PATH = click.Path(path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)


def protect_tables(out: Path | None) -> None:
    """Refuse to write a report over inputs, references or a submission. An earlier report may be replaced."""
    if out and out.is_file():
        try:
            table = read_table(out, "en")  # any language serves for a table that names none
        except ToolkitError:
            return
        if "j" not in table.extras and PLAIN_TEXT not in table.quirks:
            raise ToolkitError(
                f"That would overwrite {out}, which is a table of sentences. Name another file."
            )


def by_name(_context: click.Context, parameter: click.Parameter, given: Any) -> Any:
    """Let a result under submissions/ be given by its name, which is often also a system's folder."""
    paths = list(given) if parameter.nargs == -1 else [given]
    unfound = [path for path in paths if not path.exists() or (path / "system.toml").exists()]
    known = {Path(folder.name) for folder in find_results(RESULTS)} if unfound else ()
    names = [path for path in unfound if path in known]
    found = dict(zip(names, locate(*names), strict=True)) if names else {}
    paths = [found.get(path, path) for path in paths]
    return tuple(paths) if parameter.nargs == -1 else paths[0]


def split_commas(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [code.strip().lower() for value in values for code in value.split(",") if code.strip()]


def language_codes(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [check_language(code) for code in split_commas(context, parameter, values)]


languages = click.option(
    "--lang",
    "languages",
    multiple=True,
    callback=language_codes,
    metavar="CODES",
    help="Only these languages, such as en,ru. Also the language of a file that names none.",
)
file_language = click.option("--lang", metavar="CODE", help="The language of a file that names none.")
recipe = click.option("--recipe", metavar="NAME", help="A named set of settings.  [default: paper]")
assignments = click.option(
    "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Change a setting."
)
seed = click.option("--seed", default=0, show_default=True, help="Seeds sampling and training.")
device = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda, cuda:N or mps.")
precision = click.option(
    "--precision",
    type=click.Choice(PRECISIONS),
    default="auto",
    show_default=True,
    help="auto is fp32, but bf16 for generating on a GPU. int8 is for x86 CPUs.",
)
force = click.option("--force", is_flag=True, help="Replace a finished result.")


def edition(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command follow the edition that --edition names."""

    @click.option(
        "--edition", metavar="NAME|FILE", help="pan25, pan24 or a file of your own.  [default: pan25]"
    )
    @wraps(command)
    def following(edition: str | None, **rest: Any) -> None:
        with use_edition(edition):
            command(**rest)

    return following


def columns(command: Callable[..., None]) -> Callable[..., None]:
    """Let --columns say which column is which, in every table that a command reads in a role."""

    @click.option(
        "--columns",
        multiple=True,
        metavar="PART=NAME,...",
        help="Say which column is the input, output, reference, lang or id, as in input=src,output=pred.",
    )
    @wraps(command)
    def following(columns: tuple[str, ...], **rest: Any) -> None:
        with use_hints(",".join(columns)):
            command(**rest)

    return following


def on_workers(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command use the workers that a launcher or --devices starts."""

    @click.option("--devices", metavar="all|N", help="Start a worker on each GPU, or this many workers.")
    @wraps(command)
    def led(devices: str | None, **rest: Any) -> None:
        with workers.team(devices):
            if ":" in rest["device"] and workers.count() > 1:
                raise ToolkitError(
                    "Each worker has a GPU of its own. Choose them with CUDA_VISIBLE_DEVICES, not --device."
                )
            command(**rest)

    return led


def takes_system(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the SYSTEM argument and its options, and hand it the loaded system."""

    @click.argument("name", metavar="SYSTEM")
    @recipe
    @assignments
    @seed
    @device
    @precision
    @wraps(command)
    def loaded(
        name: str,
        recipe: str | None,
        assignments: tuple[str, ...],
        seed: int,
        device: str,
        precision: str,
        **rest: Any,
    ) -> None:
        command(
            load_system(name, recipe, parse_settings(assignments), Runtime(device, precision, seed)), **rest
        )

    return loaded
