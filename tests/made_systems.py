"""Small systems that tests write into their working folder."""

import json
from pathlib import Path
from textwrap import dedent, indent

from toolkit.tables import read_table


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(dedent(text), encoding="utf-8")
    return Path(path)


def make_system(output="row.text", card="", top="", body=""):
    """The system `mine`, which gives the expression `output` for each `row`."""
    write("mine/system.toml", card)
    code = f"from pathlib import Path\nimport toolkit\n{dedent(top)}\n\nclass Mine(toolkit.System):\n"
    code += indent(dedent(body), "    ")
    code += f"\n    def submit(self, rows):\n        return [{output} for row in rows]\n"
    return write("mine/system.py", code).parent


def outputs(folder):
    return read_table(Path(folder, "submission.tsv")).outputs


def manifest(folder):
    return json.loads(Path(folder, "manifest.json").read_text(encoding="utf-8"))


def make_edition(folder="iberia", name="Iberian 2027", more=""):
    write(f"{folder}/test.tsv", "text\tlang\nque filme parvo\tpt-BR\nqué tonto eres\tes\nets un ruc\tca\n")
    return write(f"{folder}/edition.toml", f'name = "{name}"\n{more}\n[splits.test]\ninputs = "test.tsv"\n')
