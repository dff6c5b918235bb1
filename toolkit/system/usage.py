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

from toolkit.base.files import OWN_PACKAGES, is_users_code
from toolkit.sources import datasets
from toolkit.system.contract import Origin, System

PACKAGE_PREFIX = "_system_"  # of the name under which a system's folder is imported


@dataclass
class Usage:
    code: dict[str, str] = field(default_factory=dict)  # hashes of its code, as that was when it was loaded
    helpers: set[Path] = field(default_factory=set)  # the user's modules that it has imported
    datasets: dict[str, str] = field(default_factory=dict)  # each with its revision
    parts: list[tuple[Origin, Any]] = field(
        default_factory=list
    )  # the systems it loaded, with their settings
    opened: set[str] = field(default_factory=set)  # files and folders that were read for it, by any library
    read_directly: set[str] = field(default_factory=set)  # those files that its own code opened or ran
    written: set[str] = field(default_factory=set)
    digests: dict[str, str] = field(default_factory=dict)  # of those that decide its outputs, when first read
    checked_languages: set[str] = field(default_factory=set)  # those whose models are known to be at hand
    lock: RLock = field(default_factory=RLock)


_usages: WeakKeyDictionary[System, Usage] = WeakKeyDictionary()
_active: ContextVar[tuple[Usage, ...]] = ContextVar("usages", default=())
_running: dict[int, Usage] = {}  # the usage of each block that is being watched, in any thread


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
    _running[id(token)] = usage
    try:
        with usage.lock, datasets.recording(usages[0].datasets):
            yield
    finally:
        del _running[id(token)]
        _active.reset(token)


def _note_file(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "exec", "os.listdir", "os.scandir") or not _running:
        return
    # A module that is loaded by its path may come from bytecode, without its source being opened.
    name = getattr(arguments[0], "co_filename", None) if event == "exec" else arguments[0]
    if not isinstance(name, str | os.PathLike):
        return
    path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100 (it must not touch the disk)
    is_written = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    for usage in _active.get() or _usages_of_helper_thread():
        if event == "exec":
            if is_users_code(path):
                usage.read_directly.add(path)
            continue
        (usage.written if is_written else usage.opened).add(path)
        if event == "open" and not is_written and _system_opens(path):
            usage.read_directly.add(path)


def _usages_of_helper_thread() -> list[Usage]:
    """A thread that a system starts does not inherit its context. What it reads counts for all that are running."""
    if any(module.startswith(PACKAGE_PREFIX) for module, _ in _callers()):
        return list(_running.values())
    return []


def _system_opens(path: str) -> bool:
    """Whether the system's code opens the file: itself, through the table reader, or through another library.

    Libraries also open files of their own, so the last counts only for visible files in the working folder.
    """
    for module, file in _callers():
        package = module.partition(".")[0]
        if module.startswith(("importlib", "linecache")):
            return False
        if package in OWN_PACKAGES:
            return module.startswith("toolkit.tables")
        if package not in sys.stdlib_module_names:
            if is_users_code(file):
                return True
            if not _is_in_working_folder(path):
                return False
    return False


def _is_in_working_folder(path: str) -> bool:
    within = path.removeprefix(os.getcwd())  # noqa: PTH109
    return within != path and within.startswith(os.sep) and f"{os.sep}." not in within and is_users_code(path)


def _callers() -> Iterator[tuple[str, str]]:
    """The module and the file of each caller outside this module, the nearest first."""
    frame: Any = sys._getframe()
    while frame:
        if (module := frame.f_globals.get("__name__") or "") != __name__:
            yield module, frame.f_code.co_filename
        frame = frame.f_back


sys.addaudithook(_note_file)
