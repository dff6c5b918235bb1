"""The smallest random models that take the scorer's real paths, so that all around them can be timed."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
import transformers as hf
from safetensors.torch import save_file
from tokenizers import BertWordPieceTokenizer, normalizers, processors

_WIDTH, _VOCABULARY = 8, 30_000
_SHAPE = {
    "vocab_size": _VOCABULARY,
    "hidden_size": _WIDTH,
    "intermediate_size": _WIDTH,
    "num_attention_heads": 1,
}
_SIM = '[sim]\nmodel = "sim"\n'
_WITHOUT_HEADS = 'sta.kind = "quick-toxicity"\nfl.kind = "quick-fluency"\n'  # the heads need the real LaBSE
_FILES = {
    "quick.toml": f'extends = "quick"\n{_WITHOUT_HEADS}{_SIM}kind = "similarity"\n',
    "pan25.toml": f'{_SIM}[sta]\nmodel = "sta"\n[fluency]\nmodel = "fl"\nencoder = "fl"\n',
    "sim/modules.json": [{"path": path} for path in ("", "1_Pooling", "2_Dense")],
    "sim/sentence_bert_config.json": {"do_lower_case": False, "max_seq_length": 256},
    "sim/1_Pooling/config.json": {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False},
    "sim/2_Dense/config.json": {"bias": True, "activation_function": "torch.nn.modules.activation.Tanh"},
}


def build_scorers(folder: Path, texts: Sequence[str]) -> None:
    """Write the protocols `quick.toml` and `pan25.toml`. Their embeddings are as wide as LaBSE's."""
    torch.manual_seed(0)
    hf.logging.disable_progress_bar()
    for name, content in _FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))

    bert = hf.BertConfig(num_hidden_layers=1, initializer_range=1.0, **_SHAPE)
    hf.BertForSequenceClassification(bert).save_pretrained(folder / "sta")
    hf.BertModel(bert).save_pretrained(folder / "sim")
    dense = torch.nn.Linear(_WIDTH, 768).state_dict(prefix="linear.")
    save_file(dense, folder / "sim" / "2_Dense" / "model.safetensors")

    deberta = hf.DebertaV2Config(
        num_hidden_layers=8,  # error tags are read from the eighth
        relative_attention=True,
        share_att_key=True,
        pos_att_type=["p2c", "c2p"],
        position_biased_input=False,
        **_SHAPE,
    )
    deberta.save_pretrained(folder / "fl")
    weights = hf.DebertaV2Model(deberta).state_dict(prefix="encoder.model.")
    heads = {"estimator.ff.0": _WIDTH, "estimator.ff.3": _WIDTH, "estimator.ff.6": 1, "hidden2tag": 4}
    for name, width in heads.items():
        weights |= torch.nn.Linear(_WIDTH, width).state_dict(prefix=f"{name}.")
    for name in ("gamma", *(f"scalar_parameters.{depth}" for depth in range(9))):
        weights[f"layerwise_attention.{name}"] = torch.ones(1)
    save_file(weights, folder / "fl" / "model.safetensors")

    pieces = BertWordPieceTokenizer(lowercase=False)
    pieces.train_from_iterator(texts, _VOCABULARY, limit_alphabet=5_000, show_progress=False)
    pieces.normalizer = normalizers.Sequence([pieces.normalizer])
    ends = [(token, pieces.token_to_id(token)) for token in ("[SEP]", "[CLS]")]
    pieces.post_processor = processors.BertProcessing(*ends)
    pieces.save(str(folder / "tokenizer.json"))
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"), pad_token="[PAD]", cls_token="[CLS]"
    )
    for name in ("sta", "sim", "fl"):
        tokenizer.save_pretrained(folder / name)
