"""Sentences broken in the ways that detoxification systems break them, for the grammar head to learn from."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import regex

# Chinese and Japanese have no spaces. Two Han characters, or a short run of kana, stand in for a word.
_WORD = regex.compile(
    r"(?V1)\p{Han}{1,2}|\p{Hiragana}{1,3}|[\p{Katakana}ー]+"
    r"|[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}]]+"
)
FUNCTION_WORDS = 60  # the commonest words of a language are taken for its articles, particles and the like
FEWEST_WORDS = 3

Span = tuple[int, int]


class Edit(NamedTuple):
    """Put `new` in the place of `text[start:end]`."""

    start: int
    end: int
    new: str = ""


class Damaged(NamedTuple):
    text: str
    fault: Span  # the new characters, and the word on each side of a gap
    removed: str


class Damager:
    """Breaks sentences of one language, with the words of a corpus in it."""

    def __init__(self, corpus: Sequence[str], rng: random.Random) -> None:
        self.rng = rng
        self.words = [word for text in corpus for word in _WORD.findall(text)]
        counts = Counter(word.lower() for word in self.words)
        self.function_words = [word for word, _ in counts.most_common(FUNCTION_WORDS)]
        self.forms: dict[str, list[str]] = defaultdict(list)
        for word in counts:
            for stem in _stems(word):
                self.forms[stem].append(word)

    def damage(self, text: str) -> Damaged | None:
        """The text with one fault. None if it is too short, or does not allow the kind that was drawn."""
        words = [match.span() for match in _WORD.finditer(text)]
        if len(words) < FEWEST_WORDS:
            return None
        shares: dict[Callable[[str, list[Span]], Edit | None], int] = {
            self._cut_content: 4,
            self._strand_function_word: 4,
            self._wrong_form: 4,
            self._wrong_word: 3,
            self._break_off: 2,
            self._garble: 2,
            self._repeat: 1,
            self._swap: 1,
        }
        (kind,) = self.rng.choices(list(shares), list(shares.values()))
        edit = kind(text, words)
        if edit is None or edit.new == text[edit.start : edit.end]:
            return None
        return _apply(text, words, edit)

    def _cut_content(self, text: str, words: list[Span]) -> Edit | None:
        content = [at for at, word in enumerate(words) if not self._is_function_word(text, word)]
        if not content:
            return None
        first = self.rng.choice(content)
        last = min(first + self.rng.choice((0, 0, 1)), len(words) - 1)
        return Edit(words[first][0], words[last][1])

    def _strand_function_word(self, text: str, words: list[Span]) -> Edit | None:
        """Cut all the content words between two function words: "what a liar he is" to "what a he is"."""
        function = [self._is_function_word(text, word) for word in words]
        starts = [at for at in range(1, len(words)) if function[at - 1] and not function[at]]
        if not starts:
            return None
        first = last = self.rng.choice(starts)
        while last + 1 < min(len(words), first + 3) and not function[last + 1]:
            last += 1
        return Edit(words[first][0], words[last][1])

    def _wrong_form(self, text: str, words: list[Span]) -> Edit | None:
        for start, end in self.rng.sample(words, len(words)):
            word = text[start:end].lower()
            others = [form for stem in _stems(word) for form in self.forms.get(stem, ()) if form != word]
            if others:
                return Edit(start, end, _cased_like(text[start:end], self.rng.choice(others)))
        return None

    def _wrong_word(self, text: str, words: list[Span]) -> Edit:
        start, end = word = self.rng.choice(words)
        choices = self.function_words if self._is_function_word(text, word) else self.words
        return Edit(start, end, _cased_like(text[start:end], self.rng.choice(choices).lower()))

    def _break_off(self, text: str, words: list[Span]) -> Edit:
        start, end = self.rng.choice(words[len(words) // 2 : -1])
        return Edit(self.rng.choice((end, self.rng.randint(start + 1, end))), len(text))

    def _garble(self, text: str, words: list[Span]) -> Edit:
        """The start of one word with the end of another, as a weak generator writes."""
        start, end = self.rng.choice(words)
        other = self.rng.choice(self.words)
        return Edit(start, end, text[start : (start + end + 1) // 2] + other[len(other) // 2 :])

    def _repeat(self, text: str, words: list[Span]) -> Edit:
        first = self.rng.randrange(len(words) - 1)
        after = min(first + self.rng.randint(1, 3), len(words) - 1)
        phrase = text[words[first][0] : words[after][0]]
        return Edit(words[after][0], words[after][0], phrase * self.rng.randint(1, 2))

    def _swap(self, text: str, words: list[Span]) -> Edit:
        at = self.rng.randrange(len(words) - 1)
        (start, gap), (second, end) = words[at : at + 2]
        return Edit(start, end, text[second:end] + text[gap:second] + text[start:gap])

    def _is_function_word(self, text: str, word: Span) -> bool:
        return text[slice(*word)].lower() in self.function_words


def _apply(text: str, words: list[Span], edit: Edit) -> Damaged:
    before, after = text[: edit.start], text[edit.end :]
    removed = text[edit.start : edit.end]
    if edit.new:
        return Damaged(before + edit.new + after, (edit.start, edit.start + len(edit.new)), removed)
    # A double space, or one before a comma, would give the cut away.
    if not before:
        after = after.lstrip()
    elif not after[:1].isalpha():
        before = before.rstrip()
    shift = len(text) - len(before) - len(after)
    start = max((start for start, _ in words if start < edit.start), default=0)
    end = min((end - shift for _, end in words if end > edit.end), default=len(before + after))
    return Damaged(before + after, (start, end), removed)


def _stems(word: str) -> list[str]:
    """What is left without an ending of up to two letters. Words that share a stem are taken for forms."""
    return [word[:length] for length in range(max(3, len(word) - 2), len(word) + 1)]


def _cased_like(model: str, word: str) -> str:
    return word.capitalize() if model[0].isupper() else word
