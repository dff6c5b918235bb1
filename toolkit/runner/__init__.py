"""Running and training systems."""

from toolkit.runner.running import detox, run, train

__all__ = ["detox", "run", "train"]
