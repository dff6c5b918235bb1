"""`push` and `pull`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.settings import parse_settings
from toolkit.cli import options
from toolkit.results.folder import MANIFEST, RESULTS, Manifest, find_results, result_folder
from toolkit.sources.records import SYSTEM_RECORD, SystemRecord
from toolkit.system.loader import load_system

if TYPE_CHECKING:
    from toolkit.hub import Upload


def _owner_and_name(_context: click.Context, _parameter: click.Parameter, repo_id: str) -> str:
    repo_id = re.sub(r"^https?://[^/]+/(?:datasets/|spaces/)?", "", repo_id)  # the address that `push` prints
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repo_id, re.ASCII):
        raise click.BadParameter("write it as OWNER/NAME, in letters, digits, dots, dashes and underscores.")
    return repo_id


_repo_id = click.argument("repo_id", callback=_owner_and_name)


@click.command()
@click.argument("path", type=options.PATH)
@_repo_id
@options.recipe
@options.assignments
@click.option(
    "--public", is_flag=True, help="Let everyone see it. A public repository needs this every time."
)
@click.option(
    "--license", "licence", default="openrail++", show_default=True, help="The Hub's id of a licence."
)
@click.option("--dry-run", is_flag=True, help="List the files, and send nothing.")
@options.edition
def push(
    path: Path,
    repo_id: str,
    recipe: str | None,
    assignments: tuple[str, ...],
    public: bool,
    licence: str,
    dry_run: bool,
) -> None:
    """Publish on the Hugging Face Hub, privately unless --public, and print the address.

    PATH is a trained system, by its folder or its name (a model repository), a result folder (a data set), or
    a folder of scored results (a leaderboard Space).
    """
    from toolkit import hub
    from toolkit.hub.contents import size

    if recipe or assignments or not path.exists() or (path / "system.toml").is_file():
        path = _trained_folder(path, recipe, assignments)
    upload = _upload(path, repo_id, licence)
    if not dry_run:
        click.echo(hub.push(upload, public))
        return
    note(f"Would push to the {'public' if public else 'private'} {upload.kind} {repo_id} (sizes in bytes):")
    for name, content in sorted(upload.files.items()):
        click.echo(f"{size(content):>14,}  {name}")


def _trained_folder(name: Path, recipe: str | None, assignments: tuple[str, ...]) -> Path:
    if not name.exists() and name.parent.name not in ("", "systems", "baselines"):
        raise ToolkitError(f"There is no folder {name}. Check the path.")
    system = load_system(name, recipe, parse_settings(assignments))
    if not (system.trained_dir / SYSTEM_RECORD).is_file():
        raise ToolkitError(
            f"{name} has no finished training with the recipe {system.origin.recipe}. Run `toolkit train` "
            f"first, or name the trained one with --recipe. For its outputs, name a folder under {RESULTS}/."
        )
    return system.trained_dir


def _upload(path: Path, repo_id: str, licence: str) -> "Upload":
    from evaluation.board import leaderboard, render
    from toolkit import hub

    if (path / SYSTEM_RECORD).is_file():
        return hub.model_upload(path, repo_id, _figures(_results_of(path)), licence)
    if folder := result_folder(path):
        return hub.submission_upload(folder, repo_id, _figures([folder]), licence)
    if not find_results(path):
        raise ToolkitError(
            f"{path} is no finished training, result folder or folder of results. "
            "`toolkit score` makes a result folder of a table."
        )
    boards = leaderboard(path)
    return hub.leaderboard_upload(
        render(boards, "html", references=False), repo_id, render(boards, "markdown"), licence
    )


def _results_of(trained: Path) -> list[Path]:
    """The results under submissions/ that were made with these very weights."""
    from toolkit.sources.checkpoints import resolve

    first_model = next(iter(SystemRecord.read(trained / SYSTEM_RECORD).models), "")
    if not first_model or not (trained / first_model).is_dir():
        return []
    revision = resolve(trained / first_model).revision
    folders = []
    for folder in find_results(RESULTS):
        with suppress(ToolkitError):
            if revision in Manifest.read(folder / MANIFEST).models.values():
                folders.append(folder)
    return folders


def _figures(folders: list[Path]) -> str:
    from evaluation.board import render, result_boards

    return render(result_boards(folders), "markdown").strip()


@click.command()
@_repo_id
@click.option("--revision", help="A commit, branch or tag.  [default: main]")
@click.option(
    "--out", type=options.PATH, help="[default: under submissions/, or a model's place in the cache]"
)
@click.option("--type", "kind", type=click.Choice(["model", "dataset"]), help="When both have this name.")
@click.option("--force", is_flag=True, help="Replace a different result or training.")
def pull(repo_id: str, **choices: Any) -> None:
    """Fetch a pushed model or submission, ready to run or to rank, and print its folder."""
    from toolkit import hub

    click.echo(hub.pull(repo_id, **choices))
