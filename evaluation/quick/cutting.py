"""The part of a text that the estimates read. The official models stop at 512 tokens, so no more can matter."""

from evaluation.metrics import Triple

MAX_CHARACTERS = 4000


def cut(text: str) -> str:
    return text[:MAX_CHARACTERS]


def cut_row(row: Triple) -> Triple:
    return Triple(cut(row.input), cut(row.output), row.reference and cut(row.reference), row.lang)
