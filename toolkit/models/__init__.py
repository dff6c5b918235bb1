"""Loading and running neural models. Everything here imports torch."""
