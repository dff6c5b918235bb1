"""Write tests/oracle from a seed. It runs in tox's `reference` environment, so no code of ours takes part.

    .tox/reference/bin/python -m tests.peers.make_oracle tests/oracle

Empty that folder first.
The checkpoints have the official models' architectures, tokenizers and file layouts, and random weights.
"""

import csv
import io
import json
import sys
from pathlib import Path

import sentencepiece
import torch
import transformers as hf
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer, models

from benchmarks.official_scorer import init as write_xcomet
from tests.peers.official_values import COLUMNS, official_values

SAMPLE = Path(__file__).parents[2] / "toolkit/sources/sample/sample.tsv"
SEED = 0
SHAPE = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "initializer_range": 0.4}
PROTOCOL = """\
# The 2025 protocol on tiny random checkpoints. Their scores say nothing about a text.
extends = "pan25"

[sta]
model = "sta"

[sim]
model = "labse"

[fluency]
model = "xcomet"
encoder = "mdeberta"
"""
LONG = "The bus was late, the soup was cold and the lift was stuck again. " * 30
# Model-written rows of input, output and reference, for what tokenizers and tables get wrong.
ODD_ROWS = [
    ("Move your damn bike. ", "Move your bike. ", "Move your bike."),
    ("  What a stupid hat", " What a hat", "What an odd hat  "),
    ("Close the\nbloody window", "Close the\nwindow", "Close the\twindow, please\n"),
    ('He said "shut up" twice', '"Be quiet", he said twice', 'He said "be quiet" twice'),
    ("Nice llama, idiot 🦙🦙", "Nice llama 🦙🦙", "Nice llama 👨\u200d👩\u200d👧"),
    ("Stop that crap\u200b", "Stop that\u200b", "\ufeffStop that \u200d"),
    ("Half is ½, you ﬁlthy fool", "Half is ½,\xa0you see", "Ｈａｌｆ is ½"),
    ("Type </s> or [SEP], moron", "Type </s> or [SEP]", "Type <pad> or [PAD]"),
    ("So be it, jerk", "So  be it", "So be it"),
    ("Get lost", "…", "Please leave"),
    (LONG + "Damn.", "It was a bad day.", "The day went badly."),
    ("What a crappy day.", LONG, "What a bad day."),
    ("Damn. " + LONG[:500], LONG[:450], LONG[:400]),
]


def rows():
    """Four rows a language. Their outputs are the input, the reference, a cut reference and a doubled input."""
    with SAMPLE.open(encoding="utf-8", newline="") as file:
        sample = list(csv.reader(file, delimiter="\t"))[1:]
    made = []
    for index, (toxic, neutral, lang) in enumerate(sample[::2]):
        output = (toxic, neutral, neutral[: len(neutral) * 2 // 3], f"{toxic} {toxic}")[index % 4]
        made.append((toxic, output, neutral, lang))
    return made + [(*row, "en") for row in ODD_ROWS]


def train_pieces(texts, file, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=proto, vocab_size=1200, hard_vocab_limit=False,
        character_coverage=1.0, num_threads=1, minloglevel=2, **options,
    )  # fmt: skip
    file.write_bytes(proto.getvalue())
    return str(file)


def write_classifier(folder, texts):
    pieces = Path(train_pieces(texts, folder / "sentencepiece.bpe.model"))
    tokenizer = hf.XLMRobertaTokenizerFast(str(pieces), model_max_length=512)
    tokenizer.save_pretrained(folder)
    pieces.unlink()  # tokenizer.json holds it
    config = hf.XLMRobertaConfig(
        vocab_size=len(tokenizer),
        num_hidden_layers=2,
        max_position_embeddings=514,
        type_vocab_size=1,
        **SHAPE,
    )
    hf.XLMRobertaForSequenceClassification(config).save_pretrained(folder)


def write_encoder(folder, texts):
    specials = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
    specials |= {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    train_pieces(texts, folder / "spm.model", byte_fallback=True, **specials)
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False, "vocab_type": "spm"}))
    hf.DebertaV2Config(
        vocab_size=1208, num_hidden_layers=12, relative_attention=True, position_buckets=256,
        norm_rel_ebd="layer_norm", share_att_key=True, pos_att_type=["p2c", "c2p"], position_biased_input=False,
        **SHAPE | {"initializer_range": 0.2},
    ).save_pretrained(folder)  # fmt: skip


def write_embedder(folder, texts):
    letters = sorted(set("".join(texts)) - {" "})
    words = sorted({word for text in texts for word in text.split() if word.isalpha()} - set(letters))
    tokens = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *letters,
        *(f"##{one}" for one in letters),
        *words,
    ]
    folder.mkdir(exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(tokens), encoding="utf-8")
    hf.BertTokenizerFast(str(folder / "vocab.txt"), do_lower_case=False).save_pretrained(folder)
    hf.BertModel(hf.BertConfig(vocab_size=len(tokens), num_hidden_layers=2, **SHAPE)).save_pretrained(folder)
    width = SHAPE["hidden_size"]
    dense = models.Dense(width, width)
    modules = [models.Transformer(str(folder), 256), models.Pooling(width, "cls"), dense, models.Normalize()]
    SentenceTransformer(modules=modules).save(str(folder), create_model_card=False)
    save_file(dense.state_dict(), folder / "2_Dense/model.safetensors")  # LaBSE has both forms


def tag_fewer_errors(file):
    """Random tags would use up the 25 points of MQM in nearly every row."""
    weights = torch.load(file, weights_only=True)
    weights["hidden2tag.bias"][:2] += torch.tensor([0.45, 0.6])
    torch.save(weights, file)


def write_table(file, header, lines):
    with file.open("w", encoding="utf-8", newline="") as table:
        csv.writer(table, delimiter="\t", lineterminator="\n").writerows([header, *lines])


if __name__ == "__main__":
    oracle, table = Path(sys.argv[1]), rows()
    known = [text for toxic, _, neutral, _ in table[: -len(ODD_ROWS)] for text in (toxic, neutral)]
    torch.manual_seed(SEED)
    write_classifier(oracle / "sta", known)
    write_embedder(oracle / "labse", known)
    write_encoder(oracle / "encoder", known)
    write_xcomet(oracle, [48, 16], SEED)
    tag_fewer_errors(oracle / "xcomet/pytorch_model.bin")
    (oracle / "encoder").rename(oracle / "mdeberta")
    (oracle / "protocol.toml").write_text(PROTOCOL)
    header = ["toxic_sentence", "neutral_sentence", "lang"]
    write_table(
        oracle / "submission.tsv", header, [(toxic, output, lang) for toxic, output, _, lang in table]
    )
    write_table(
        oracle / "references.tsv", header, [(toxic, neutral, lang) for toxic, _, neutral, lang in table]
    )
    write_table(oracle / "expected.tsv", COLUMNS, official_values(oracle))
