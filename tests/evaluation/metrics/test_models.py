from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from evaluation import Scorer
from evaluation.metrics import Model, Triple
from evaluation.metrics.toxicity import ClassifierModel
from toolkit import Runtime


@pytest.mark.parametrize(("spare", "loaded"), [(1 << 40, 3), (1 << 20, 1)])
def test_models_stay_loaded_where_memory_allows(oracle, monkeypatch, spare, loaded):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=spare))
    monkeypatch.setattr("toolkit.models.loading.gc.collect", lambda: None)
    scorer = Scorer(oracle / "protocol.toml", Runtime("cpu"))
    for model in (model for metric in scorer.metrics.values() for model in metric.models()):
        monkeypatch.setattr(type(model), "load", lambda *_: object())
        scorer.pool.loaded(model)
    assert len(scorer.pool._loaded) == loaded


def test_fp32_decides_the_close_calls_of_sta(monkeypatch):
    def load(_, runtime):
        """In bf16, the output and its reference change places."""
        p = {
            "input": 0.1,
            "poor": 0.5,
            "reference": 0.8,
            "close": 0.799 if runtime.precision == "bf16" else 0.801,
        }
        return SimpleNamespace(tokenize=list, neutrality=lambda texts: [p[text] for text in texts])

    monkeypatch.setattr(ClassifierModel, "load", load)
    monkeypatch.setattr(Model, "checkpoint_revision", lambda _: "stand-in")
    sta = Scorer("pan25", Runtime("cpu", "bf16")).metrics["sta"]
    assert sta.score(
        [Triple("input", text, "reference", "en") for text in ("close", "poor")]
    ).values.tolist() == [1, 0.75]


OWN_MODEL = """
from evaluation.metrics import Metric, Model

class Length(Model):
    label = "length"

    def load(self, runtime):
        return len

    def run(self, loaded, items):
        return [bytes([loaded(text)]) for text in items]

class Own(Metric):
    def models(self):
        return [Length("weights")]

    def score(self, rows):
        return [answer[0] for answer in self.pool.outputs(*self.models(), [row.output for row in rows])]
"""


def test_a_changed_model_is_not_served_cached_answers():
    Path("weights").mkdir()
    Path("p.toml").write_text('sim = false\nfl = false\n[sta]\nkind = "own.py:Own"')
    for code, expected in ((OWN_MODEL, 4), (OWN_MODEL.replace("loaded(text)", "2 * loaded(text)"), 8)):
        Path("own.py").write_text(code)
        assert Scorer("p.toml")("a", "four", lang="en").j == expected
