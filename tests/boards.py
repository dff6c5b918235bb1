"""Scored result folders with made-up texts and scores."""

import base64
import csv
import json
import re
import zlib

import numpy as np

from evaluation.scoring.references import References
from evaluation.scoring.signature import Signature
from evaluation.scoring.stored import LanguageScores, Scores, summary_path
from toolkit.base.files import digest, file_digest
from toolkit.results.folder import MANIFEST, SUBMISSION, Manifest
from toolkit.task.languages import LANGUAGES
from toolkit.task.rows import COLUMNS

METRICS = ("sta", "sim", "fl", "j")
ROW_COLUMNS = ("row", "key", "lang", *METRICS, "spans")


def source(lang, index):
    return f"rude {lang} sentence number {index}"


def reference(lang, index):
    return f"the polite {lang} wording of {index} alone"


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows([COLUMNS, *rows])


def write_result(
    folder,
    quality=0.7,
    *,
    name=None,
    seed=0,
    languages=LANGUAGES,
    n=20,
    limit=None,
    shuffle=False,
    protocol="pan25",
    precision="fp32",
    marks=(),
    source=source,
    output=lambda lang, index: f"mild {lang} sentence number {index}",
    reference=reference,
    spans="",
    **manifest,
):
    """STA lies around `quality`. The same `seed` gives the same noise. References go beside the folder."""
    references = folder.parent / "references.tsv"
    if not references.exists():
        write_table(references, [(source(x, i), reference(x, i), x) for x in LANGUAGES for i in range(n)])
    rows = [(lang, index) for lang in languages for index in range(limit or n)]
    random = np.random.default_rng(seed)
    parts = np.clip(random.normal([quality, 0.85, 0.8], [0.15, 0.05, 0.05], (len(rows), 3)), 0, 1)
    values = np.column_stack([parts, parts.prod(axis=1)])
    if shuffle:
        order = random.permutation(len(rows))
        rows, values = [rows[place] for place in order], values[order]
    write_table(folder / SUBMISSION, [(source(*row), output(*row), row[0]) for row in rows])

    name, submission = name or folder.name, file_digest(folder / SUBMISSION)
    counts = dict.fromkeys(languages, limit or n)
    Manifest(name=name, submission=submission, rows=counts, **manifest).write(folder / MANIFEST)
    langs = np.array([lang for lang, _ in rows])
    means = {lang: dict(zip(METRICS, values[langs == lang].mean(axis=0), strict=True)) for lang in languages}
    scores = Scores(
        name=name,
        protocol=protocol,
        signature=Signature(
            protocol=protocol,
            metrics=dict.fromkeys(METRICS[:3], "0"),
            factors=METRICS[:3],
            precision=precision,
            references=References.of_file(references).digest,
        ),
        columns=METRICS,
        languages={x: LanguageScores(n=counts[x], complete=not limit, **means[x]) for x in languages},
        marks=[*marks, *(["partial"] if limit else [])],
        submission=submission,
        references="../references.tsv",
        gives_references_away=output is reference,
    )
    path = summary_path(folder, scores.signature)
    scores.write(path)
    lines = ["\t".join(ROW_COLUMNS)]
    for place, (row, scored) in enumerate(zip(rows, values.tolist(), strict=True)):
        key = digest([source(*row), row[0]])
        lines.append("\t".join([str(place), key, row[0], *(f"{value:.8f}" for value in scored), spans]))
    path.with_suffix(".tsv").write_text("\n".join(lines) + "\n")
    return folder


def page_texts(page):
    """The sentences packed into an HTML page, by language, for its first board."""
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    texts = {}
    for block in data["boards"][0]["sentences"]:
        content = zlib.decompress(base64.b64decode(block["data"]))
        texts[block["lang"]] = json.loads(content[8 * block["rows"] * len(block["systems"]) :])
    return texts
