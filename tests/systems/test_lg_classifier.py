import json
import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from systems.lg_classifier.tagging import tag, toxic_terms, without_echoes
from systems.lg_classifier.training import template_pairs
from tests.tiny import tiny_distilbert, tiny_mt5, tiny_nllb
from toolkit import LANGUAGES, Fallback, Row, Runtime, ToolkitError, load_system, runner
from toolkit.generation.text import CLOSE, OPEN, Codec, Kept, untag
from toolkit.models.loading import load_tokenizer
from toolkit.sources import datasets
from toolkit.sources.lexicon import Lexicon
from toolkit.sources.records import SystemRecord
from toolkit.sources.splits import load_split
from toolkit.task.languages import NON_PARALLEL

PROMPT = "Detoxify the following text, paying special attention to <toxic> words. "
WORDS = Lexicon({"en": ["idiot", "toxic", "darn it", "<", "笨蛋"]})


@pytest.fixture(scope="module")
def trained(tmp_path_factory, toy_data):
    """The `paper` recipe, trained on few rows."""
    home = tmp_path_factory.mktemp("lg")
    base = tiny_mt5(home / "mt5")
    settings = {
        "model": str(base), "gate_base": str(tiny_distilbert(home / "bert")), "prompt": "Fix <toxic>: ",
        "max_pairs": 10, "template_pairs": 1, "max_gate_texts": 450,
        "training": {"epochs": 1, "checkpoints": 1},
        "gate_training": {"epochs": 0.1, "checkpoints": 1},
    }  # fmt: skip
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLKIT_CACHE", str(home / "cache"))
        patch.setenv("TOOLKIT_DATA", str(toy_data))
        folder = runner.train(load_system("lg_classifier", settings=settings))
    return SimpleNamespace(home=home, base=base, folder=folder, settings=settings)


@pytest.fixture
def cache(trained, toy_mirror, tmp_path):
    return shutil.copytree(trained.folder, tmp_path / "cache/trained/lg_classifier/paper")


def run(toolkit, *settings, recipe="paper", out="result"):
    options = [part for setting in (*settings, "decoding.max_new_tokens=40") for part in ("--set", setting)]
    rows = ["--split", "sample", "--lang", "en,ru", "--limit", 2]
    result = toolkit("run", "systems/lg_classifier", "--recipe", recipe, *rows, "--out", out, *options)
    return json.loads(Path(out, "manifest.json").read_text()), result.stderr


def staged(rewrites, toxicity, **settings):
    """The system with a scripted rewriter and gate, and the inputs that the rewriter gets."""
    system, calls = load_system("lg_classifier", settings=settings), []

    def rewrite(texts, decoding, **options):
        calls.append([text.replace(OPEN, "{").replace(CLOSE, "}") for text in texts])
        return [[rewrites[untag(text)]] for text in texts]

    system.rewriter.load = lambda: SimpleNamespace(rewrite=rewrite)
    system.tagger.load = lambda: WORDS
    system.gate.toxicity = lambda texts: [toxicity[text] for text in texts]
    system.rewriter.checkpoints = system.translator.checkpoints = list
    return system, calls


pieces = ["<toxic>", "</toxic>", "idiot", "DARN  it", "笨蛋", " ", "<", "\u0301", "\n"]


@given(st.lists(st.sampled_from(pieces) | st.characters(exclude_categories=["Cn", "Cs"])).map("".join))
def test_untagging_gives_back_the_text(text):
    tagged = tag(Row(text, "en"), WORDS)
    assert untag(tagged) == text
    assert "".join(char for char in tagged if char in OPEN + CLOSE) == (OPEN + CLOSE) * tagged.count(OPEN)


@pytest.mark.parametrize(
    ("output", "source", "clean"),
    [
        (PROMPT + "Go away.", "", "Go away."),
        ("Detoxify the following text, paying special attention to words. Go away.", "", "Go away."),
        ("Pay attention to toxic words: go away", "", "go away"),
        ("Go away. Detoxify the following text", "", "Go away."),
        ("Detoxify: Pay attention to toxic words:", "", ""),
        ("you toxic>are/toxic> <toxic wrong </ toxic>", "", "you are wrong"),
        ("a  toxic lake, <3", "a toxic lake", "a  toxic lake, <3"),
        ("type <toxic> here", "type <toxic> here, idiot", "type <toxic> here"),
        ("Pay attention to toxic words, please", "pay attention to toxic words, idiot", None),
    ],
)
def test_echoes_go_and_the_users_own_words_stay(output, source, clean):
    assert without_echoes(output, source, PROMPT) == (output if clean is None else clean)


