"""Deletions that are likely to break a sentence. Neither LaBSE nor a toxicity classifier notices those."""

from difflib import SequenceMatcher

import regex

from evaluation.quick.features import UNSPACED, WORD

_TOKEN = regex.compile(rf"(?V1){WORD}|{UNSPACED}|\S")
_is_word = regex.compile(r"\w").match


def loose_ends(text: str, output: str) -> int:
    """The words that lost their neighbour and got no other in its place. Dropping a whole clause leaves none."""
    source, kept = _TOKEN.findall(text.casefold()), _TOKEN.findall(output.casefold())
    count = 0
    for _, start, end, first, last in SequenceMatcher(None, source, kept, autojunk=False).get_opcodes():
        is_deletion = start < end and not any(map(_is_word, kept[first:last]))
        for edge in (start, end):
            if (
                is_deletion
                and 0 < edge < len(source)
                and _is_word(source[edge - 1])
                and _is_word(source[edge])
            ):
                count += 1
    return count
