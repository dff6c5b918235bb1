"""Chat templates and checkpoints in the styles of the main families."""

import shutil
from pathlib import Path

import pytest
import torch
import transformers as hf

from baselines.llm.replies import rewrite_in
from baselines.llm.system import example
from tests import tiny
from toolkit import Runtime
from toolkit.generation.chat import Chat, ChatFormat
from toolkit.generation.settings import Decoding
from toolkit.models.loading import load_tokenizer

QUESTION = [{"role": "user", "content": "you idiot"}]
TURN = "<start_of_turn>{{ m.role }}\n{{ m.content }}<end_of_turn>\n"


@pytest.fixture(scope="module")
def gemma(tmp_path_factory):
    return tiny.tiny_gemma(tmp_path_factory.mktemp("gemma"))


@pytest.fixture
def tokenizer(gemma):
    return load_tokenizer(gemma, Runtime())


def test_a_model_that_can_think_is_told_not_to_and_trained_alike(tokenizer):
    tokenizer.chat_template = (
        "{% for m in messages %}" + TURN.replace("\n", "\n{{ '<think></think>' * (m.role != 'user') }}", 1)
        + "{% endfor %}{% if add_generation_prompt %}<start_of_turn>assistant\n"
        "{% if enable_thinking is false %}<think></think>{% endif %}{% endif %}"
    )  # fmt: skip
    chat = ChatFormat(tokenizer, "model")
    assert chat.decode(chat.encode(QUESTION)).endswith("<think></think>")
    assert chat.decode([t for t in example(chat, QUESTION, "you")["labels"] if t != -100]) == "you"


def test_thinking_between_control_tokens_is_no_part_of_the_rewrite(tokenizer):
    tokenizer.add_tokens(["<think>", "</think>"], special_tokens=True)
    reply = tokenizer.encode("<think>what an idiot</think>you are not good<end_of_turn>")
    assert rewrite_in(ChatFormat(tokenizer, "model").decode(reply), "you idiot") == "you are not good"


def test_a_prompt_does_not_change_with_the_date(tokenizer):
    tokenizer.chat_template = "Today Date: {{ strftime_now('%d %b %Y') }}"
    chat = ChatFormat(tokenizer, "model")
    assert chat.decode(chat.encode(QUESTION)) == "Today Date: 01 Jan 2025"


def test_a_reply_ends_with_its_turn_though_no_setting_says_so(gemma):
    chat = Chat(gemma, Runtime("cpu"))
    [[whole]] = chat.complete([QUESTION], Decoding())
    # The same weights, with the second letter of that reply as the template's control token.
    folder, letter = Path(shutil.copytree(gemma, "model")), whole.text[1]
    chat.tokenizer.add_tokens([letter], special_tokens=True)
    chat.tokenizer.chat_template += f"{{% if not add_generation_prompt %}}x{letter}{{% endif %}}"
    chat.tokenizer.save_pretrained(folder)
    assert Chat(folder, Runtime("cpu")).complete([QUESTION], Decoding()) == [[(whole.text[0], False)]]


def test_a_multimodal_gemma_without_a_pad_token_agrees_with_transformers(tokenizer):
    size = len(tokenizer)
    text = {
        "vocab_size": size + 3,
        "head_dim": 8,
        "sliding_window": 8,
        **tiny._CAUSAL,
    }
    config = hf.Gemma3Config(
        text_config=text | {"layer_types": ["sliding_attention", "full_attention"]},
        vision_config={"hidden_size": 12, "intermediate_size": 8, "num_hidden_layers": 1, "image_size": 32},
        mm_tokens_per_image=4, boi_token_index=size, eoi_token_index=size + 1, image_token_index=size + 2,
    )  # fmt: skip
    config.tie_word_embeddings = config.text_config.tie_word_embeddings = False  # or it repeats a token
    torch.manual_seed(0)
    model = hf.Gemma3ForConditionalGeneration(config).eval()
    for weight in model.parameters():
        weight.data.normal_(std=0.5)
    model.save_pretrained("model")
    tokenizer.pad_token = None
    tokenizer.save_pretrained("model")
    chat = Chat("model", Runtime("cpu"))
    prompts = [QUESTION, [{"role": "user", "content": "this is not a good day, is it?"}]]
    for prompt, [reply] in zip(prompts, chat.complete(prompts, Decoding(max_new_tokens=8)), strict=True):
        ids = chat.encode(prompt)
        stock = model.generate(torch.tensor([ids]), max_new_tokens=8, do_sample=False)[0, len(ids) :]
        assert reply.text == chat.decode(stock.tolist()) != ""
