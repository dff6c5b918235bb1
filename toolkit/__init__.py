"""Run multilingual text detoxification systems. Scoring and ranking are in `evaluation`."""

from toolkit.errors import ToolkitError
from toolkit.loader import load_system
from toolkit.runtime import Runtime
from toolkit.system import Fallback, Provenance, Settings, System
from toolkit.task import LANGUAGES, Row

__all__ = [
    "LANGUAGES",
    "Fallback",
    "Provenance",
    "Row",
    "Runtime",
    "Settings",
    "System",
    "ToolkitError",
    "load_system",
]
