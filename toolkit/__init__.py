"""Run multilingual text detoxification systems. Scoring and ranking are in `evaluation`."""

from toolkit.combination import combine
from toolkit.errors import ToolkitError
from toolkit.loader import load_system
from toolkit.runner import detox, run, train
from toolkit.runtime import Runtime
from toolkit.system import Fallback, Provenance, Settings, System
from toolkit.tables import Table, format_table, read_table
from toolkit.task import LANGUAGES, Row
from toolkit.validation import pack, validate
from toolkit.workers import team

__all__ = [
    "LANGUAGES",
    "Fallback",
    "Provenance",
    "Row",
    "Runtime",
    "Settings",
    "System",
    "Table",
    "ToolkitError",
    "combine",
    "detox",
    "format_table",
    "load_system",
    "pack",
    "read_table",
    "run",
    "team",
    "train",
    "validate",
]
