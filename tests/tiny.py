"""Small random checkpoints with the true architectures and tokenizer classes. Each builder is seeded.

Their outputs are gibberish that depends on the input and mostly ends within 40 tokens. The vocabularies
know the Latin and Russian alphabets. Those without byte fallback lack emoji, Tatar letters and other scripts.
"""

import io
import json
import string
from pathlib import Path

import sentencepiece
import torch
import transformers as hf
from tokenizers.pre_tokenizers import ByteLevel

from toolkit.models.loading import loading

ALPHABET = (
    string.ascii_letters + string.digits + string.punctuation + "äöüßéñ" + "абвгдеёжзийклмнопрстуфхцчшщъыьэюя"
)
WORDS = [
    "the",
    "you",
    "is",
    "this",
    "that",
    "and",
    "not",
    "are",
    "what",
    "an",
    "idiot",
    "good",
    "day",
    "ты",
    "это",
]
CHAT_TEMPLATE = (
    "{% for m in messages %}START{{ m.role }}\n{{ m.content }}END\n{% endfor %}"
    "{% if add_generation_prompt %}STARTassistant\n{% endif %}"
)
_BART = {
    "d_model": 32, "encoder_layers": 2, "decoder_layers": 2, "encoder_attention_heads": 4,
    "decoder_attention_heads": 4, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64, "max_position_embeddings": 512,
}  # fmt: skip
_CAUSAL = {
    "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4,
    "num_key_value_heads": 2, "max_position_embeddings": 4096,
}  # fmt: skip


def tiny_mt5(folder) -> Path:
    """As mT0 is: with an output head of its own, byte pieces, and sentinels that are ordinary pieces."""
    pieces = [(token, 0.0) for token in ("<pad>", "</s>", "<unk>", "<0xC3>", "<0xA9>")]
    pieces += [(f"▁{word}", -3.0) for word in WORDS] + [(char, -5.0) for char in "▁" + ALPHABET]
    pieces += [(f"▁<extra_id_{index}>", 0.0) for index in (1, 0)]
    tokenizer = hf.T5Tokenizer(vocab=pieces, extra_ids=0)
    config = hf.MT5Config(vocab_size=len(tokenizer), d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=4)
    config.tie_word_embeddings = False
    model = hf.MT5ForConditionalGeneration(config)
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach().clone())
    model.encoder.embed_tokens = model.decoder.embed_tokens = model.shared
    return _save(folder, model, tokenizer)


def tiny_nllb(folder) -> Path:
    vocab, merges = _bpe(["<s>", "<pad>", "</s>", "<unk>", "▁", *ALPHABET], "▁")
    codes = "amh_Ethi arb_Arab deu_Latn eng_Latn spa_Latn hin_Deva rus_Cyrl ukr_Cyrl zho_Hans ita_Latn"
    codes += " jpn_Jpan heb_Hebr fra_Latn tat_Cyrl"
    tokenizer = hf.NllbTokenizer(vocab=vocab, merges=merges, extra_special_tokens=codes.split())
    config = hf.M2M100Config(vocab_size=len(tokenizer), scale_embedding=False, **_BART)
    return _save(folder, hf.M2M100ForConditionalGeneration(config), tokenizer)


def tiny_bart(folder) -> Path:
    vocab, merges = _bpe(["<s>", "<pad>", "</s>", "<unk>", *sorted(ByteLevel.alphabet()), "<mask>"], "Ġ")
    tokenizer = hf.BartTokenizer(vocab=vocab, merges=merges)
    model = hf.BartForConditionalGeneration(hf.BartConfig(vocab_size=len(tokenizer), **_BART))
    model.generation_config.forced_bos_token_id = 0
    return _save(folder, model, tokenizer)


def tiny_marian(folder) -> Path:
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([" ".join(WORDS), ALPHABET] * 5), model_writer=proto, vocab_size=160,
        hard_vocab_limit=False, character_coverage=1.0, bos_id=-1, eos_id=0, unk_id=1, minloglevel=2,
    )  # fmt: skip
    pieces = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())
    vocab = {pieces.id_to_piece(index): index for index in range(len(pieces))} | {"<pad>": len(pieces)}
    files = [folder / name for name in ("source.spm", "target.spm", "vocab.json")]
    for file, content in zip(files, [proto.getvalue()] * 2 + [json.dumps(vocab).encode()], strict=True):
        file.write_bytes(content)
    pad = vocab["<pad>"]
    config = hf.MarianConfig(vocab_size=len(vocab), pad_token_id=pad, decoder_start_token_id=pad, **_BART)
    model = hf.MarianMTModel(config)
    model.generation_config.update(bad_words_ids=[[pad]], renormalize_logits=True)
    return _save(folder, model, hf.MarianTokenizer(*map(str, files)))


