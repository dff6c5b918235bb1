"""Decoding for every system. `settings` and `text` are free of torch; `rewriter` and `chat` load models."""
