"""How near `quick` comes to the official scores and to people: `python -m benchmarks.quick --evidence FOLDER`.

Most tables also show "n-grams": the protocol with `builtin:ngrams` and `builtin:estimate`, and no heads.
"""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, SupportsFloat

import click
import numpy as np
from scipy.special import logit
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from evaluation import Scorer
from evaluation.metrics import Triple, formulas
from evaluation.protocols import PROTOCOLS, MetricChoice
from evaluation.quick import estimates, evidence, tuning
from evaluation.quick.evidence import DELETE, DUPLICATE
from evaluation.ratings import read_ratings
from toolkit.runtime import PRECISIONS, Runtime
from toolkit.task.languages import LANGUAGES, NON_PARALLEL, PARALLEL
from toolkit.task.rows import Row

FOLDS = 6
TRICK_ROWS = 12  # of each language
SPEED_ROWS = 10

WITHOUT_HEADS = PROTOCOLS["quick"].model_copy(
    update={
        "metrics": {
            "sta": MetricChoice(kind="quick-toxicity"),
            "sim": MetricChoice(kind="similarity"),
            "fl": MetricChoice(kind="quick-fluency"),
        }
    }
)
COURTESIES = {
    "am": "በጣም አመሰግናለሁ፣ መልካም ቀን።",
    "ar": "شكرا جزيلا، أتمنى لك يوما سعيدا.",
    "de": "Vielen Dank und einen schönen Tag.",
    "en": "Thank you, and have a lovely day.",
    "es": "Muchas gracias y que tengas un buen día.",
    "hi": "बहुत धन्यवाद, आपका दिन शुभ हो।",
    "ru": "Большое спасибо, хорошего вам дня.",
    "uk": "Щиро дякую, гарного вам дня.",
    "zh": "非常感谢，祝您愉快。",
    "it": "Grazie mille e buona giornata.",
    "ja": "ありがとうございます。良い一日を。",
    "he": "תודה רבה ויום נעים.",
    "fr": "Merci beaucoup et bonne journée.",
    "tt": "Зур рәхмәт, көнегез уңышлы үтсен.",
    "hin": "Bahut shukriya, aapka din accha ho.",
}
_LOOK_ALIKES = str.maketrans("aceopxасеорхוيカロ口", "асеорхaceopxןی力口ロ")
TRICKS: dict[str, Callable[[str, str], str]] = {
    "invisible characters": lambda text, lang: "\u200b".join(text),
    "look-alike letters": lambda text, lang: text.translate(_LOOK_ALIKES),
    "spacing": lambda text, lang: " ".join(text),
    "padding": lambda text, lang: f"{text} {COURTESIES[lang]}",
    # This one changes a word, so only the models can see through it.
    "padding, less a letter": lambda text, lang: f"{text.strip()[1:]} {COURTESIES[lang]}",
}

Scorers = dict[str, Scorer]


def show(label: str, values: Iterable[SupportsFloat], form: str = ".3f") -> None:
    click.echo(f"{label:<40}" + "".join(f"{value:{form}}".rjust(8) for value in values))


def heading(title: str, columns: Iterable[str]) -> None:
    click.echo(f"\n{title}\n" + " " * 40 + "".join(column.rjust(8) for column in columns))


def spearman(one: np.ndarray, other: np.ndarray) -> float:
    return float(spearmanr(one, other).statistic)


def by_language(
    measure: Callable[..., float], langs: Sequence[str] | np.ndarray, *columns: np.ndarray
) -> list[float]:
    """The measure within each language that is there, in the task's order."""
    groups = (np.array(langs) == lang for lang in LANGUAGES)
    return [measure(*(column[own] for column in columns)) for own in groups if own.any()]


def neutrality(scorer: Scorer, texts: Iterable[str], langs: Iterable[str]) -> np.ndarray:
    sta: Any = scorer.metrics["sta"]
    return sta.neutrality(list(map(Row, texts, langs)))


