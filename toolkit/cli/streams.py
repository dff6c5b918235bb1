"""Standard input and output, whatever the console's encoding, and also when they are closed."""

import codecs
import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress

from toolkit.base.errors import ToolkitError
from toolkit.tables import split_lines
from toolkit.tables.grid import MAX_CHARACTERS

_SOURCE = "standard input"
_BLOCK_BYTES = 1 << 16


def prepare() -> None:
    """Results go into a pipe or a file as UTF-8. What a terminal cannot show is written as an escape."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            is_data = stream is sys.stdout and not stream.isatty()
            stream.reconfigure(encoding="utf-8" if is_data else None, errors="backslashreplace")


def argument_text(argument: str) -> str:
    """Under an ASCII locale, Python leaves an argument's UTF-8 bytes undecoded."""
    with suppress(UnicodeError):
        return argument.encode(errors="surrogateescape").decode()
    raise ToolkitError(f"The sentence {os.fsencode(argument)!r} is not UTF-8 text. Convert it first.")


def arriving_lines() -> Iterator[list[str]]:
    """Yield the whole lines that have arrived, without waiting for more. They are those of the same file."""
    if sys.stdin is None or sys.stdin.closed:
        raise ToolkitError("Standard input is closed. Give the sentences as arguments, or pipe them in.")
    unfinished, has_line_feeds = "", False
    for text in _arriving_text():
        finished, line_feed, unfinished = (unfinished + text).rpartition("\n")
        if line_feed:
            has_line_feeds = True
            yield split_lines(codecs.BOM_UTF8 + f"{finished}\n".encode(), _SOURCE)
        if len(unfinished.rpartition("\r")[2]) > MAX_CHARACTERS:
            raise ToolkitError(f"A line is over the limit of {MAX_CHARACTERS:,} characters. Split it.")
    if unfinished:
        ending = "\n" if has_line_feeds else ""
        yield split_lines(codecs.BOM_UTF8 + f"{unfinished}{ending}".encode(), _SOURCE)


def _arriving_text() -> Iterator[str]:
    read = sys.stdin.buffer.read1  # type: ignore[union-attr]
    block = read(_BLOCK_BYTES)
    decoder = codecs.getincrementaldecoder(json.detect_encoding(block))()
    try:
        while block:
            yield decoder.decode(block)
            block = read(_BLOCK_BYTES)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        raise ToolkitError(
            f"Standard input is not {error.encoding.upper()} text. Convert it first."
        ) from None
