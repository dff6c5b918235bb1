"""Writing files safely, and telling whether their contents have changed."""

import hashlib
import json
import os
import secrets
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import platformdirs
from pydantic import BaseModel, ValidationError

from toolkit.base.errors import ToolkitError

# The folder that holds toolkit/, evaluation/, baselines/ and systems/, in a clone and once installed.
ROOT = Path(__file__).parents[2]
OWN_PACKAGES = ("toolkit", "evaluation")

# The version of all stored files. Raise it when one of them changes after a release.
FORMAT = 2

_CORE_FOLDERS = tuple(
    f"{folder}{os.sep}" for folder in (sysconfig.get_path("stdlib"), *(ROOT / name for name in OWN_PACKAGES))
)
_MARKS_OF_OTHER_WORK = ("pyvenv.cfg", ".lock", ".unfinished-")


def cache_dir() -> Path:
    folder = os.environ.get("TOOLKIT_CACHE") or platformdirs.user_cache_dir("textdetox-toolkit")
    return Path(folder).expanduser().absolute()


def write_atomic(path: Path, content: str | bytes) -> None:
    """Leave either the old file or the whole new one, whenever the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error  # a failed write names no file
    finally:
        draft.unlink(missing_ok=True)


def recall(key: str) -> object:
    """What `remember` kept under `key`, or None. A damaged entry is a missing one."""
    with suppress(OSError, ValueError):
        return json.loads((cache_dir() / "memo" / digest(key)).read_bytes())
    return None


def remember(key: str, value: object) -> None:
    """Keep a JSON value that only saves time, so a cache that cannot be written is no error."""
    with suppress(OSError):
        write_atomic(cache_dir() / "memo" / digest(key), json.dumps(value))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a folder for one writer. The system releases the lock if the process is killed."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ToolkitError(f"Another command is writing to {folder}. Wait until it has finished.") from None
    try:
        yield
    finally:
        lock.release()


def digest(value: object) -> str:
    """A 64-bit hash, in hex, of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def text_digest(content: str | bytes) -> str:
    """The `file_digest` that the content will have once written."""
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:16]


def file_digest(path: Path) -> str:
    """A hash of a file's bytes. Large files are read again only when they have been written to."""
    status = path.stat()
    large = status.st_size > 32 << 20
    key = f"digest {path.resolve()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    if large and isinstance(known := recall(key), str):
        return known
    with path.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    if large:
        remember(key, found)
    return found


def files_digest(folder: Path, files: Iterable[Path]) -> str:
    """A hash of the files' bytes and their names within `folder`, wherever that folder lies."""
    return digest({file.relative_to(folder).as_posix(): file_digest(file) for file in files})


def walk_files(folder: Path) -> Iterator[Path]:
    """The files at any depth that a system may read: no hidden files, README, logs, environments or results."""
    visited: set[str] = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        holds_result = "manifest.json" in files and ("submission.tsv" in files or "scores" in folders)
        is_other_work = holds_result or any(name.startswith(_MARKS_OF_OTHER_WORK) for name in files)
        if real in visited or (visited and is_other_work):
            folders.clear()
            continue
        visited.add(real)
        folders[:] = [
            name for name in folders if name[0] != "." and name not in ("__pycache__", "submissions")
        ]
        paths = (Path(parent, name) for name in files if name[0] != "." and name != "README.md")
        yield from (path for path in paths if path.suffix not in (".log", ".out") and path.is_file())


def is_users_code(path: str | Path) -> bool:
    """Whether a module's file or folder belongs neither to Python, nor to an installed library, nor to our core."""
    place = f"{path}{os.sep}"
    is_installed = any(f"{os.sep}{name}{os.sep}" in place for name in ("site-packages", "dist-packages"))
    return not is_installed and not place.startswith(_CORE_FOLDERS)


class Stored(BaseModel):
    """A JSON file that carries its format version. Files of every earlier format open too."""

    format: int = FORMAT

    @classmethod
    def upgrade(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """A format 1 file's fields as they are stored today. A new field with a default needs nothing here."""
        return fields

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            fields = json.loads(path.read_bytes())
            if not isinstance(fields, dict):
                raise ValueError("it holds no JSON object")
            found = fields.get("format", 1)
            if found not in range(1, FORMAT + 1):
                raise ToolkitError(
                    f"{path} has format {found}, and this release reads up to {FORMAT}. Upgrade textdetox-toolkit."
                )
            if found < FORMAT:
                fields = cls.upgrade(fields) | {"format": FORMAT}
            return cls.model_validate(fields)
        except ValueError as error:
            cause = describe(error) if isinstance(error, ValidationError) else error
            raise ToolkitError(f"{path} is damaged ({cause}). Restore it or move it away.") from None

    def write(self, path: Path) -> None:
        write_atomic(path, self.model_dump_json(indent=2) + "\n")


def describe(error: ValidationError) -> str:
    """Pydantic's findings in one line."""
    findings = []
    for item in error.errors():
        where, what = ".".join(map(str, item["loc"])), item["msg"].removeprefix("Value error, ")
        if item["type"] == "extra_forbidden":  # its own words, "Extra inputs", would mislead here
            what = "there is no such key. Check its spelling"
        findings.append(f"{where}: {what}" if where else what)
    return "; ".join(findings)
