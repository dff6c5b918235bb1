"""A question about two texts: filling its prompt, and reading an answer from a reply."""

import json
import re
from typing import NamedTuple

SLOTS = ("{text1}", "{text2}")

_SLOT = re.compile("|".join(map(re.escape, SLOTS)))
# Line breaks that JSON leaves as they are, and the start of what a server may take for a control token.
_UNSAFE = re.compile(r"[\x85\u2028\u2029]|<(?=[\w/|｜<])|\[(?=/?[A-Z_]+\])")
_CLAUSE_END = re.compile(r"[\n,!]|\.(?!\d)")
_THINKING = re.compile(r"\A.*(?:</think(?:ing)?>|\[/THINK\])", re.DOTALL)


class Question(NamedTuple):
    prompt: str
    options: tuple[str, ...]

    def about(self, first: str, second: str) -> list[dict[str, str]]:
        """The conversation that asks it. Both slots are filled in one pass, so a text cannot fill the other."""
        texts = dict(zip(SLOTS, (first, second), strict=True))
        return [{"role": "user", "content": _SLOT.sub(lambda slot: quoted(texts[slot[0]]), self.prompt)}]

    def answer_in(self, reply: str) -> str | None:
        """The option that the reply's first clause consists of.

        A reply that rambles, or that lists several options, is no answer and gives None.
        """
        reply = _THINKING.sub("", reply).strip()
        first, *later = map(self._option_in, _CLAUSE_END.split(reply))
        return first if set(later) <= {first, None} else None

    def _option_in(self, text: str) -> str | None:
        """The option that the text consists of, whatever its case and punctuation."""
        said = _letters(text).removeprefix("answer")
        alike = [option for option in self.options if _letters(option) == said]
        if len(alike) > 1:  # only a sign tells them apart, as with 1 and -1
            alike = [option for option in alike if option in text]
        return max(alike, key=len, default=None)


def quoted(text: str) -> str:
    """The text as a JSON string: on one line, and unable to close its quotes or the turn."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(text, ensure_ascii=False))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
