"""The published recipes of mt0 and backtranslation, on tiny checkpoints of their architectures."""

import gc
import json
import weakref
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests import tiny
from toolkit import LANGUAGES, Fallback, Row, load_system
from toolkit.generation.backbone import Backbone
from toolkit.generation.chat import Chat, Reply
from toolkit.generation.rewriter import Rewriter
from toolkit.generation.text import Kept
from toolkit.models import encoders
from toolkit.system import Handle
from toolkit.tables import read_table

ROWS = [
    Row("you idiot", "en"),
    Row("это ты", "ru"),
    Row("du Idiot", "de"),
    Row("tu pagal", "hin"),
    Row("oui", "fr"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return cache(lambda name: str(getattr(tiny, f"tiny_{name}")(tmp_path_factory.mktemp(name))))


@pytest.fixture
def scripted(monkeypatch):
    """In place of each model: a function of its name, a text and the options of the call."""

    def install(write):
        def rewrite(self, texts, decoding, **options):
            return [write(self.name, text, options) for text in texts]

        def load(self, name, runtime):
            self.name, self.codec = name, SimpleNamespace(language_id=lambda lang: None)

        monkeypatch.setattr(Handle, "_record_checkpoints", lambda self: [])
        for kind in (Rewriter, Chat):
            monkeypatch.setattr(kind, "__init__", load)
        monkeypatch.setattr(Rewriter, "rewrite", rewrite)
        monkeypatch.setattr(Chat, "complete", rewrite)

    return install


def test_mt0_runs_in_every_language(folder, toolkit):
    toolkit(
        "run", "mt0", "--split", "sample", "--limit", 1, "--set", f"model={folder('mt5')}", "--out", "out"
    )
    table = read_table(Path("out/submission.tsv"))
    assert {row.lang for row in table.rows} == set(LANGUAGES)
    assert all(
        output != row.text for row, output in zip(table.rows, table.outputs, strict=True) if row.lang == "en"
    )
    assert folder("mt5") in json.loads(Path("out/manifest.json").read_text())["models"]


@pytest.mark.parametrize(
    ("recipe", "prefixes"),
    [
        ("paper", ["Detoxify: ", "Детоксифицируй: ", "Entgiften: ", "Detoxify: ", "Désintoxiquer:"]),
        ("english", ["Detoxify: "] * 5),
        ("russian", ["Детоксифицируй: "] * 5),
    ],
)
def test_mt0_prefixes(scripted, recipe, prefixes):
    scripted(lambda name, text, options: [options["prefix"]])
    assert load_system("mt0", recipe).submit(ROWS)[0] == prefixes


def test_mt0_then_delete_also_cleans_what_the_model_failed_on(scripted):
    Path("lexicon.tsv").write_text("lang\tterm\nen\tidiot\n")
    scripted(lambda name, text, options: [Kept(text) if text.startswith("du") else "an idiot too"])
    system = load_system("mt0", "hybrid", {"lexicon": "lexicon.tsv"})
    assert system.submit(ROWS[:3]) == ["an too", "an too", "du"]


def test_mt0_reranks_five_beams(scripted, monkeypatch):
    class Indifferent:
        def embed(self, texts):
            return np.ones((len(texts), 1))

    monkeypatch.setattr(encoders, "Embedder", lambda *_: Indifferent())
    scripted(lambda *_: ["you fucking idiot", "you are mistaken", "you stupid idiot"])
    system = load_system("mt0", "rerank", {"ranking.classifier": "builtin:ngrams"})
    assert system.settings.decoding.n_best == 5
    assert system.submit(ROWS[:1]) == ["you are mistaken"]
    assert system.provenance().ranked_by == ["builtin:ngrams", "sentence-transformers/LaBSE"]
    assert load_system("mt0").provenance().ranked_by == []


def route(name, text, options):
    if "hinglish" in name:
        source, text, _, target, _ = text.split("\n")
        return [Reply(f"{text} {source}{target}\n\nHinglish:\nmore", True)]
    return [f"{text} {name.split('/')[1]}{options.get('source_lang', '')}{options.get('target_lang', '')}"]


def test_each_row_takes_its_own_route(scripted):
    scripted(route)
    assert load_system("backtranslation").submit([*ROWS, Row("nein", "de")]) == [
        "you idiot bart-base-detox",
        "это ты ruT5-base-detox",
        "du Idiot nllb-200-3.3Bdeen bart-base-detox nllb-200-3.3Bende",
        "tu pagal Hinglish:English: bart-base-detox English:Hinglish:",
        "oui nllb-200-3.3Bfren bart-base-detox nllb-200-3.3Benfr",
        "nein nllb-200-3.3Bdeen bart-base-detox nllb-200-3.3Bende",
    ]
    opus = load_system("backtranslation", "opus").submit(ROWS[2:3])
    assert opus == ["du Idiot opus-mt-de-endeen bart-base-detox opus-mt-en-deende"]


def test_a_row_is_never_left_in_english(scripted):
    def fail_on_the_way_back(name, text, options):
        if text.startswith("English"):
            return [Reply("half a", True)]
        return [Kept(text)] if options.get("target_lang") == "de" else route(name, text, options)

    scripted(fail_on_the_way_back)
    outputs = load_system("backtranslation").submit(ROWS)
    assert [isinstance(output, Fallback) for output in outputs] == [False, False, True, True, False]


@pytest.mark.parametrize(("recipe", "translator", "loads"), [("paper", "nllb", 6), ("opus", "marian", 4)])
def test_backtranslation_holds_one_model_at_a_time(folder, monkeypatch, recipe, translator, loads):
    models, load = [], Backbone.__init__

    def load_alone(self, *arguments):
        gc.collect()
        assert not any(model() for model in models)
        load(self, *arguments)
        models.append(weakref.ref(self.model))

    monkeypatch.setattr(Backbone, "__init__", load_alone)
    names = {
        "model": "bart",
        "russian": "t5",
        "hinglish": "gemma",
        "to_english": translator,
        "from_english": translator,
    }
    system = load_system("backtranslation", recipe, {key: folder(name) for key, name in names.items()})
    outputs = system.submit([row for row in ROWS if system.supports(row.lang)])
    assert all(output.isupper() for output in outputs)
    assert len(models) == loads


def test_a_language_that_nllb_lacks_costs_only_its_own_rows(folder):
    models = {"model": folder("bart"), "to_english": folder("nllb"), "from_english": folder("nllb")}
    polish, german = load_system("backtranslation", settings=models).submit(
        [Row("ty", "pl"), Row("du", "de-AT")]
    )
    assert "no Polish (pl)" in polish.reason and german.isupper()
    polish, german = load_system("seq2seq", settings={"model": folder("nllb")}).submit(
        [Row("ty", "pl"), Row("du", "de")]
    )
    assert "no Polish (pl)" in polish.reason and german.isupper()


def test_mt0_has_a_prefix_for_any_language(scripted):
    scripted(lambda name, text, options: [options["prefix"]])
    assert load_system("mt0").submit([Row("a", "pt"), Row("b", "de-AT")])[0] == ["Detoxify: ", "Entgiften: "]
