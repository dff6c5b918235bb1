"""The commands of docs/ablation.md, with a tiny model and tiny scorers in place of the real ones."""

import json
import re
import shlex
from pathlib import Path

from tests.tiny import tiny_mt5
from toolkit.base.files import ROOT


def test_the_guide_leads_from_a_csv_to_a_latex_table(toolkit, oracle, tmp_path):
    blocks = dict(
        re.findall(r"(?ms)^```(\w+)[^\n]*\n(.*?)^```", (ROOT / "docs/ablation.md").read_text("utf-8"))
    )
    Path("pairs.csv").write_text(blocks["csv"])
    Path("corpus.toml").write_text(blocks["toml"].replace('"quick"', f"'{oracle / 'protocol.toml'}'"))
    tiny = ["--set", f"model={tiny_mt5(tmp_path / 'mt5')}", "--set", "decoding.max_new_tokens=4"]
    commands = [shlex.split(line)[1:] for line in blocks["sh"].splitlines()]
    for command in commands:
        toolkit(*command, *(tiny if "seq2seq" in command else []))

    manifests = [json.loads(file.read_text()) for file in Path("submissions").rglob("seq2seq*/manifest.json")]
    weights = {tuple(manifest["models"].values()) for manifest in manifests}
    assert (len(manifests), len(weights)) == (8, 4)  # each rank and seed runs its own training

    assert all(manifest["trainings"][0]["seed"] == manifest["seed"] for manifest in manifests)

    table = Path("ablation.tex").read_text()
    header, *rows = (line.split(" & ") for line in table.splitlines() if " & " in line)
    variants = [row for row in rows if row[1].startswith("seq2seq")]
    assert len(commands) == len(rows) == 5
    assert header == ["Rank", "System", "STA", "SIM", "FL", r"J \\"]
    assert {row[1] for row in variants} == {
        rf"seq2seq-small lora\_rank={rank} beams={beams}" for beams in (1, 4) for rank in (0, 8)
    }
    assert all(r"$\pm$" in cell for row in variants for cell in row[2:])
    assert all(words in table for words in ("Support tickets", "over 2 seeds", "Holm"))
