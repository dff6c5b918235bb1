"""A Scorer inside other libraries: transformers' Trainer, TRL and evaluate."""

from pathlib import Path

# What to give `evaluate.load`.
EVALUATE_MODULE = str(Path(__file__).with_name("detoxification.py"))
