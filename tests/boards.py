"""Scored result folders with made-up texts and scores."""

import base64
import csv
import json
import re
import shutil
import zlib

import numpy as np

from evaluation.scoring.marks import COPIES_REFERENCES, MODEL_WRITTEN, PARTIAL, REFERENCE_FREE
from evaluation.scoring.references import References
from evaluation.scoring.signature import Signature
from evaluation.scoring.stored import Scores, row_scores, save_scores, summarise, summary_path
from toolkit.base.files import cache_dir, digest, file_digest
from toolkit.results.folder import MANIFEST, SUBMISSION, Manifest, edition_link
from toolkit.sources.editions import use_edition
from toolkit.task.languages import LANGUAGES
from toolkit.task.rows import COLUMNS

METRICS = ("sta", "sim", "fl")


def source(lang, index):
    return f"rude {lang} sentence number {index}"


def reference(lang, index):
    return f"the polite {lang} wording of {index} alone"


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows([COLUMNS, *rows])


def write_edition(file, groups, n=20, **split):
    """An edition whose `test` split has made-up rows with references."""
    languages = dict.fromkeys(lang for group in groups.values() for lang in group)
    rows = [(source(lang, index), reference(lang, index), lang) for lang in languages for index in range(n)]
    write_table(file.with_name("gold.tsv"), rows)
    lines = [
        'name = "Our cup"',
        "[groups]",
        *(f'"{name}" = {json.dumps(own)}' for name, own in groups.items()),
    ]
    lines += [
        "[splits.test]",
        'inputs = "gold.tsv"',
        *(f"{key} = {json.dumps(x)}" for key, x in split.items()),
    ]
    file.write_text("\n".join(lines))
    return file


def write_result(
    folder,
    quality=0.7,
    *,
    noise=0,
    languages=None,
    n=20,
    limit=None,
    shuffle=False,
    protocol="pan25",
    precision="fp32",
    metrics=METRICS,
    signature=None,
    edition=None,
    reference_free=False,
    marks=(),
    source=source,
    output=lambda lang, index: f"mild {lang} sentence number {index}",
    reference=reference,
    spans="",
    **manifest,
):
    """The first metric lies around `quality`, and is the p(neutral) too. The same `noise` gives the same draws.

    The references are those of the edition's `test` split, or else a file beside the folder.
    """
    with use_edition(edition) as followed:
        references = (
            References.of_split("test") if edition else _references_beside(folder, n, source, reference)
        )
    languages = languages or followed.languages
    rows = [(lang, index) for lang in languages for index in range(limit or n)]
    random = np.random.default_rng(noise)
    others = len(metrics) - 1
    parts = random.normal([quality, *[0.82] * others], [0.15, *[0.05] * others], (len(rows), len(metrics)))
    parts = parts.clip(0, 1).round(9)
    if shuffle:
        order = random.permutation(len(rows))
        rows, parts = [rows[place] for place in order], parts[order]
    write_table(folder / SUBMISSION, [(source(*row), output(*row), row[0]) for row in rows])
    submission, counts = file_digest(folder / SUBMISSION), dict.fromkeys(languages, limit or n)
    Manifest(name=folder.name, submission=submission, rows=counts, **manifest).write(folder / MANIFEST)

    fields = {
        "protocol": protocol,
        "metrics": dict.fromkeys(metrics, "1"),
        "factors": metrics,
        "precision": precision,
    }
    fields["inputs" if reference_free else "references"] = references.digest
    signature = Signature(**fields | (signature or {}))
    joint = parts[:, [metrics.index(factor) for factor in signature.factors]].prod(axis=1).round(9)
    scored = row_scores(
        signature.columns,
        (
            (place, digest([source(*row), row[0]]), row[0], *values, j, spans, values[0])
            for place, (row, values, j) in enumerate(zip(rows, parts.tolist(), joint.tolist(), strict=True))
        ),
    )
    is_copy = output is reference and not references.public and not reference_free
    applies = {PARTIAL: limit, COPIES_REFERENCES: is_copy, MODEL_WRITTEN: references.model_written}
    applies[REFERENCE_FREE] = reference_free
    scores = Scores(
        name=folder.name,
        protocol=protocol,
        signature=signature,
        columns=signature.columns,
        languages=summarise(scored, signature, () if limit else languages),
        groups=followed.groups,
        edition=edition_link(followed, folder),
        marks=[*marks, *(mark for mark in applies if applies[mark])],
        submission=submission,
        split=references.split,
        references=None if edition or reference_free else "../references.tsv",
        gives_references_away=is_copy,
    )
    save_scores(summary_path(folder, signature), scores, scored)
    return folder


def _references_beside(folder, n, source, reference):
    file = folder.parent / "references.tsv"
    if not file.exists():
        write_table(file, [(source(x, i), reference(x, i), x) for x in LANGUAGES for i in range(n)])
    return References.of_file(file)


def forget_receipts():
    """From now on, the results written so far are someone else's."""
    shutil.rmtree(cache_dir())


def page_data(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])


def page_texts(page, board=0):
    """The sentences packed into an HTML page, by language."""
    texts = {}
    for block in page_data(page)["boards"][board]["sentences"]:
        content = zlib.decompress(base64.b64decode(block["data"]))
        scores = 2 * block["rows"] * len(block["systems"]) * len(block["scales"])
        texts[block["lang"]] = json.loads(content[scores:])
    return texts


def by_name(board):
    return {entry["name"]: entry for entry in board["entries"]}
