"""XCOMET-lite: unbabel-comet's `XCOMETMetric` on a DeBERTa-v2 encoder, for inference."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import normalizers
from torch import Tensor, nn
from transformers import AutoConfig, DebertaV2Model

from toolkit.base.errors import ToolkitError
from toolkit.models import packed
from toolkit.models.batching import map_batches
from toolkit.models.encoders import Tokens
from toolkit.models.linear import speed_up
from toolkit.models.loading import load_tokenizer, loading
from toolkit.models.truncation import readable_start
from toolkit.runtime import Runtime

_TAG_LAYER = 8
_PASS_WEIGHTS = (0.12, 0.33, 0.33)
_TAG_WEIGHTS = (0.1667, 0.3333, 0.5)
_MQM_WEIGHT = 0.22
_SEVERITIES = (None, "minor", "major", "critical")
_PENALTIES = {"minor": 1, "major": 5, "critical": 10}
# What `Network.forward` takes for granted.
_ARCHITECTURE = {
    "model_type": "deberta-v2",
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "type_vocab_size": 0,
}


class Span(NamedTuple):
    start: int  # in characters of the output
    end: int
    severity: str


class Judgement(NamedTuple):
    score: float
    spans: list[Span]
    passes: list[float]  # uncapped: against the input, the reference, and both
    mqm: float


class XComet:
    def __init__(self, name: str, encoder: str, runtime: Runtime) -> None:
        self.tokenizer = load_tokenizer(encoder, runtime)
        # The official scorer's transformers strips before it normalises, and transformers 5 after, which
        # differs for a text that ends in a zero-width character.
        backend = self.tokenizer.backend_tokenizer
        steps = [step for step in backend.normalizer if not isinstance(step, normalizers.Strip)]
        backend.normalizer = normalizers.Sequence([normalizers.Strip(), *steps])
        self.runtime = runtime
        folder, encoder_folder = runtime.checkpoint(name), runtime.checkpoint(encoder, weights=False)
        with loading(name):
            config = AutoConfig.from_pretrained(encoder_folder, trust_remote_code=False)
            self.network = (
                Network(config, _read_weights(folder)).to(runtime.torch_device, torch.float32).eval()
            )
            # The heads stay in fp32: near 1, bf16 has steps of 0.004.
            self.network.encoder.to(runtime.dtype())
            self.network.project_positions()
        self.max_tokens = config.max_position_embeddings - 2
        speed_up(
            self.network.encoder, runtime, lambda texts: self.judge([(text, text, None) for text in texts])
        )

    def judge(self, rows: Sequence[tuple[str, str, str | None]]) -> list[Judgement]:
        """Score (input, output, reference) rows. The reference may be None."""
        texts = list(dict.fromkeys(text for row in rows for text in row if text is not None))
        limit = self.max_tokens - 2
        encode = partial(self.tokenizer, truncation=True, max_length=limit)
        encoded = encode(
            [readable_start(text, lambda start: len(encode(start).input_ids), limit) for text in texts]
        )
        encodings = dict(zip(texts, encoded.encodings, strict=True))

        def join(*segments: str) -> Tokens:
            pad = self.tokenizer.pad_token_id
            ids = [token for text in segments for token in encodings[text].ids[1:] if token != pad]
            return (self.tokenizer.cls_token_id, *ids[: self.max_tokens - 1])

        passes = [
            [join(output, source)]
            + ([] if reference is None else [join(output, reference), join(output, source, reference)])
            for source, output, reference in rows
        ]
        distinct = list(dict.fromkeys(sequence for row in passes for sequence in row))
        found = dict(zip(distinct, self._run(distinct), strict=True))
        return [
            _combine([found[sequence] for sequence in sequences], encodings[output].offsets)
            for sequences, (_, output, _) in zip(passes, rows, strict=True)
        ]

    @torch.inference_mode()
    def _run(self, sequences: list[Tokens]) -> list[tuple[float, np.ndarray]]:
        """Each sequence's score and tags. They stay on the device until all batches are queued."""

        def forward(batch: list[Tokens]) -> list[tuple[Tensor, Tensor]]:
            scores, tags = self.network(packed.PackedBatch(batch, self.tokenizer.pad_token_id, self.runtime))
            return list(zip(scores.split(1), tags.split(list(map(len, batch))), strict=True))

        lengths = list(map(len, sequences))
        found = map_batches(forward, sequences, lengths, packed.token_budget(self.runtime.torch_device))
        scores, tags = (torch.cat(parts).cpu().numpy() for parts in zip(*found, strict=True))
        if not np.isfinite(scores).all():
            raise ToolkitError("xCOMET gave a value that is not a number. Check its weights, and use fp32.")
        return list(zip(scores.tolist(), np.split(tags, np.cumsum(lengths)[:-1]), strict=True))


