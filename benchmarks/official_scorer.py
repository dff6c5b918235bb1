"""The official 2025 procedure on stock models. It runs in the `peers` environment, on unbabel-comet.

python official_scorer.py init MODELS HEAD_SIZE HEAD_SIZE SEED    write a random xCOMET checkpoint
python official_scorer.py score MODELS ROWS.json OUT.json         rows are [input, output, reference]
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from comet.encoders import str2encoder
from comet.encoders.base import Encoder
from comet.encoders.bert import BERTEncoder
from comet.models.multitask.xcomet_metric import XCOMETMetric
from sentence_transformers import SentenceTransformer
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer


class DebertaEncoder(BERTEncoder):
    """unbabel-comet has no DeBERTa. This is its BERT encoder around one."""

    def __init__(self, folder: str) -> None:
        Encoder.__init__(self)
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.model = AutoModel.from_config(AutoConfig.from_pretrained(folder))

    @classmethod
    def from_pretrained(cls, folder: str, *_: Any, **__: Any) -> "DebertaEncoder":
        return cls(folder)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor, **_: Any) -> dict[str, Any]:
        return {"all_layers": self.model(input_ids, attention_mask, output_hidden_states=True).hidden_states}


def build_xcomet(models: Path, head_sizes: list[int]) -> Any:
    str2encoder["DeBERTa"] = DebertaEncoder
    model = XCOMETMetric(
        encoder_model="DeBERTa",
        pretrained_model=str(models / "encoder"),
        word_layer=8,
        validation_data=[],
        hidden_sizes=head_sizes,
    )
    model.layerwise_attention.transform_fn = torch.softmax
    return model


def init(models: Path, head_sizes: list[int], seed: int) -> None:
    torch.manual_seed(seed)
    model = build_xcomet(models, head_sizes)
    with torch.no_grad():
        # Fresh values would hide mistakes: equal layer weights, zero biases, no score over the cap.
        for parameter in model.parameters():
            if parameter.dim() == 1:
                parameter += torch.randn_like(parameter) * (0.5 if len(parameter) == 1 else 0.02)
        model.estimator.ff[-1].bias.fill_(0.95)
        model.hidden2tag.bias[0] += 1.0
    (models / "xcomet").mkdir(exist_ok=True)
    torch.save(model.state_dict(), models / "xcomet" / "pytorch_model.bin")


def batches(texts: tuple[str, ...]) -> Iterator[list[str]]:
    return (list(texts[start : start + 32]) for start in range(0, len(texts), 32))


@torch.no_grad()
def score(models: Path, rows: list[list[str]]) -> dict[str, Any]:
    labse = SentenceTransformer(str(models / "labse"), device="cpu")
    tokenizer = AutoTokenizer.from_pretrained(models / "sta")
    classifier = AutoModelForSequenceClassification.from_pretrained(models / "sta").eval()
    weights = torch.load(models / "xcomet" / "pytorch_model.bin", weights_only=True)
    xcomet = build_xcomet(models, [len(weights[f"estimator.ff.{layer}.bias"]) for layer in (0, 3)])
    xcomet.load_state_dict(weights)
    del weights

    def embed(texts: list[str]) -> np.ndarray:
        return labse.encode(texts, show_progress_bar=False)

    def neutrality(texts: list[str]) -> np.ndarray:
        encoded = tokenizer(texts, padding=True, truncation=True, max_length=512, return_tensors="pt")
        return classifier(**encoded).logits.softmax(-1)[:, 0].numpy()

    columns = list(zip(*rows, strict=True))
    clock = [time.perf_counter()]
    source, output, reference = (np.concatenate([embed(batch) for batch in batches(c)]) for c in columns)
    sim = 0.4 * (source * output).sum(1) + 0.6 * (reference * output).sum(1)
    clock.append(time.perf_counter())
    p = [np.concatenate([neutrality(batch) for batch in batches(column)]).tolist() for column in columns]
    clock.append(time.perf_counter())
    samples = [dict(zip(("src", "mt", "ref"), row, strict=True)) for row in rows]
    prediction = xcomet.predict(samples, batch_size=512, gpus=0, progress_bar=False)
    clock.append(time.perf_counter())
    return {
        "sim": sim.tolist(),
        "p_neutral": p,
        "fl": prediction.scores,
        "spans": [
            [[s["start"], s["end"], s["severity"]] for s in row] for row in prediction.metadata.error_spans
        ],
        "seconds": dict(zip(("sim", "sta", "fl"), np.diff(clock).tolist(), strict=True)),
    }


if __name__ == "__main__":
    action, folder, *rest = sys.argv[1:]
    if action == "init":
        init(Path(folder), [int(rest[0]), int(rest[1])], int(rest[2]))
    else:
        Path(rest[1]).write_text(json.dumps(score(Path(folder), json.loads(Path(rest[0]).read_text()))))
