import random

import pytest

from evaluation.xcomet import XComet
from toolkit import Runtime
from toolkit.models import encoders
from toolkit.models.truncation import readable_start

draw = random.Random(0)
LONG = [
    " ".join(draw.choices(["you", "fool", "дурак", "so…", "x" * 120], k=3000)),
    "".join(draw.choices("你是笨蛋好，", k=30_000)),
    " " * 9000 + "what comes after the spaces is still read " * 500,
]


def test_a_long_text_is_cut_once_it_has_enough_tokens():
    def count(text):
        return len(text.split())

    assert len(readable_start("word " * 20_000, count, 256)) < 3000
    assert readable_start(" " * 50_000 + "word", count, 256).endswith("word")


@pytest.mark.parametrize("is_like_labse", [True, False])
def test_cutting_changes_no_models_answer(oracle, monkeypatch, is_like_labse):
    monkeypatch.setattr(encoders, "_is_like_labse", lambda _: is_like_labse)
    runtime = Runtime("cpu")
    classifier, embedder = (
        encoders.ToxicityClassifier(oracle / "sta", runtime),
        encoders.Embedder(oracle / "labse", runtime),
    )
    xcomet = XComet(str(oracle / "xcomet"), str(oracle / "mdeberta"), runtime)

    def answers():
        judgements = xcomet.judge([("short", text, None) for text in LONG])
        return classifier.tokenize(LONG), embedder.embed(LONG).round(5).tolist(), judgements

    cut = answers()
    for module in ("toolkit.models.encoders", "evaluation.xcomet"):
        monkeypatch.setattr(f"{module}.readable_start", lambda text, *_: text)
    assert answers() == cut