def _combine(passes: Sequence[tuple[float, np.ndarray]], offsets: Sequence[tuple[int, int]]) -> Judgement:
    scores = [score for score, _ in passes]
    weights, tag_weights = (_PASS_WEIGHTS, _TAG_WEIGHTS) if len(passes) > 1 else ([sum(_PASS_WEIGHTS)], [1.0])
    length = min(len(offsets), *(len(tags) for _, tags in passes))
    mixed = np.sum([w * tags[:length] for w, (_, tags) in zip(tag_weights, passes, strict=True)], axis=0)
    spans = _error_spans(mixed.argmax(1).tolist(), offsets)
    mqm = 1 - min(25, sum(_PENALTIES[span.severity] for span in spans)) / 25
    regression = sum(weight * min(1.0, score) for weight, score in zip(weights, scores, strict=True))
    return Judgement(regression + _MQM_WEIGHT * mqm, spans, scores, mqm)


def _error_spans(tags: Sequence[int], offsets: Sequence[tuple[int, int]]) -> list[Span]:
    """A span takes its first token's severity. As in unbabel-comet, one still open at the end is dropped."""
    spans, current = [], None
    for tag, (start, end) in zip(tags, offsets, strict=False):
        if severity := _SEVERITIES[tag]:
            current = current._replace(end=end) if current else Span(start, end, severity)
        elif current:
            spans.append(current)
            current = None
    return spans


def _read_weights(folder: Path) -> dict[str, Tensor]:
    if (folder / "model.safetensors").exists():
        return load_file(folder / "model.safetensors")
    return torch.load(folder / "pytorch_model.bin", map_location="cpu", weights_only=True, mmap=True)


