import numpy as np
import pytest
import torch

from evaluation.quick.heads import learning
from evaluation.quick.heads.encoder import WIDTH
from evaluation.quick.heads.model import Heads, TokenHeads, ToneHead
from evaluation.quick.heads.states import Encoded


def examples(count, seed):
    """One token carries the insult, and another the fault, each in its own channels."""
    rng = np.random.default_rng(seed)
    found = []
    for number in range(count):
        states, faulty = rng.normal(size=(5, WIDTH)).astype(np.float16), np.zeros(5, bool)
        toxic, faulty[3] = bool(number % 2), number % 4 > 1
        states[1, :300] += 4 * toxic
        states[3, -300:] += 4 * faulty[3]
        found.append(Encoded(states, toxic, faulty))
    return found


def test_each_head_learns_its_own_label(monkeypatch):
    monkeypatch.setattr(learning, "VALIDATION_SHARE", 0.1)
    training = examples(400, seed=0)
    heads = Heads(learning.train_token_heads(training), learning.train_tone_head(training))
    states = torch.from_numpy(np.concatenate([each.states for each in examples(4, seed=1)])).float()
    wording, tone, damaged = heads(states, [5] * 4).T
    assert wording[[1, 3]].min() > wording[[0, 2]].max()
    assert tone[[1, 3]].min() > tone[[0, 2]].max()
    assert damaged[2:].min() > damaged[:2].max()


@torch.inference_mode()
def test_a_text_does_not_see_its_neighbours_in_the_batch():
    heads, lengths = Heads(TokenHeads(), ToneHead()).eval(), [2, 7, 3]
    states = torch.randn(sum(lengths), WIDTH)
    alone = torch.cat([heads(own, [len(own)]) for own in states.split(lengths)])
    assert heads(states, lengths).numpy() == pytest.approx(alone.numpy(), abs=1e-5)
