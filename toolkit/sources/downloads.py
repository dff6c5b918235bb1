"""Repositories in the Hub's cache: what is there and whole, what is missing, and fetching that."""

import hashlib
import json
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from toolkit.base.errors import ToolkitError, first_line
from toolkit.base.files import recall, remember

_PATIENCE = 10  # seconds for the Hub's first answer
# When an endpoint last kept us waiting in vain, so that a command waits once and not for each repository.
_silent: dict[str, float] = {}


@dataclass
class Download:
    """The files that `choose` picks of a repository, which is named `id` or `id@revision`."""

    name: str
    choose: Callable[[Collection[str]], Collection[str]]
    purpose: str  # tells one `choose` from another
    kind: str = "model"

    def __post_init__(self) -> None:
        self.repo, _, revision = self.name.partition("@")
        self.revision = revision or "main"
        self._key = f"download {self.kind} {self.name} {self.purpose}"
        self._altered: set[Path] = set()

    def cached(self) -> Path | None:
        """A complete earlier download. It needs no network, and keeps scores on one revision."""
        match recall(self._key):
            case [str(place), dict(stamps)]:
                folder = Path(place)
                touched = [folder / file for file, stamp in stamps.items() if _stamp(folder / file) != stamp]
                if not touched:
                    return folder
                self._altered = {file for file in touched if file.exists() and not _matches_its_hash(file)}
        snapshot, sizes = self._snapshot(), self._cached_sizes()
        return (
            self._keep(snapshot, sizes) if snapshot and sizes and not self._lacking(snapshot, sizes) else None
        )

    def unlisted(self) -> Path | None:
        """What another program left in the cache without a list of files, for when the Hub does not answer."""
        folder = self._snapshot()
        if not folder or self._altered or self._cached_sizes():
            return None
        present = {file.name for file in folder.iterdir() if file.exists()}
        for index in folder.glob("*.index.json") if self.purpose == "weights" else ():
            with suppress(OSError, ValueError, KeyError):
                if set(json.loads(index.read_bytes())["weight_map"].values()) <= present:
                    return folder
            return None
        endings = (".safetensors", ".bin") if self.purpose == "weights" else ("config.json",)
        return folder if any(file.endswith(endings) for file in present) else None

    @cached_property
    def listing(self) -> tuple[Path, dict[str, int]]:
        """Where the Hub's present commit belongs in the cache, and its files' sizes. They may be read."""
        from huggingface_hub import HfApi, RepoFile, constants, get_hf_file_metadata, hf_hub_url

        api = HfApi()
        with self._explained():
            if time.time() - _silent.get(constants.ENDPOINT, 0) < 60:
                raise TimeoutError("timed out")
            info = api.repo_info(self.repo, repo_type=self.kind, revision=self.revision, timeout=_PATIENCE)
            tree = api.list_repo_tree(self.repo, repo_type=self.kind, revision=info.sha, recursive=True)
            sizes = {file.path: file.size for file in tree if isinstance(file, RepoFile)}
            sizes = {file: sizes[file] for file in self.choose(sizes)}
            if info.gated and sizes:  # anyone may list such a repository
                get_hf_file_metadata(
                    hf_hub_url(self.repo, min(sizes), repo_type=self.kind, revision=info.sha)
                )
        return self._storage() / "snapshots" / str(info.sha), sizes

    def missing_bytes(self) -> int:
        folder, sizes = self.listing
        return sum(sizes[file] for file in self._lacking(folder, sizes))

    def fetch(self) -> Path:
        """Download what is missing or damaged. Files that arrived earlier are not fetched again."""
        from huggingface_hub import snapshot_download

        folder, sizes = self.listing
        if not (lacking := self._lacking(folder, sizes)) and folder == self._snapshot():
            return self._keep(folder, sizes)
        damaged = [file for file in lacking if (folder / file).exists()]
        with self._explained():
            for files, force in ((damaged, True), (list(sizes), False)):
                if files:
                    found = snapshot_download(
                        self.repo,
                        repo_type=self.kind,
                        revision=self.revision,
                        allow_patterns=files,
                        force_download=force,
                    )
                    folder = Path(found)
            self._altered.clear()
            if lacking := self._lacking(folder, sizes):
                raise OSError(f"{lacking[0]} did not arrive whole")
        return self._keep(folder, sizes)

    def _storage(self) -> Path:
        from huggingface_hub import constants

        return Path(constants.HF_HUB_CACHE).expanduser() / f"{self.kind}s--{self.repo.replace('/', '--')}"

    def _snapshot(self) -> Path | None:
        ref = self._storage() / "refs" / self.revision
        commit = ref.read_text(errors="replace").strip() if ref.is_file() else self.revision
        folder = self._storage() / "snapshots" / commit
        return folder if commit and folder.is_dir() else None

    def _cached_sizes(self) -> dict[str, int]:
        from huggingface_hub import errors, get_cached_repo_tree

        with suppress(errors.CachedRepoTreeNotFoundError, ValueError):
            tree = get_cached_repo_tree(self.repo, repo_type=self.kind, revision=self.revision)
            sizes = {file.path: file.size for file in tree}
            return {file: sizes[file] for file in self.choose(sizes)}
        return {}

    def _lacking(self, folder: Path, sizes: dict[str, int]) -> list[str]:
        return [
            f for f, size in sizes.items() if _stamp(folder / f)[:1] != [size] or folder / f in self._altered
        ]

    def _keep(self, folder: Path, files: Collection[str]) -> Path:
        if files:
            remember(self._key, [str(folder), {file: _stamp(folder / file) for file in files}])
        return folder

    @contextmanager
    def _explained(self) -> Iterator[None]:
        import httpx2
        from huggingface_hub import constants, errors

        try:
            yield
        except Exception as error:
            if isinstance(error, httpx2.TimeoutException):
                _silent[constants.ENDPOINT] = time.time()
            login = "run `hf auth login` or set HF_TOKEN"
            cause = (first_line(error) or type(error).__name__).rstrip(".")
            cure = "Check your connection and run the same command again, which keeps the files that arrived"
            if isinstance(error, errors.GatedRepoError):
                cause, cure = "it is gated", f"Accept its terms on its Hub page, then {login}"
            elif isinstance(error, errors.RevisionNotFoundError):
                cause, cure = f"it has no revision {self.revision}", "Check what follows the @"
            elif isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
                cause, cure = "the Hub has none of that name", f"Check the name. If it is private, {login}"
            elif isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (401, 403):
                cause, cure = f"the Hub answers {error.response.status_code}", f"Check the name, and {login}"
            elif isinstance(error, errors.OfflineModeIsEnabled):
                cause, cure = "HF_HUB_OFFLINE is set, and no whole copy is cached", "Unset that"
            elif getattr(error, "errno", None) and not isinstance(error, ConnectionError):
                cure = "Make room in the Hub's cache, or move it with HF_HUB_CACHE"
            what, otherwise = ("model", "name a folder that holds a copy")
            if self.kind == "dataset":
                what, otherwise = "data set", f"set TOOLKIT_DATA to a folder with a copy in {self.repo}/"
            raise ToolkitError(
                f"Cannot fetch the {what} {self.repo} ({cause}). {cure}. Or {otherwise}."
            ) from error


def _stamp(file: Path) -> list[int]:
    with suppress(OSError):
        status = file.stat()
        return [status.st_size, status.st_mtime_ns]
    return []


def _matches_its_hash(file: Path) -> bool:
    """The cache links to a file under its SHA-256, or under its git hash if it is small."""
    if not file.is_symlink():
        return True
    name = file.readlink().name
    start = hashlib.sha256() if len(name) == 64 else hashlib.sha1(b"blob %d\0" % file.stat().st_size)
    with file.open("rb") as content:
        return hashlib.file_digest(content, lambda: start).hexdigest() == name
