"""Running and training systems."""

from toolkit.runner.combination import combine
from toolkit.runner.rewriting import detox
from toolkit.runner.running import run
from toolkit.runner.training import train

__all__ = ["combine", "detox", "run", "train"]
