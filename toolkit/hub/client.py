"""What pushing and pulling share: one commit of a repository, and reading files from it."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeVar

from huggingface_hub import HfApi

from toolkit.base.errors import ToolkitError
from toolkit.base.files import Stored

Record = TypeVar("Record", bound=Stored)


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
