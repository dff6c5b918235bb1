"""Training a system into the folder of its edition, seed and settings."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from toolkit.base.console import note, silenced
from toolkit.base.errors import ToolkitError
from toolkit.base.files import locked
from toolkit.runner import preflight
from toolkit.runner.calling import calling, in_edition, language_refusal
from toolkit.runner.seeding import seeded
from toolkit.runner.sweeps import Seeds, Sweep, is_sweep, variants
from toolkit.system import System
from toolkit.system.loader import reset_system
from toolkit.system.variants import folder_for_training, inherit_other_stages, mark_variant
from toolkit.tables import Columns, use_hints
from toolkit.task.edition import Edition
from toolkit.task.languages import check_language, is_covered


def train(
    system: System | str | Path,
    *,
    edition: Edition | str | Path | None = None,
    columns: Columns | None = None,
    lang: str | None = None,
    seed: Seeds = None,
    sweep: Sweep | None = None,
    on_finish: Callable[[Path], object] | None = None,
) -> Any:
    """Train a system, and return the folder that holds its models. `lang` is that of pairs which name none.

    With a `sweep`, or a list as `seed`, it returns a list of folders, and calls `on_finish` with each in turn.
    """
    several, lang = is_sweep(sweep, seed), check_language(lang) if lang else None
    with in_edition(system, edition) as loaded, use_hints(columns, lang):
        if type(loaded).train is System.train:
            loaded.train()  # refuses, before a folder is made
        if loaded.runtime.precision == "int8":
            raise ToolkitError("int8 is for running and scoring. Train with --precision auto, fp32 or bf16.")
        preflight.check_device(loaded.runtime)
        if lang and not is_covered(lang, loaded.origin.languages):
            raise language_refusal(loaded, [lang])
        if several:  # a mistake in the last variant must not wait for the others
            with silenced():
                for variant in variants(loaded, sweep, seed):
                    _prepare(variant, in_sweep=True)
        folders = []
        for variant in variants(loaded, sweep, seed):
            _prepare(variant, in_sweep=several)
            folders.append(_train(variant))
            if on_finish:
                on_finish(folders[-1])
    return folders if several else folders[0]


def _prepare(system: System, *, in_sweep: bool) -> None:
    if system.origin.trained:
        seed = system.runtime.seed
        folder = folder_for_training(type(system), system.settings, system.origin, seed, in_sweep=in_sweep)
        if folder != system.origin.trained:
            reset_system(system, folder)
    with calling(system):
        preflight.check(system, training=True)


def _train(system: System) -> Path:
    folder = system.trained_dir
    with locked(folder):
        inherit_other_stages(system)
        mark_variant(system, finished=False)
        with calling(system), seeded(system.runtime.seed):
            system.train()
        mark_variant(system, finished=True)
    if "+" in folder.name:
        note("This variant has a folder of its own. A run with the same --set, --seed and --edition uses it.")
    return folder
