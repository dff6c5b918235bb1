"""Training the rewriter on tagged pairs, and the gate on labelled texts."""

import random
import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from toolkit import LANGUAGES, Row, Runtime, System, ToolkitError
from toolkit.base.console import note, silenced
from toolkit.handles import Classifier, Generator
from toolkit.sources import datasets
from toolkit.sources.editions import current_edition
from toolkit.sources.lexicon import load_lexicon
from toolkit.sources.records import DataRecord, ModelRecord
from toolkit.task.languages import language
from toolkit.task.rows import Pair, normalise
from toolkit.training import record
from toolkit.training.data import Labelled, labelled_texts, languages_in, training_pairs
from toolkit.training.leaks import drop_leaks
from toolkit.training.pairs import cut_to, hold_back

from .settings import LGSettings
from .tagging import tag, toxic_terms

_GATE_VALIDATION = 0.1


def check_training(system: System) -> None:
    """Read all that the chosen stages will, so that a fault shows before any download."""
    settings: LGSettings = system.settings
    if settings.stage == "none":
        raise ToolkitError(f"The recipe {system.origin.recipe} uses public models as they are. Just run it.")
    with silenced():  # training itself reports on the data
        if settings.stage != "gate":
            _, sources = _pairs(system)
            if settings.tags:
                toxic_terms(settings)[0].check(languages_in(sources))
        if settings.stage != "rewriter":
            _gate_texts(system)


def train_stages(system: System, rewriter: Generator, gate: Classifier) -> None:
    if gate.is_to_be_trained:
        system.runtime.checkpoint(system.settings.gate_base)  # fetched now, not in an hour
    if rewriter.is_to_be_trained:
        train_rewriter(system, rewriter)
        _list_finished_models(system)
    if gate.is_to_be_trained:
        train_gate(system, gate)
        _list_finished_models(system)
    if not ModelRecord.find(system.trained_dir / "gate"):
        note("The gate is not trained yet. Train it with --set stage=gate, or run with --set passes=1.")


def train_rewriter(system: System, rewriter: Generator) -> None:
    settings: LGSettings = system.settings
    pairs, sources = _pairs(system)
    terms, learnt = toxic_terms(settings)
    languages = languages_in(sources)
    untagged = [lang for lang in languages if not settings.tags or terms.lacks(lang)]
    if settings.tags and untagged:
        note(f"The lexicon has no terms in {', '.join(untagged)}. --set lexicon=FILE names your own.")
    codec = rewriter.codec()

    def example(pair: Pair) -> dict[str, list[int]]:
        text = tag(Row(pair.toxic, pair.lang), terms) if settings.tags else pair.toxic
        return {"input_ids": codec.encode(text, settings.prompt), "labels": codec.encode(pair.neutral)}

    usage = settings.model_dump(include={"prompt", "tags", "lexicon", "spans", "all_of_dev"})
    usage["tags"] = untagged != languages  # a model that has met no tags must not get any when it runs
    if settings.lexicon:
        usage["lexicon"] = record.attach(system, "lexicon")
    train, validation = (
        cut_to(map(example, part), settings.training.max_tokens)
        for part in hold_back(pairs, settings.validation, system.runtime.seed)
    )
    inputs = [pair.toxic for pair in pairs]
    rewriter.fine_tune(train, validation, data=sources + learnt, inputs=inputs, usage=usage)


def template_pairs(settings: LGSettings, languages: Collection[str], seed: int) -> list[Pair]:
    """Lexicon terms in sentence frames, for those of the languages that have frames."""
    frames = tomllib.loads(Path(__file__).with_name("templates.toml").read_text(encoding="utf-8"))
    wanted = [lang for lang in frames if lang in languages]
    if not wanted or not settings.template_pairs:
        return []
    terms, generator = load_lexicon(settings.lexicon), random.Random(seed)
    pairs = []
    for lang in wanted:
        words = sorted(set(terms.get(lang, ())))
        possible = [
            Pair(toxic.format(word), neutral, lang) for toxic, neutral in frames[lang] for word in words
        ]
        pairs += generator.sample(possible, min(settings.template_pairs, len(possible)))
    return pairs


