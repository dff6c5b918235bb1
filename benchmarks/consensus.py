"""The official J of what `toolkit combine` picks among five real Russian systems.

python -m benchmarks.consensus --evidence FOLDER
"""

import tempfile
from pathlib import Path

import click
import numpy as np

from evaluation.metrics import formulas
from evaluation.quick.evidence import read_russian, sta
from toolkit.results.folder import SUBMISSION
from toolkit.runner.combination import combine
from toolkit.tables import Table, format_table, read_table


@click.command()
@click.option("--evidence", type=Path, required=True, help="Official figures: see docs/quick.md.")
@click.option("--split", default="holdout")
def main(evidence: Path, split: str) -> None:
    judged = read_russian(evidence, split)
    rows, outputs, _ = judged.texts
    j = sta(*judged.p) * formulas.sim(*judged.cosines) * judged.fl
    official = dict(zip(zip(rows, outputs, strict=True), j, strict=True))
    inputs = list(dict.fromkeys(rows))
    systems: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in np.unique(judged.systems).tolist():
            own = {rows[at]: outputs[at] for at in np.flatnonzero(judged.systems == name)}
            systems[name] = [own[row] for row in inputs]
            Path(scratch, f"{name}.tsv").write_text(format_table(Table(name, inputs, systems[name])), "utf-8")
        folder = combine(sorted(Path(scratch).glob("*.tsv")), {"protocol": "quick"}, out=Path(scratch, "out"))
        systems["combined"] = list(read_table(folder / SUBMISSION).outputs or ())

    scores = {
        name: np.array([official[pair] for pair in zip(inputs, texts, strict=True)])
        for name, texts in systems.items()
    }
    click.echo(f"Official J on {len(inputs)} inputs, and the combination's lead with its 95% interval:")
    for name, own_j in scores.items():
        lead = scores["combined"] - own_j
        margin = 1.96 * lead.std(ddof=1) / len(lead) ** 0.5
        click.echo(f"{name:22} {own_j.mean():.3f}  {lead.mean():+.3f} ± {margin:.3f}")


if __name__ == "__main__":
    main()
