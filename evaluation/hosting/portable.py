"""Copies of a protocol and of the toolkit that work on another machine."""

import base64
import hashlib
import io
import json
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from evaluation.hosting.task import IN_PROGRAM
from evaluation.metrics import Metric
from evaluation.metrics.code import visible_files
from evaluation.metrics.kinds import KINDS
from evaluation.protocols import MetricChoice, Protocol
from toolkit.base.errors import ToolkitError
from toolkit.base.files import OWN_PACKAGES, ROOT, digest
from toolkit.base.privacy import storable
from toolkit.sources.checkpoints import files_in, local_folder
from toolkit.system.code import local_modules

Files = dict[str, str | bytes | Path]  # by name: the content, or a file to copy

_DISTRIBUTION = "textdetox-toolkit"


def portable_protocol(protocol: Protocol, metrics: Mapping[str, Metric]) -> tuple[Protocol, dict[str, Path]]:
    """The protocol without this machine's paths, and the local models, code and data that go with it."""
    files: dict[str, Path] = {}
    choices = {}
    for column, choice in protocol.metrics.items():
        metric = metrics[column]
        if choice.settings.get("endpoint") or "(secret)" in json.dumps(
            storable(metric.settings), default=str
        ):
            raise ToolkitError(
                f"The metric {column} needs an endpoint or a secret, and a bundle's image is public and runs "
                "offline. Give --protocol one whose models run locally."
            )
        models = {str(need.name) for model in metric.models() for need in model.needs()}
        settings = dict(choice.settings)
        for key, value in metric.settings:
            if key in settings and isinstance(value, Path):
                settings[key] = _carry(value, _files_at(value), files)
            elif isinstance(value, str) and value in models and (folder := local_folder(value)):
                settings[key] = _carry(folder, files_in(folder), files)
        kind = _portable_kind(column, choice.kind, protocol.folder, metric, files)
        choices[column] = MetricChoice(kind=kind, settings=settings)
    return protocol.model_copy(update={"metrics": choices, "folder": Path()}), files


def _files_at(path: Path) -> list[Path]:
    return visible_files(path) if path.is_dir() else [path]


def _carry(source: Path, members: list[Path], files: dict[str, Path]) -> str:
    """Add a file, or some files of a folder, and return its place. It keeps its name, which signatures show."""
    place = Path("files", digest(source.resolve())[:8], source.resolve().name)
    files |= {(place / file.relative_to(source)).as_posix(): file for file in members}
    return f"{IN_PROGRAM}{place.as_posix()}"


def _portable_kind(column: str, kind: str, folder: Path, metric: Metric, files: dict[str, Path]) -> str:
    if kind in KINDS:
        return kind
    place, _, name = kind.rpartition(":")
    if not place.endswith(".py"):
        raise ToolkitError(
            f"The image would lack the module {place}. Name the metric {column} as FILE.py:{name}."
        )
    module = (folder / place).resolve()
    data = [file for path in metric.data_files() for file in _files_at(path.resolve())]
    if outside := [file for file in data if not file.is_relative_to(module.parent)]:
        raise ToolkitError(f"The metric {column} reads {outside[0]}. Move that beside {module.name}.")
    return f"{_carry(module.parent, [*local_modules(module), *data], files)}/{module.name}:{name}"


def toolkit_wheel() -> tuple[str, bytes]:
    """The name and content of a wheel of this installation's scoring code, which is on no package index."""
    installed = metadata.distribution(_DISTRIBUTION)
    stem = f"{_DISTRIBUTION.replace('-', '_')}-{installed.version}"
    sources = (file for package in OWN_PACKAGES for file in visible_files(ROOT / package))
    members = {file.relative_to(ROOT).as_posix(): file.read_bytes() for file in sources}
    facts = {
        "METADATA": installed.read_text("METADATA"),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: {_DISTRIBUTION}\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "licenses/LICENSE": installed.read_text("licenses/LICENSE"),
    }
    members |= {f"{stem}.dist-info/{name}": text.encode() for name, text in facts.items() if text}
    record = f"{stem}.dist-info/RECORD"
    lines = [f"{name},sha256={_wheel_hash(content)},{len(content)}\n" for name, content in members.items()]
    return f"{stem}-py3-none-any.whl", zip_of(members | {record: "".join([*lines, f"{record},,\n"])})


def _wheel_hash(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")


def installed_versions() -> str:
    """Constraints for pip, so that the image scores with the libraries that the organiser has."""
    lines = set()
    for requirement in metadata.requires(_DISTRIBUTION) or ():
        if (name := re.match(r"[\w.-]+", requirement)) and "extra ==" not in requirement:
            with suppress(metadata.PackageNotFoundError):
                # A local part such as +cpu is not on PyPI.
                lines.add(f"{name[0]}=={metadata.version(name[0]).partition('+')[0]}\n")
    return "".join(sorted(lines))


def content_of(file: str | bytes | Path) -> str | bytes:
    return file.read_bytes() if isinstance(file, Path) else file


def zip_of(files: Mapping[str, str | bytes | Path]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, file in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, content_of(file), zipfile.ZIP_DEFLATED, compresslevel=1)
    return content.getvalue()