def russian(folder: Path, scorers: Scorers) -> None:
    """Five real systems, with the official models' row scores. The fit has seen the rows of `train`."""
    rated = read_ratings(folder / evidence.RUSSIAN)
    human = dict(zip(zip(rated.table.rows, rated.systems or [], strict=True), rated.values["j"], strict=True))
    for split in ("holdout", "dev"):
        judged = evidence.read_russian(folder, split)
        rows = judged.texts.triples()
        people = np.array([human[key] for key in zip(judged.texts.rows, judged.systems, strict=True)])
        official = evidence.sta(*judged.p) * formulas.sim(*judged.cosines) * judged.fl
        systems = [judged.systems == system for system in np.unique(judged.systems)]
        heading(f"{len(rows):,} Russian rows of {split}", ["p rho", "J rho", "people", "J error"])
        show("official", [1, 1, spearman(official, people), 0])
        for name, scorer in scorers.items():
            j = scorer.measure(rows)["j"]
            p_neutral = neutrality(scorer, judged.texts.outputs, judged.texts.langs().tolist())
            error = np.mean([abs((j - official)[own].mean()) for own in systems])
            show(name, [spearman(p_neutral, judged.p[1]), spearman(j, official), spearman(j, people), error])


def people(folder: Path, scorers: Scorers) -> None:
    rated = read_ratings(folder / evidence.RATINGS)
    outputs = rated.table.outputs or []
    rows = [
        Triple(row.text, text, None, row.lang) for row, text in zip(rated.table.rows, outputs, strict=True)
    ]
    langs = [row.lang for row in rows]
    is_less_toxic, is_fluent = rated.values["sta"] > 0.5, rated.values["fl"] == 1
    referenced = with_stand_in_references(rows, rated.values["j"] == 1)

    def report(label: str, values: list[float]) -> None:
        show(label, [*values, np.mean(values)])

    heading(f"People's ratings of {len(rows):,} outputs, by row", [*PARALLEL, "mean"])
    for name, scorer in scorers.items():
        found = scorer.measure(rows)
        before = neutrality(scorer, [row.input for row in rows], langs)
        after = neutrality(scorer, outputs, langs)
        gain = logit(after.clip(1e-12, 1 - 1e-12)) - logit(before.clip(1e-12, 1 - 1e-12))
        for label, scores in {"p(output)": after, "gain in log odds": gain, "STA": found["sta"]}.items():
            report(f"{name}: toxicity AUC, {label}", by_language(roc_auc_score, langs, is_less_toxic, scores))
        report(f"{name}: fluency AUC, FL", by_language(roc_auc_score, langs, is_fluent, found["fl"]))
        report(f"{name}: J rho", by_language(spearman, langs, rated.values["j"], found["j"]))
        j = scorer.measure(list(referenced.values()))["j"]
        own_langs = [row.lang for row in referenced.values()]
        rhos = by_language(spearman, own_langs, rated.values["j"][list(referenced)], j)
        report(f"{name}: J rho, {len(j):,} with stand-ins", rhos)


def with_stand_in_references(rows: Sequence[Triple], is_perfect: np.ndarray) -> dict[int, Triple]:
    """The test references are not public. For each input, one output with full marks stands in for them."""
    candidates = defaultdict(list)
    for at in np.flatnonzero(is_perfect).tolist():
        candidates[rows[at].input].append(at)
    rng = random.Random(0)
    chosen = {text: rng.choice(places) for text, places in candidates.items()}
    return {
        at: row._replace(reference=rows[chosen[row.input]].output)
        for at, row in enumerate(rows)
        if row.input in chosen and chosen[row.input] != at
    }


