"""One generative model in memory, with any number of LoRA adapters."""

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig

from toolkit.base.console import note
from toolkit.base.errors import unknown
from toolkit.generation.decoders import CausalDecoder, Seq2SeqDecoder
from toolkit.generation.next_tokens import Decoder, OutputRules
from toolkit.generation.search import Hypothesis, search
from toolkit.generation.settings import Decoding
from toolkit.generation.t5 import MODEL_TYPES, T5Decoder
from toolkit.models.batching import map_batches
from toolkit.models.linear import speed_up
from toolkit.models.loading import load_model, load_tokenizer, loading
from toolkit.models.memory import spare_memory
from toolkit.runtime import Runtime
from toolkit.sources.checkpoints import adapter_base

_GB = 2**30


class Backbone:
    def __init__(
        self, auto_class: Any, name: str | Path, runtime: Runtime, adapters: Mapping[str, Path]
    ) -> None:
        self.runtime = runtime
        runtime.has_generator = True
        folders: dict[str | None, Path] = {key: runtime.checkpoint(path) for key, path in adapters.items()}
        folder, base = runtime.checkpoint(name), name
        if beneath := adapter_base(folder):
            folders[None], base = folder, beneath
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*sacremoses")  # Marian asks for it, and never uses it
            self.tokenizer = load_tokenizer(
                name if (folder / "tokenizer_config.json").is_file() else base, runtime
            )
        self.model = load_model(auto_class, base, runtime, choose_dtype(auto_class, base, runtime))
        self.positions: int = getattr(self.model.config.get_text_config(), "max_position_embeddings", 10**9)

        self._peft: Any = None
        # peft's names become attribute names, which ours need not be fit for.
        self._adapters = {key: f"adapter{index}" for index, key in enumerate(folders)}
        for key, path in folders.items():
            self._load_adapter(path, self._adapters[key])
        # Last, since it copies weights that an adapter may replace. LoRA's own layers stay as they are.
        layers = torch.nn.ModuleList(
            layer
            for place, layer in self.model.named_modules()
            if type(layer) is torch.nn.Linear and ".lora_" not in place
        )
        speed_up(layers, runtime, self._exercise, few_rows=True)

    def _exercise(self, texts: Sequence[str]) -> None:
        inputs = [ids for ids in self.tokenizer(list(texts))["input_ids"] if ids]
        self.generate(inputs, Decoding(max_new_tokens=12))

    def _load_adapter(self, folder: Path, name: str) -> None:
        from peft import PeftConfig, PeftModel

        with loading(folder):
            if self._peft is None:
                config = PeftConfig.from_pretrained(folder)
                if config.is_prompt_learning:  # the decoders run the layers, and would pass its tokens by
                    raise ValueError("it tunes a prompt, and only adapters of layers, such as LoRA, can run")
                config.base_model_name_or_path = None  # or peft warns that a folder is not its Hub id
                self._peft = PeftModel(self.model, config, name)
            if self._peft.load_adapter(folder, name, torch_device=str(self.model.device)).missing_keys:
                raise ValueError("the adapter was made for another model")
        self._peft.eval()

    def generate(
        self,
        inputs: Sequence[Sequence[int]],
        decoding: Decoding,
        adapter: str | None = None,
        first: int | None = None,
    ) -> list[list[Hypothesis]]:
        """The hypotheses of each input, best first. `first` forces their first token."""
        if adapter is not None and adapter not in self._adapters:
            raise unknown("adapter", adapter, filter(None, self._adapters))
        rules = self._rules(first)

        def run(batch: list[tuple[int, ...]]) -> list[list[Hypothesis]]:
            seeds = [_seed(self.runtime.seed, adapter, ids) for ids in batch]
            return search(self._decoder(batch), decoding, rules, batch, seeds)

        distinct = list(dict.fromkeys(map(tuple, inputs)))
        with self._using(adapter), torch.inference_mode():
            found = map_batches(run, distinct, list(map(len, distinct)), self._budget(decoding))
        by_input = dict(zip(distinct, found, strict=True))
        return [by_input[tuple(ids)] for ids in inputs]

    def _using(self, adapter: str | None) -> AbstractContextManager:
        """Switch to the adapter. None is the model that was named, which may be an adapter itself."""
        if adapter in self._adapters:
            self._peft.set_adapter(self._adapters[adapter], inference_mode=True)
            return nullcontext()
        return self._peft.disable_adapter() if self._peft else nullcontext()

    def _decoder(self, inputs: Sequence[Sequence[int]]) -> Decoder:
        if not self.model.config.is_encoder_decoder:
            return CausalDecoder(self.model, inputs)
        start = self.model.generation_config.decoder_start_token_id
        start = self.model.config.decoder_start_token_id if start is None else start
        if self.model.config.model_type in MODEL_TYPES:
            return T5Decoder(self.model, inputs, start)
        return Seq2SeqDecoder(self.model, inputs, start)

    def _budget(self, decoding: Decoding) -> int:
        """The input tokens of a batch: as many as keep the device busy, if their cache fits its memory."""
        device, config = self.model.device, self.model.config.get_text_config()
        memory, most_tokens = 3 * _GB, 8192
        if device.type == "cuda":
            memory, most_tokens = spare_memory(device) * 2 // 3, 65536
        # A key and a value in each layer: for the input, and for an output as long in each hypothesis.
        bytes_per_token = 2 * config.num_hidden_layers * config.hidden_size * self.model.dtype.itemsize
        return min(most_tokens, memory // (bytes_per_token * (2 + decoding.width)))

    def _rules(self, first: int | None) -> OutputRules:
        config = self.model.generation_config
        ends = config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id]
        first = config.forced_bos_token_id if first is None else first
        banned = [word[0] for word in config.bad_words_ids or () if len(word) == 1]
        return OutputRules(
            ends={*ends, self.tokenizer.eos_token_id} - {None},
            pad=config.pad_token_id,
            first=() if first is None else (first,),
            banned=[*banned, *(config.suppress_tokens or ())],
            renormalise=bool(config.renormalize_logits),
        )


def choose_dtype(auto_class: Any, name: str | Path, runtime: Runtime) -> torch.dtype:
    """The runtime's choice, unless fp32 would fill a GPU that can only emulate bf16, as mT0-XL does a T4."""
    dtype, device = runtime.dtype(generating=True), runtime.torch_device
    if runtime.precision != "auto" or device.type != "cuda" or dtype != torch.float32:
        return dtype
    folder = runtime.checkpoint(name)
    with loading(name), torch.device("meta"):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        size = auto_class.from_config(config, trust_remote_code=False).num_parameters() * dtype.itemsize
    if size < 0.7 * torch.cuda.get_device_properties(device).total_memory:
        return dtype
    note(f"{name} is too large for this GPU in fp32, so it runs in emulated bf16.")
    runtime.emulates_bf16 = True
    return torch.bfloat16


def _seed(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])
