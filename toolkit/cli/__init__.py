"""The `toolkit` command. Commands import what they need when they run, so that starting is quick."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from typing import Any

import click

from toolkit.cli import boards, checking, demo, running, scoring
from toolkit.errors import ToolkitError
from toolkit.files import ROOT


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ToolkitError, OSError) as error:
            if os.environ.get("TOOLKIT_DEBUG") or isinstance(error, BrokenPipeError):
                raise
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="textdetox-toolkit")
def cli() -> None:
    """Run, score, rank and publish multilingual text detoxification systems. Start with `toolkit demo`."""


for module in (demo, running, scoring, checking, boards):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            cli.add_command(command)


def main() -> None:
    # Research projects often have an `evaluation` of their own, earlier on the path than ours.
    spec = PathFinder.find_spec("evaluation", [str(ROOT)])
    assert spec and spec.loader
    sys.modules["evaluation"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["evaluation"])
    cli(prog_name="toolkit")
