import json
import shutil
import string
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers as hf
from sentence_transformers import SentenceTransformer

from systems.tatoxa.corpus import load_corpus
from systems.tatoxa.ensemble import assign_folds
from systems.tatoxa.translation import PairTranslator, Translation, Translations
from tests.tiny import ALPHABET, tiny_mt5, tiny_nllb
from toolkit import ToolkitError, load_system, read_table, runner
from toolkit.generation.backbone import Backbone
from toolkit.generation.rewriter import Rewriter
from toolkit.models.encoders import Embedder
from toolkit.sources.records import ModelRecord, SystemRecord, fingerprint
from toolkit.sources.splits import load_split
from toolkit.training import trainer
from toolkit.training.memo import Memo

NATIVE = "toxic_sentence\tneutral_sentence\n" + "".join(
    f"син юләр {n}\tсин хаклы түгел {n}\n" for n in range(3)
)


def tiny_embedder(folder):
    letters = sorted(set(ALPHABET.lower()) - set(string.punctuation))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    hf.BertModel(hf.BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(folder / "bert")
    hf.BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(folder / "bert")
    SentenceTransformer(str(folder / "bert")).save(str(folder / "embedder"), create_model_card=False)
    return folder / "embedder"


@pytest.fixture(scope="module")
def trained(tmp_path_factory, toy_data):
    """The `paper` recipe on random models, with the sample's Russian and Tatar text."""
    home = tmp_path_factory.mktemp("tatoxa")
    (home / "native.tsv").write_text(NATIVE, encoding="utf-8")
    sample = load_split("sample")
    for lang in ("ru", "tt"):
        texts = [text for pair in sample.pairs() if pair.lang == lang for text in pair[:2]]
        (home / f"{lang}.txt").write_text("\n".join(texts), encoding="utf-8")
    contest = [f"{n}\tты {'это ' * (n % 7)}юләр {n}\t\n" for n in range(70)]
    (home / "contest.tsv").write_text("ID\ttat_toxic\ttat_detox1\n" + "".join(contest), encoding="utf-8")
    rankers = {"ranking.classifier": "builtin:ngrams", "ranking.embedder": tiny_embedder(home)}
    rankers = {key: str(folder) for key, folder in rankers.items()}
    settings = rankers | {
        "model": str(tiny_mt5(home / "mt5")), "translator": str(tiny_nllb(home / "nllb")), "prompt": "Fix: ",
        "corpus": [str(home / name) for name in ("ru.txt", "tt.txt")], "max_sentences": 10,
        "max_pairs": 8, "min_similarity": 0, "native": str(home / "native.tsv"),
        "translation": {"beams": 1, "max_input_tokens": 400}, "training": {"checkpoints": 2},
        "translator_training": {"checkpoints": 1, "max_tokens": 400},
    }  # fmt: skip
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLKIT_CACHE", str(home / "cache"))
        patch.setenv("TOOLKIT_DATA", str(toy_data))
        folder = runner.train(load_system("tatoxa", settings=settings))
    return SimpleNamespace(home=home, folder=folder, settings=settings, rankers=rankers)


@pytest.fixture
def cache(trained, toy_mirror, tmp_path):
    return shutil.copytree(trained.folder, tmp_path / "cache/trained/tatoxa/paper-tt")


@pytest.fixture
def run(toolkit, trained):
    def call(*settings, out="result", limit=3, fails=False):
        settings = [*(f"{k}={v}" for k, v in trained.rankers.items()), "decoding.samples=4", *settings]
        options = [part for setting in settings for part in ("--set", setting)]
        rows = ["--input", trained.home / "contest.tsv", "--limit", limit]
        return toolkit("run", "systems/tatoxa", *rows, "--out", out, *options, fails=fails)

    return call


def train(trained, /, **changes):
    return runner.train(load_system("tatoxa", settings=trained.settings | changes))


def forbid(monkeypatch, *classes):
    for kind in classes:
        monkeypatch.setattr(kind, "__init__", lambda *_, kind=kind: pytest.fail(f"loaded a {kind.__name__}"))


def manifest(folder):
    return json.loads(Path(folder, "manifest.json").read_bytes())


def test_training_records_every_stage(trained):
    record = SystemRecord.read(trained.folder / "trained.json")
    assert (record.languages, list(record.models)) == (["tt"], ["adapter1", "adapter2", "adapter3"])
    chrf, counts = record.results["translator"]["chrf"], record.results["filter"]
    assert list(chrf) == ["ru-tt", "tt-ru"] and list(chrf["tt-ru"]) == ["before", "after"]
    assert ModelRecord.find(trained.folder / "translator").examples == {"train": 16, "validation": 2}
    assert counts["kept"] + sum(counts["dropped"].values()) == counts["translated"] == 16
    # Each pair, the native ones too, validates exactly one adapter and trains the others.
    sizes = [model.examples for model in record.models.values()]
    assert (
        {sum(size.values()) for size in sizes}
        == {sum(s["validation"] for s in sizes)}
        == {counts["kept"] + 3}
    )


def test_a_pulled_folder_runs_the_tatar_contests_file(trained, run, monkeypatch):
    shutil.copytree(trained.folder, "pulled", ignore=shutil.ignore_patterns("data", "translator"))
    texts = [pair.original[0] for pair in Translations.read(trained.folder / "data/translated.json").pairs]
    stored = b"".join(file.read_bytes() for file in Path("pulled").rglob("*.json"))
    assert not any(text.encode() in stored for text in texts)
    loads, load, prefixes, rewrite = [], Backbone.__init__, set(), Rewriter.rewrite
    monkeypatch.setattr(Backbone, "__init__", lambda *given: loads.append(load(*given)))
    monkeypatch.setattr(Rewriter, "rewrite", lambda *a, **k: prefixes.add(k["prefix"]) or rewrite(*a, **k))
    run("trained=pulled", limit=70)
    table, inputs = read_table("result/submission.tsv"), read_table(trained.home / "contest.tsv")
    assert (table.rows, table.extras["ID"]) == (inputs.rows[:70], inputs.extras["ID"][:70])
    assert (len(loads), prefixes) == (1, {"Fix: "})
    result = manifest("result")
    assert result["provenance"]["ranked_by"] == list(trained.rankers.values())
    assert {trained.rankers["ranking.embedder"], "pulled/adapter3"} <= result["models"].keys()
    assert not result["fallbacks"]


def test_saved_candidates_are_ranked_again_without_the_backbone(cache, run, monkeypatch):
    run(out="plain")
    run("candidates=saved")
    assert manifest("plain")["submission"] == manifest("result")["submission"]
    run("candidates=saved", out="more", limit=4)
    assert "up to date" in run("candidates=saved").stderr
    (scores,) = Path("saved").glob("*/ranked-*.jsonl")
    winners = [pool[0]["text"] for pool in Memo(scores).known.values()]
    assert winners == read_table("more/submission.tsv").outputs
    forbid(monkeypatch, Rewriter)
    run("candidates=saved", "adapters=1", "ranking.similarity_weight=500", out="again")
    assert manifest("again")["submission"] != manifest("result")["submission"]
    with pytest.raises(pytest.fail.Exception, match="loaded a Rewriter"):
        run("candidates=saved", "decoding.temperature=0.5", out="other")


def test_one_greedy_output_consults_no_ranker(cache, run, monkeypatch):
    forbid(monkeypatch, Embedder)
    run("adapters=1", "decoding.samples=0")
    assert manifest("result")["provenance"]["ranked_by"] == []


def test_what_is_not_trained_says_what_to_run(toolkit, cache, run):
    refusal = toolkit("detox", "tatoxa", "x", "--lang", "he", "--set", "target=he", fails=True).stderr
    assert "toolkit train systems/tatoxa --recipe paper --set target=he" in refusal
    assert "toolkit train" in toolkit("run", "tatoxa", "--recipe", "small", "--lang", "de", fails=True).stderr
    assert "belong to mt5" in run("model=other/model", fails=True).stderr
    assert "has 3 adapters" in run("adapters=4", fails=True).stderr
    assert "no adapters for he" in run(f"trained={cache}", "target=he", fails=True).stderr


def test_finished_stages_load_nothing(trained, cache, monkeypatch, capsys):
    forbid(monkeypatch, Rewriter, Embedder)
    train(trained)
    assert capsys.readouterr().err.count("is up to date") == 6
    stricter = train(trained, stage="filter", min_similarity=1)
    assert not Translations.read(stricter / "data/filtered.json").pairs
    assert Translations.read(cache / "data/filtered.json").pairs


def test_a_killed_translation_resumes(trained, toy_mirror, monkeypatch):
    calls = []

    def rewrite(_, texts, *__, **___):
        calls.append(texts)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return [[text.upper()] for text in texts]

    monkeypatch.setattr(Rewriter, "rewrite", rewrite)
    changes = {"stage": "translate", "corpus": "none", "max_pairs": 100, "target": "he"}
    with pytest.raises(KeyboardInterrupt):
        train(trained, **changes)
    folder = train(trained, **changes)
    assert folder.name == "paper-he" and calls[1] == calls[2] and not {*calls[0]} & {*calls[2]}
    pairs = Translations.read(folder / "data/translated.json").pairs
    assert [pair.translated for pair in pairs] == [tuple(map(str.upper, pair.original)) for pair in pairs]
    assert len(pairs) == 72 + 100


def test_the_filter_gives_each_reason_and_no_leak_is_trained_on(trained, toy_mirror, monkeypatch):
    leak = next(row.text for row in load_split("test").rows if row.lang == "tt")
    cosines = {"far": 0.69, "edge": 0.7, "o": 1.0}
    monkeypatch.setattr(
        Embedder, "embed", lambda _, texts: np.array([[cosines.get(text[:4].strip(), 0.9)] for text in texts])
    )
    sides = [
        ("a", ""),
        ("Same!", "same"),
        ("far", "b"),
        ("c", "far"),
        *[("edge", "d")] * 2,
        (leak, "e"),
        ("f", "g"),
    ]
    pairs = [Translation(original=(f"o   {n}", "o"), translated=both) for n, both in enumerate(sides)]
    Translations(identity="", lang="tt", sources=[], results={}, pairs=pairs).write(
        Path("t/data/translated.json")
    )
    train(trained, stage="filter", trained="t", min_similarity=0.7)
    stage = Translations.read(Path("t/data/filtered.json"))
    assert {reason: [pair.translated for pair in own] for reason, own in stage.dropped.items()} == {
        "no usable translation": [sides[0]],
        "sides became identical": [sides[1]],
        "toxic side too dissimilar": [sides[2]],
        "neutral side too dissimilar": [sides[3]],
        "repeats another pair": [sides[5]],
    }
    train(trained, stage="adapters", trained="t", folds=1, native="")
    assert ModelRecord.find(Path("t/adapter1")).seen == sorted(map(fingerprint, ["edge", "f"]))


def test_all_references_of_an_input_share_a_fold():
    inputs = ["a", "A!", "b", "c", *"defghi"]
    originals = ["1", "2", "2", "1 ", *"345678"]
    for seed in range(5):
        folds = assign_folds(inputs, originals, 3, seed)
        assert len(set(folds[:4])) == 1 and set(folds) == {0, 1, 2}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"corpus": ["three.txt", "two.txt"]}, "three.txt has 3 lines and two.txt has 2"),
        ({"corpus": ["three.txt", "absent.txt"]}, "Cannot read the corpus file absent.txt"),
        ({"corpus": "two.txt"}, "needs aligned sentences"),
        ({"corpus": []}, "needs aligned sentences"),
        ({"corpus": "builtin"}, "is English and German"),
        ({"native": "absent.tsv"}, "no file absent.tsv"),
        ({"target": "ru"}, "both ru"),
        ({"target": "tatarr"}, "Did you mean 'tt'"),
        ({"target": "pl"}, r"has no Polish \(pl\)"),
        ({"target": "hin", "corpus": "none"}, "no Hinglish"),
        ({"stage": "translate"}, "stage=adapt first"),
        ({"stage": "filter"}, "stage=translate first"),
        ({"stage": "adapters"}, "stage=filter first"),
    ],
)
def test_mistakes_are_refused_before_any_work(trained, toy_mirror, monkeypatch, changes, message):
    Path("three.txt").write_text("a\nb\nc\n")
    Path("two.txt").write_text("a\nb\u2028c\n", encoding="utf-8")
    forbid(monkeypatch, hf.Trainer, Rewriter)
    with pytest.raises(ToolkitError, match=message):
        train(trained, **changes)


