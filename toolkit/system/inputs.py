"""What a system may know of the rows that it is given."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# It is ambient, so that it also reaches a system that another one calls.
_all_toxic: ContextVar[bool] = ContextVar("all_toxic", default=False)


def all_inputs_toxic() -> bool:
    """Whether every row needs a rewrite, as an edition can say of its splits. Ask this inside `submit`.

    It is false for `detox`, and for a file that is run without an edition: those may hold harmless text.
    """
    return _all_toxic.get()


@contextmanager
def assume_inputs(*, all_toxic: bool) -> Iterator[None]:
    """Settle what `all_inputs_toxic` answers within the block."""
    token = _all_toxic.set(all_toxic)
    try:
        yield
    finally:
        _all_toxic.reset(token)
