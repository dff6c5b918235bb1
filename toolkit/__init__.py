"""Run multilingual text detoxification systems. Scoring and ranking are in `evaluation`."""

from toolkit.base.errors import ToolkitError
from toolkit.base.privacy import Public, Secret
from toolkit.base.settings import Settings
from toolkit.results.packing import pack
from toolkit.results.validation import validate
from toolkit.runner import combine, detox, run, train
from toolkit.runtime import Runtime
from toolkit.sources.editions import load_edition, use_edition
from toolkit.system import Fallback, Provenance, System
from toolkit.system.inputs import all_inputs_toxic
from toolkit.system.loader import load_system
from toolkit.tables import Table, format_table, read_table
from toolkit.task.languages import LANGUAGES
from toolkit.task.rows import Row
from toolkit.workers import team

__all__ = [
    "LANGUAGES",
    "Fallback",
    "Provenance",
    "Public",
    "Row",
    "Runtime",
    "Secret",
    "Settings",
    "System",
    "Table",
    "ToolkitError",
    "all_inputs_toxic",
    "combine",
    "detox",
    "format_table",
    "load_edition",
    "load_system",
    "pack",
    "read_table",
    "run",
    "team",
    "train",
    "use_edition",
    "validate",
]
