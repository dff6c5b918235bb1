"""Run in the old environment: a job on standard input, what transformers 4.35 gives on standard output.

The job names a tokenizer and texts for it. It may also name a classifier, and a sample of texts for that.
"""

import json
import sys

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

job = json.load(sys.stdin)
tokenizer = AutoTokenizer.from_pretrained(job["tokenizer"])
found = {"ids": tokenizer(job["texts"], truncation=True, max_length=512)["input_ids"]}
if "classifier" in job:
    classifier = AutoModelForSequenceClassification.from_pretrained(job["classifier"]).eval()
    batch = tokenizer(job["sample"], padding=True, truncation=True, max_length=512, return_tensors="pt")
    with torch.no_grad():
        found["p_neutral"] = classifier(**batch).logits.softmax(-1)[:, 0].tolist()
json.dump(found, sys.stdout)
