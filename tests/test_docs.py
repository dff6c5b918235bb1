"""The examples in the docs work as they are written.

A page's `sh` and `python` blocks run in order, in one empty folder. A block with `title="NAME"`, or one whose
first line is a comment with only a file's name, is written to that file. A block after `<!-- not run -->` needs a
large download, a GPU or an account, so only its options and imports are checked.
"""

import ast
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import click
import pytest

from toolkit.base.files import ROOT
from toolkit.cli import cli

PATTERNS = ("README.md", "docs/*.md", "baselines/*/README.md", "systems/*/README.md", "submissions/README.md")
PAGES = [page.relative_to(ROOT).as_posix() for pattern in PATTERNS for page in sorted(ROOT.glob(pattern))]

BLOCK = re.compile(
    r"(?P<skip><!-- not run -->\s*)?^```(?P<kind>\w*)(?: title=\"(?P<title>[^\"]+)\")?\n(?P<code>.*?)^```",
    re.MULTILINE | re.DOTALL,
)
FILE_COMMENT = re.compile(r"# ([\w./-]+\.\w+)\n")


class Block(NamedTuple):
    kind: str
    code: str
    file: str | None
    runs: bool


def blocks_of(page):
    blocks = []
    for match in BLOCK.finditer((ROOT / page).read_text(encoding="utf-8")):
        comment = FILE_COMMENT.match(match["code"])
        file = match["title"] or (comment[1] if comment else None)
        blocks.append(Block(match["kind"], match["code"], file, not match["skip"]))
    return blocks


def commands_in(code):
    """The words of each command, without comments."""
    lines = code.replace("\\\n", " ").replace(" && ", "\n").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def needs_a_shell(words):
    return words[0] != "toolkit" or any(word in ("|", "<", ">") or re.search(r"[*$]", word) for word in words)


@pytest.fixture(scope="module")
def docs_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("docs-cache")


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, toolkit, toy_mirror, docs_cache, monkeypatch):
    blocks = [block for block in blocks_of(page) if block.runs]
    # Pages share their cached scores, unless a training would then change what another page runs.
    if not any("train" in block.code for block in blocks):
        monkeypatch.setenv("TOOLKIT_CACHE", str(docs_cache))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    names = {"__name__": "example"}
    for block in blocks:
        if block.file:
            Path(block.file).parent.mkdir(parents=True, exist_ok=True)
            Path(block.file).write_text(block.code, encoding="utf-8")
        elif block.kind == "python":
            exec(block.code, names)
        elif block.kind == "sh" and any(map(needs_a_shell, commands_in(block.code))):
            subprocess.run(["bash", "-eo", "pipefail", "-c", block.code], check=True)
        elif block.kind == "sh":
            for words in commands_in(block.code):
                toolkit(*words[1:])


@pytest.mark.parametrize("page", PAGES)
def test_commands_name_options_that_exist(page):
    commands = [words for block in blocks_of(page) if block.kind == "sh" for words in commands_in(block.code)]
    for words in (words for words in commands if words[0] == "toolkit"):
        command, arguments = cli, words[1:]
        while isinstance(command, click.Group) and not arguments[0].startswith("-"):
            command = command.get_command(click.Context(command), arguments.pop(0))
            assert command, words
        if command.context_settings.get("ignore_unknown_options"):
            continue  # it hands them on to a system
        known = {name for one in command.params for name in (*one.opts, *one.secondary_opts)} | {"--help"}
        assert {word.partition("=")[0] for word in arguments if word.startswith("--")} <= known, words


@pytest.mark.parametrize("page", PAGES)
def test_examples_import_names_that_exist(page):
    for block in (block for block in blocks_of(page) if block.kind == "python"):
        for node in ast.walk(ast.parse(block.code)):
            if isinstance(node, ast.ImportFrom) and str(node.module).startswith(("toolkit", "evaluation")):
                exec(ast.unparse(node), {})


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", (ROOT / page).read_text(encoding="utf-8"))
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", text):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert not broken
