"""Publishing in one commit."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token

from toolkit.base.console import note, warn
from toolkit.base.errors import ToolkitError
from toolkit.hub import cards
from toolkit.hub.client import Revision, look_up
from toolkit.hub.contents import Files, content_of, model_files, model_names, result_files, result_names
from toolkit.results.folder import MANIFEST, SCORES, SUBMISSION, Manifest, linked_edition
from toolkit.sources.checkpoints import read_config
from toolkit.sources.editions import DEFAULT_EDITION
from toolkit.sources.hub_errors import LOGIN, explained
from toolkit.sources.records import SYSTEM_RECORD, SystemRecord

CARD = "README.md"
LICENCE = "openrail++"  # that of the task's data sets

# What the Hub puts into a new repository.
_STARTER_FILES = {".gitattributes", "style.css"}


class Upload(NamedTuple):
    repo_id: str
    kind: str  # model, dataset or space
    files: Files


def model_upload(folder: Path, repo_id: str, results: str = "", licence: str = LICENCE) -> Upload:
    """A trained system. Here and below, `results` is Markdown for the card."""
    system, files = model_files(folder)
    return Upload(
        repo_id, "model", files | {CARD: cards.model_card(repo_id, system, files, results, licence)}
    )


def submission_upload(folder: Path | str, repo_id: str, results: str = "", licence: str = LICENCE) -> Upload:
    folder = Path(folder)
    if any(read_config(summary).get("gives_references_away") for summary in folder.glob(f"{SCORES}/*.json")):
        raise ToolkitError(
            f"Most outputs in {folder} are the references that it was scored against, and those are "
            "never uploaded. Push the folder above it, as a leaderboard, to publish its figures."
        )
    manifest = Manifest.read(folder / MANIFEST)
    manifest.name = manifest.name_in(folder)
    shown, files = result_files(folder, manifest)
    header = content_of(files[SUBMISSION]).partition(b"\n")[0]
    columns = header.decode().replace('"', "").split()
    card = cards.submission_card(repo_id, shown, _edition_name(manifest, folder), columns, results, licence)
    return Upload(repo_id, "dataset", files | {CARD: card})


def _edition_name(manifest: Manifest, folder: Path) -> str | None:
    """None for rows that came from a file under no edition's rules, or if the edition's file is gone."""
    if not manifest.split and manifest.edition == DEFAULT_EDITION:
        return None
    with suppress(ToolkitError):
        return linked_edition(manifest.edition, folder).name
    return None


def leaderboard_upload(page: str, repo_id: str, results: str = "", licence: str = LICENCE) -> Upload:
    """`page` must have been rendered without the references."""
    return Upload(
        repo_id, "space", {"index.html": page.encode(), CARD: cards.leaderboard_card(results, licence)}
    )


def push(upload: Upload, public: bool = False) -> str:
    """Make the repository hold `upload`, and return its address. Files that no push made are left alone."""
    repo_id, kind, files = upload
    with explained(f"push to {repo_id}"):
        if not get_token():
            raise ToolkitError(f"Pushing needs a Hugging Face token with write access: {LOGIN}.")
        api, sdk = HfApi(), "static" if kind == "space" else None
        url = api.create_repo(repo_id, repo_type=kind, private=not public, exist_ok=True, space_sdk=sdk)
        before = look_up(repo_id, kind)
        if not before.private and not public:
            raise ToolkitError(f"{repo_id} is public. Add --public to push to it, or choose another name.")
        stale = [name for name in _pushed_earlier(before) if name not in files]
        additions = [CommitOperationAdd(name, content) for name, content in files.items()]
        commit = api.create_commit(
            repo_id,
            [*additions, *map(CommitOperationDelete, stale)],
            commit_message="Push with textdetox-toolkit",
            repo_type=kind,
            parent_commit=before.commit,
        )
        private = before.private
        if public and private:
            private = not _make_public(before, pushed=[*files, *stale])
    removed = f", without {len(stale)} earlier files" if stale else ""
    note(f"The {'private' if private else 'public'} {kind} {repo_id} is at revision {commit.oid}{removed}.")
    return str(url)


def _make_public(repo: Revision, pushed: list[str]) -> bool:
    """A repository that also holds files which no push made stays private."""
    if others := sorted(set(repo.files) - {*pushed, *_STARTER_FILES}):
        warn(
            f"{repo.repo_id} stays private: it also holds {others[0]}. Check it, and change that on the Hub."
        )
        return False
    HfApi().update_repo_settings(repo.repo_id, repo_type=repo.kind, private=False)
    return True


def _pushed_earlier(revision: Revision) -> list[str]:
    if revision.kind == "dataset":
        return result_names(revision.files)
    if SYSTEM_RECORD in revision.files and revision.kind == "model":
        with suppress(ToolkitError):  # a damaged record is about to be replaced
            return model_names(revision.read(SYSTEM_RECORD, SystemRecord), revision.files)
    return []