def train_gate(system: System, gate: Classifier) -> None:
    from toolkit.models.loading import load_tokenizer

    settings: LGSettings = system.settings
    runtime = system.runtime
    texts, sources = _gate_texts(system)
    train, validation = hold_back(texts, _GATE_VALIDATION, runtime.seed)
    tokenizer = load_tokenizer(settings.gate_base, runtime)

    def example(item: Labelled) -> dict[str, list[float]]:
        ids = tokenizer(item.text, truncation=True, max_length=settings.gate_training.max_tokens)["input_ids"]
        return {"input_ids": ids, "labels": [float(item.toxic)]}

    trained = gate.fine_tune(
        list(map(example, train)),
        list(map(example, validation)),
        data=sources,
        measure=lambda model: {"f1": _f1_by_language(model, validation, runtime)},
    )
    note("The gate's F1: " + ", ".join(f"{lang} {f1:.3f}" for lang, f1 in trained.results["f1"].items()))


def _pairs(system: System) -> tuple[list[Pair], list[DataRecord]]:
    """The pairs of the settings, and template pairs for the task's languages without parallel data."""
    settings, seed = system.settings, system.runtime.seed
    pairs, sources = training_pairs(system)
    if made := template_pairs(settings, _task_languages(system, pairs), seed):
        made, source = drop_leaks(made, "template pairs", all_of_dev=settings.all_of_dev, seed=seed)
        return pairs + made, [*sources, source]
    return pairs, sources


def _gate_texts(system: System) -> tuple[list[Labelled], list[DataRecord]]:
    settings: LGSettings = system.settings
    guard: dict[str, Any] = {
        "all_of_dev": settings.all_of_dev,
        "limit": settings.max_gate_texts,
        "seed": system.runtime.seed,
    }
    with silenced():  # the rewriter's stage reports on them
        pairs = training_pairs(system)[0] if settings.gate_texts != "toxicity" else []
    public = {
        "auto": _task_languages(system, pairs),
        "toxicity": system.origin.languages or LANGUAGES,
        "pairs": [],
    }[settings.gate_texts]
    sets = {datasets.TOXICITY: labelled_texts(public)} if public else {}
    if settings.gate_texts != "toxicity":
        sets["the two sides of the pairs"] = [
            item
            for pair in pairs
            if language(pair.lang).base not in public and normalise(pair.toxic) != normalise(pair.neutral)
            for item in (Labelled(pair.toxic, True, pair.lang), Labelled(pair.neutral, False, pair.lang))
        ]
    guarded = [drop_leaks(items, name, **guard) for name, items in sets.items() if items]
    return [item for items, _ in guarded for item in items], [source for _, source in guarded]


def _task_languages(system: System, pairs: Sequence[Pair]) -> list[str]:
    """The languages in which PAN's data sets serve this training.

    There are none under a user's edition, or if all the pairs are in other languages.
    """
    if not current_edition().is_preset or not any(language(pair.lang).base in LANGUAGES for pair in pairs):
        return []
    return [lang for lang in LANGUAGES if lang in (system.origin.languages or current_edition().languages)]


def _list_finished_models(system: System) -> None:
    found = {part: ModelRecord.find(system.trained_dir / part) for part in ("rewriter", "gate")}
    finished = {part: model for part, model in found.items() if model}
    sources = [source for model in finished.values() for source in model.data]
    record.finish(system, list(finished), current_edition().in_order(languages_in(sources)))


def _f1_by_language(model: Path, texts: Sequence[Labelled], runtime: Runtime) -> dict[str, float]:
    from sklearn.metrics import f1_score

    from toolkit.models import encoders

    flagged = encoders.ToxicityClassifier(model, runtime).neutrality([item.text for item in texts]) < 0.5
    scores = {}
    for lang in sorted({item.lang for item in texts}):
        own = [index for index, item in enumerate(texts) if item.lang == lang]
        scores[lang] = float(f1_score([texts[index].toxic for index in own], flagged[own], zero_division=0))
    return scores
