"""Run a system over rows: in chunks, resumably, into a result folder."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from toolkit.base.console import note, warn
from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.files import ROOT, digest, file_digest, locked, text_digest
from toolkit.base.privacy import storable
from toolkit.results.folder import (
    MANIFEST,
    RESULTS,
    SUBMISSION,
    Manifest,
    edition_link,
    save_result,
    table_path,
)
from toolkit.runner import preflight
from toolkit.runner.chunks import complete, explained, submit
from toolkit.runner.identity import changes, identify, package_versions
from toolkit.runner.journal import Chunk, Journal
from toolkit.sources.editions import current_edition
from toolkit.sources.splits import load_split
from toolkit.system import Fallback, Provenance, System
from toolkit.system.loader import DEFAULT_RECIPE, load_system
from toolkit.tables import Table, format_table, read_table
from toolkit.task.languages import LANGUAGES
from toolkit.task.rows import Row
from toolkit.training import record


def run(
    system: System | str | Path,
    *,
    split: str | None = None,
    input: str | Path | Table | None = None,
    languages: Sequence[str] = (),
    limit: int | None = None,
    out: str | Path | None = None,
    force: bool = False,
) -> Path:
    """Run a system on a split (`dev` by default) or an input file, and return the result folder.

    `limit` counts rows a language. `force` runs again, and replaces a finished result.
    With a Table as `input`, `split` only says which split its rows belong to.
    """
    system = system if isinstance(system, System) else load_system(system)
    provenance = _announced_provenance(system)
    languages = languages.split(",") if isinstance(languages, str) else languages
    _check_languages(system, languages)
    file = None
    if isinstance(input, Table):
        everything = input
    elif input:
        if split:
            raise ToolkitError("Give either --split or --input, not both.")
        file = Path(input)
        everything = read_table(table_path(file), languages[0] if len(languages) == 1 else None)
    else:
        split = split or current_edition().default_split
        everything = load_split(split)
    inputs = _select(everything, languages, limit)
    _check_languages(system, {row.lang for row in inputs.rows})

    group = split or (file.stem if file else "other")
    folder = Path(out or RESULTS / group / _name(system, everything, inputs, limit, provenance.untuned))
    with locked(folder):
        identity = identify(system, inputs)
        if (folder / SUBMISSION).exists() and not force:
            _refuse_if_different(folder, identity)
            note(f"{folder} is up to date. --force runs it again.")
            return folder
        preflight.check(system, training=False, languages={row.lang for row in inputs.rows})
        journal = Journal(folder, identity, system.runtime)
        complete(system, inputs.rows, journal)
        chunks = journal.chunks
        outputs = {index: text for chunk in chunks for index, text in chunk.outputs.items()}
        texts = [outputs[index] or row.text for index, row in enumerate(inputs.rows)]
        table = format_table(Table(inputs.source, inputs.rows, texts, inputs.extras))
        # Any system may be given a model that was trained here, without knowing of it.
        trained = record.local_records(chunks[-1].models)
        provenance.trained_on += [
            entry for entry in record.trained_on(trained) if entry not in provenance.trained_on
        ]
        seen = zip(system.has_seen(inputs.rows), record.seen_by(trained, inputs.rows), strict=True)
        devices = ", ".join(sorted({chunk.device for chunk in chunks}))
        manifest = Manifest(
            name="",
            submission=text_digest(table),
            rows=Counter(row.lang for row in inputs.rows),
            edition=edition_link(current_edition(), folder),
            split=split,
            input=file.name if file else None,
            system=system.origin.name,
            recipe=system.origin.recipe,
            settings=storable(system.settings),
            seed=system.runtime.seed,
            models=chunks[-1].models,
            tokenizers=chunks[-1].tokenizers,
            datasets=chunks[-1].datasets,
            packages=package_versions(),
            device=devices,
            precision="bf16" if "emulated" in devices else chunks[-1].precision or "fp32",
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds=round(sum(chunk.seconds for chunk in chunks), 2),
            fallbacks=_fallbacks(chunks),
            provenance=provenance,
            seen_rows=_ranges(list(map(any, seen))),
            identity=journal.identity,
        )
        manifest.name = manifest.name_in(folder)
        save_result(folder, manifest, table)
        journal.remove()
    if manifest.fallbacks:
        counts = ", ".join(f"{reason}: {len(rows):,}" for reason, rows in manifest.fallbacks.items())
        warn(f"{sum(map(len, manifest.fallbacks.values())):,} rows fell back to their input ({counts}).")
    note(f"Wrote {len(texts):,} rows in {manifest.seconds:.1f} s.")
    return folder


def detox(system: System | str | Path, texts: Sequence[str], lang: str) -> list[str]:
    """Rewrite sentences without storing anything. Blank ones come back as they are."""
    system = system if isinstance(system, System) else load_system(system)
    _check_languages(system, [lang])
    _announced_provenance(system)
    preflight.check(system, training=False, languages=[lang])
    texts = [texts] if isinstance(texts, str) else texts
    rewrites = list(texts)
    filled = [index for index, text in enumerate(texts) if text.strip()]
    for start in range(0, len(filled), system.chunk_size):
        indices = filled[start : start + system.chunk_size]
        for index, output in zip(
            indices, submit(system, [Row(texts[i], lang) for i in indices]), strict=True
        ):
            if isinstance(output, Fallback):
                warn(f"Sentence {index + 1} is left unchanged: {output.reason}.")
            else:
                rewrites[index] = output
    return rewrites


def train(system: System | str | Path) -> Path:
    """Train a system, and return the folder that holds its models."""
    system = system if isinstance(system, System) else load_system(system)
    if type(system).train is System.train:
        system.train()  # refuses, before a folder is made
    if system.runtime.precision == "int8":
        raise ToolkitError("int8 is for running and scoring. Train with --precision auto, fp32 or bf16.")
    preflight.check(system, training=True)
    with locked(system.trained_dir), explained(system):
        system.train()
    return system.trained_dir


def _check_languages(system: System, languages: Collection[str]) -> None:
    for lang in set(languages).difference(LANGUAGES):
        raise unknown("language", lang, LANGUAGES)
    if refused := sorted(set(languages).difference(system.languages)):
        raise ToolkitError(
            f"{system.origin.name} (recipe {system.origin.recipe}) does not support {', '.join(refused)}. "
            f"Choose from its languages: --lang {','.join(system.languages)}"
        )


def _select(table: Table, languages: Sequence[str], limit: int | None) -> Table:
    if limit is not None and limit < 1:
        raise ToolkitError("--limit must be 1 or more.")
    present = dict.fromkeys(row.lang for row in table.rows)
    if absent := [lang for lang in languages if lang not in present]:
        raise ToolkitError(f"No rows in {', '.join(absent)}: {table.source} has {', '.join(present)}.")
    if not present:
        raise ToolkitError(f"There are no rows in {table.source}.")
    if languages:
        table = table.select([index for index, row in enumerate(table.rows) if row.lang in languages])
    return table.first(limit) if limit else table


def _announced_provenance(system: System) -> Provenance:
    provenance, origin = system.provenance(), system.origin
    if provenance.untuned:
        target = origin.name if origin.folder.is_relative_to(ROOT) else origin.folder
        warn(f"{origin.name} is untuned. Train the real one: toolkit train {target} --recipe {origin.recipe}")
    return provenance


def _name(system: System, everything: Table, inputs: Table, limit: int | None, untuned: bool) -> str:
    """The default folder's name. It spells out what was varied, so that trials do not collide."""
    origin, runtime = system.origin, system.runtime
    chosen = sorted({row.lang for row in inputs.rows})
    varied = [origin.overrides, runtime.seed, runtime.precision]
    parts = {
        origin.name: True,
        origin.recipe: origin.recipe != DEFAULT_RECIPE,
        "untuned": untuned,
        "+".join(chosen): set(chosen) != {row.lang for row in everything.rows} & set(system.languages),
        f"limit{limit}": limit is not None,
        digest(varied)[:6]: varied != [{}, 0, "auto"],
    }
    return "-".join(part for part, wanted in parts.items() if wanted)


def _refuse_if_different(folder: Path, identity: dict[str, str]) -> None:
    cure = "Use --out for another folder, or --force to replace it."
    earlier = Manifest.read(folder / MANIFEST) if (folder / MANIFEST).exists() else None
    if not earlier or not earlier.identity or earlier.submission != file_digest(folder / SUBMISSION):
        raise ToolkitError(f"{folder} holds a {SUBMISSION} that was edited or made elsewhere. {cure}")
    if changed := changes(earlier.identity, identity, earlier):
        raise ToolkitError(f"{folder} holds a finished result. Changed since: {', '.join(changed)}. {cure}")


def _fallbacks(chunks: Sequence[Chunk]) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    for chunk in chunks:
        for index, reason in chunk.reasons.items():
            rows.setdefault(reason, []).append(index)
    return {reason: sorted(rows[reason]) for reason in sorted(rows)}


def _ranges(flags: Sequence[bool]) -> list[tuple[int, int]]:
    runs = (list(indices) for flag, indices in groupby(range(len(flags)), flags.__getitem__) if flag)
    return [(indices[0], indices[-1] + 1) for indices in runs]
