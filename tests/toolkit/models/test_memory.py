"""Exhausted memory in each platform's words, and what is settled when a device is chosen."""

import pytest
import torch

from toolkit import Runtime, ToolkitError
from toolkit.models.batching import map_batches
from toolkit.models.loading import loading

EXHAUSTED = [
    torch.OutOfMemoryError(),
    MemoryError(),
    RuntimeError("MPS backend out of memory (MPS allocated: 17.9 GB, max allowed: 18.1 GB)."),
    RuntimeError("Invalid buffer size: 21.44 GB"),
    RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 41943040 bytes."),
    RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 41943040 bytes."),
    RuntimeError("unable to mmap 4990 bytes from file <model.safetensors>: Cannot allocate memory (12)"),
]


@pytest.mark.parametrize("error", EXHAUSTED)
def test_a_batch_is_halved(error):
    def compute(batch):
        if len(batch) > 1:
            raise error
        return batch

    assert map_batches(compute, "abcd", [1] * 4, budget=4) == list("abcd")


@pytest.mark.parametrize("error", [*EXHAUSTED, OSError("Die Auslagerungsdatei ist zu klein (os error 1455)")])
@pytest.mark.parametrize("wrapped", [False, True])
def test_a_model_that_does_not_fit_is_not_called_damaged(error, wrapped):
    with pytest.raises(ToolkitError, match="does not fit the memory") as refusal, loading("org/model"):
        if wrapped:
            raise OSError("Unable to load weights from the checkpoint file") from error
        raise error
    assert "hf cache rm" not in str(refusal.value)


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    yield
    torch.backends.cuda.enable_cudnn_sdp(True)


def test_cudnn_attention_is_off_on_a_gpu(gpu):
    assert torch.backends.cuda.cudnn_sdp_enabled()
    assert Runtime().torch_device.type == "cuda"
    assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_asking_for_a_dtype_does_not_change_the_recorded_precision(gpu):
    runtime = Runtime()
    assert (runtime.dtype(generating=True), runtime.dtype()) == (torch.bfloat16, torch.float32)
    assert runtime.precision_used() is None
