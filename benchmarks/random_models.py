"""Random checkpoints at the sizes of the real ones, and texts for them. Nothing is downloaded."""

import json
import string
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as hf
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file

from benchmarks import random_scorers
from toolkit.sources.records import MODEL_RECORD, SYSTEM_RECORD, ModelRecord, SystemRecord


class RandomModels:
    """Every tokenizer knows the same made-up words, as one token each."""

    def __init__(self, folder: Path, *, real_size: bool) -> None:
        self.folder, self.real_size = folder, real_size
        spellings = map("".join, product(string.ascii_lowercase, repeat=4))
        self.words = list(islice(spellings, 249_000 if real_size else 900))
        self.protocol = folder / "random.toml"

    def texts(self, count: int, seed: int) -> list[str]:
        """At the real size, their lengths are spread as those of the dev inputs are: 22 tokens on average."""
        chance = np.random.default_rng(seed)
        lengths = chance.lognormal(2.97 if self.real_size else 1.5, 0.5, count).round().clip(2, 100)
        return [
            " ".join(self.words[i] for i in chance.integers(len(self.words), size=int(n))) for n in lengths
        ]

    def build(self, device: torch.device) -> None:
        torch.manual_seed(0)
        with device:
            self._scorers()
            self._embedder(self.folder / "labse")
            self._generator(self.folder / "tatoxa")
        terms = "".join(f"en\t{word}\n" for word in self.words[::12])
        (self.folder / "lexicon.tsv").write_text("lang\tterm\n" + terms)
        self.protocol.write_text(random_scorers.PROTOCOL + '[sim]\nmodel = "labse"\n')

    def _pieces(self, *specials: str) -> list[tuple[str, float]]:
        letters = "▁" + string.ascii_letters + string.punctuation
        return [(piece, -1.0) for piece in (*specials, *letters, *(f"▁{word}" for word in self.words))]

    def _scorers(self) -> None:
        classifier, encoder = random_scorers.configs(real_size=self.real_size)
        if not self.real_size:
            classifier.vocab_size = encoder.vocab_size = 1024
        hf.XLMRobertaForSequenceClassification(classifier).save_pretrained(self.folder / "sta")
        pieces = self._pieces("<s>", "<pad>", "</s>", "<unk>", "<mask>")
        hf.XLMRobertaTokenizer(vocab=pieces).save_pretrained(self.folder / "sta")
        encoder.save_pretrained(self.folder / "encoder")
        pieces = self._pieces("[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]")
        hf.DebertaV2Tokenizer(vocab=pieces).save_pretrained(self.folder / "encoder")

        width, (wide, narrow) = encoder.hidden_size, random_scorers.head_sizes(real_size=self.real_size)
        weights = hf.DebertaV2Model(encoder).state_dict(prefix="encoder.model.")
        heads = {
            "estimator.ff.0": (width, wide),
            "estimator.ff.3": (wide, narrow),
            "estimator.ff.6": (narrow, 1),
        }
        for name, shape in (heads | {"hidden2tag": (width, 4)}).items():
            weights |= torch.nn.Linear(*shape).state_dict(prefix=f"{name}.")
        for name in ("gamma", *(f"scalar_parameters.{n}" for n in range(encoder.num_hidden_layers + 1))):
            weights[f"layerwise_attention.{name}"] = torch.ones(1)
        (self.folder / "xcomet").mkdir(exist_ok=True)
        save_file(weights, self.folder / "xcomet" / "model.safetensors")

    def _embedder(self, folder: Path) -> None:
        sizes = random_scorers.shape(768, 12) if self.real_size else random_scorers.shape(32, 2)
        config = hf.BertConfig(vocab_size=501_153 if self.real_size else 1024, **sizes)
        hf.BertModel(config).save_pretrained(folder)
        tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *self.words]
        hf.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(folder)
        width = config.hidden_size
        paths = {"Transformer": "", "Pooling": "1_Pooling", "Dense": "2_Dense"}
        files = {
            "modules.json": [
                {"name": kind, "path": path, "type": f"sentence_transformers.models.{kind}"}
                for kind, path in paths.items()
            ],
            "sentence_bert_config.json": {"max_seq_length": 256, "do_lower_case": False},
            "1_Pooling/config.json": {
                "word_embedding_dimension": width,
                "pooling_mode_cls_token": True,
                "pooling_mode_mean_tokens": False,
            },
            "2_Dense/config.json": {
                "in_features": width,
                "out_features": width,
                "bias": True,
                "activation_function": "torch.nn.modules.activation.Tanh",
            },
        }
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(json.dumps(content))
        dense = torch.nn.Linear(width, width).state_dict(prefix="linear.")
        save_file(dense, folder / "2_Dense" / "model.safetensors")

    def _generator(self, folder: Path) -> None:
        """mT0-XL in `base`, and beside it three adapters, as if Tatoxa had trained them."""
        tokenizer = hf.T5Tokenizer(vocab=self._pieces("<pad>", "</s>", "<unk>"), extra_ids=0)
        if self.real_size:
            config = hf.MT5Config(d_model=2048, d_ff=5120, num_layers=24, num_heads=32)
        else:
            config = hf.MT5Config(vocab_size=1024, d_model=32, d_kv=8, d_ff=64, num_layers=2, num_heads=4)
        config.tie_word_embeddings = False
        model = hf.AutoModelForSeq2SeqLM.from_config(config, dtype=torch.bfloat16)
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight))
        model.encoder.embed_tokens = model.decoder.embed_tokens = model.shared
        words = torch.tensor(tokenizer.convert_tokens_to_ids([f"▁{word}" for word in self.words]))
        _teach_to_stop(model, words, stages=33 if self.real_size else 7)
        model.save_pretrained(folder / "base")
        tokenizer.save_pretrained(folder / "base")

        record = ModelRecord(
            identity="random", base="random", base_revision="", base_copy="base", adapter=True,
            settings={}, seed=0, data=[], examples={}, usage={"prompt": "Detoxify: "},
        )  # fmt: skip
        adapters: dict[str, Any] = {f"adapter{number}": record for number in (1, 2, 3)}
        tuned = get_peft_model(model, LoraConfig(r=32, lora_alpha=64, target_modules=list("qkvo")))
        for name in adapters:
            tuned.save_pretrained(folder / name, save_embedding_layers=False)
            record.write(folder / name / MODEL_RECORD)
        trained = SystemRecord(system="tatoxa", recipe="paper", languages=["tt"], models=adapters, results={})
        trained.write(folder / SYSTEM_RECORD)


@torch.no_grad()
def _teach_to_stop(model: Any, words: torch.Tensor, stages: int) -> None:
    """Random weights never end a text. These write one word from every stage or second stage, then stop.

    A word's stage is a channel of its embedding that no layer writes to, and the output head reads it.
    """
    embeddings, head, width = model.shared.weight, model.lm_head.weight, model.config.d_model
    for name, weight in model.decoder.named_parameters():
        if name.endswith((".o.weight", ".wo.weight")):
            weight[:stages] = 0
    stage = torch.zeros(len(embeddings), dtype=torch.long)  # that of the start token
    stage[words] = 1 + words % (stages - 1)
    embeddings[:, :stages] = torch.nn.functional.one_hot(stage, stages) * width**0.5
    stage[model.config.eos_token_id] = stages
    ahead = stage[:, None] - torch.arange(stages)
    head *= 8 / width**0.5  # peaked, as a tuned model's choices are
    head[:, :stages] = torch.where((ahead == 1) | (ahead == 2), 0.0, -100.0)