def test_a_users_edition_gives_the_pairs_for_any_target_that_nllb_has(trained, monkeypatch):
    def rewrite(self, texts, *_, target_lang, **__):
        token = self.codec.tokenizer.convert_ids_to_tokens(self.codec.language_id(target_lang))
        return [[f"{token} {text}"] for text in texts]

    monkeypatch.setattr(Rewriter, "rewrite", rewrite)
    Path("train.tsv").write_text("toxic_sentence\tneutral_sentence\tlang\nrats, no\tno\ten\n")
    Path("edition.toml").write_text('languages = ["en", "de-CH"]\n[splits.train]\ninputs = "train.tsv"')
    changes = {"source": "en", "target": "de-CH", "corpus": "none", "stage": "translate"}
    folder = runner.train(load_system("tatoxa", settings=trained.settings | changes), edition="edition.toml")
    (pair,) = Translations.read(folder / "data/translated.json").pairs
    assert pair.translated == ("deu_Latn rats, no", "deu_Latn no")
    assert folder.name.startswith("paper-de-CH+")


def test_another_targets_folder_is_not_overwritten(trained, cache):
    with pytest.raises(ToolkitError, match="holds adapters for tt"):
        train(trained, trained=str(cache), target="he")


def test_hinglish_borrows_a_code_that_the_source_does_not_use():
    direction = PairTranslator(load_system("tatoxa"), None).direction
    assert [direction(source, "hin")[1:] for source in ("ru", "hi")] == [("ru", "hi"), ("hi", "en")]


