"""The `toolkit` command. Commands import what they need when they run, so that starting is quick."""

import errno
import gc
import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import Any

import click

from toolkit.base.console import printable_lines
from toolkit.base.errors import FULL_DISK, ToolkitError
from toolkit.base.files import ROOT
from toolkit.cli import boards, checking, demo, experiments, hub, organising, running, scoring, streams

_CURES = dict.fromkeys(
    FULL_DISK,
    "\nFree some disk space, and repeat the command: finished work is kept.",
) | dict.fromkeys(
    (errno.EACCES, errno.EROFS),
    "\nCheck the permissions. --out moves results, and TOOLKIT_CACHE the cache and trained models.",
)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ToolkitError, OSError) as error:
            if os.environ.get("TOOLKIT_DEBUG") or isinstance(error, BrokenPipeError):
                raise
            cure = _CURES.get(getattr(error, "errno", 0), "")
            raise click.ClickException(printable_lines(f"{error}{cure}")) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="textdetox-toolkit")
def cli() -> None:
    """Run, score, rank and publish multilingual text detoxification systems. Start with `toolkit demo`."""


for module in (demo, running, scoring, checking, boards, experiments, hub, organising):
    for name, command in vars(module).items():
        if isinstance(command, click.Command) and not name.startswith("_"):  # those are subcommands
            cli.add_command(command)


def main() -> None:
    streams.prepare()
    # On Linux, torch then puts large tensors in huge pages, which take a third of the time to allocate.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Tables and vocabularies are millions of objects without cycles, which the default would scan again and again.
    gc.set_threshold(100_000)
    # Research projects often have an `evaluation` of their own, earlier on the path than ours.
    spec = PathFinder.find_spec("evaluation", [str(ROOT)])
    assert spec and spec.loader
    sys.modules["evaluation"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["evaluation"])
    cli(prog_name="toolkit")
