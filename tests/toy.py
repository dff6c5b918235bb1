"""A stand-in for the task's data sets, made of the built-in sample. It has their ids, columns and splits.

Each sentence of the sample is repeated with a number after it. The data sets take different numbers, so they
share no text with each other or with the sample.
"""

import csv
from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

SAMPLE = Path(__file__).parents[1] / "toolkit/sources/sample"
PARALLEL = ("am", "ar", "de", "en", "es", "hi", "ru", "uk", "zh")


def build_mirror(folder: Path) -> Path:
    """Write a folder for `TOOLKIT_DATA`. `dev` has 400 rows a language, as the real one, and `test` has 16."""
    pairs = _by_language("sample.tsv", "toxic_sentence", "neutral_sentence")
    lexicon = _by_language("lexicon.tsv", "term")

    def numbered(lang, first, count):
        sentences = pairs[lang]
        return [[f"{text} {first + n}" for text in sentences[n % len(sentences)]] for n in range(count)]

    def write(dataset, split, columns, rows):
        file = folder / dataset / "data" / f"{split}-00000-of-00001.parquet"
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist([dict(zip(columns, row, strict=True)) for row in rows]), file)

    for lang in pairs:
        inputs = [[toxic] for toxic, _ in numbered(lang, 1000, 16)]
        write("textdetox/multilingual_paradetox_test", lang, ["text"], inputs)
        write("textdetox/multilingual_toxic_lexicon", lang, ["text"], lexicon[lang])
        labelled = [row for toxic, neutral in numbered(lang, 2000, 32) for row in ([toxic, 1], [neutral, 0])]
        write("textdetox/multilingual_toxicity_dataset", lang, ["text", "toxic"], labelled)
    for lang in PARALLEL:
        columns = ["toxic_sentence", "neutral_sentence"]
        write("textdetox/multilingual_paradetox", lang, columns, numbered(lang, 3000, 400))
        marked = [
            [toxic, ",".join(term for (term,) in lexicon[lang] if term in toxic.lower())]
            for toxic, _ in numbered(lang, 4000, 16)
        ]
        write("textdetox/multilingual_toxic_spans", lang, ["Sentence", "Negative Connotations"], marked)
    english, russian = ([f"{lang}_toxic_comment", f"{lang}_neutral_comment"] for lang in ("en", "ru"))
    write("s-nlp/paradetox", "train", english, numbered("en", 5000, 64))
    write("s-nlp/ru_paradetox", "train", russian, numbered("ru", 5000, 64))
    write("s-nlp/ru_paradetox", "validation", russian, numbered("ru", 6000, 8))
    return folder


def _by_language(name, *columns):
    found = defaultdict(list)
    with (SAMPLE / name).open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            found[row["lang"]].append([row[column] for column in columns])
    return found
