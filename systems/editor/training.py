"""Training the editor, and storing what it learns with its record."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from evaluation.neutrality import quick_revision
from evaluation.protocols import NGRAMS
from evaluation.quick import training as quick
from evaluation.quick.classifier import Classifier, shipped
from toolkit import System
from toolkit.base.console import note
from toolkit.editing.corpus import load_corpora
from toolkit.editing.gate import is_profane
from toolkit.editing.sentence import Sentence
from toolkit.task.languages import LANGUAGES
from toolkit.task.rows import normalise
from toolkit.training import record

from .learning import learn
from .rewriting import LanguageEditor

# Below the first alarm, edits are mostly to harmless words. Above the second, a text holds an insult even where a
# data set calls it neutral, so such texts must not raise the gate.
LOWEST_GATE, HIGHEST_GATE = 1.0, 2.0


def train(system: System, folder: Path) -> list[str]:
    """Store a model for each language that has pairs, and return those languages."""
    settings, seed = system.settings, system.runtime.seed
    corpora, sources = load_corpora(settings.pairs, all_of_dev=settings.all_of_dev, seed=seed)
    held_back = {lang: corpus.hold_back_neutral(seed) for lang, corpus in corpora.items()}
    inputs = [pair.source.text for corpus in corpora.values() for pair in corpus.pairs]

    classifier = shipped()
    if not corpora.keys().isdisjoint(LANGUAGES):
        edited = [pair.source.text for each in corpora.values() for pair in each.pairs if pair.is_minimal]
        classifier = _classifier_without(chain(edited, *held_back.values()))
    note("Learning the edits.")
    models = learn(corpora, classifier)

    untouched = {}
    for lang, model in models.items():
        texts = held_back[lang]
        for_check, for_gate = texts[: len(texts) // 3], texts[len(texts) // 3 :]
        gate = LanguageEditor(model, classifier).lowest_gate(for_gate, settings.untouched)
        model.gate = round(min(max(gate, LOWEST_GATE), HIGHEST_GATE), 2)
        untouched[lang] = _count_untouched(LanguageEditor(model, classifier), for_check)
    if shares := [f"{lang} {n['untouched'] / n['rows']:.1%}" for lang, n in untouched.items() if n["rows"]]:
        note(f"Held-out neutral sentences without profanity that stay untouched: {', '.join(shares)}")

    record.save_tables(
        folder,
        {f"{lang}.json": model.model_dump_json() for lang, model in models.items()},
        base=NGRAMS,
        base_revision=quick_revision(),
        settings={"untouched": settings.untouched},
        seed=seed,
        data=sources,
        examples={"pairs": len(inputs)},
        results={"held_out_neutral": untouched},
        seen=sorted(set(map(record.fingerprint, inputs))),
    )
    return list(models)


def _classifier_without(texts: Iterable[str]) -> Classifier:
    """The shipped classifier has seen these texts, and would look better on them than on any new one."""
    note(
        "Training a copy of the n-gram classifier that has not seen the sentences that the editor learns on."
    )
    hidden = set(map(normalise, texts))
    examples = [example for example in quick.public_examples() if normalise(example.text) not in hidden]
    return quick.train(examples, shipped().lexicon)._replace(scale=shipped().scale, bias=shipped().bias)


def _count_untouched(editor: LanguageEditor, neutral: list[str]) -> dict[str, int]:
    texts = [text for text in neutral if not is_profane(Sentence(text, editor.lang))]
    outputs = [best for best, *_ in editor.candidates(texts, all_toxic=False)]
    return {"rows": len(texts), "untouched": sum(map(str.__eq__, texts, outputs))}