def test_a_short_prompt_is_an_echo_only_as_a_label():
    assert without_echoes("排毒：你好", "你好啊", "排毒：") == "你好"
    assert without_echoes("Fix : fix it", "mend it", "Fix <toxic>: ") == "fix it"


def test_only_flagged_rows_get_another_pass():
    rewrites = {"a": "calm", "b, darn it": "b idiot", "b idiot": "b", "c": "edge", "d": "meh", "meh": "fine"}
    toxicity = {"calm": 0.1, "b idiot": 0.9, "edge": 0.5, "meh": 0.3, "b": 0.0, "fine": 0.0}
    rows = [Row("a", "en"), Row("b, darn it", "en"), Row("c", "en"), Row("d", "ru")]
    system, calls = staged(rewrites, toxicity, passes=5, thresholds={"ru": 0.2})
    assert system.submit(rows) == ["calm", "b", "edge", "fine"]
    assert calls == [["a", "b, {darn it}", "c", "d"], ["b {idiot}", "meh"]]
    assert staged(rewrites, {}, passes=1)[0].submit(rows) == ["calm", "b idiot", "edge", "meh"]


def test_a_useless_pass_loses_nothing():
    rewrites = {"a": "still bad", "still bad": PROMPT, "b": Kept("b")}
    first, second = staged(rewrites, {"still bad": 1, "b": 1})[0].submit([Row("a", "en"), Row("b", "en")])
    assert first == "still bad"
    assert isinstance(second, Fallback)


def test_there_are_600_template_pairs(mirror):
    pairs = template_pairs(load_system("lg_classifier").settings, LANGUAGES, 0)
    assert Counter(pair.lang for pair in set(pairs)) == dict.fromkeys(NON_PARALLEL, 100)


def test_spans_add_tags_but_not_from_test_inputs(mirror):
    plain, _ = toxic_terms(load_system("lg_classifier").settings)
    more, [source] = toxic_terms(load_system("lg_classifier", "spans").settings)
    assert source.leaks_dropped > 9 * 531
    rows = [row for row in load_split("train").rows if row.lang == "de"]
    assert sum(len(more.find(*row)) for row in rows) > sum(len(plain.find(*row)) for row in rows)


def test_training_is_recorded_without_paths(trained):
    record = SystemRecord.read(trained.folder / "trained.json")
    assert (record.system, record.recipe, record.languages) == ("lg_classifier", "paper", list(LANGUAGES))
    gate, rewriter = record.models["gate"], record.models["rewriter"]
    assert set(gate.results["f1"]) == set(LANGUAGES)
    assert [source.source for source in gate.data] == [datasets.TOXICITY]
    assert [source.source for source in rewriter.data] == [datasets.PARADETOX, "template pairs"]
    assert not any(str(trained.home) in file.read_text("utf-8") for file in trained.folder.rglob("*.json"))


def test_a_run_uses_what_was_trained_however_it_was_set(toolkit, trained, cache):
    for number, settings in enumerate([[], [f"model={trained.base}"]]):
        manifest, _ = run(toolkit, *settings, out=f"result{number}")
        assert not manifest["provenance"]["untuned"]
        assert set(manifest["models"]) == {
            f"cache:trained/lg_classifier/paper/{p}" for p in ("rewriter", "gate")
        }
    system = load_system("lg_classifier")
    assert system.rewriter.settings.prompt == "Fix <toxic>: "
    assert sum(system.has_seen(load_split("train").rows)) == 10
    assert not any(system.has_seen(load_split("holdout").rows))


def test_another_model_is_not_ignored(toolkit, trained, cache):
    other = shutil.copytree(trained.base, "other")
    Path(other, "generation_config.json").write_text('{"decoder_start_token_id": 0, "pad_token_id": 0}')
    manifest, messages = run(toolkit, "model=other")
    assert "other" in manifest["models"]
    assert manifest["provenance"]["untuned"]
    assert "not the rewriter trained from mt5" in messages


