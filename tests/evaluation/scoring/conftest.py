"""A counting stand-in replaces LaBSE, so that these tests take no time."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest

from evaluation.metrics.similarity import EmbedderModel

LIGHT = '[sta]\nkind = "quick-toxicity"\n[sim]\nmodel = "labse"\n[fl]\nkind = "quick-fluency"\n'


@pytest.fixture(autouse=True)
def embedded(monkeypatch):
    """Each text that was embedded, and None for each time the model was loaded."""
    calls = []

    class Embedder:
        def __init__(self, *_):
            calls.append(None)

        def embed(self, texts):
            calls.extend(texts)
            vectors = np.array([np.random.default_rng(zlib.crc32(text.encode())).random(8) for text in texts])
            return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    monkeypatch.setattr(EmbedderModel, "load", Embedder)
    Path("labse").mkdir()
    Path("light.toml").write_text(LIGHT)
    return calls


@pytest.fixture
def score(toolkit):
    return lambda *arguments, **options: toolkit("score", *arguments, "--protocol", "light.toml", **options)


def write(name, *lines):
    Path(name).parent.mkdir(exist_ok=True)
    rows = "".join(f"{line}\ten\n" for line in lines)
    Path(name).write_text(f"toxic_sentence\tneutral_sentence\tlang\n{rows}")
    return name


def report(result):
    return json.loads(result.stdout)