@pytest.mark.parametrize("columns", [("ru", "tt"), ("rus", "tat"), ("left", "right")])
def test_a_hub_corpus(monkeypatch, columns):
    rows = [{"translation": dict(zip(columns, pair, strict=True))} for pair in ["да", "да", "б ", "ве"]]
    Path("hub/some/corpus").mkdir(parents=True)
    Path("hub/some/corpus/train.jsonl").write_text("\n".join(map(json.dumps, rows)))
    monkeypatch.setenv("TOOLKIT_DATA", "hub")
    settings = {"corpus": "some/corpus"}
    if "left" in columns:
        with pytest.raises(ToolkitError, match="has the columns left, right"):
            load_corpus(load_system("tatoxa", settings=settings).settings)
        settings["corpus_columns"] = list(columns)
    assert load_corpus(load_system("tatoxa", settings=settings).settings)[1] == [("д", "а"), ("в", "е")]


@pytest.fixture
def experiment(toolkit, trained, toy_mirror):
    Path("light.toml").write_text(
        "extends = 'quick'\nsta.kind = 'quick-toxicity'\nfl.kind = 'quick-fluency'\n"
        f"[sim]\nkind = 'similarity'\nmodel = '{trained.rankers['ranking.embedder']}'"
    )
    settings = [f"model={trained.settings['model']}", "training.epochs=1", "training.checkpoints=1"]
    options = [*(part for setting in settings for part in ("--set", setting)), "--protocol", "light.toml"]
    return lambda *arguments, **how: toolkit("experiment", "tatoxa", *arguments, *options, **how)


