import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModelForMaskedLM, AutoTokenizer

import toolkit as api
from systems.infill.memory import Entry, inflect
from systems.infill.system import SHIPPED
from toolkit import Row, ToolkitError, load_system
from toolkit.sources.splits import load_split
from toolkit.system.inputs import assume_inputs
from toolkit.task.languages import LANGUAGES
from toolkit.task.rows import INPUT, OUTPUT, why_unusable

WORDS = ["o", "trem", "carro", "filme", "hoje", "aqui", "novo", "chegou", "tarde", "muito", "casa", "dia"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, oracle):
    """Infill on a tiny encoder, trained on an edition in which `porra` is dropped and `babaca` is reworded."""
    folder = tmp_path_factory.mktemp("infill")
    torch.manual_seed(0)
    AutoModelForMaskedLM.from_config(AutoConfig.from_pretrained(oracle / "sta")).save_pretrained(
        folder / "base"
    )
    AutoTokenizer.from_pretrained(oracle / "sta").save_pretrained(folder / "base")

    rng, lines = random.Random(0), [f"{INPUT}\t{OUTPUT}\tlang"]
    for toxic, neutral in [("porra ", ""), ("babaca ", "sujeito ")] * 40:
        left, right = (" ".join(rng.sample(WORDS, rng.randint(2, 3))) for _ in range(2))
        lines.append(f"{left} {toxic}{right}\t{left} {neutral}{right}\tpt")
    (folder / "train.tsv").write_text("\n".join(lines))
    (folder / "edition.toml").write_text(
        'name = "Mine"\nlanguages = ["pt"]\n[splits.train]\ninputs = "train.tsv"\n'
    )
    chosen = {"model": str(folder / "base"), "trained": str(folder / "trained")}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLKIT_CACHE", str(folder / "cache"))
        api.train(load_system("infill", None, chosen), edition=folder / "edition.toml")
        return load_system("infill", None, chosen)


def test_it_learns_an_editions_edits_and_leaves_harmless_text(trained):
    texts = ["o carro porra chegou", "hoje o babaca chegou tarde", "o filme  chegou hoje"]
    outputs = trained.submit([Row(text, "pt-BR") for text in texts])
    assert outputs == ["o carro chegou", "hoje o sujeito chegou tarde", texts[2]]


def test_it_edits_neither_protected_spans_nor_other_sentences(trained):
    text = "o carro porra chegou `babaca` hoje. o filme chegou tarde."
    assert trained.submit([Row(text, "pt")]) == [text.replace("porra ", "")]


def test_a_result_depends_on_neither_its_batch_nor_its_thread(trained):
    rows = [Row(f"{word} babaca chegou porra hoje", "pt") for word in WORDS]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(lambda row: trained.candidates([row])[0], rows)) == trained.candidates(rows)


@settings(max_examples=40, deadline=None)
@given(
    st.lists(
        st.sampled_from(["porra", "babaca", "fuck", " ", ". ", '"', "@a", "<b>", "NA"]) | st.text(max_size=3)
    )
)
def test_any_text_gets_candidates_that_can_be_submitted(trained, pieces):
    text = "".join(pieces)
    with assume_inputs(all_toxic=True):
        (candidates,) = trained.candidates([Row(text, "pt")])
    assert candidates and (why_unusable(text) or not any(map(why_unusable, candidates)))


def test_it_refuses_another_language_and_another_encoder_by_name(trained):
    with pytest.raises(ToolkitError, match="Catalan"):
        trained.submit([Row("Bon dia.", "ca")])
    with pytest.raises(ToolkitError, match="does not fit me/other"):
        load_system("infill", None, {"model": "me/other"}).needs(["en"], False)
    with pytest.raises(ToolkitError, match="--set model=PATH"):
        load_system("infill", None, {"trained": str(trained.trained_dir)}).needs(["pt"], False)


def test_the_record_names_no_path_and_no_ranker(trained):
    stored = (trained.trained_dir / "trained.json").read_text()
    assert str(trained.trained_dir.parent) not in stored and json.loads(stored)["languages"] == ["pt"]
    assert trained.provenance().ranked_by == []


@pytest.mark.parametrize(
    ("old", "new", "phrase", "inflected"),
    [
        ("cretino", "tipo", "cretinos", "tipos"),
        ("достал", "утомил", "достали", "утомили"),
        ("זבל", "דבר", "הזבל", "הדבר"),
    ],
)
def test_a_replacement_follows_the_form_of_the_word(old, new, phrase, inflected):
    assert list(inflect(Entry(old, new, "", "", 1), phrase)) == [inflected]


def test_the_shipped_adapter_is_small_and_saw_no_protected_input(toy_mirror):
    system = load_system("infill")
    assert set(system.languages) == set(LANGUAGES)
    assert sum(file.stat().st_size for file in SHIPPED.rglob("*")) < 15e6
    assert not any(system.has_seen(load_split("sample").rows))


def test_the_shipped_adapter_saw_neither_test_nor_holdout(mirror):
    system = load_system("infill")
    assert not any(
        any(system.has_seen(load_split(name).rows)) for name in ("test", "holdout", "edits-holdout")
    )


def test_the_shipped_adapter_edits_insults_and_spares_their_lookalikes():
    system = load_system("infill")
    if not try_to_load_from_cache(system.settings.model, "model.safetensors"):
        pytest.skip("XLM-R base is not downloaded")
    cases = {
        Row("The meeting fucking pissed Tom off.", "en"): "The meeting annoyed Tom.",
        Row("The damn farm is far. Pigs live there.", "en"): "The farm is far. Pigs live there.",
        Row("Этот мудак опять опоздал.", "ru"): "Этот человек опять опоздал.",
        Row("Страхуй машину заранее.", "ru"): "Страхуй машину заранее.",
    }
    assert system.submit(list(cases)) == list(cases.values())
