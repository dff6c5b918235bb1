"""Options that several commands share."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from toolkit import workers
from toolkit.base.errors import ToolkitError
from toolkit.base.settings import parse_settings, parse_sweep
from toolkit.results.folder import RESULTS, find_results, locate
from toolkit.runtime import PRECISIONS, Runtime
from toolkit.sources.editions import use_edition
from toolkit.system import System
from toolkit.system.loader import load_system
from toolkit.tables import use_hints
from toolkit.task.languages import check_language

PATH = click.Path(path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)


def by_name(_context: click.Context, parameter: click.Parameter, given: Any) -> Any:
    """Let a result under submissions/ be given by its name, which is often also a system's folder."""
    paths = list(given) if parameter.nargs == -1 else [given]
    # Unlike Path's, this test does not raise for a name that is too long, or a folder that may not be read.
    exists = os.path.exists
    unfound = [path for path in paths if not exists(path) or exists(path / "system.toml")]
    known = {Path(folder.name) for folder in find_results(RESULTS)} if unfound else ()
    names = [path for path in unfound if path in known]
    found = dict(zip(names, locate(*names), strict=True)) if names else {}
    paths = [found.get(path, path) for path in paths]
    return tuple(paths) if parameter.nargs == -1 else paths[0]


submissions = click.argument(
    "submissions", metavar="SUBMISSION...", nargs=-1, required=True, type=PATH, callback=by_name
)


def split_commas(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [code.strip().lower() for value in values for code in value.split(",") if code.strip()]


def language_codes(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [check_language(code) for code in split_commas(context, parameter, values)]


def _seeds(_context: click.Context, _parameter: click.Parameter, written: str) -> int | list[int]:
    try:
        seeds = [int(part) for part in written.split(",")]
    except ValueError:
        raise click.BadParameter(f"{written!r} is not a whole number, or several such as 0,1,2.") from None
    return seeds if len(seeds) > 1 else seeds[0]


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
seeds = click.option(
    "--seed",
    default="0",
    callback=_seeds,
    metavar="N[,N...]",
    help="Seeds sampling and training.  [default: 0]",
)
sweep = click.option(
    "--sweep",
    multiple=True,
    callback=lambda _context, _parameter, assignments: parse_sweep(assignments),
    metavar="KEY=A,B",
    help="Try each of these values of a setting. Several give every combination.",
)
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

    @system_options
    @seed
    @wraps(command)
    def loaded(seed: int, **rest: Any) -> None:
        command(_load(seed, {}, rest), **rest)

    return loaded


def takes_variants(command: Callable[..., None]) -> Callable[..., None]:
    """As `takes_system`, but the command also gets a `sweep`, and a `seed` that may be a list."""

    @system_options
    @sweep
    @seeds
    @wraps(command)
    def loaded(seed: int | list[int], sweep: dict[str, list[Any]], **rest: Any) -> None:
        if twice := sorted(sweep.keys() & parse_settings(rest["assignments"]).keys()):
            raise ToolkitError(f"{twice[0]} is given to both --set and --sweep. Leave one out.")
        first_values = {key: values[0] for key, values in sweep.items()}
        system = _load(seed[0] if isinstance(seed, list) else seed, first_values, rest)
        command(system, seed=seed, sweep=sweep, **rest)

    return loaded


def system_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (precision, device, assignments, recipe, click.argument("name", metavar="SYSTEM")):
        command = option(command)
    return command


def _load(seed: int, further: dict[str, Any], given: dict[str, Any]) -> System:
    """Load the system, and take its options out of those `given`."""
    runtime = Runtime(given.pop("device"), given.pop("precision"), seed)
    settings = parse_settings(given.pop("assignments")) | further
    return load_system(given.pop("name"), given.pop("recipe"), settings, runtime)
