"""What pushing and pulling share: the Hub's errors in plain words, and reading a record from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeVar

from huggingface_hub import HfApi, errors

from toolkit.base.errors import ToolkitError
from toolkit.base.files import Stored

Record = TypeVar("Record", bound=Stored)

LOGIN = "Run `hf auth login`, or set HF_TOKEN."
_RETRY = "Running the same command again is safe."


class Revision(NamedTuple):
    """One commit of a repository, so that a push by someone else cannot mix two versions."""

    repo_id: str
    kind: str
    commit: str | None
    private: bool
    files: list[str]

    def download(self, name: str, folder: Path) -> Path:
        return Path(
            HfApi().hf_hub_download(
                self.repo_id, name, repo_type=self.kind, revision=self.commit, local_dir=folder
            )
        )

    def read(self, name: str, record: type[Record]) -> Record:
        with TemporaryDirectory() as folder:
            file = self.download(name, Path(folder))
            try:
                return record.read(file)
            except ToolkitError as error:
                raise ToolkitError(str(error).replace(str(file), f"{name} in {self.repo_id}")) from None


def look_up(repo_id: str, kind: str, revision: str | None = None) -> Revision:
    api = HfApi()
    info = api.repo_info(repo_id, repo_type=kind, revision=revision)
    files = api.list_repo_files(repo_id, repo_type=kind, revision=info.sha)
    return Revision(repo_id, kind, info.sha, bool(info.private), files)


@contextmanager
def explained(action: str) -> Iterator[None]:
    try:
        yield
    except (errors.HTTPError, OSError, ValueError, RuntimeError, errors.XetDownloadError) as error:
        raise ToolkitError(f"Cannot {action}: {_explain(error)}") from error


def _explain(error: BaseException) -> str:
    cause: BaseException | None = error
    while cause and not isinstance(cause, errors.HTTPError):  # the client wraps what a transfer raises
        cause = cause.__cause__
    if cause is None:
        return f"{str(error).strip().rstrip('.')}. {_RETRY}"
    if not isinstance(cause, errors.HfHubHTTPError):
        return f"the connection to the Hub failed ({type(cause).__name__}). Check it. {_RETRY}"
    status, wait = cause.response.status_code, cause.response.headers.get("Retry-After", "")
    return {
        401: f"the Hub does not accept your token. {LOGIN}",
        403: "your token has no permission for it. Check the owner's name and the token's rights.",
        412: f"someone else pushed in the meantime. {_RETRY}",
        429: f"the Hub's rate limit is reached. Wait {f'{wait} seconds' if wait.isdigit() else 'a while'}. {_RETRY}",
    }.get(
        status,
        f"the Hub answered {status} ({cause.server_message or cause.response.reason_phrase}). {_RETRY}",
    )
