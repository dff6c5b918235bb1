"""Rebuild `builtin:ngrams` and `builtin:estimate`: `python -m evaluation.quick.fit --evidence FOLDER`."""

from pathlib import Path

import click
import numpy as np

from evaluation.quick import evidence
from evaluation.quick.calibration import anchor_scores, anchor_targets, calibrate, fit_fluency, run_signals
from evaluation.quick.classifier import p_neutral
from evaluation.quick.evidence import Texts
from evaluation.quick.features import WEIGHTS
from evaluation.quick.training import TRAIN_WEIGHT, from_pairs, public_examples, public_lexicon, train
from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.sources import datasets
from toolkit.task.languages import LANGUAGES, PARALLEL
from toolkit.task.rows import normalise
from toolkit.training.pairs import load_pairs

FOLDS = 4


def fit(folder: Path, out: Path) -> None:
    published, russian = evidence.read_published(folder), evidence.read_russian(folder, "train")
    deleted = evidence.deleted("train")
    examples, lexicon = public_examples(), public_lexicon()
    pairs, _ = load_pairs([datasets.PARADETOX], PARALLEL)

    # Calibrate on rows that the classifier has not seen, as it has not seen those that it will score.
    fold_of = {normalise(row.text): index % FOLDS for index, row in enumerate(deleted.rows)}
    folds = []
    for fold in range(FOLDS):
        note(f"Training without fold {fold + 1} of {FOLDS}.")
        others = [pair for pair in pairs if fold_of[normalise(pair.toxic)] != fold]
        folds.append(train(examples + from_pairs(others, TRAIN_WEIGHT), lexicon))

    def unseen_logits(texts: Texts) -> np.ndarray:
        by_fold = [model.logits(texts.sides()).reshape(3, -1) for model in folds]
        return np.choose([fold_of[normalise(row.text)] for row in texts.rows], by_fold)

    unseen = unseen_logits(deleted)
    logits = {lang: unseen[:, deleted.langs() == lang] for lang in PARALLEL}
    russian_logits = unseen_logits(russian.texts)
    scale, shift = calibrate(logits, russian, russian_logits, published)

    note("Training on everything.")
    model = train(examples + from_pairs(pairs, TRAIN_WEIGHT), lexicon)
    model._replace(scale=scale, bias=scale * model.bias + shift).write(out / "classifier.npz")
    fit_fluency(run_signals(published, deleted, russian), published).write(out / "fluency.json")

    click.echo("Out-of-fold STA minus its target (Duplicate, Delete, humanlike): fitted | language left out")
    for lang, own in logits.items():
        rest = {other: found for other, found in logits.items() if other != lang}
        at, cells = LANGUAGES.index(lang), []
        for scales, shifts in ((scale, shift), calibrate(rest, russian, russian_logits, published)):
            errors = anchor_scores(*p_neutral(scales[at] * own + shifts[at])) - anchor_targets(
                published, lang
            )
            cells.append(" ".join(f"{error:+.3f}" for error in errors))
        click.echo(f"{lang}  {' | '.join(cells)}")


@click.command()
@click.option("--evidence", "folder", type=Path, required=True, help="Official figures: see docs/quick.md.")
@click.option("--out", type=Path, default=WEIGHTS, help="Where to write. Default: over the shipped weights.")
def main(folder: Path, out: Path) -> None:
    """Train and calibrate the n-gram classifier and the linear FL estimate."""
    try:
        fit(folder, out)
    except ToolkitError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