def test_before_training_the_public_models_run_as_untuned(toolkit, trained, toy_mirror):
    provenance = load_system("lg_classifier").provenance()
    assert provenance.untuned
    assert provenance.ranked_by == ["textdetox/xlmr-large-toxicity-classifier-v2"]
    manifest, messages = run(toolkit, f"model={trained.base}", f"gate={trained.folder / 'gate'}")
    assert manifest["name"].endswith("-untuned")
    assert "toolkit train" in messages


def test_an_unfinished_or_broken_folder_is_never_run(cache):
    (cache / "gate/model.safetensors").write_bytes(b"")
    with pytest.raises(ToolkitError, match="incomplete"):
        load_system("lg_classifier").provenance()
    (cache / "trained.json").unlink()
    assert load_system("lg_classifier").provenance().untuned
    with pytest.raises(ToolkitError, match="no finished training"):
        load_system("lg_classifier", settings={"trained": str(cache)}).provenance()


def test_lora_and_own_files_travel_with_the_folder(toolkit, trained, cache):
    base = shutil.copytree(trained.base, "base")
    Path("words.tsv").write_text("lang\tterm\nen\tdarn\n")
    lines = [f"darn {n}\toh {n}\ten\n" for n in range(5)]
    Path("own.tsv").write_text("toxic_sentence\tneutral_sentence\tlang\n" + "".join(lines))
    own = {
        "model": base,
        "lexicon": "words.tsv",
        "pairs": "own.tsv",
        "trained": str(cache),
        "stage": "rewriter",
    }
    runner.train(load_system("lg_classifier", "lora", trained.settings | own))
    shutil.rmtree(base)
    Path("words.tsv").unlink()
    cache.rename("moved")
    manifest, _ = run(toolkit, "trained=moved")
    assert "moved/rewriter" in manifest["models"]
    assert manifest["provenance"]["trained_on"][0]["source"] == "own.tsv"
    assert (
        load_system("lg_classifier", settings={"trained": "moved"}).tagger.tag(Row("darn", "en"))
        == f"{OPEN}darn{CLOSE}"
    )


def test_the_lexicon_guided_model_goes_through_english(toolkit, trained, toy_mirror):
    manifest, _ = run(
        toolkit, f"model={trained.base}", f"translator={tiny_nllb('nllb')}", recipe="lexicon_guided"
    )
    assert "nllb" in manifest["models"]
    assert not manifest["provenance"]["untuned"]
    assert (
        "public models" in toolkit("train", "lg_classifier", "--recipe", "lexicon_guided", fails=True).stderr
    )

    system, calls = staged(
        {"en: durak idiot": "calm", "plain": "nice", "": Kept("")}, {}, passes=1, translator="nllb"
    )
    system.translator.load = lambda: SimpleNamespace(
        translate=lambda texts, _, source, target: [f"{target}: {text}" for text in texts],
        codec=Codec(load_tokenizer("nllb", Runtime())),
    )
    assert "no Hinglish (hin)" in system.submit([Row("tu pagal", "hin")])[0].reason
    calls.clear()
    assert system.submit([Row("durak idiot", "ru"), Row("plain", "en")]) == ["ru: calm", "nice"]
    assert calls == [["en: durak {idiot}", "plain"]]


def test_small_refuses_other_languages(toolkit):
    result = toolkit(
        "run", "lg_classifier", "--recipe", "small", "--split", "sample", "--lang", "zh", fails=True
    )
    assert "zh" in result.stderr


def test_another_system_given_the_rewriter_reports_its_training(toolkit, cache):
    options = ("--split", "train", "--lang", "en", "--limit", 1, "--set", "decoding.max_new_tokens=2")
    toolkit("run", "mt0", "--set", f"model={cache / 'rewriter'}", *options, "--out", "out")
    (first, *_) = json.loads(Path("out/manifest.json").read_text())["provenance"]["trained_on"]
    assert first["source"] == "textdetox/multilingual_paradetox"


def test_the_rewriter_alone_serves_a_run_that_needs_no_gate(toolkit, trained, cache):
    shutil.rmtree(cache / "gate")
    (cache / "trained.json").unlink()
    runner.train(load_system("lg_classifier", settings=trained.settings | {"stage": "rewriter"}))
    manifest, _ = run(toolkit, "passes=1")
    assert not manifest["provenance"]["untuned"]
    assert [Path(name).name for name in manifest["models"]] == ["rewriter"]
    with_public_gate = load_system("lg_classifier").provenance()
    assert with_public_gate.untuned and with_public_gate.trained_on
