"""What a detoxification system is, and loading one from its folder."""

from toolkit.system.contract import Fallback, Origin, System
from toolkit.system.handle import Handle, Need
from toolkit.system.provenance import Provenance

__all__ = ["Fallback", "Handle", "Need", "Origin", "Provenance", "System"]
