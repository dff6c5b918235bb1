"""Some files of a Hub repository, in the cache that `huggingface_hub` keeps."""

import glob
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from toolkit.base.files import recall, remember
from toolkit.sources.hub_errors import explained

_TIMEOUT_SECONDS = 10  # for the Hub's first answer
# When each endpoint last timed out, so that a command waits once and not for each repository.
_timed_out: dict[str, float] = {}

Sizes = dict[str, int]  # by the file's name in the repository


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
        self._arguments: dict[str, Any] = {"repo_type": self.kind, "revision": self.revision}
        self._key = f"download {self.kind} {self.name} {self.purpose}"

    def cached(self) -> Path | None:
        """A whole earlier download. It needs no network, and keeps scores on one revision."""
        # The answer is remembered, since importing the Hub's client takes longer than many commands do.
        match recall(self._key):
            case [str(folder), dict(sizes)] if not _lacking(Path(folder), sizes):
                return Path(folder)
        return self._whole_snapshot()

    def unlisted(self) -> Path | None:
        """A snapshot that another program left without a list of its files, so it may not be whole."""
        return None if self._cached_sizes() else self._snapshot()

    @cached_property
    def sizes(self) -> Sizes:
        """The chosen files, as the Hub lists them now."""
        import httpx2
        from huggingface_hub import HfApi

        api = HfApi()
        with self._explained():
            if time.time() - _timed_out.get(api.endpoint, 0) < 60:
                raise httpx2.ConnectTimeout("timed out")
            try:
                api.repo_info(self.repo, timeout=_TIMEOUT_SECONDS, **self._arguments)
            except httpx2.TimeoutException:
                _timed_out[api.endpoint] = time.time()
                raise
            return self._chosen(api.list_repo_tree(self.repo, recursive=True, **self._arguments))

    @cached_property
    def missing_bytes(self) -> int:
        """What `fetch` would download."""
        from huggingface_hub import snapshot_download
        from huggingface_hub.utils import disable_progress_bars

        patterns = self._patterns()
        with self._explained(), disable_progress_bars():
            files = snapshot_download(self.repo, allow_patterns=patterns, dry_run=True, **self._arguments)
        return sum(self.sizes[file.filename] for file in files if file.will_download)

    def check_access(self) -> None:
        """Anyone may list a gated repository, so only asking for its files shows whether they can be read."""
        _ = self.missing_bytes

    def fetch(self) -> Path:
        """Download what is missing or cut short. Files that arrived earlier are not fetched again."""
        from huggingface_hub import hf_hub_download, snapshot_download

        patterns = self._patterns()
        with self._explained():
            folder = Path(snapshot_download(self.repo, allow_patterns=patterns, **self._arguments))
            for file in _lacking(folder, self._cached_sizes()):
                hf_hub_download(self.repo, file, force_download=True, **self._arguments)
        return self._whole_snapshot() or folder

    def _whole_snapshot(self) -> Path | None:
        folder, sizes = self._snapshot(), self._cached_sizes()
        if not folder or not sizes or _lacking(folder, sizes):
            return None
        remember(self._key, [str(folder), sizes])
        return folder

    def _snapshot(self) -> Path | None:
        from huggingface_hub import snapshot_download

        try:
            return Path(
                snapshot_download(self.repo, local_files_only=True, allow_patterns=[], **self._arguments)
            )
        except (OSError, ValueError):
            return None

    def _cached_sizes(self) -> Sizes:
        from huggingface_hub import errors, get_cached_repo_tree

        try:
            return self._chosen(get_cached_repo_tree(self.repo, **self._arguments))
        except (errors.CachedRepoTreeNotFoundError, ValueError):
            return {}

    def _chosen(self, tree: Iterable[Any]) -> Sizes:
        sizes = {entry.path: entry.size for entry in tree if hasattr(entry, "size")}  # a folder has none
        return {file: sizes[file] for file in self.choose(sizes)}

    def _patterns(self) -> list[str]:
        return [glob.escape(file) for file in self.sizes]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        what, otherwise = "model", "name a folder that holds a copy"
        if self.kind == "dataset":
            what, otherwise = "data set", f"set TOOLKIT_DATA to a folder with a copy in {self.repo}/"
        with explained(f"fetch the {what} {self.name}", otherwise):
            yield


def download_folder() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE).expanduser()


def _lacking(folder: Path, sizes: Sizes) -> list[str]:
    """The files that are absent, or of another size."""
    present = {file: (folder / file).stat().st_size for file in sizes if (folder / file).is_file()}
    return [file for file, size in sizes.items() if present.get(file) != size]
