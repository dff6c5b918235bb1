"""Run in the old environment: a job on standard input, the sequences of transformers 4.35 on standard output."""

import json
import sys

import torch
from transformers import MT5ForConditionalGeneration

job = json.load(sys.stdin)
# transformers 5 writes that the head is tied, whether it is or not.
model = MT5ForConditionalGeneration.from_pretrained(job["model"], tie_word_embeddings=False).eval()
found = [
    [model.generate(torch.tensor([ids]), **options)[:, 1:].tolist() for ids in job["inputs"]]
    for options in job["options"]
]
json.dump(found, sys.stdout)
