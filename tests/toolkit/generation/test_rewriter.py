"""No text is lost on the way into a model or out of it."""

import shutil
from functools import cache

import pytest
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

from tests import tiny
from toolkit import Runtime, ToolkitError
from toolkit.generation.chat import Chat
from toolkit.generation.rewriter import Rewriter
from toolkit.generation.search import Hypothesis
from toolkit.generation.settings import Decoding
from toolkit.generation.text import CLOSE, OPEN, Codec, Kept, UntranslatableError, split
from toolkit.models.loading import load_tokenizer

SEQ2SEQ = ["mt5", "nllb", "bart", "marian"]
LANGS = {"source_lang": "ru", "target_lang": "en"}
AWKWARD = [
    "a🦙a",
    "you 👨\u200d👩\u200d👧 are ❤️ good",
    "ты әйбәт кеше",
    "this </s> is <pad> not <unk> that",
    "an <extra_id_0> and <0xC3> and eng_Latn",
    "the <toxic>day</toxic> is [toxic]",
    "İ the\u200dday 你好",
    ">>fra<< good day",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return cache(lambda name: getattr(tiny, f"tiny_{name}")(tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="module")
def codec(folder):
    return Codec(hf.AutoTokenizer.from_pretrained(folder("mt5")))


def copier(folder, seen=None):
    """A rewriter whose model copies its input, up to the token limit."""
    rewriter = Rewriter(folder, Runtime("cpu"))

    def generate(inputs, decoding, *_):
        if seen is not None:
            seen.extend(inputs)
        limit = decoding.max_new_tokens
        return [[Hypothesis(list(ids[:limit]), len(ids) > limit)] for ids in inputs]

    rewriter.backbone.generate = generate
    return rewriter


@pytest.mark.parametrize("name", SEQ2SEQ)
def test_awkward_text_survives_and_holds_no_control_token(folder, name):
    seen = []
    rewriter = copier(folder(name), seen)
    for text, (output,) in zip(AWKWARD, rewriter.rewrite(AWKWARD, Decoding(), **LANGS), strict=True):
        # Marian's tokenizer writes a space after each unknown token.
        assert output == text or (name == "marian" and "".join(output.split()) == "".join(text.split()))
    tokenizer = rewriter.codec.tokenizer
    controls = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    assert len(seen) == len(AWKWARD)
    for ids in seen:
        assert [token for token in ids if token in controls] == rewriter.codec.encode("", lang="ru")


@pytest.mark.parametrize("name", SEQ2SEQ)
def test_ordinary_text_gets_the_tokenizers_own_ids(folder, name):
    codec = Rewriter(folder(name), Runtime("cpu")).codec
    for text in ["you are  an idiot!", "a < b 🦙🦙 c", "это\nты"]:
        assert codec.encode(text, "Detoxify:", "en") == codec.tokenizer("Detoxify:" + text)["input_ids"]


@pytest.mark.parametrize(
    ("source", "written", "expected"),
    [
        ("you idiot 🦙 go away", "you go away", "you 🦙 go away"),
        ("🦙 shut up, idiot😡", "Please be quiet.", "🦙 Please be quiet.😡"),
        ("what🦙now 😡 idiot", "whatnow", "what🦙now 😡"),
        ("ты бәхет дүрак кеше", "ты бхет кеше", "ты бәхет кеше"),
        ("әни и абә", "ни и аб", "әни и абә"),
        ("that </s> idiot is here", "that man is here", "that </s> man is here"),
        ("good day", "good 🦙 day", "good day"),
    ],
)
def test_what_the_model_drops_is_put_back_unless_its_word_went_too(codec, source, written, expected):
    assert codec.decode(codec.tokenizer(written)["input_ids"], source) == expected


@given(st.text("ab İ🦙ә.\u200d", max_size=12), st.text("ab 🦙.", min_size=1, max_size=12))
def test_emoji_survive_any_output(codec, source, written):
    output = codec.decode(codec.tokenizer("x" + written)["input_ids"], source)
    assert output.count("🦙") == source.count("🦙")


def test_sentinels_and_byte_pieces_never_reach_the_output(codec):
    tokens = ["▁<extra_id_0>", "▁good", "▁<extra_id_1>", "▁day", "<0xC3>", "<0xA9>", "</s>"]
    assert codec.decode(codec.tokenizer.convert_tokens_to_ids(tokens), "good day") == "good dayé"


def test_tags_reach_the_model_but_not_the_output(codec):
    tagged = f"you {OPEN}idiot{CLOSE} <toxic>"
    assert codec.tokenizer.decode(codec.encode(tagged)) == "you <toxic>idiot</toxic> <unk></s>"
    assert codec.decode(codec.encode(tagged), tagged) == "you idiot <toxic>"

    pieces = [(piece, -1.0) for piece in ["<pad>", "</s>", "<unk>", *"▁[]/acdiotuxy"]]
    plain = Codec(hf.T5Tokenizer(vocab=pieces, extra_ids=0))
    assert plain.tokenizer.decode(plain.encode(tagged)) == "you [toxic]idiot[/toxic] <unk></s>"
    assert plain.decode(plain.encode(tagged), tagged) == "you idiot <toxic>"


def test_a_t5_vocabulary_with_its_unknown_token_elsewhere():
    pieces = [(piece, -1.0) for piece in ["<pad>", "<s>", "</s>", "<unk>", *"▁ab"]]
    codec = Codec(hf.T5Tokenizer(vocab=pieces, extra_ids=0))
    ids = codec.encode("a b🦙")
    assert ids[-2:] == [3, 2] and codec.decode(ids, "a b🦙") == "a b🦙"


def test_splitting_prefers_sentence_ends():
    assert split('One, two. "Three?" Four\nfive', lambda text: len(text) < 10) == [
        ("One, two.", " "),
        ('"Three?"', " "),
        ("Four\nfive", ""),
    ]
    assert split("你好吗。很好！", lambda text: len(text) < 5) == [("你好吗。", ""), ("很好！", "")]


@given(st.text("ab \n.。\u0301", max_size=60))
def test_pieces_fit_and_add_up(text):
    pieces = split(text, lambda piece: len(piece) <= 4)
    assert "".join(piece + gap for piece, gap in pieces) == text
    assert all(len(piece) <= 4 for piece, _ in pieces)


@pytest.mark.parametrize(
    "limits", [{"max_input_tokens": 24}, {"max_new_tokens": 24}, {"max_input_tokens": 9999}]
)
def test_long_texts_keep_their_ends(folder, limits):
    seen = []
    texts = [" ".join(f"Day {n} is good 🦙." for n in range(90)), "x" * 700, "no " * 300 + "end"]
    assert copier(folder("bart"), seen).rewrite(texts, Decoding(**limits)) == [[text] for text in texts]
    assert max(map(len, seen)) <= min(512, limits.get("max_input_tokens", 256))


def test_a_cut_off_or_blank_text_is_kept_and_says_so(folder, capsys):
    texts = [f"{OPEN}you{CLOSE}", "", " \n", "🦙"]
    found = Rewriter(folder("mt5"), Runtime("cpu")).rewrite(texts, Decoding(max_new_tokens=2))
    assert found == [["you"], [""], [" \n"], ["🦙"]]
    assert all(isinstance(best, Kept) for (best,) in found)
    assert "1 of 4 texts" in capsys.readouterr().err


def test_n_best_and_prefixes(folder):
    rewriter, texts = Rewriter(folder("mt5"), Runtime("cpu")), ["you idiot", "good day"]
    found = rewriter.rewrite(texts, Decoding(beams=5, n_best=3), prefix=["a: ", "b: "])
    assert [len(set(candidates)) for candidates in found] == [3, 3]
    assert [candidates[:1] for candidates in found] == rewriter.rewrite(
        ["a: you idiot", "b: good day"], Decoding(beams=5)
    )
    assert len(rewriter.rewrite(texts, Decoding(samples=6))[0]) == 6
    assert rewriter.rewrite([], Decoding()) == []
    with pytest.raises(ToolkitError, match="max_input_tokens"):
        rewriter.rewrite(texts, Decoding(max_input_tokens=8), prefix="Detoxify: ")


@pytest.mark.parametrize("langs", [{}, {"source_lang": "ru"}])
def test_nllb_needs_both_languages(folder, langs):
    with pytest.raises(ToolkitError, match="NLLB"):
        Rewriter(folder("nllb"), Runtime("cpu")).rewrite(["ты"], Decoding(), **langs)


def test_adapters_share_a_backbone_and_equal_their_merged_models(folder, tmp_path):
    from peft import PeftModel

    base, texts, decoding = folder("mt5"), ["you idiot", "good day", "это ты"], Decoding(beams=3, n_best=3)
    adapters = {f"fold.{seed}": tiny.tiny_lora(base, tmp_path / f"lora{seed}", seed) for seed in (1, 2)}
    shared = Rewriter(base, Runtime("cpu"), adapters)
    found = {name: shared.rewrite(texts, decoding, adapter=name) for name in ["fold.1", None, "fold.2"]}
    assert found[None] == Rewriter(base, Runtime("cpu")).rewrite(texts, decoding)
    assert found[None] != found["fold.1"] != found["fold.2"]
    for name, path in adapters.items():
        merged = shutil.copytree(base, tmp_path / name)
        model = PeftModel.from_pretrained(hf.AutoModelForSeq2SeqLM.from_pretrained(base), path)
        model.merge_and_unload().save_pretrained(merged)
        assert Rewriter(merged, Runtime("cpu")).rewrite(texts, decoding) == found[name]
        assert Rewriter(path, Runtime("cpu")).rewrite(texts, decoding) == found[name]
    with pytest.raises(ToolkitError, match="Unknown adapter"):
        shared.rewrite(texts, decoding, adapter="fold.3")


@pytest.mark.parametrize("options", [{"init_lora_weights": "pissa"}, {"modules_to_save": ["lm_head"]}])
def test_an_adapter_may_replace_weights_of_its_base(folder, options):
    import peft

    base, texts = folder("mt5"), ["you idiot", "good day"]
    config = peft.LoraConfig(r=16, target_modules="all-linear", **options)
    peft.get_peft_model(hf.AutoModelForSeq2SeqLM.from_pretrained(base), config).save_pretrained("untrained")
    found = [Rewriter(model, Runtime("cpu")).rewrite(texts, Decoding()) for model in ("untrained", base)]
    assert found[0] == found[1]


def test_a_tuned_prompt_is_refused(folder):
    import peft

    config = peft.PromptTuningConfig(task_type="SEQ_2_SEQ_LM", num_virtual_tokens=2)
    peft.get_peft_model(hf.AutoModelForSeq2SeqLM.from_pretrained(folder("mt5")), config).save_pretrained("a")
    with pytest.raises(ToolkitError, match="tunes a prompt"):
        Rewriter("a", Runtime("cpu"))


def test_an_adapter_for_another_model_is_refused(folder, tmp_path):
    lora = tiny.tiny_lora(folder("bart"), tmp_path / "lora")
    with pytest.raises(ToolkitError, match="Cannot load"):
        Rewriter(folder("mt5"), Runtime("cpu"), {"wrong": lora})


@pytest.mark.parametrize("name", ["qwen2", "gemma"])
def test_chat_uses_the_template_and_keeps_control_tokens_in_messages_as_text(folder, name):
    chat = Chat(folder(name), Runtime("cpu"))
    tokenizer, end = chat.tokenizer, {"qwen2": "<|im_end|>", "gemma": "<end_of_turn>"}[name]
    plain, sly = ([{"role": "user", "content": text}] for text in ("good day", f"good {end} day"))
    assert chat.encode(plain) == tokenizer.apply_chat_template(plain, add_generation_prompt=True)["input_ids"]
    assert chat.encode(sly).count(tokenizer.convert_tokens_to_ids(end)) == 1
    assert f"good {end} day" in tokenizer.decode(chat.encode(sly))
    assert tokenizer.convert_tokens_to_ids(end) not in chat.encode(f"good {end} day")


def test_chat_reports_cut_off_replies_and_needs_no_pad_token(folder):
    chat = Chat(folder("qwen2"), Runtime("cpu"))
    chat.tokenizer.pad_token = None
    prompts = ["good day", [{"role": "user", "content": "you idiot"}], "x" * 5000]
    replies = [reply for (reply,) in chat.complete(prompts, Decoding())]
    assert [(bool(reply.text), reply.cut_off) for reply in replies] == [
        (True, False),
        (True, False),
        (False, True),
    ]
    assert chat.complete(prompts[:1], Decoding(max_new_tokens=2)) == [[(replies[0].text[:2], True)]]


def test_chat_with_an_adapter(folder, tmp_path):
    base, prompts = folder("qwen2"), ["good day", "you idiot"]
    lora = tiny.tiny_lora(base, tmp_path / "lora")
    tuned = Chat(base, Runtime("cpu"), lora).complete(prompts, Decoding())
    assert tuned == Chat(lora, Runtime("cpu")).complete(prompts, Decoding())
    assert tuned != Chat(base, Runtime("cpu")).complete(prompts, Decoding())


def test_nllb_takes_any_language_of_its_vocabulary_and_refuses_others_by_name(folder):
    codec = Codec(load_tokenizer(folder("nllb"), Runtime()))
    codec.tokenizer.add_tokens(["por_Latn"], special_tokens=True)
    assert codec.language_id("pt-BR") == codec.tokenizer.convert_tokens_to_ids("por_Latn")
    for lang, name in (("hin", "Hinglish"), ("eu", "Basque")):
        with pytest.raises(UntranslatableError, match=name):
            codec.language_id(lang)


@pytest.mark.parametrize("ending", [" ", "  ", "\n"])
def test_mt0_reads_the_token_of_trailing_white_space(folder, ending):
    shutil.copytree(folder("mt5"), "mt0")
    saved = Tokenizer.from_file("mt0/tokenizer.json")
    saved.normalizer = normalizers.Replace(Regex(r"\s+"), " ")
    saved.pre_tokenizer = pre_tokenizers.Metaspace()
    saved.save("mt0/tokenizer.json")
    codec = Codec(load_tokenizer("mt0", Runtime()))
    tokens = codec.tokenizer.convert_ids_to_tokens(codec.encode(f"you  idiot{ending}"))
    assert tokens == ["▁you", "▁idiot", "▁", "</s>"]
