"""Our diverse beam search against transformers 4.35, which still has it."""

import json
import os
import subprocess
from pathlib import Path

from tests.tiny import tiny_mt5
from toolkit import Runtime, load_system
from toolkit.generation.rewriter import Rewriter
from toolkit.generation.settings import Decoding
from toolkit.sources.splits import load_split


def test_every_beam_equals_the_old_transformers(tmp_path):
    rewriter = Rewriter(tiny_mt5(tmp_path / "mt5"), Runtime("cpu"))
    texts = [row.text for row in load_split("sample").rows if row.lang in ("en", "ru")]
    inputs = [rewriter.codec.encode(text) for text in texts]
    decodings = [
        load_system("mt0").settings.decoding,
        Decoding(beams=6, groups=2, diversity_penalty=0.7, max_new_tokens=30),
        Decoding(beams=4, groups=4, diversity_penalty=1.0, repetition_penalty=2, max_new_tokens=30),
        Decoding(beams=6, groups=3, diversity_penalty=0.3, length_penalty=0.6, max_new_tokens=7),
    ]
    options = [
        {
            "num_beams": decoding.beams,
            "num_return_sequences": decoding.beams,
            "num_beam_groups": decoding.groups,
            "no_repeat_ngram_size": decoding.no_repeat_ngram,
            **decoding.model_dump(
                include={
                    "diversity_penalty",
                    "repetition_penalty",
                    "length_penalty",
                    "early_stopping",
                    "max_new_tokens",
                }
            ),
        }
        for decoding in decodings
    ]
    old = subprocess.run(
        [os.environ["PEER_PYTHON"], Path(__file__).with_name("old_generate.py")],
        input=json.dumps({"model": str(tmp_path / "mt5"), "inputs": inputs, "options": options}),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    end = rewriter.codec.tokenizer.eos_token_id
    for decoding, theirs in zip(decodings, json.loads(old.stdout), strict=True):
        ours = [[beam.tokens for beam in beams] for beams in rewriter.backbone.generate(inputs, decoding)]
        assert ours == [[beam[: [*beam, end].index(end)] for beam in beams] for beams in theirs], decoding
