"""Gathering the editor's data behind the leak guard, and storing what is learned with its record."""

from collections.abc import Sequence
from typing import Any

from evaluation.neutrality import quick_revision
from evaluation.protocols import NGRAMS
from evaluation.quick import training as quick
from evaluation.quick.classifier import Classifier
from toolkit import Row, System
from toolkit.base.console import note
from toolkit.sources import datasets
from toolkit.sources.lexicon import load_lexicon
from toolkit.sources.records import DataRecord
from toolkit.task.languages import LANGUAGES
from toolkit.task.rows import normalise
from toolkit.training import record
from toolkit.training.leaks import drop_leaks
from toolkit.training.pairs import MONOLINGUAL, hold_back, load_pairs

from .learning import learn
from .search import rewrite
from .words import Corpus


def train(system: System, part: str, shipped: Classifier) -> None:
    corpora, held_out, sources = gather(system)
    note("Training a copy of quick's classifier that has not seen the held-back sentences.")
    judge = blind_judge(shipped, corpora, held_out)
    note("Learning the edits.")
    models = learn(corpora, judge, system.settings.untouched)
    untouched = {}
    for lang, model in models.items():
        texts = [row.text for row in held_out if row.lang == lang]
        same = [text == best for text, (best, *_) in zip(texts, rewrite(texts, model, judge), strict=True)]
        untouched[lang] = {"rows": len(same), "untouched": sum(same)}
    shares = (f"{lang} {n['untouched'] / max(n['rows'], 1):.1%}" for lang, n in untouched.items())
    note(f"Held-out neutral sentences left untouched: {', '.join(shares)}")

    pairs = [pair for corpus in corpora.values() for pair in corpus.own + corpus.pairs]
    record.save_tables(
        system.trained_dir / part,
        {f"{lang}.json": model.model_dump_json() for lang, model in models.items()},
        base=NGRAMS,
        base_revision=quick_revision(),
        settings={"untouched": system.settings.untouched},
        seed=system.runtime.seed,
        data=sources,
        examples={"pairs": len(pairs)},
        results={"held_out_neutral": untouched},
        seen=sorted({record.fingerprint(pair.toxic) for pair in pairs}),
    )
    record.finish(system, [part], models)


def gather(system: System) -> tuple[dict[str, Corpus], list[Row], list[DataRecord]]:
    """Each language's data, the neutral sentences that are kept for the final check, and the records."""
    guard: dict[str, Any] = {"all_of_dev": system.settings.all_of_dev, "seed": system.runtime.seed}
    pairs, sources = load_pairs(system.settings.pairs, LANGUAGES, **guard)
    public = (datasets.PARADETOX, *MONOLINGUAL)
    is_own = [
        name not in public
        for name, s in zip(system.settings.pairs, sources, strict=True)
        for _ in range(sum(s.rows.values()))
    ]

    def guarded(dataset: str, *columns: str) -> list[tuple]:
        splits = datasets.load_splits(dataset).items()
        rows = [
            (*row, lang)
            for lang, split in splits
            for row in zip(*map(split.get, columns), strict=True)
            if row[0]
        ]
        kept, source = drop_leaks(rows, dataset, **guard)
        sources.append(source)
        return kept

    labelled = guarded(datasets.TOXICITY, "text", "toxic")
    marked = guarded(datasets.TOXIC_SPANS, "Sentence", "Negative Connotations")
    neutral, held = hold_back([row for row in labelled if not row[1]], 0.33, system.runtime.seed)
    labelled = neutral + [row for row in labelled if row[1]]
    for_gate, held_out = hold_back([Row(text, lang) for text, _, lang in held], 0.33, 1)
    lexicon = load_lexicon()
    sources.append(DataRecord(source=datasets.LEXICON, rows={k: len(v) for k, v in lexicon.items()}))
    corpora = {
        lang: Corpus(
            pairs=[pair for pair, own in zip(pairs, is_own, strict=True) if pair.lang == lang and not own],
            own=[pair for pair, own in zip(pairs, is_own, strict=True) if pair.lang == lang and own],
            labelled=[(text, bool(toxic)) for text, toxic, code in labelled if code == lang],
            marked=[(text, marks or "") for text, marks, code in marked if code == lang],
            lexicon=lexicon.get(lang, []),
            unseen=[row.text for row in for_gate if row.lang == lang],
        )
        for lang in LANGUAGES
    }
    return corpora, held_out, sources


def blind_judge(shipped: Classifier, corpora: dict[str, Corpus], held_out: Sequence[Row]) -> Classifier:
    """quick's classifier has seen `train` and all neutral sentences, and would look too good on them."""
    hidden = {normalise(row.text) for row in held_out}
    hidden.update(normalise(text) for corpus in corpora.values() for text in corpus.unseen)
    examples = [example for example in quick.public_examples() if normalise(example.text) not in hidden]
    return quick.train(examples, shipped.lexicon)._replace(scale=shipped.scale, bias=shipped.bias)
