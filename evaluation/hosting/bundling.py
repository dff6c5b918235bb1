"""`toolkit bundle`: all that a platform needs to host one split of an edition."""

import re
import sys
from collections.abc import Collection
from pathlib import Path

from evaluation.board.ranking import choose_rankings
from evaluation.hosting.platforms import PROGRAM, Contest, codabench_files, tira_files
from evaluation.hosting.portable import (
    Files,
    content_of,
    installed_versions,
    portable_protocol,
    toolkit_wheel,
    zip_of,
)
from evaluation.hosting.task import TASK, Measure, Task
from evaluation.protocols import Protocol
from evaluation.scoring.marks import MARKS, MODEL_WRITTEN, REFERENCE_FREE
from evaluation.scoring.references import References
from evaluation.scoring.scorer import Scorer
from toolkit.base.console import note
from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.reports import check_report, write_report
from toolkit.sources.editions import use_edition
from toolkit.task.edition import Edition

PLATFORMS = {"codabench": codabench_files, "tira": tira_files}

_LONGEST_KEY = 36  # Codabench's limit


def bundle(
    edition: Edition | str | Path,
    platform: str,
    out: str | Path,
    *,
    split: str | None = None,
    protocol: Protocol | str | Path | None = None,
    reference_free: bool = False,
    image: str | None = None,
) -> Path:
    """Write a bundle as a folder, or as a zip if `out` ends in .zip. No model is fetched or run.

    `split` is by default `test`, or else the edition's default. `image` is the Docker image's name.
    """
    if platform not in PLATFORMS:
        raise unknown("platform", platform, PLATFORMS)
    if image and not re.fullmatch(r"[a-z0-9][\w./:@-]*", image, re.ASCII):
        raise ToolkitError(f"{image!r} is not the name of a Docker image. Give one such as account/task:1.")
    with use_edition(edition) as edition:
        split = split or ("test" if "test" in edition.splits else edition.default_split)
        references = References.of_split(split, reference_free)
        scorer = Scorer(protocol)
    languages = edition.in_order(references.sizes)
    _check_scorable(scorer, references, languages)
    marks = scorer.marks(languages)
    if references.are_absent:
        note(f"The {split} split is bundled without references, so its scores will be reference-free.")
        marks.append(REFERENCE_FREE)
    if references.model_written:
        marks.append(MODEL_WRITTEN)

    portable, protocol_files = portable_protocol(scorer.protocol, scorer.metrics)
    _check_holds_no_data(protocol_files.values(), edition)
    measures = _measures(edition, scorer.protocol, languages, platform)
    task = Task.model_validate(
        {
            "platform": platform,
            "protocol": portable,
            "measures": measures,
            "reference_free": references.are_absent,
        }
    )
    wheel_name, wheel = toolkit_wheel()
    explained = [f"{mark}: {MARKS[mark]}" if mark in MARKS else mark for mark in marks]
    contest = Contest(edition, split, task, references, explained, image or _image_name(edition), wheel_name)
    files: Files = {
        **PLATFORMS[platform](contest),
        "README.md": contest.render("README.md"),
        f"{PROGRAM}/score.py": contest.render("score.py"),
        f"{PROGRAM}/{TASK}": task.model_dump_json(indent=2) + "\n",
        **{f"{PROGRAM}/{name}": file for name, file in protocol_files.items()},
        "Dockerfile": contest.render(
            "Dockerfile", python=f"{sys.version_info.major}.{sys.version_info.minor}"
        ),
        ".dockerignore": f"*\n!{PROGRAM}\n!packages\n",
        f"packages/{wheel_name}": wheel,
        "packages/constraints.txt": installed_versions(),
    }
    out = Path(out).expanduser()
    if out.suffix.lower() == ".zip":
        write_report(out, zip_of(files))
    else:
        _write_folder(out, files)
    if not image:
        note(
            f"The bundle calls its image {contest.image}. Give --image the name that you will push it under."
        )
    return out


def _check_scorable(scorer: Scorer, references: References, languages: list[str]) -> None:
    for lang in languages:
        if refusal := scorer.refusal(lang):
            raise ToolkitError(
                f"{refusal} Choose another --protocol, or take it out of the split's `languages`."
            )
    for column, metric in scorer.metrics.items():
        if metric.needs_reference and references.are_absent:
            raise ToolkitError(f"The metric {column} needs references. Choose another --split or --protocol.")


def _check_holds_no_data(protocol_files: Collection[Path], edition: Edition) -> None:
    private = {
        file for one in edition.splits.values() if not one.public for file in (one.inputs, one.references)
    }
    for file in protocol_files:
        if file.resolve() in private:
            raise ToolkitError(
                f"The protocol reads {file}, which is private, and a bundle's image is public. "
                "Keep the metric's files apart from the splits."
            )


def _measures(edition: Edition, protocol: Protocol, languages: list[str], platform: str) -> list[Measure]:
    """Each group's J, of which the first orders the board. Then each metric overall, and each language's J."""
    columns = [(name, "j", group) for name, group in choose_rankings(languages, edition.groups)]
    columns.append(("J", "j", tuple(languages)))
    for metric, choice in protocol.metrics.items():
        is_chrf_of_2024 = platform == "tira" and (metric, choice.kind) == ("fl", "chrf")
        columns.append(("CHRF" if is_chrf_of_2024 else metric.upper(), metric, tuple(languages)))
    columns += [(f"J {lang}", "j", (lang,)) for lang in languages]

    measures: dict[str, Measure] = {}
    # From the end, so that it is a group that gives way if it has the name of a metric.
    for index, (title, metric, own) in reversed(list(enumerate(columns))):
        key = re.sub(r"\W+", "_", title, flags=re.ASCII).strip("_")[:_LONGEST_KEY]
        if not key or key in measures:
            key = f"column_{index + 1}"
        measures[key] = Measure(key=key, title=title[:_LONGEST_KEY], metric=metric, languages=own)
    return list(reversed(measures.values()))


def _image_name(edition: Edition) -> str:
    return "-".join([*re.findall("[a-z0-9]+", edition.name.lower()), "scorer:latest"])


def _write_folder(folder: Path, files: Files) -> None:
    """An earlier bundle is replaced whole, unless the folder holds a file that the user made or edited."""
    if folder.exists() and not folder.is_dir():
        raise ToolkitError(f"{folder} is a file. Give --out a folder, or a name that ends in .zip.")
    earlier = [file for file in folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts]
    if earlier and not (folder / PROGRAM / TASK).is_file():
        raise ToolkitError(f"{folder} holds other files. Give --out a new folder.")
    for file in earlier:
        check_report(file)
    for file in earlier:
        file.unlink()
    # The task comes first, since it marks the folder as a bundle if the writing is interrupted.
    for name in sorted(files, key=lambda name: name != f"{PROGRAM}/{TASK}"):
        write_report(folder / name, content_of(files[name]))
