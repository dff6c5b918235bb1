"""Training data, the leak guard, fine-tuning and its records. Only `trainer` and `loop` import torch."""
