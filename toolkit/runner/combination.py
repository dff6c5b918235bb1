"""Run the consensus system over finished submissions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from toolkit.base.errors import ToolkitError
from toolkit.base.files import ROOT
from toolkit.results.folder import MANIFEST, Manifest, result_folder, table_path
from toolkit.runner.running import run
from toolkit.runtime import Runtime
from toolkit.system.loader import load_system
from toolkit.tables import read_table


def combine(
    submissions: Sequence[str | Path],
    settings: Mapping[str, Any] | None = None,
    runtime: Runtime | None = None,
    *,
    lang: str | None = None,
    out: str | Path | None = None,
    force: bool = False,
) -> Path:
    """Return a result folder with the rows of the largest submission. The others may cover only some of them."""
    paths = list(map(Path, submissions))
    if len(paths) < 2:
        raise ToolkitError("Combining takes two submissions or more.")
    tables = [read_table(table_path(path), lang) for path in paths]
    path, largest = max(zip(paths, tables, strict=True), key=lambda entry: len(entry[1].rows))
    known = set(largest.rows)
    for table in tables:
        for index in (index for index, row in enumerate(table.rows) if row not in known):
            raise ToolkitError(
                f"{table.where(index)} is not in {largest.source}. Combine submissions for the same inputs."
            )
    folder = result_folder(path)
    split = Manifest.read(folder / MANIFEST).split if folder else None
    members = {"members": [{"submission": str(path), "lang": lang} for path in paths]}
    system = load_system(ROOT / "systems" / "consensus", None, {**members, **(settings or {})}, runtime)
    return run(system, input=largest, split=split, out=out, force=force)
