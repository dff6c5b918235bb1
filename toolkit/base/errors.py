"""The one exception that users are meant to see."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches

FULL_DISK = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class ToolkitError(Exception):
    """A mistake that the user can fix. The message gives the cause and the cure."""


def unknown(kind: str, name: str, known: Iterable[str]) -> ToolkitError:
    """The error for a name that is not one of `known`, with the nearest spelling."""
    choices = list(known)
    matches = get_close_matches(name, choices, n=1)
    guess = f" Did you mean {matches[0]!r}?" if matches else ""
    return ToolkitError(f"Unknown {kind} {name!r}.{guess} Choose from: {', '.join(choices) or 'none'}.")


def first_line(error: Exception) -> str:
    """A library's error in brief, to quote in a message of ours."""
    return str(error).strip().partition("\n")[0]
