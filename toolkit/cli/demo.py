"""The whole path from inputs to a leaderboard, on the built-in sample."""

from pathlib import Path

import click

from toolkit import runner
from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import ROOT
from toolkit.base.privacy import storable
from toolkit.base.reports import check_report, write_report
from toolkit.cli import options
from toolkit.results.folder import MANIFEST, Manifest
from toolkit.sources.splits import SAMPLE
from toolkit.system.loader import load_system

_SYSTEMS = {
    "baselines/duplicate": {},
    "baselines/delete": {"lexicon": str(SAMPLE / "lexicon.tsv")},
    "systems/editor": {},
}


@click.command()
@click.option(
    "--out", type=options.PATH, default="demo", show_default=True, help="The folder for its results."
)
def demo(out: Path) -> None:
    """Run, score and rank the light systems on a built-in sample. It downloads LaBSE (1.9 GB) once."""
    from evaluation import board, score_all

    check_report(out / "leaderboard.html")
    folders = []
    for name, settings in _SYSTEMS.items():
        system = load_system(ROOT / name, settings=settings)
        folder = out / "sample" / system.origin.name
        # An earlier demo may be replaced. Any other result there is protected as usual.
        earlier = Manifest.read(folder / MANIFEST) if (folder / MANIFEST).exists() else None
        own = earlier is not None and earlier.settings == storable(system.settings)
        folders.append(runner.run(system, split="sample", out=folder, force=own))
    for outcome in score_all(folders, protocol="quick"):
        if isinstance(outcome, ToolkitError):
            raise outcome
    boards = board.leaderboard(out / "sample")
    board.print_boards(boards)
    write_report(out / "leaderboard.html", board.render(boards, "html"))
    note("Delete had the sample's own small lexicon here, so that no data set is downloaded.")
    note(f"Open {out / 'leaderboard.html'} to see each sentence. Next, on real data: toolkit run delete")