def test_transfer_resumes_and_never_trains_on_scored_rows(experiment, trained, monkeypatch):
    Path("gold.tsv").write_text("".join(NATIVE.splitlines(True)[:2]), encoding="utf-8")
    assert "--references" in experiment("transfer", fails=True).stderr
    arguments = ["transfer", "--from", "en,ru", "--set", "max_pairs=3", "--references", "gold.tsv"]
    assert "native=FILE" in experiment(*arguments, fails=True).stderr
    arguments += ["--set", f"native={trained.home / 'native.tsv'}"]
    table = experiment(*arguments).stdout
    assert [line.split("\t")[:3] for line in table.splitlines()[1:]] == [
        ["nothing", "0", "1"], ["en", "3", "1"], ["ru", "3", "1"], ["all but tt", "6", "1"], ["tt", "2", "1"],
    ]  # fmt: skip
    assert Path("experiments/transfer-paper-tt/transfer.png").read_bytes().startswith(b"\x89PNG")
    forbid(monkeypatch, hf.Trainer, Rewriter)
    assert experiment(*arguments).stdout == table


def test_each_size_holds_the_smaller_ones(experiment):
    experiment("size", "--from", "ru", "--sizes", "6,3", "--set", "target=de", "--limit", 2, "--out", "x")
    small, large = (set(ModelRecord.find(Path(f"x/ru-{n}/trained/adapter1")).seen) for n in (3, 6))
    assert small < large
    assert manifest("x/ru-6")["split"] == "holdout"
    assert len(Path("x/size.tsv").read_text().splitlines()) == 4 and Path("x/size.png").is_file()


def test_an_interrupted_retraining_leaves_the_ensemble_in_use(trained, cache, monkeypatch):
    before, finish = (cache / "adapter1/training.json").read_bytes(), trainer.TrainingJob.finish

    def fail_on_the_second(job):
        if job.out.name == "adapter2":
            raise KeyboardInterrupt
        return finish(job)

    changes = {"stage": "adapters", "training": {"checkpoints": 1, "learning_rate": 0.01}}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer.TrainingJob, "finish", fail_on_the_second)
        train(trained, **changes)
    assert (
        len(load_system("tatoxa").adapters.records) == 3
        and (cache / "adapter1/training.json").read_bytes() == before
    )
    train(trained, **changes)
    assert {model.settings["learning_rate"] for model in load_system("tatoxa").adapters.records.values()} == {
        0.01
    }
    assert not (cache / ".next").exists()
