"""Random checkpoints with the architectures and file layout of the official STA and xCOMET models."""

import os
import shutil
import subprocess
from pathlib import Path

import torch
from safetensors.torch import load_file
from sentencepiece import sentencepiece_model_pb2
from transformers import DebertaV2Config, XLMRobertaConfig, XLMRobertaForSequenceClassification

from evaluation.protocols import LABSE
from toolkit.sources.checkpoints import resolve

OFFICIAL_SCORER = Path(__file__).parent / "official_scorer.py"
PROTOCOL = 'extends = "pan25"\n[sta]\nmodel = "sta"\n[fluency]\nmodel = "xcomet"\nencoder = "encoder"\n'


def official(*arguments: object) -> list[str]:
    """The command that runs the official procedure in the environment that `tox -e peers` makes."""
    return [os.environ["PEER_PYTHON"], str(OFFICIAL_SCORER), *map(str, arguments)]


def shape(width: int, layers: int) -> dict[str, float]:
    tiny = width < 64
    return {
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_hidden_layers": layers,
        "num_attention_heads": 4 if tiny else width // 64,
        "initializer_range": 0.15 if tiny else 0.02,
    }


def configs(*, real_size: bool) -> tuple[XLMRobertaConfig, DebertaV2Config]:
    """Those of the classifier and of xCOMET's encoder."""
    sizes = shape(1024, 24) if real_size else shape(32, 3)
    classifier = XLMRobertaConfig(vocab_size=250_002, max_position_embeddings=514, type_vocab_size=1, **sizes)
    encoder = DebertaV2Config(
        vocab_size=251_000,
        relative_attention=True,
        position_buckets=256,
        norm_rel_ebd="layer_norm",
        share_att_key=True,
        pos_att_type=["p2c", "c2p"],
        position_biased_input=False,
        **shape(768 if real_size else 32, 12),
    )
    return classifier, encoder


def head_sizes(*, real_size: bool) -> tuple[int, int]:
    return (3072, 1024) if real_size else (48, 16)


def build(folder: Path, *, real_size: bool, seed: int = 0) -> Path:
    """Write the models, and return a protocol file that selects them."""
    torch.manual_seed(seed)
    vocabulary = resolve("FacebookAI/xlm-roberta-base", weights=False).path
    classifier, encoder = configs(real_size=real_size)
    XLMRobertaForSequenceClassification(classifier).save_pretrained(folder / "sta")
    for name in ("tokenizer.json", "sentencepiece.bpe.model"):
        shutil.copyfile(vocabulary / name, folder / "sta" / name)

    encoder.save_pretrained(folder / "encoder")
    (folder / "encoder" / "spm.model").write_bytes(
        _with_deberta_specials(vocabulary / "sentencepiece.bpe.model")
    )
    (folder / "encoder" / "tokenizer_config.json").write_text('{"do_lower_case": false, "vocab_type": "spm"}')
    subprocess.run(official("init", folder, *head_sizes(real_size=real_size), seed), check=True)

    # The old sentence-transformers reads its dense layer from a .bin file only.
    shutil.copytree(resolve(LABSE).path, folder / "labse", copy_function=os.symlink)
    dense = folder / "labse" / "2_Dense"
    torch.save(load_file(dense / "model.safetensors"), dense / "pytorch_model.bin")
    (folder / "random.toml").write_text(PROTOCOL)
    return folder / "random.toml"


def _with_deberta_specials(path: Path) -> bytes:
    """XLM-R's vocabulary stands in for mDeBERTa's: both have 250,000 pieces for 100 languages."""
    model = sentencepiece_model_pb2.ModelProto.FromString(path.read_bytes())  # type: ignore[attr-defined]
    for piece, name in zip(model.pieces, ("[PAD]", "[CLS]", "[SEP]", "[UNK]"), strict=False):
        piece.piece, piece.type = name, piece.UNKNOWN if name == "[UNK]" else piece.CONTROL
    model.trainer_spec.unk_id, model.trainer_spec.unk_piece = 3, "[UNK]"
    return bytes(model.SerializeToString())
