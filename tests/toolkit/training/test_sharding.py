from types import SimpleNamespace

import pytest
import torch
import transformers as hf

from toolkit import load_system
from toolkit.training.sharding import copy_bytes, should_shard


@pytest.fixture(scope="module")
def mt0_xl():
    sizes = {"d_model": 2048, "d_ff": 5120, "num_layers": 24, "num_heads": 32, "vocab_size": 250_112}
    with torch.device("meta"):
        model = hf.MT5ForConditionalGeneration(hf.MT5Config(**sizes))
        model.lm_head.weight = torch.nn.Parameter(torch.empty_like(model.shared.weight))
    return model


def test_copies_of_mt0_xl_fit_one_80_gb_gpu_but_not_several(mt0_xl):
    assert [round(copy_bytes(mt0_xl, workers) / 1e9) for workers in (1, 8)] == [67, 82]


@pytest.mark.parametrize(
    ("settings", "workers", "gigabytes", "sharded"),
    [
        ({}, 8, 85, True),
        ({}, 1, 85, False),
        ({}, 8, 150, False),
        ({"training.fsdp": False}, 8, 85, False),
        ({"training.fsdp": True}, 8, 150, True),
        ({"training.lora_rank": 16}, 8, 24, False),
    ],
)
def test_the_default_training_is_sharded_where_copies_would_not_fit(
    mt0_xl, monkeypatch, settings, workers, gigabytes, sharded
):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: workers)
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=gigabytes * 1e9)
    )
    training = load_system("lg_classifier", settings=settings).settings.training
    assert should_shard(mt0_xl, training, workers, torch.device("cuda")) == sharded
