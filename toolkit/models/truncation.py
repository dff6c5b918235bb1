"""Cutting a very long text before it is tokenised, so that its cost stops at what a model reads."""

from collections.abc import Callable

_FIRST_TRY = 2048  # characters
_MARGIN = 512  # a cut can change the tokens just before it, so it is made this far past the last one read


def readable_start(text: str, count_tokens: Callable[[str], int], limit: float) -> str:
    """A start of the text that has the same first `limit` tokens.

    No fixed length would do, since any run of spaces or unknown characters may be a single token.
    """
    length = _FIRST_TRY
    while 2 * length < len(text):
        if count_tokens(text[:length]) >= limit:
            return text[: length + _MARGIN]
        length *= 3
    return text
