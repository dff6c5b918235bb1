"""How near `quick` comes to the official scores: `python -m benchmarks.quick --evidence FOLDER`."""

import time
from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np
from scipy.stats import spearmanr

from evaluation import Scorer
from evaluation.metrics import Triple, formulas
from evaluation.quick import evidence
from evaluation.quick.calibration import fit_fluency, run_signals
from evaluation.quick.classifier import neutrality
from evaluation.quick.evidence import DELETE, DUPLICATE, Published, Texts, sta
from evaluation.quick.fluency import estimate
from toolkit.sources.splits import load_split
from toolkit.tables import read_table
from toolkit.task.languages import LANGUAGES, PARALLEL
from toolkit.task.rows import Row

SUBMISSIONS = {
    DELETE: "delete.zip",
    "svats_gemma_4b": "svats_gemma_4b.tsv",
    "svats_lora_1350": "svats_lora_1350.tsv",
}


def show(label: str, values: Iterable[float], form: str = ".3f") -> None:
    click.echo(f"{label:<34}" + "".join(f"{value:{form}}".rjust(8) for value in values))


def heading(title: str, columns: Iterable[str]) -> None:
    click.echo(f"\n{title}\n" + " " * 34 + "".join(column.rjust(8) for column in columns))


def quick_sta(texts: Texts) -> np.ndarray:
    return sta(*neutrality(texts.sides()).reshape(3, -1))


def russian_systems(folder: Path) -> None:
    judged = evidence.read_russian(folder, "holdout")
    sim = formulas.sim(*judged.cosines)
    official = np.array([sta(*judged.p), judged.fl])
    quick = np.array([quick_sta(judged.texts), estimate(*judged.texts, *judged.cosines)])
    official, quick = (np.vstack([each, each.prod(axis=0) * sim]) for each in (official, quick))
    heading(f"Real Russian systems on {len(sim)} holdout rows: official, then quick", ["STA", "FL", "J"] * 2)
    means = []
    for system in np.unique(judged.systems):
        means.append([each[:, judged.systems == system].mean(axis=1) for each in (official, quick)])
        show(system, np.ravel(means[-1]))
    theirs, ours = np.transpose(means, (1, 2, 0))
    show("mean error of a system", np.abs(ours - theirs).mean(axis=1))
    show("Spearman over systems", (spearmanr(*pair)[0] for pair in zip(theirs, ours, strict=True)))
    show("Pearson over rows", (np.corrcoef(*pair)[0, 1] for pair in zip(official, quick, strict=True)))


def fluency_of_runs(folder: Path, published: Published) -> None:
    means = run_signals(published, evidence.deleted("train"), evidence.read_russian(folder, "train"))
    runs = sorted({run for run, _ in evidence.read_published(folder, (evidence.RUNS,))})
    predicted: dict[tuple[str, str], float] = {}
    for run in {run for run, _ in means}:
        fitted = fit_fluency({key: found for key, found in means.items() if key[0] != run}, published)
        predicted |= {
            key: found @ fitted.coefficients[key[1]] for key, found in means.items() if key[0] == run
        }
    heading("FL from the official SIM, each run left out of the fit in turn", ["FL err", "J err", "J rho"])
    others = [key for key in published if key[0] not in runs]
    for label, keys in (("CodaLab runs", sorted(set(published) - set(others))), ("other entries", others)):
        _, sim, fl, j = np.array([published[key] for key in keys]).T
        langs = np.array([lang for _, lang in keys])
        for name, guess in ((label, np.array([predicted[key] for key in keys])), ("  with FL = SIM", sim)):
            ours = j * guess / fl
            rho = np.mean([spearmanr(j[langs == lang], ours[langs == lang])[0] for lang in LANGUAGES])
            show(name, [np.abs(guess - fl).mean(), np.abs(ours - j).mean(), rho])


def baselines(published: Published, labse: bool) -> None:
    heading("Quick on dev minus the official figure on test", [*PARALLEL, "mean", "|mean|"])
    for split in ("train", "holdout"):
        deleted = evidence.deleted(split)
        copied = deleted._replace(outputs=[row.text for row in deleted.rows])
        for run, texts in ((DUPLICATE, copied), (DELETE, deleted)):
            scores = [quick_sta(texts)]
            if labse:
                triples = [Triple(row.text, out, ref, row.lang) for row, out, ref in zip(*texts, strict=True)]
                measured = Scorer("quick").measure(triples)
                scores = [measured[column] for column in ("sta", "sim", "fl")]
                scores.append(np.prod(scores, axis=0))
            for at, values in enumerate(scores):
                errors = [
                    values[texts.langs() == lang].mean() - published[run, lang][at] for lang in PARALLEL
                ]
                label = f"{split} {run} {evidence.Figures._fields[at].upper()}"
                show(label, [*errors, np.mean(errors), np.abs(errors).mean()], "+.3f")


def submissions(folder: Path, published: Published) -> None:
    """The test references are not public, so STA is taken without its clause on the reference."""
    found: dict[tuple[str, str], float] = {}
    for run, name in SUBMISSIONS.items():
        table = read_table(folder / "data" / "submissions" / name)
        outputs = table.outputs or []
        texts = Texts(table.rows, outputs, outputs)
        p_input, p_output, _ = neutrality(texts.sides()).reshape(3, -1)
        for each, p in ((run, p_output), (DUPLICATE, p_input)):
            scores = sta(p_input, p, np.full_like(p, np.inf))
            found |= {(each, lang): scores[texts.langs() == lang].mean() for lang in LANGUAGES}
    runs = [DUPLICATE, *SUBMISSIONS]
    pairs = [[(found[run, lang], published[run, lang].sta) for run in runs] for lang in LANGUAGES]
    rhos = [spearmanr(own)[0] for own in pairs]
    heading("Four real test runs: STA without references, against the official STA", [*LANGUAGES, "mean"])
    show("Spearman", [*rhos, np.mean(rhos)], ".2f")


def speed() -> None:
    dev = load_split("dev")
    candidates = [Row(f"{row.text} {copy}", row.lang) for row in dev.rows for copy in range(30)]
    cosines = np.ones(len(dev.rows))
    references = dev.outputs or []
    jobs = {
        "neutrality, dev inputs": lambda: neutrality(dev.rows),
        "neutrality, 30 variants of each": lambda: neutrality(candidates),
        "FL estimate, dev": lambda: estimate(dev.rows, references, references, cosines, cosines),
    }
    heading("Speed", ["rows", "rows/s"])
    for label, job in jobs.items():
        start = time.perf_counter()
        count = len(job())
        show(label, [count, count / (time.perf_counter() - start)], ".0f")


@click.command()
@click.option("--evidence", "folder", type=Path, required=True, help="Official figures: see docs/quick.md.")
@click.option("--labse/--no-labse", default=True, help="Embed dev, to check SIM, FL and J as well as STA.")
def main(folder: Path, labse: bool) -> None:
    published = evidence.read_published(folder)
    russian_systems(folder)
    fluency_of_runs(folder, published)
    baselines(published, labse)
    submissions(folder, published)
    speed()


if __name__ == "__main__":
    main()
