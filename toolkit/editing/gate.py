"""Deciding which sentences of a text to edit, and putting the text together from their rewrites."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Generic, TypeVar

import numpy as np
import regex

from toolkit.editing.protection import blank_out, protected_spans
from toolkit.editing.rules import rules
from toolkit.editing.sentence import Sentence
from toolkit.task.rows import why_unusable

LONGEST_PIECE = 400  # characters that are read at once

_SENTENCE_END = regex.compile(r"""(?:(?<!\b\p{L})[.!?…؟]++["»”)]*+\s|[。！？।॥።\n]++[」”]?)\s*+""")

Reading = TypeVar("Reading")


class SentenceEditor(ABC, Generic[Reading]):
    """A model of one language that first reads sentences, and then rewrites those that the gate picks."""

    lang: str
    gate: float  # the alarm above which a sentence is edited

    @abstractmethod
    def read(self, sentences: Sequence[Sentence]) -> list[Reading]:
        """Whatever the model finds out about each sentence."""

    @abstractmethod
    def alarm(self, reading: Reading) -> float:
        """How plainly a sentence is toxic."""

    @abstractmethod
    def rewrite(self, readings: Sequence[Reading], all_toxic: bool) -> list[list[str]]:
        """Each sentence's rewrites, best first. An empty one drops the sentence."""

    def candidates(self, texts: Sequence[str], all_toxic: bool) -> list[list[str]]:
        """Each text's rewrites, best first. A harmless text has only itself.

        Each sentence is judged alone, so that an insult does not expose its neighbours. Where all texts are
        known to be toxic, a short one is read whole, and a long one has at least its worst sentence edited.
        """
        pieces = [
            [text] if all_toxic and len(text) <= LONGEST_PIECE else split_sentences(text) for text in texts
        ]
        distinct = list(dict.fromkeys(piece for own in pieces for piece in own))
        sentences = [Sentence(piece, self.lang) for piece in distinct]
        readings = dict(zip(distinct, self.read(sentences), strict=True))
        alarms = {
            sentence.text: math.inf if is_profane(sentence) else self.alarm(readings[sentence.text])
            for sentence in sentences
        }

        picked = []
        for own in pieces:
            toxic = [piece for piece in own if alarms[piece] > self.gate]
            picked.append({max(own, key=alarms.__getitem__)} if all_toxic and not toxic else set(toxic))
        wanted = sorted(set().union(*picked))
        rewrites = dict(
            zip(wanted, self.rewrite([readings[piece] for piece in wanted], all_toxic), strict=True)
        )
        return [
            self._join(text, [rewrites[piece] if piece in toxic else [piece] for piece in own])
            for text, own, toxic in zip(texts, pieces, picked, strict=True)
        ]

    def lowest_gate(self, harmless: Sequence[str], untouched: float) -> float:
        """The gate under which this share of the texts stays. Data sets call some profane texts neutral."""
        texts = [[Sentence(piece, self.lang) for piece in split_sentences(text)] for text in harmless]
        texts = [sentences for sentences in texts if not any(map(is_profane, sentences))]
        alarms = map(self.alarm, self.read([sentence for sentences in texts for sentence in sentences]))
        worst = [max(islice(alarms, len(sentences))) for sentences in texts]
        return float(np.quantile(worst, untouched)) if worst else -math.inf

    def _join(self, text: str, choices: list[list[str]]) -> list[str]:
        """The text from each sentence's best rewrite, then from each one's second best, and so on."""
        outputs = []
        for rank in range(max(map(len, choices))):
            output = "".join(own[min(rank, len(own) - 1)] for own in choices)
            if output != text and not text[-1].isspace():
                output = output.rstrip()
            if output != text and (why_unusable(output) or not any(map(str.isalnum, output))):
                output = rules(self.lang).objection  # the text was nothing but abuse
            outputs.append(output)
        return list(dict.fromkeys(outputs))


def is_profane(sentence: Sentence) -> bool:
    return bool(rules(sentence.lang).rude_words(sentence))


def split_sentences(text: str) -> list[str]:
    """Pieces that add up to the text, each with the white space after it. No protected span is split."""
    plain = blank_out(text, protected_spans(text))
    pieces, start = [], 0
    for end in [*(found.end() for found in _SENTENCE_END.finditer(plain)), len(text)]:
        for cut in _cuts(plain, start, end):
            pieces.append(text[start:cut])
            start = cut
    return pieces or [text]


def _cuts(plain: str, start: int, end: int) -> Iterator[int]:
    """The ends of a sentence's pieces. A very long sentence is cut at spaces, if it has any."""
    while end - start > LONGEST_PIECE:
        limit = start + LONGEST_PIECE
        start = plain.rfind(" ", start, limit) + 1 or limit
        while start < end and plain[start - 1 : start + 1] == "\ufffc\ufffc":
            start += 1
        yield start
    if start < end:
        yield end
