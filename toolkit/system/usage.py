"""What a loaded system has read so far. A result is up to date only while all of that is unchanged."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from threading import RLock
from typing import Any
from weakref import WeakKeyDictionary

from toolkit.base.files import is_users_code
from toolkit.sources import datasets
from toolkit.system.contract import Origin, System


@dataclass
class Usage:
    code: dict[str, str] = field(default_factory=dict)  # hashes of its code, as that was when it was loaded
    helpers: set[Path] = field(default_factory=set)  # the user's modules that it has imported
    datasets: dict[str, str] = field(default_factory=dict)  # each with its revision
    parts: list[tuple[Origin, Any]] = field(
        default_factory=list
    )  # the systems it loaded, with their settings
    opened: set[str] = field(default_factory=set)  # files and folders that were read for it, by any library
    read_directly: set[str] = field(default_factory=set)  # those files that its own code opened
    written: set[str] = field(default_factory=set)
    digests: dict[str, str] = field(default_factory=dict)  # of those that decide its outputs, when first read
    checked_languages: set[str] = field(default_factory=set)  # those whose models are known to be at hand
    lock: RLock = field(default_factory=RLock)


_usages: WeakKeyDictionary[System, Usage] = WeakKeyDictionary()
_active: ContextVar[tuple[Usage, ...]] = ContextVar("usages", default=())


def usage_of(system: System) -> Usage:
    return _usages.setdefault(system, Usage())


def set_usage(system: System, usage: Usage) -> None:
    _usages[system] = usage


def active_usages() -> tuple[Usage, ...]:
    """Those of the system whose code is running, and of the systems that called it."""
    return _active.get()


@contextmanager
def watching(usage: Usage) -> Iterator[None]:
    """Record what the block reads. One thread enters at a time, since tokenizers and models are not shareable."""
    usages = (*_active.get(), usage)
    token = _active.set(usages)
    try:
        with usage.lock, datasets.recording(usages[0].datasets):
            yield
    finally:
        _active.reset(token)


def _note_file(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "os.listdir", "os.scandir") or not (usages := _active.get()):
        return
    if not isinstance(arguments[0], str | os.PathLike):
        return
    path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100 (it must not touch the disk)
    is_written = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    for usage in usages:
        (usage.written if is_written else usage.opened).add(path)
        if event == "open" and not is_written and _system_opens_it():
            usage.read_directly.add(path)


def _system_opens_it() -> bool:
    """Whether the nearest caller outside Python's own library is the system's code, or the table reader."""
    frame: Any = sys._getframe(2)
    while frame:
        module = frame.f_globals.get("__name__", "")
        if module.startswith(("importlib", "linecache")):
            return False
        if module.partition(".")[0] not in sys.stdlib_module_names:
            return module.startswith("toolkit.tables") or is_users_code(frame.f_code.co_filename)
        frame = frame.f_back
    return False


sys.addaudithook(_note_file)
