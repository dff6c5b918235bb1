"""Public checkpoints of the official models' kind, against transformers 4.35. They take 2.3 GB."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from transformers import AutoModelForSequenceClassification

from toolkit import Runtime
from toolkit.generation.text import Codec
from toolkit.models.encoders import ToxicityClassifier
from toolkit.models.loading import load_model, load_tokenizer
from toolkit.sources.checkpoints import resolve
from toolkit.sources.splits import load_split

# The official classifier was tuned from this model, so it has its architecture, size and vocabulary.
XLMR = "FacebookAI/xlm-roberta-large"
# Its tokenizer is of mT0's class, and has a tokenizer.json too.
T5 = "google/flan-t5-small"


def old_transformers(**job):
    command = [os.environ["PEER_PYTHON"], Path(__file__).with_name("old_classify.py")]
    done = subprocess.run(command, input=json.dumps(job), stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout)


@pytest.fixture
def inputs(mirror):
    return [row.text for row in load_split("test").rows]


@torch.no_grad()
def write_classifier(folder):
    """XLM-R large with a head that is fitted to the built-in sample. As the official one, it has no tokenizer."""
    runtime, sample = Runtime("cpu"), load_split("sample")
    torch.manual_seed(0)
    model = load_model(AutoModelForSequenceClassification, XLMR, runtime, torch.float32, new_head=True)
    tokenizer, head = load_tokenizer(XLMR, runtime), model.classifier
    texts = [*sample.outputs, *(row.text for row in sample.rows)]
    batches = [
        tokenizer(texts[at : at + 16], padding=True, return_tensors="pt") for at in range(0, len(texts), 16)
    ]
    features = torch.cat([head.dense(model.roberta(**batch)[0][:, 0]).tanh() for batch in batches])
    toxic = np.arange(len(texts)) >= len(sample.rows)
    fitted = LogisticRegression(C=10, max_iter=1000).fit(features.numpy(), toxic)
    head.out_proj.weight.copy_(torch.tensor(fitted.coef_ * [[-0.5], [0.5]]))
    head.out_proj.bias.copy_(torch.tensor(fitted.intercept_ * [-0.5, 0.5]))
    model.save_pretrained(folder)


@pytest.fixture
def classifier_folder(tmp_path):
    write_classifier(tmp_path / "classifier")
    yield tmp_path / "classifier"
    shutil.rmtree(tmp_path / "classifier")


def test_the_classifier_at_its_real_size(inputs, classifier_folder):
    sample = inputs[::200] + [text for text in inputs if text != text.strip()][::40]
    tokenizer = str(resolve(XLMR).path)
    official = old_transformers(
        tokenizer=tokenizer, texts=inputs, classifier=str(classifier_folder), sample=sample
    )
    ours = ToxicityClassifier(classifier_folder, Runtime("cpu"), XLMR)
    assert list(map(list, ours.tokenize(inputs))) == official["ids"]
    found = ours.neutrality(sample)
    print(
        f"p is {found.min():.2f} to {found.max():.2f}, and differs by {abs(found - official['p_neutral']).max():.1e}"
    )
    assert np.ptp(found) > 0.3, "the head should tell texts apart"
    np.testing.assert_allclose(found, official["p_neutral"], atol=1e-5, rtol=0)


def test_t5_reads_the_same_tokens(inputs):
    codec = Codec(load_tokenizer(T5, Runtime()))
    texts = [f"Detoxify: {text}" for text in inputs]
    official = old_transformers(tokenizer=str(resolve(T5, weights=False).path), texts=texts)["ids"]
    assert codec.tokenizer(texts, truncation=True, max_length=512)["input_ids"] == official
    # What the vocabulary lacks is hidden on purpose, and put back into the output.
    known = [
        (text, ids) for text, ids in zip(inputs, official, strict=True) if text.isascii() and 2 not in ids
    ]
    assert any(text != text.rstrip() for text, _ in known)
    assert [codec.encode(text, "Detoxify: ") for text, _ in known] == [ids for _, ids in known]
