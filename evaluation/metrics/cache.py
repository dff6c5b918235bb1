"""The on-disk cache of model outputs. It is also what lets an interrupted scoring resume."""

import hashlib
import sqlite3
import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from toolkit.base.console import warn
from toolkit.base.errors import ToolkitError
from toolkit.base.files import cache_dir

_SCHEMA = "CREATE TABLE IF NOT EXISTS outputs (key BLOB PRIMARY KEY, value BLOB NOT NULL, checksum INTEGER)"
_TEMPORARY = ""  # SQLite's name for a private file that it deletes on closing
_KEYS_IN_A_QUERY = 500  # each query locks the file and reads its header again


def make_key(model: str, item: object) -> bytes:
    return hashlib.blake2b(f"{model} {item!a}".encode(), digest_size=16).digest()


class Cache:
    """Bytes by key, in SQLite, which lets several commands share the file. Any thread may use it."""

    def __init__(self, persistent: bool = True) -> None:
        self.path = cache_dir() / "scores-v2.sqlite"
        self._lock = threading.RLock()
        try:
            if persistent:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            self.database = _connect(str(self.path) if persistent else _TEMPORARY)
        except (OSError, sqlite3.Error) as error:
            warn(f"Scoring without the cache {self.path} ({error}). Delete it, or set TOOLKIT_CACHE.")
            self.database = _connect(_TEMPORARY)

    def known(self, keys: Iterable[bytes]) -> set[bytes]:
        return {key for key, _ in self._intact(keys)}

    def get(self, keys: Sequence[bytes]) -> list[bytes]:
        values = dict(self._intact(keys))
        with self._in_use():
            return [values[key] for key in keys]

    def add(self, keys: Sequence[bytes], values: Sequence[bytes]) -> None:
        rows = ((key, value, zlib.crc32(key + value)) for key, value in zip(keys, values, strict=True))
        with self._in_use(), self.database:
            self.database.executemany("INSERT OR REPLACE INTO outputs VALUES (?, ?, ?)", rows)

    def _intact(self, keys: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
        """SQLite does not notice damage inside a value, so one whose checksum is wrong counts as missing."""
        distinct = sorted(set(keys))
        with self._in_use():
            for start in range(0, len(distinct), _KEYS_IN_A_QUERY):
                batch = distinct[start : start + _KEYS_IN_A_QUERY]
                query = f"SELECT * FROM outputs WHERE key IN ({','.join('?' * len(batch))})"
                for key, value, checksum in self.database.execute(query, batch).fetchall():
                    if zlib.crc32(key + value) == checksum:
                        yield key, value

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, KeyError, TypeError) as error:  # the last two, from a damaged index
            raise ToolkitError(
                f"The cache {self.path} failed ({error}). Free some disk space, or delete the file: it only saves time."
            ) from error


def _connect(name: str) -> sqlite3.Connection:
    database = sqlite3.connect(name, timeout=120, check_same_thread=False)
    database.execute(_SCHEMA)
    database.execute("PRAGMA user_version = 1")  # a write, to find a read-only file now
    return database
