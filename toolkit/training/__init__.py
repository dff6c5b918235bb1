"""Training data, the leak guard, fine-tuning and its records. `trainer` is the way in to what imports torch."""
