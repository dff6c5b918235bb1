import math
from types import SimpleNamespace

import pytest
import torch
import transformers as hf

from toolkit.training.batches import collate
from toolkit.training.orpo import mean_log_probabilities, orpo_loss


def test_the_loss_is_the_papers():
    chosen, rejected = torch.tensor([0.5, 0.2]).log(), torch.tensor([0.2, 0.5]).log()
    # The odds are 1 and 1/4, and sigmoid(log 4) is 4/5.
    expected = [-math.log(0.5) - 0.1 * math.log(4 / 5), -math.log(0.2) - 0.1 * math.log(1 / 5)]
    assert orpo_loss(chosen, rejected, 0.1).tolist() == pytest.approx(expected)
    assert orpo_loss(torch.zeros(1), torch.zeros(1), 0.1).isfinite()


def test_the_loss_is_that_of_trl():
    trainer = pytest.importorskip("trl.experimental.orpo").ORPOTrainer
    chosen, rejected = -3 * torch.rand(2, 50, generator=torch.Generator().manual_seed(0))
    stand_in = SimpleNamespace(beta=0.3, accelerator=SimpleNamespace(device="cpu"))
    rewards, *_ = trainer.odds_ratio_loss(stand_in, chosen, rejected)
    torch.testing.assert_close(orpo_loss(chosen, rejected, 0.3), -chosen - rewards)


@pytest.mark.parametrize("causal", [False, True])
def test_each_row_gets_the_models_own_loss_whatever_its_padding(causal):
    torch.manual_seed(0)
    if causal:
        sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_key_value_heads": 2}
        model = hf.Qwen2ForCausalLM(hf.Qwen2Config(vocab_size=20, num_hidden_layers=1, **sizes))
        sides = [([5, 6, 7, 8], [-100, -100, 7, 8]), ([5, 6, 9, 3, 4, 2], [-100, -100, -100, 3, 4, 2])]
    else:
        sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
        model = hf.T5ForConditionalGeneration(hf.T5Config(vocab_size=20, decoder_start_token_id=0, **sizes))
        sides = [([5, 6, 1], [7, 1]), ([5, 1], [9, 3, 4, 1])]
    chosen, rejected = ({"input_ids": ids, "labels": labels} for ids, labels in sides)
    preference = chosen | {f"rejected_{side}": ids for side, ids in rejected.items()}
    found = mean_log_probabilities(model.eval(), collate([preference], 0), not causal)
    alone = [-model(**collate([example], 0)).loss.item() for example in (chosen, rejected)]
    assert found.tolist() == pytest.approx(alone, rel=1e-5)
