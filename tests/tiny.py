"""Small random checkpoints with the true architectures and tokenizer classes. Each builder is seeded.

Their outputs are a few capital letters, such as "CFKLQW", that depend on the input. The vocabularies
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
    tokenizer = _t5_tokenizer()
    config = hf.MT5Config(vocab_size=len(tokenizer), d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=4)
    config.tie_word_embeddings = False
    model = hf.MT5ForConditionalGeneration(config)
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.detach().clone())
    model.encoder.embed_tokens = model.decoder.embed_tokens = model.shared
    return _save(folder, model, tokenizer)


def tiny_t5(folder) -> Path:
    """The first T5: ReLU, and an output head that is the scaled embeddings."""
    tokenizer = _t5_tokenizer()
    config = hf.T5Config(
        vocab_size=len(tokenizer),
        d_model=32,
        d_kv=8,
        d_ff=64,
        num_layers=2,
        num_heads=4,
        decoder_start_token_id=0,
    )
    return _save(folder, hf.T5ForConditionalGeneration(config), tokenizer)


def tiny_nllb(folder) -> Path:
    vocab, merges = _bpe(["<s>", "<pad>", "</s>", "<unk>", "▁", *ALPHABET], "▁")
    codes = "amh_Ethi arb_Arab deu_Latn eng_Latn spa_Latn hin_Deva rus_Cyrl ukr_Cyrl zho_Hans ita_Latn"
    codes += " jpn_Jpan heb_Hebr fra_Latn tat_Cyrl"
    tokenizer = hf.NllbTokenizer(vocab=vocab, merges=merges, extra_special_tokens=codes.split())
    config = hf.M2M100Config(vocab_size=len(tokenizer), scale_embedding=True, **_BART)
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
    config = hf.MarianConfig(
        vocab_size=len(vocab), pad_token_id=pad, decoder_start_token_id=pad, scale_embedding=True, **_BART
    )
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


def tiny_distilbert(folder) -> Path:
    """A masked language model, as a base for classifiers."""
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    torch.manual_seed(0)
    config = hf.DistilBertConfig(vocab_size=len(tokens), dim=16, hidden_dim=32, n_layers=1, n_heads=2)
    hf.DistilBertForMaskedLM(config).save_pretrained(folder)
    hf.DistilBertTokenizer(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(folder)
    return Path(folder)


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


def _t5_tokenizer():
    pieces = [(token, 0.0) for token in ("<pad>", "</s>", "<unk>", "<0xC3>", "<0xA9>")]
    pieces += [(f"▁{word}", -3.0) for word in WORDS] + [(char, -5.0) for char in "▁" + ALPHABET]
    pieces += [(f"▁<extra_id_{index}>", 0.0) for index in (1, 0)]
    return hf.T5Tokenizer(vocab=pieces, extra_ids=0)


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
    """Random weights repeat a token for ever, so these are taught to climb the alphabet and stop after Z."""
    generator = torch.Generator().manual_seed(0)
    vocabulary = {model.get_input_embeddings().weight, model.get_output_embeddings().weight}
    for name, weight in model.eval().named_parameters():
        if weight.ndim == 2 and weight.requires_grad:
            weight.data.normal_(
                std=0.4
                if weight in vocabulary or "encoder_attn.q" in name or "encoder_attn.k" in name
                else 0.14,
                generator=generator,
            )
    ladder = torch.tensor(
        tokenizer.convert_tokens_to_ids(list(string.ascii_uppercase)) + [tokenizer.eos_token_id] * 6
    )
    allowed = torch.zeros(len(tokenizer), len(tokenizer))
    allowed[:, ladder[:6]] = 1 / 6
    for rung in range(26):
        allowed[ladder[rung]] = torch.bincount(ladder[rung + 1 : rung + 7], minlength=len(tokenizer)) / 6
    # What reads the input stays random, so that the choice of letters depends on it.
    reading = ("encoder.", "encoder_attn", "EncDecAttention", "o_proj")
    taught = [
        weight for name, weight in model.named_parameters() if not any(part in name for part in reading)
    ]
    optimiser = torch.optim.Adam(taught, lr=0.02)
    for _ in range(50):
        inputs, tokens = torch.randint(len(tokenizer), (2, 16, 12), generator=generator)
        tokens[:, 2:] = torch.where(inputs % 4 > 0, ladder[tokens % 26], tokens)[:, 2:]
        if model.config.is_encoder_decoder:
            tokens[:, 0] = model.config.decoder_start_token_id
            logits = model(inputs, decoder_input_ids=tokens, use_cache=False).logits
        else:
            logits = model(tokens, use_cache=False).logits
        torch.nn.functional.cross_entropy(logits.flatten(0, 1), allowed[tokens.flatten()]).backward()
        optimiser.step()
        optimiser.zero_grad()
    with loading(folder):
        model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)
