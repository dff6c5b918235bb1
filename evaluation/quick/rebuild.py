"""Rebuild the weights of the `quick` protocol: `python -m evaluation.quick.rebuild --evidence FOLDER`."""

from functools import partial
from pathlib import Path

import click

from evaluation.metrics import ModelPool
from evaluation.metrics.similarity import LABSE, Similarity, SimilaritySettings
from evaluation.quick import evidence, training, tuning
from evaluation.quick.classifier import Classifier
from evaluation.quick.heads import shipped
from evaluation.quick.heads.encoder import TokenEncoder
from evaluation.quick.heads.examples import pair_examples, sentence_examples
from evaluation.quick.heads.learning import train_token_heads, train_tone_head
from evaluation.quick.heads.model import Heads
from evaluation.quick.heads.network import write_heads
from evaluation.quick.heads.states import Encoded, encode
from evaluation.quick.readings import Reader
from toolkit.base.console import note
from toolkit.base.errors import ToolkitError
from toolkit.base.files import cache_dir
from toolkit.runtime import PRECISIONS, Runtime
from toolkit.task.languages import LANGUAGES
from toolkit.task.rows import normalise
from toolkit.training.leaks import dev_texts
from toolkit.training.pairs import MONOLINGUAL


def rebuild_ngrams(folder: Path, out: Path, runtime: Runtime) -> None:
    """Unlike `builtin:ngrams`, these learn nothing from `train`, so they judge all splits alike."""
    withheld = evidence.judged_texts(folder)
    examples = [example for example in training.public_examples() if normalise(example.text) not in withheld]
    training.train(examples, training.public_lexicon()).write(out / shipped.NGRAMS)


def rebuild_heads(folder: Path, out: Path, runtime: Runtime) -> None:
    withheld = dev_texts() | evidence.judged_texts(folder)
    encoder, cache = TokenEncoder(runtime, LABSE), cache_dir() / "quick-states"
    note(f"The encoder's states are kept in {cache}. Delete that folder when you have finished.")
    sentences: list[Encoded] = []
    for lang in LANGUAGES:
        sentences += encode(sentence_examples(lang, withheld), encoder, cache)
    pairs: list[Encoded] = []
    for source in MONOLINGUAL:
        pairs += encode(pair_examples(source, withheld), encoder, cache)
    # The pairs would teach the tone head to overlook the topic, which the official classifier does not.
    write_heads(Heads(train_token_heads(sentences + pairs), train_tone_head(sentences)), out / shipped.HEADS)


def rebuild_coefficients(folder: Path, out: Path, runtime: Runtime) -> None:
    pool = ModelPool(runtime)
    heads = shipped.HeadsModel(LABSE, out / shipped.HEADS)
    reader = Reader(partial(heads.read, pool), Classifier.read(out / shipped.NGRAMS))
    similarity = Similarity(SimilaritySettings(model=LABSE), pool, 2025, {})
    tuning.tune(tuning.observe(folder, reader, similarity.cosines)).write(out / shipped.COEFFICIENTS)


STAGES = {"ngrams": rebuild_ngrams, "heads": rebuild_heads, "coefficients": rebuild_coefficients}


@click.command()
@click.argument("stages", nargs=-1, type=click.Choice(list(STAGES)))
@click.option("--evidence", "folder", type=Path, required=True, help="Official figures: see docs/quick.md.")
@click.option("--out", type=Path, default=shipped.FOLDER, help="Default: over the shipped weights.")
@click.option("--precision", type=click.Choice(PRECISIONS), default="auto", help="Of the frozen encoder.")
def main(stages: tuple[str, ...], folder: Path, out: Path, precision: str) -> None:
    """Train the n-grams and the heads, and fit the coefficients. Name STAGES to run only those."""
    try:
        for name in stages or STAGES:
            note(f"Rebuilding the {name}.")
            STAGES[name](folder, out, Runtime(precision=precision))
    except (ToolkitError, OSError) as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
