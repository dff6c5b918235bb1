"""What a detoxification system is, and loading one from its folder."""

from toolkit.system.contract import Fallback, Need, Origin, Provenance, System

__all__ = ["Fallback", "Need", "Origin", "Provenance", "System"]
