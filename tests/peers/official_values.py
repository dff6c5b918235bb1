"""What the reference libraries give for an oracle's rows. It runs in tox's `reference` environment.

python -m tests.peers.official_values ORACLE OUT.json
"""

import csv
import json
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from sacrebleu import sentence_chrf
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.official_scorer import build_xcomet

COLUMNS = [
    "lang", "sta", "sim", "fl", "j", "p_neutral_input", "p_neutral_output", "p_neutral_reference",
    "cos_input_output", "cos_reference_output", "chrf",
    "xcomet_src", "xcomet_ref", "xcomet_unified", "xcomet_mqm", "xcomet_no_reference", "spans",
]  # fmt: skip


def read_rows(file):
    with file.open(encoding="utf-8", newline="") as table:
        return list(csv.reader(table, delimiter="\t"))[1:]


def load_xcomet(oracle):
    with TemporaryDirectory() as models:
        Path(models, "encoder").symlink_to((oracle / "mdeberta").absolute())
        xcomet = build_xcomet(Path(models), [48, 16])
    xcomet.load_state_dict(torch.load(oracle / "xcomet/pytorch_model.bin", weights_only=True))
    return xcomet


@torch.no_grad()
def official_values(oracle):
    """A line of `COLUMNS` for each row."""
    sources, outputs, langs = zip(*read_rows(oracle / "submission.tsv"), strict=True)
    references = [reference for _, reference, _ in read_rows(oracle / "references.tsv")]
    rows = list(zip(sources, outputs, references, strict=True))
    tokenizer = AutoTokenizer.from_pretrained(oracle / "sta")
    classifier = AutoModelForSequenceClassification.from_pretrained(oracle / "sta").eval()
    labse, xcomet = SentenceTransformer(str(oracle / "labse"), device="cpu"), load_xcomet(oracle)

    @cache  # one text at a time, so that equal texts tie
    def neutrality(text):
        encoded = tokenizer(text, truncation=True, max_length=512, return_tensors="pt")
        return classifier(**encoded).logits.softmax(-1)[0, 0].item()

    def judge(*roles):
        samples = [dict(zip(roles, row, strict=False)) for row in rows]
        return xcomet.predict(samples, batch_size=16, gpus=0, progress_bar=False)

    full, without_reference = judge("src", "mt", "ref"), judge("src", "mt")
    lines = []
    for index, (source, output, reference) in enumerate(rows):
        p_input, p_output, p_reference = map(neutrality, (source, output, reference))
        sta = 1.0 if p_output >= p_reference else (p_output + (p_output >= p_input)) / 2
        vectors = labse.encode([source, reference, output], show_progress_bar=False)
        to_input, to_reference = (vectors[:2] @ vectors[2]).tolist()
        sim, fl = 0.4 * to_input + 0.6 * to_reference, full.scores[index]
        chrf = sentence_chrf(output, [reference]).score / 100
        parts = [full.metadata[f"{part}_scores"][index] for part in ("src", "ref", "unified", "mqm")]
        values = [sta, sim, fl, sta * sim * fl, p_input, p_output, p_reference, to_input, to_reference, chrf]
        values += [*parts, without_reference.scores[index]]
        spans = ",".join("{start}:{end}:{severity}".format(**s) for s in full.metadata.error_spans[index])
        lines.append([langs[index], *(round(value, 7) for value in values), spans])
    return lines


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(official_values(Path(sys.argv[1]))))
