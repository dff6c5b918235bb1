"""Training the rewriter on tagged pairs, and the gate on labelled texts."""

import random
import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.metrics import f1_score

from toolkit import Row, Runtime, System
from toolkit.base.console import note
from toolkit.base.files import file_digest, write_atomic
from toolkit.generation.text import Codec
from toolkit.models.encoders import Classifier
from toolkit.models.loading import load_tokenizer
from toolkit.sources import datasets
from toolkit.sources.lexicon import load_lexicon
from toolkit.task.rows import Pair
from toolkit.training.leaks import drop_leaks
from toolkit.training.pairs import cut_to, hold_back, load_pairs
from toolkit.training.trainer import fine_tune

from .settings import LGSettings
from .tagging import tag, toxic_terms


class Labelled(NamedTuple):
    text: str
    toxic: bool
    lang: str


def train_rewriter(system: System) -> None:
    settings: LGSettings = system.settings
    runtime, languages = system.runtime, system.origin.languages
    guard: dict[str, Any] = {"all_of_dev": settings.all_of_dev, "seed": runtime.seed}
    pairs, sources = load_pairs(settings.pairs, languages, limit=settings.max_pairs, **guard)
    if made := template_pairs(settings, languages, runtime.seed):
        made, source = drop_leaks(made, "template pairs", **guard)
        pairs, sources = pairs + made, [*sources, source]
    lexicon, learnt = toxic_terms(settings)
    codec, longest = Codec(load_tokenizer(settings.model, runtime)), settings.training.max_tokens

    def example(pair: Pair) -> dict[str, list[int]]:
        source = codec.encode(tag(Row(pair.toxic, pair.lang), lexicon), settings.prompt)
        return {"input_ids": source, "labels": codec.encode(pair.neutral)}

    usage = settings.model_dump(include={"prompt", "tags", "lexicon", "spans", "all_of_dev"})
    if settings.lexicon:  # it travels with the model
        own = Path(settings.lexicon).expanduser()
        usage["lexicon"] = f"lexicon-{file_digest(own)}.tsv"
        write_atomic(system.trained_dir / usage["lexicon"], own.read_bytes())
    train, validation = (
        cut_to(map(example, part), longest) for part in hold_back(pairs, settings.validation, runtime.seed)
    )
    fine_tune(
        settings.model,
        "seq2seq",
        train,
        validation,
        settings.training,
        system.trained_dir / "rewriter",
        runtime,
        data=sources + learnt,
        inputs=(pair.toxic for pair in pairs),
        usage=usage,
    )
    for copy in system.trained_dir.glob(f"lexicon-{'[0-9a-f]' * 16}.tsv"):
        if copy.name != usage["lexicon"]:
            copy.unlink()


def template_pairs(settings: LGSettings, languages: Collection[str], seed: int) -> list[Pair]:
    """Lexicon terms in sentence frames, for the languages without parallel data."""
    frames = tomllib.loads(Path(__file__).with_name("templates.toml").read_text(encoding="utf-8"))
    wanted = [lang for lang in frames if lang in languages and settings.template_pairs]
    terms, rng = load_lexicon(settings.lexicon) if wanted else {}, random.Random(seed)
    pairs = []
    for lang in wanted:
        words = sorted(set(terms.get(lang, ())))
        possible = [
            Pair(toxic.format(word), neutral, lang) for toxic, neutral in frames[lang] for word in words
        ]
        pairs += rng.sample(possible, min(settings.template_pairs, len(possible)))
    return pairs


def train_gate(system: System) -> None:
    settings: LGSettings = system.settings
    runtime = system.runtime
    texts = [
        Labelled(text, bool(toxic), lang)
        for lang, split in datasets.load_splits(datasets.TOXICITY).items()
        if lang in system.origin.languages
        for text, toxic in zip(split["text"], split["toxic"], strict=True)
        if text
    ]
    texts, source = drop_leaks(
        texts,
        datasets.TOXICITY,
        all_of_dev=settings.all_of_dev,
        limit=settings.max_gate_texts,
        seed=runtime.seed,
    )
    train, validation = hold_back(texts, 0.1, runtime.seed)
    tokenizer = load_tokenizer(settings.gate_base, runtime)

    def example(item: Labelled) -> dict[str, list[float]]:
        ids = tokenizer(item.text, truncation=True, max_length=settings.gate_training.max_tokens)["input_ids"]
        return {"input_ids": ids, "labels": [float(item.toxic)]}

    record = fine_tune(
        settings.gate_base,
        "classifier",
        list(map(example, train)),
        list(map(example, validation)),
        settings.gate_training,
        system.trained_dir / "gate",
        runtime,
        data=[source],
        measure=lambda model: {"f1": _f1_by_language(model, validation, runtime)},
    )
    note("The gate's F1: " + ", ".join(f"{lang} {f1:.3f}" for lang, f1 in record.results["f1"].items()))


def _f1_by_language(model: Path, texts: Sequence[Labelled], runtime: Runtime) -> dict[str, float]:
    flagged = Classifier(model, runtime).neutrality([item.text for item in texts]) < 0.5
    scores = {}
    for lang in sorted({item.lang for item in texts}):
        own = [index for index, item in enumerate(texts) if item.lang == lang]
        scores[lang] = float(f1_score([texts[index].toxic for index in own], flagged[own], zero_division=0))
    return scores
