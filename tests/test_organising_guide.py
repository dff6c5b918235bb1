"""docs/organising.md gives what it says, here with tiny models in place of its protocol's."""

import json
import re
import shlex
from glob import glob
from pathlib import Path

import evaluation
from toolkit.base.files import ROOT

BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```', re.MULTILINE)


def test_the_guide(toolkit, oracle):
    printed, names = {}, {}
    for kind, title, code in BLOCK.findall((ROOT / "docs/organising.md").read_text(encoding="utf-8")):
        if kind == "python":
            exec(code, names)
        elif kind == "sh":
            for line in code.splitlines():
                command, fails, _ = line.partition(" || true")
                words = shlex.split(command)[1:]
                words = [one for word in words for one in (sorted(glob(word)) if "*" in word else [word])]  # noqa: PTH207
                printed[words[0]] = toolkit(*words, fails=bool(fails)).output
        else:
            code = code.replace('"quick"', json.dumps(str(oracle / "protocol.toml")))
            Path(title or "edition.toml").write_text(code, encoding="utf-8")

    assert "Not valid: 3 of 10 submissions" in printed["validate"]
    assert "2 of 10 submissions were not scored" in printed["score"]
    automatic, human = evaluation.leaderboard()
    ranked = {entry.name for entry in automatic.entries if entry.figure("j", "Iberian")}
    assert ranked == {f"team{number}" for number in range(7)}
    rated = [(entry.name, entry.figure("j", "Iberian").value) for entry in human.entries]
    assert rated == [("team6", 1), ("team3", 0.75), ("team0", 0.5)]
    assert "Human ratings, round1" in Path("board.html").read_text(encoding="utf-8")
