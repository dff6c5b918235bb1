"""Making one submission of several, with the built-in system that offers to."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from toolkit.base.errors import ToolkitError
from toolkit.results.folder import MANIFEST, Manifest, linked_edition, result_folder
from toolkit.results.submission import read_submission
from toolkit.runner.running import run
from toolkit.runtime import Runtime
from toolkit.sources.editions import DEFAULT_EDITION, chosen_edition, use_edition
from toolkit.system.loader import built_in_systems, load_system, read_card
from toolkit.tables import Columns, use_hints
from toolkit.task.edition import Edition


def combine(
    submissions: Sequence[str | Path],
    settings: Mapping[str, Any] | None = None,
    runtime: Runtime | None = None,
    *,
    lang: str | None = None,
    out: str | Path | None = None,
    force: bool = False,
    edition: Edition | str | Path | None = None,
    columns: Columns | None = None,
) -> Path:
    """Return a result folder with the rows of the largest submission. The others may cover only some of them.

    Unless told otherwise, it follows that submission's edition.
    """
    paths = list(map(Path, submissions))
    if len(paths) < 2:
        raise ToolkitError("Combining takes two submissions or more.")
    with use_hints(columns):
        tables = {path: read_submission(path, lang) for path in paths}
        path = max(tables, key=lambda path: len(tables[path].rows))
        largest, known = tables[path], set(tables[path].rows)
        for table in tables.values():
            if strangers := [index for index, row in enumerate(table.rows) if row not in known]:
                raise ToolkitError(
                    f"{table.where(strangers[0])} is not in {largest.source}. "
                    "Combine submissions for the same inputs."
                )
        split, edition = None, edition or chosen_edition()
        if folder := result_folder(path):
            manifest = Manifest.read(folder / MANIFEST)
            split = manifest.split
            if not edition and manifest.edition != DEFAULT_EDITION:
                edition = linked_edition(manifest.edition, folder)
        members = {"members": [{"submission": str(path), "lang": lang} for path in paths]}
        combiner = next(folder for folder in built_in_systems().values() if read_card(folder).combines)
        with use_edition(edition):
            system = load_system(combiner, None, {**members, **(settings or {})}, runtime)
            return run(system, input=largest, split=split, out=out, force=force)
