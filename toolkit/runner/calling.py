"""Calling into a system, and holding it to its contract."""

import math
import os
import shlex
import traceback
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from toolkit.base.console import note, warn
from toolkit.base.errors import FULL_DISK, ToolkitError
from toolkit.base.files import digest
from toolkit.base.privacy import without_secrets_of
from toolkit.generation.text import Kept
from toolkit.runner.identity import has_stale_data
from toolkit.runner.seeding import seeded
from toolkit.sources.editions import chosen_edition, current_edition, use_edition
from toolkit.system import Fallback, Provenance, System
from toolkit.system.loader import code_folders, load_system, reset_system
from toolkit.system.usage import usage_of, watching
from toolkit.system.variants import VARIANT_FILE, Variant, folder_for_run
from toolkit.task.edition import Edition
from toolkit.task.rows import Row, why_unusable


@contextmanager
def in_edition(system: System | str | Path, edition: Edition | str | Path | None) -> Iterator[System]:
    """Yield the loaded system, to this thread alone. Without an edition, the one that it was loaded with applies."""
    own = system.origin.edition if isinstance(system, System) else None
    with use_edition(edition or chosen_edition() or own):
        loaded = system if isinstance(system, System) else load_system(system)
        with usage_of(loaded).lock:
            yield loaded


def refresh(system: System) -> None:
    """Have a system that was loaded earlier take up a new training, another edition's, or changed data."""
    if system.origin.trained:
        trained = folder_for_run(type(system), system.settings, system.origin, system.runtime.seed)
        if trained != system.origin.trained or has_stale_data(system):
            reset_system(system, trained)


@contextmanager
def calling(system: System) -> Iterator[None]:
    """Record what the system reads, and turn an exception of its own into one line that points into its code."""
    try:
        with watching(usage_of(system)):
            yield
    except Exception as error:
        if isinstance(error, ToolkitError) or getattr(error, "errno", None) in FULL_DISK:
            raise
        frames = traceback.extract_tb(error.__traceback__)
        folders = tuple(f"{folder}{os.sep}" for folder in code_folders(system.origin.folder))
        frame = ([frame for frame in frames if frame.filename.startswith(folders)] or frames)[-1]
        cause = without_secrets_of(system.settings, f"{type(error).__name__}: {error}")
        raise ToolkitError(
            f"{system.origin.name} raised {cause} ({frame.filename}, line {frame.lineno}). "
            "TOOLKIT_DEBUG=1 shows the whole stack."
        ) from error


def submit(system: System, rows: Sequence[Row]) -> list[str]:
    """One call of the system. Each row without a usable rewrite gets a Fallback."""
    name = system.origin.name
    # The seed depends on the chunk alone, so that a resumed run draws as a whole one does.
    with calling(system), seeded(int(digest([system.runtime.seed, rows[0]])[:8], 16)):
        returned = system.submit(list(rows))
        outputs: list[object] = [returned] if isinstance(returned, str | None) else list(returned)
    if len(outputs) != len(rows):
        raise ToolkitError(
            f"{name} returned {len(outputs)} outputs for {len(rows)} rows. It must return one each."
        )
    return [_checked(system, output) for output in outputs]


def _checked(system: System, output: object) -> str:
    if output is None or (isinstance(output, float) and math.isnan(output)):  # NaN is how pandas says None
        return Fallback("empty")
    if not isinstance(output, str):
        kind = type(output).__name__
        raise ToolkitError(f"{system.origin.name} returned a {kind} for a row. It must return text.")
    if isinstance(output, Fallback):
        return Fallback(without_secrets_of(system.settings, str(output.reason)))
    if isinstance(output, Kept):
        return Fallback("empty or cut-off rewrite")
    reason = why_unusable(output)
    return Fallback(reason) if reason else output


def unsupported(system: System, languages: Collection[str]) -> list[str]:
    with calling(system):
        return sorted(lang for lang in set(languages) if not system.supports(lang))


def language_refusal(system: System, lacking: Collection[str], present: Collection[str] = ()) -> ToolkitError:
    """The error for languages that a system lacks. The cure names those `present` that it has."""
    origin = system.origin
    others = [lang for lang in present or system.languages if lang not in lacking]
    cures = [system.for_other_languages] if system.for_other_languages else []
    if others:
        cures.append(f"{'Or choose' if cures else 'Choose'} from its languages: --lang {','.join(others)}")
    cure = " ".join(cures) or "Choose another system or recipe."
    return ToolkitError(
        f"{origin.name} (recipe {origin.recipe}) does not support {', '.join(lacking)}. {cure}"
    )


def announced_provenance(system: System) -> Provenance:
    """The system's provenance. Where its training is not the one that the user might expect, say so."""
    with calling(system):
        provenance = system.provenance()
    origin = system.origin
    if provenance.untuned:
        target = origin.name if origin.is_built_in else str(origin.folder)
        edition = ["--edition", current_edition().source] if chosen_edition() else []
        command = shlex.join(["toolkit", "train", target, "--recipe", origin.recipe, *edition])
        warn(f"{origin.name} is untuned. Train the real one: {command}")
    elif (file := system.trained_dir / VARIANT_FILE).is_file():
        trained = Variant.read(file)
        wanted = Variant.of(type(system), system.settings, origin, system.runtime.seed)
        differences = [key for key in trained.given if not trained.agrees_with(wanted, {key})]
        if trained.seed != wanted.seed:
            differences.append("seed")
        if not trained.has_edition_of(wanted):
            differences.append("edition")
        if differences:
            note(f"Using the training in {system.trained_dir}, with its own {', '.join(differences)}.")
    return provenance
