"""A checkpoint as a model to train: its head, what is frozen, and LoRA."""

from typing import Any, Literal

import torch
import transformers

from toolkit.base.errors import ToolkitError
from toolkit.models.loading import load_model, loading
from toolkit.runtime import Runtime
from toolkit.sources.checkpoints import adapter_base
from toolkit.training.settings import Training

Kind = Literal["seq2seq", "causal", "classifier"]

_KINDS = {
    "seq2seq": ("AutoModelForSeq2SeqLM", "SEQ_2_SEQ_LM"),
    "causal": ("AutoModelForCausalLM", "CAUSAL_LM"),
    "classifier": ("AutoModelForSequenceClassification", "SEQ_CLS"),
}
# One logit under binary cross-entropy.
_BINARY_HEAD = {
    "id2label": {0: "toxic"},
    "label2id": {"toxic": 0},
    "problem_type": "multi_label_classification",
    "ignore_mismatched_sizes": True,
    "new_head": True,
}
_ATTENTION = r".*\.([qkvo]|([qkvo]|out)_(proj|lin)|query|key|value)"


def prepare(name: str, kind: Kind, settings: Training, runtime: Runtime) -> Any:
    """`name` may be an adapter, which is then trained further."""
    folder = runtime.checkpoint(name)
    beneath = adapter_base(folder)
    auto_class, task = _KINDS[kind]
    # Updates vanish in bf16, so only frozen weights are held in it.
    dtype = runtime.dtype(generating=True) if settings.lora_rank else torch.float32
    head: dict[str, Any] = _BINARY_HEAD if kind == "classifier" else {}
    model = load_model(getattr(transformers, auto_class), beneath or name, runtime, dtype, **head)
    embeddings = [layer for layer in (model.get_input_embeddings(), model.get_output_embeddings()) if layer]
    if embeddings[0].weight is not embeddings[-1].weight:
        model.config.tie_word_embeddings = False  # or any later `tie_weights()` overwrites mT5's head
    for layer in embeddings:
        layer.requires_grad_(not settings.freeze_embeddings)
    if not settings.dropout:
        _turn_dropout_off(model)
    if not settings.lora_rank:
        return model

    from peft import LoraConfig, PeftModel, get_peft_model

    if beneath:
        with loading(name):
            config = LoraConfig.from_pretrained(folder)
            config.base_model_name_or_path = None  # or peft warns that a folder is not its Hub id
            return PeftModel.from_pretrained(model, folder, config=config, is_trainable=True)
    lora = LoraConfig(
        task_type=task,
        r=settings.lora_rank,
        lora_alpha=settings.lora_alpha or 2 * settings.lora_rank,
        lora_dropout=settings.lora_dropout,
        target_modules=settings.lora_targets or _ATTENTION,
    )
    try:
        return get_peft_model(model, lora)
    except ValueError as error:
        raise ToolkitError(f"Cannot add LoRA to {name}: {error} Set lora_targets.") from None


def _turn_dropout_off(model: Any) -> None:
    for module in model.modules():
        for rate in ("p", "dropout", "attention_dropout", "activation_dropout"):
            if isinstance(getattr(module, rate, None), float):
                setattr(module, rate, 0.0)
