"""A text as words and the gaps between them, and putting it together again after edits."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from toolkit.editing import mending
from toolkit.editing.protection import blank_out, protected_spans
from toolkit.editing.words import NO_WORD, UNSPACED, fold, word_spans

EDGE = "|"  # stands for the neighbour of a word that starts or ends a clause

_QUOTE = regex.compile('["«»“”„「」]')


class Edit(NamedTuple):
    start: int  # in words
    end: int
    new: str
    cost: float = 0.0  # how much it harms the sentence, on its maker's own scale


class Sentence:
    """A protected span is one word that cannot be edited, and markup belongs to the gaps."""

    def __init__(self, text: str, lang: str) -> None:
        self.text = text
        self.lang = lang
        self.space = "" if lang in UNSPACED else " "

        protected = protected_spans(text)
        plain = blank_out(text, protected) if protected else text
        verbatim = {(start, end) for start, end, is_markup in protected if not is_markup}
        self.spans = sorted([*word_spans(plain, lang), *verbatim])
        self.words = [text[start:end] for start, end in self.spans]
        self.protected = [span in verbatim for span in self.spans]
        self.keys = [NO_WORD if span in verbatim else fold(text[slice(*span)]) for span in self.spans]

        ends = [0, *(end for _, end in self.spans)]
        starts = [*(start for start, _ in self.spans), len(text)]
        # Each of these lists has an entry for the gap before each word, and one for the end of the text.
        self.gaps = [text[end:start] for end, start in zip(ends, starts, strict=True)]
        self.bare_gaps = [
            plain[end:start].replace("\ufffc", "") for end, start in zip(ends, starts, strict=True)
        ]
        self.breaks = [_ends_clause(gap, self.space) for gap in self.bare_gaps]
        self.breaks[0] = self.breaks[-1] = True

    def __len__(self) -> int:
        return len(self.words)

    def phrase(self, start: int, end: int) -> str:
        return self.space.join(self.keys[start:end])

    def written(self, start: int, end: int) -> str:
        """These words as they stand in the text, with what is between them."""
        return self.text[self.spans[start][0] : self.spans[end - 1][1]] if start < end else ""

    def around(self, start: int, end: int) -> tuple[str, str]:
        """The keys on either side of these words, within their clause."""
        left = EDGE if self.breaks[start] else self.keys[start - 1]
        right = EDGE if self.breaks[end] else self.keys[end]
        return left, right

    def excerpt(self, at: int, reach: int) -> str:
        """The text around a word, without protected spans and markup."""
        near = range(max(at - reach, 0), min(at + reach + 1, len(self)))
        words = "".join(self.bare_gaps[k] + ("" if self.protected[k] else self.words[k]) for k in near)
        return words + (self.bare_gaps[-1] if near.stop == len(self) else "")

    def opens_sentence(self, at: int) -> bool:
        return at == 0 or self.words[at - 1][0] == "@" or bool(mending.STOP.search(self.bare_gaps[at]))

    def looks_like_name(self, at: int) -> bool:
        """Whether only a name would be capitalised here. German capitalises all nouns."""
        return self.lang != "de" and self.words[at].istitle() and not self.opens_sentence(at)

    def can_edit(self, start: int, end: int) -> bool:
        """An edit takes no protected span, and neither half of a pair of quotes or tags."""
        inner = range(start + 1, end)
        splits_pair = any(self.gaps[at] != self.bare_gaps[at] or _QUOTE.search(self.gaps[at]) for at in inner)
        return not splits_pair and not any(self.protected[start:end])

    def apply(self, edits: Sequence[Edit]) -> str:
        """The text after disjoint edits, with the punctuation, case and articles around them mended."""
        if not edits:
            return self.text
        words, gaps = self.words.copy(), self.gaps.copy()
        for edit in sorted(edits, reverse=True):
            if edit.new:
                self._replace(words, gaps, edit)
            else:
                self._drop(words, gaps, edit)
            at = edit.start
            if 0 < at < len(words) and not gaps[at].strip() and not self.protected[at - 1]:
                words[at - 1], gaps[at] = mending.agree(words[at - 1], gaps[at], words[at], self.lang)
        text = "".join(gap + word for gap, word in zip(gaps, [*words, ""], strict=True))
        return mending.untokenise(text) if self.lang == "en" else text

    def _replace(self, words: list[str], gaps: list[str], edit: Edit) -> None:
        start, end = edit.start, edit.end
        if words[end : end + 1] == [edit.new] and gaps[end] == self.space:
            end += 1  # two insults in a row get one stand-in
        words[start:end] = [self._in_case_of_text(edit)]
        del gaps[start + 1 : end]
        if edit.new[-1].isalpha() and not gaps[start + 1] and start + 1 < len(words):
            gaps[start + 1] = self.space

    def _drop(self, words: list[str], gaps: list[str], edit: Edit) -> None:
        start, end = edit.start, edit.end
        joined = mending.join_gaps(
            gaps[start], gaps[end], is_first=start == 0, is_last=end == len(words), space=self.space
        )
        del words[start:end]
        gaps[start : end + 1] = [joined]
        if start < len(words) and self._was_capital(start) and words[start].islower():
            is_protected = end < len(self) and self.protected[end]
            if not is_protected:
                words[start] = _capitalised(words[start])

    def _in_case_of_text(self, edit: Edit) -> str:
        start, end, new, _ = edit
        old = self.words[start]
        if len(old) > 1 and all(word.isupper() for word in self.words[max(start - 1, 0) : end + 1]):
            return new.upper()
        # Words that the edit carries over keep their spelling.
        carried = dict(zip(self.keys[start + 1 : end], self.words[start + 1 : end], strict=True))
        new = " ".join(carried.get(word, word) for word in new.split(" "))
        is_part_of_german_noun = self.lang == "de" and old[0].isupper() and new in old.lower()
        return _capitalised(new) if is_part_of_german_noun or self._was_capital(start) else new

    def _was_capital(self, at: int) -> bool:
        return self.opens_sentence(at) and self.words[at][0].isupper()


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


@lru_cache(maxsize=4096)
def _ends_clause(gap: str, space: str) -> bool:
    return bool(mending.BREAK.search(gap)) or (not space and gap.isspace())