def tiny_qwen2(folder) -> Path:
    vocab, merges = _bpe(["<|endoftext|>", "<|im_start|>", "<|im_end|>", *sorted(ByteLevel.alphabet())], "Ġ")
    tokenizer = hf.Qwen2Tokenizer(
        vocab=vocab, merges=merges, eos_token="<|im_end|>", extra_special_tokens=["<|im_start|>"]
    )
    tokenizer.chat_template = CHAT_TEMPLATE.replace("START", "<|im_start|>").replace("END", "<|im_end|>")
    config = hf.Qwen2Config(vocab_size=len(tokenizer), eos_token_id=[2, 0], **_CAUSAL)
    return _save(folder, hf.Qwen2ForCausalLM(config), tokenizer)


def tiny_gemma(folder) -> Path:
    turns = ["<start_of_turn>", "<end_of_turn>"]
    controls = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", *turns]
    vocab, merges = _bpe([*controls, *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "\n", *ALPHABET], "▁")
    tokenizer = hf.GemmaTokenizer(vocab=vocab, merges=merges, extra_special_tokens=turns, add_bos_token=True)
    tokenizer.chat_template = "<bos>" + CHAT_TEMPLATE.replace("START", turns[0]).replace("END", turns[1])
    config = hf.GemmaConfig(vocab_size=len(tokenizer), head_dim=8, **_CAUSAL)
    return _save(folder, hf.GemmaForCausalLM(config), tokenizer)


def tiny_lora(base, folder, seed=0) -> Path:
    """A LoRA adapter for a tiny checkpoint, strong enough to change its outputs."""
    import peft

    causal = not hf.AutoConfig.from_pretrained(base).is_encoder_decoder
    model = (hf.AutoModelForCausalLM if causal else hf.AutoModelForSeq2SeqLM).from_pretrained(base)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        config = peft.LoraConfig(r=4, lora_alpha=2, target_modules="all-linear", init_lora_weights=False)
        peft.get_peft_model(model, config).save_pretrained(folder)
    return Path(folder)


def _bpe(symbols, space):
    merges = [
        ((space + word)[:end], word[end - 1])
        for word in WORDS
        if word.isascii()
        for end in range(1, len(word) + 1)
    ]
    merges = list(dict.fromkeys(merges))
    tokens = dict.fromkeys([*symbols, *(left + right for left, right in merges)])
    return {token: index for index, token in enumerate(tokens)}, merges


def _save(folder, model, tokenizer):
    """Weights as first initialised repeat one token for ever. These wander, and are taught when to stop."""
    generator = torch.Generator().manual_seed(0)
    for name, weight in model.eval().named_parameters():
        if weight.ndim == 2 and weight.requires_grad:
            weight.data.normal_(std=0.12 if name.endswith(".q.weight") else 0.25, generator=generator)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    end, late = tokenizer.eos_token_id, torch.arange(20) >= 8
    for _ in range(30):
        ids, outputs = torch.randint(5, len(tokenizer), (2, 16, 20), generator=generator)
        if model.config.is_encoder_decoder:
            outputs[:8] = outputs[:8, :1]
            outputs[:, 0] = model.config.decoder_start_token_id
            logits = model(ids, decoder_input_ids=outputs, use_cache=False).logits
            margin = logits[..., end] - logits.detach().index_fill(-1, torch.tensor(end), -99).amax(-1)
            torch.nn.functional.softplus(torch.where(late, -margin, 3 * margin)).mean().backward()
        else:
            logits = model(ids, use_cache=False).logits
            margin = logits[..., end] - logits.detach().index_fill(-1, torch.tensor(end), -99).amax(-1)
            (margin.mean() + 1).square().add((margin.std() - 1.5).square()).backward()
        optimiser.step()
        optimiser.zero_grad()
    with loading(folder):
        model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)
