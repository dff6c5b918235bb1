"""Running a system over rows, into a result folder."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from toolkit.base.console import note, silenced
from toolkit.base.errors import ToolkitError
from toolkit.base.reports import check_report
from toolkit.runner.calling import in_edition
from toolkit.runner.export import export, names_a_file
from toolkit.runner.inputs import read_inputs
from toolkit.runner.job import Job
from toolkit.runner.sweeps import Seeds, Sweep, is_sweep, variants
from toolkit.system import System
from toolkit.system.inputs import assume_inputs
from toolkit.tables import Columns, Table, use_hints
from toolkit.task.edition import Edition


def run(
    system: System | str | Path,
    *,
    split: str | None = None,
    input: str | Path | Table | None = None,
    languages: Sequence[str] = (),
    limit: int | None = None,
    out: str | Path | None = None,
    force: bool = False,
    edition: Edition | str | Path | None = None,
    columns: Columns | None = None,
    seed: Seeds = None,
    sweep: Sweep | None = None,
    on_finish: Callable[[Path], object] | None = None,
) -> Any:
    """Run a system on a split (the edition's by default) or an input file, and return the result folder.

    `limit` counts rows a language. `force` starts over, and replaces a finished result.
    With a Table as `input`, `split` only says which split its rows belong to.
    An `out` such as `x.jsonl` is a file, which is written beside the usual result folder and returned.
    With a `sweep`, or a list as `seed`, it returns a list of folders, which lie within `out`.
    `on_finish` is called with each of them as soon as it is finished.
    """
    out = Path(out).expanduser() if out else None
    several = is_sweep(sweep, seed)
    file = out if out and names_a_file(out) else None
    if file and several:
        raise ToolkitError(f"{file} can hold one run only. Give --out a folder for a sweep or several seeds.")
    folder, parent = (None, out) if several else (None if file else out, None)

    with in_edition(system, edition) as loaded, use_hints(columns):
        inputs = read_inputs(split, input, languages, limit)
        check_report(file, [inputs.file])
        with assume_inputs(all_toxic=inputs.all_toxic):
            if several:  # a mistake in the last variant must not wait for the others
                with silenced():
                    for variant in variants(loaded, sweep, seed):
                        Job(variant, inputs, folder=folder, parent=parent, force=force).check()
            results = []
            for variant in variants(loaded, sweep, seed):
                result = Job(variant, inputs, folder=folder, parent=parent, force=force).run()
                if file:
                    export(result, file)
                    note(f"Its result folder is {result}.")
                if (file or result) not in results:
                    results.append(file or result)
                    if on_finish:
                        on_finish(file or result)
    return results if several else results[0]