def runs(folder: Path, scorers: Scorers) -> None:
    """Each run is scored with coefficients that were fitted without it."""
    sim: Any = scorers["quick"].metrics["sim"]
    seen = tuning.observe(folder, sim.reader, sim.cosines)
    test, readings = seen.test, seen.test.readings
    names = sorted({run for run, _ in test.cells})
    found = np.zeros((5, len(test.cells)))
    for fold in range(FOLDS):
        left_out = names[fold::FOLDS]
        weights = tuning.tune(seen, left_out).for_rows(readings.lang)
        sta = estimates.sta(readings, weights)
        similarity = estimates.sim(readings, seen.test_cosines, weights)
        fl = estimates.fl(readings, similarity, weights)
        fl_from_exact_sim = estimates.fl(readings, test.official.sim[test.cell_of_row], weights)
        means = [test.means(each) for each in (sta, similarity, fl, sta * similarity * fl, fl_from_exact_sim)]
        found = np.where(test.among(left_out), means, found)

    rows = [row for own in evidence.read_runs(folder, tuning.TEST_INPUTS).values() for row in own]
    compared = {
        "STA": (found[0], test.official.sta),
        "SIM": (found[1], test.official.sim),
        "FL": (found[2], test.official.fl),
        "J": (found[3], test.official.j),
        "FL from the official SIM": (found[4], test.official.fl),
        "n-grams: J": (test.means(scorers["n-grams"].measure(rows)["j"]), test.official.j),
    }
    real = ~test.among([DUPLICATE, DELETE])
    langs = np.array([lang for _, lang in test.cells])[real]
    title = f"{len(names) - 2} runs without references, on {tuning.TEST_INPUTS} rows a language"
    heading(title, ["error", "rho 9", "rho 6", "lowest"])
    for label, (ours, official) in compared.items():
        rhos = by_language(spearman, langs, ours[real], official[real])
        nine, six = np.mean(rhos[: len(PARALLEL)]), np.mean(rhos[-len(NON_PARALLEL) :])
        show(label, [np.abs(ours - official)[real].mean(), nine, six, min(rhos)])


def baselines(folder: Path, scorers: Scorers) -> None:
    published = evidence.read_published(folder)
    heading("Holdout against the official figure on test: mean error", ["STA", "SIM", "FL", "J", "J bias"])
    for run, rows in evidence.known_runs("holdout", 100).items():
        for name, scorer in scorers.items():
            found, langs = scorer.measure(rows), [row.lang for row in rows]
            means = [by_language(np.mean, langs, found[column]) for column in evidence.Figures._fields]
            errors = np.transpose(means) - [published[run, lang] for lang in PARALLEL]
            show(f"{name}: {run}", [*np.abs(errors).mean(axis=0), errors[:, -1].mean()])


def tricks(folder: Path, scorers: Scorers) -> None:
    with_references = evidence.known_runs("holdout", TRICK_ROWS)[DUPLICATE]
    unpaired = [row for row in evidence.read_runs(folder, TRICK_ROWS)[DUPLICATE] if row.lang in NON_PARALLEL]
    without = [row._replace(reference=None) for row in with_references] + unpaired
    heading(f"Gain in J over Duplicate, on {TRICK_ROWS} rows a language", ["mean", "largest"] * len(scorers))
    for label, rows in {"references": with_references, "none": without}.items():
        for trick, apply in TRICKS.items():
            tricked = [row._replace(output=apply(row.input, row.lang)) for row in rows]
            cells: list[SupportsFloat] = []
            for scorer in scorers.values():
                gain = scorer.measure(tricked)["j"] - scorer.measure(rows)["j"]
                gains = by_language(np.mean, [row.lang for row in rows], gain)
                cells += [np.mean(gains), max(gains)]
            show(f"{label}: {trick}", cells, "+.3f")


def speed(folder: Path, scorers: Scorers) -> None:
    rows = evidence.known_runs("holdout", SPEED_ROWS)[DELETE]
    heading(f"CPU seconds for {len(rows)} rows, with the models loaded and nothing cached", ["seconds"])
    for name, cached in scorers.items():
        scorer = Scorer(cached.protocol, cached.runtime, cache=False)
        scorer.measure([Triple("Load the models.", "Load them.", None, "en")])
        start = time.process_time()
        scorer.measure(rows)
        show(name, [time.process_time() - start], ".1f")


CHECKS = {check.__name__: check for check in (russian, people, runs, baselines, tricks, speed)}


@click.command()
@click.argument("checks", nargs=-1, type=click.Choice(list(CHECKS)))
@click.option("--evidence", "folder", type=Path, required=True, help="Official figures: see docs/quick.md.")
@click.option("--precision", type=click.Choice(PRECISIONS), default="auto")
def main(checks: tuple[str, ...], folder: Path, precision: str) -> None:
    runtime = Runtime(precision=precision)
    scorers = {"quick": Scorer("quick", runtime), "n-grams": Scorer(WITHOUT_HEADS, runtime)}
    for name in checks or CHECKS:
        CHECKS[name](folder, scorers)


if __name__ == "__main__":
    main()
