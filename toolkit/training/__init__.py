"""Training data, the leak guard, fine-tuning and its records. Only `trainer` imports torch."""
