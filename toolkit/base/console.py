"""Notes and progress, on standard error so that results can be piped."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

stderr = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """One line in which control characters are shown, not obeyed."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def note(message: str) -> None:
    stderr.print(printable_lines(message))


def warn(message: str) -> None:
    quiet, stderr.quiet = stderr.quiet, False  # a worker that says nothing else still warns
    stderr.print(f"Warning: {printable_lines(message)}", style="yellow")
    stderr.quiet = quiet


@contextmanager
def silenced() -> Iterator[None]:
    """Drop the block's notes and warnings. It is for checks whose work is repeated aloud."""
    with stderr.capture():
        yield


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. In a log, the bar becomes a line at most every 30 seconds."""
    from rich import progress as bars

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(
        *columns, console=stderr, transient=True, disable=not stderr.is_terminal, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=total, completed=done)
        logged = started = bar.get_time()

        def advance(steps: int) -> None:
            nonlocal logged
            bar.advance(task, steps)
            if bar.disable and bar.get_time() - logged > 30:
                logged = bar.get_time()
                finished = bar.tasks[0].completed
                minutes = (logged - started) * (total - finished) / max(1, finished - done) / 60
                note(f"{label}: {finished:,.0f} of {total:,}; about {max(1, minutes):,.0f} min left")

        yield advance