class Network(nn.Module):
    """The modules under the checkpoint's own names. It must have a weight for each, and may have more."""

    def __init__(self, config: Any, weights: dict[str, Tensor]) -> None:
        super().__init__()
        fits = all(getattr(config, key, None) == value for key, value in _ARCHITECTURE.items())
        if (
            not fits
            or set(config.pos_att_type) != {"c2p", "p2c"}
            or getattr(config, "conv_kernel_size", None)
        ):
            raise ValueError("its encoder is not configured like microsoft/mdeberta-v3-base")
        if not {"estimator.ff.0.weight", "estimator.ff.3.weight"} <= weights.keys():
            raise ValueError("it has no xCOMET estimator")
        if f"layerwise_attention.scalar_parameters.{config.num_hidden_layers + 1}" in weights:
            raise ValueError(f"it was made for an encoder of more than {config.num_hidden_layers} layers")
        wide, narrow = len(weights["estimator.ff.0.weight"]), len(weights["estimator.ff.3.weight"])
        with torch.device("meta"):
            encoder = DebertaV2Model(config)
            self.encoder: Any = nn.ModuleDict({"model": encoder})
            self.layerwise_attention: Any = nn.Module()
            self.layerwise_attention.gamma = nn.Parameter(torch.empty(1))
            self.layerwise_attention.scalar_parameters = nn.ParameterList(
                torch.empty(1) for _ in range(config.num_hidden_layers + 1)
            )
            head = nn.Sequential(
                *(nn.Linear(config.hidden_size, wide), nn.Tanh(), nn.Dropout()),
                *(nn.Linear(wide, narrow), nn.Tanh(), nn.Dropout()),
                nn.Linear(narrow, 1),
            )
            self.estimator: Any = nn.ModuleDict({"ff": head})
            self.hidden2tag = nn.Linear(config.hidden_size, len(_SEVERITIES))
        del encoder.embeddings.position_ids
        if missing := self.load_state_dict(weights, strict=False, assign=True).missing_keys:
            raise ValueError(f"it has no weights for {', '.join(missing[:3])}")
        self.scale = (3 * config.hidden_size / config.num_attention_heads) ** -0.5

    @torch.inference_mode()
    def project_positions(self) -> None:
        """Work out each layer's key and query for every distance once. transformers does so in each call."""
        model = self.encoder.model
        positions = torch.empty(model.config.max_position_embeddings, 1)
        buckets = model.encoder.get_rel_pos(positions)[0]
        table = model.encoder.get_rel_embedding()
        # A row for each distance from query to key, from 1 - n to n - 1.
        rows = (torch.cat([buckets[0, 1:].flip(0), buckets[:, 0]]) + len(table) // 2).clamp(0, len(table) - 1)

        def by_head(projection: nn.Linear, order: Tensor) -> Tensor:
            projected = (projection(table) * self.scale)[order.to(table.device)]
            return (
                projected.unflatten(1, (model.config.num_attention_heads, -1)).permute(1, 2, 0).contiguous()
            )

        attentions = (layer.attention.self for layer in model.encoder.layer)
        self.positions = [
            (by_head(a.key_proj, rows.flip(0)), by_head(a.query_proj, rows)) for a in attentions
        ]

    def forward(self, batch: packed.PackedBatch) -> tuple[Tensor, Tensor]:
        """A score for each text, and tag probabilities for each token."""
        model, mixer = self.encoder.model, self.layerwise_attention
        # A softmax mix. unbabel-comet's default, sparsemax, is not what XCOMET-lite was trained with.
        mix = torch.cat(list(mixer.scalar_parameters)).softmax(0) * mixer.gamma
        states = model.embeddings.LayerNorm(model.embeddings.word_embeddings(batch.pack(batch.ids)))
        sentence = mix[0] * states[batch.first].float()
        for depth, (layer, tables) in enumerate(zip(model.encoder.layer, self.positions, strict=True), 1):
            attention = layer.attention.self
            first_only = depth == len(self.positions) and depth > _TAG_LAYER
            states = packed.run_layer(
                layer,
                (attention.query_proj, attention.key_proj, attention.value_proj),
                states,
                batch,
                first_only=first_only,
                bias=partial(_position_bias, *tables),
                scale=self.scale,
            )
            sentence += mix[depth] * (states if first_only else states[batch.first]).float()
            if depth == _TAG_LAYER:
                tags = self.hidden2tag(states.float()).softmax(-1)
        return self.estimator.ff(sentence)[:, 0], tags


def _position_bias(position_keys: Tensor, position_queries: Tensor, query: Tensor, key: Tensor) -> Tensor:
    """DeBERTa's content-to-position and position-to-content terms."""
    queries, keys = query.shape[2], key.shape[2]
    return _by_distance(query, position_keys, keys) + _by_distance(key, position_queries, queries).mT


def _by_distance(content: Tensor, table: Tensor, others: int) -> Tensor:
    """[texts, heads, i, j] = content[i] . table[j - i], with distance 0 in the middle of the table."""
    texts, heads, length, _ = content.shape
    middle = table.shape[2] // 2
    # Heads lead, so that the table is not copied for each text.
    products = content.transpose(0, 1).flatten(1, 2) @ table[:, :, middle - length + 1 : middle + others]
    width = products.shape[2]
    # Each row starts one place earlier than the one above it, which a stride can say without a gather.
    strides = (length * width, texts * length * width, width - 1, 1)
    return products.as_strided((texts, heads, length, others), strides, length - 1)
