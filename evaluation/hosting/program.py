"""The scoring program that a platform runs. Participants read all that it prints and writes."""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np

from evaluation.hosting.task import INPUTS, REFERENCES, TASK, Task
from evaluation.scoring.references import References
from evaluation.scoring.scorer import Scorer
from evaluation.scoring.stored import summarise
from toolkit.base.console import note, printable_lines, warn
from toolkit.base.errors import ToolkitError
from toolkit.results.validation import validate
from toolkit.tables import Table

_TABLES = (".tsv", ".csv", ".jsonl", ".ndjson", ".parquet")
_ERRORS_SHOWN = 100
_USAGE = "Give three folders: the reference data, the submission, and one for the scores. Or give --prepare."


def main(program: Path, arguments: Sequence[str]) -> None:
    """`program` is the folder that holds task.json."""
    try:
        task = Task.read(program / TASK)
        scorer = Scorer(task.protocol_in(program.resolve()), keep_loaded=False, cache=False)
        if list(arguments) == ["--prepare"]:
            _prepare(task, scorer)
        elif len(arguments) == 3:
            _evaluate(task, scorer, *(Path(argument).resolve() for argument in arguments))
        else:
            raise ToolkitError(_USAGE)
    except (ToolkitError, OSError) as error:
        sys.exit(printable_lines(str(error)))


def _prepare(task: Task, scorer: Scorer) -> None:
    """Fetch every model, and prove that it runs. The image then needs no network."""
    languages = sorted({lang for measure in task.measures for lang in measure.languages})
    inputs, outputs = ["An input."] * len(languages), ["An output."] * len(languages)
    scorer(inputs, outputs, None if task.reference_free else outputs, lang=languages)
    note(f"The models of {scorer.protocol.name} are ready.")


def _evaluate(task: Task, scorer: Scorer, truth: Path, submission: Path, out: Path) -> None:
    table = _valid_table(_submitted_file(submission), truth / INPUTS)
    _ = scorer.revisions  # a missing model is reported in full, since no reference has been read yet
    with _references_kept_secret():
        references = References.of_file(truth / REFERENCES, reference_free=task.reference_free)
        table = table.select(references.match(table))
        known = [references.by_row[row] for row in table.rows]
        values = scorer.score_rows(table.rows, table.outputs or [], known)
    signature = scorer.signature(references)
    means = summarise(values | {"lang": np.array([row.lang for row in table.rows])}, signature, complete=())
    figures = {
        measure.key: fmean(means[lang][measure.metric] for lang in measure.languages)
        for measure in task.measures
    }
    out.mkdir(parents=True, exist_ok=True)
    if task.platform == "codabench":
        (out / "scores.json").write_text(json.dumps(figures, indent=2) + "\n")
    else:
        measures = (
            f'measure{{\n  key: "{key}"\n  value: "{value:.9f}"\n}}\n' for key, value in figures.items()
        )
        (out / "evaluation.prototext").write_text("".join(measures))
    for key, value in figures.items():
        print(f"{key}\t{value:.4f}")
    print(f"signature\t{printable_lines(str(signature))}")


def _submitted_file(folder: Path) -> Path:
    """The one table, at any depth. What archivers and platforms put beside it is passed over."""
    files = []
    for file in sorted(folder.rglob("*")):
        parts = file.relative_to(folder).parts
        if any(part.startswith(".") or part == "__MACOSX" for part in parts) or file.name == "metadata":
            continue
        if file.is_symlink():  # it could lead to the references
            raise ToolkitError(f"{file.name!r} is a link. Submit the table itself.")
        if file.is_file():
            files.append(file)
    tables = [file for file in files if file.suffix.lower() in _TABLES] or files
    if len(tables) != 1:
        names = ", ".join(repr(file.name) for file in tables[:5]) or "none"
        raise ToolkitError(
            f"A submission must hold exactly one table, and this holds {names}. Submit one alone."
        )
    return tables[0]


def _valid_table(file: Path, inputs: Path) -> Table:
    """Validate against the inputs alone, and on copies, so that messages hold no reference and no host's path."""
    with TemporaryDirectory() as scratch, chdir(scratch):
        copy = Path("submission", file.name)
        copy.parent.mkdir()
        shutil.copyfile(file, copy)
        report = validate(copy, input=shutil.copyfile(inputs, INPUTS))
    for warning in report.warnings:
        warn(warning)
    if report.errors:
        raise ToolkitError("\n".join([*report.errors[:_ERRORS_SHOWN], report.refusal]))
    return report.table


@contextmanager
def _references_kept_secret() -> Iterator[None]:
    """A metric or a library may quote a reference when it prints or fails, so nothing of either gets out."""
    if os.environ.get("TOOLKIT_DEBUG"):
        yield
        return
    try:
        with _discarded(1), _discarded(2):
            yield
    except Exception as error:
        raise ToolkitError(
            f"The submission is valid, but scoring it failed ({type(error).__name__}). Tell the organisers, "
            "who can see the cause by running the scoring program with TOOLKIT_DEBUG=1."
        ) from None


@contextmanager
def _discarded(descriptor: int) -> Iterator[None]:
    """Drop what is written to standard output (1) or error (2), also by compiled code."""
    stream = sys.stdout if descriptor == 1 else sys.stderr
    stream.flush()
    original = os.dup(descriptor)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)
    try:
        yield
    finally:
        stream.flush()
        os.dup2(original, descriptor)
        os.close(original)
