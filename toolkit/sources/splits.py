"""The named sets of rows that systems run on and are scored against."""

from pathlib import Path
from typing import TYPE_CHECKING

from toolkit.base.errors import unknown
from toolkit.sources import datasets
from toolkit.task.languages import LANGUAGES, PARALLEL
from toolkit.task.rows import INPUT, OUTPUT, Row

if TYPE_CHECKING:
    from toolkit.tables import Table

DEFAULT_SPLIT = "dev"
SPLITS = {
    "dev": "9 languages x 400 rows, with the public references",
    "train": "the first 300 dev rows of each language: train and tune on these",
    "holdout": "the last 100 dev rows of each language: report on these",
    "test": "15 languages x 600 rows, without references",
    "sample": "15 languages x 8 model-written rows, built in: for trying things, no benchmark",
}
SAMPLE = Path(__file__).parent / "sample"

_DEV_PARTS = {"dev": slice(None), "train": slice(300), "holdout": slice(300, None)}


def load_split(name: str) -> "Table":
    """A split's rows. Its `outputs` are the references, or None where they are not public."""
    from toolkit.tables import Table, read_table

    if name not in SPLITS:
        raise unknown("split", name, SPLITS)
    if name == "sample":
        return read_table(SAMPLE / "sample.tsv")
    source = f"the {name} split"
    if name == "test":
        texts = datasets.load_splits(datasets.TEST_INPUTS)
        return Table(source, [Row(text, lang) for lang in LANGUAGES for text in texts[lang]["text"]])
    pairs, part = datasets.load_splits(datasets.PARADETOX), _DEV_PARTS[name]
    rows = [Row(text, lang) for lang in PARALLEL for text in pairs[lang][INPUT][part]]
    return Table(source, rows, [text for lang in PARALLEL for text in pairs[lang][OUTPUT][part]])
