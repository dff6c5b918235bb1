"""From the `kind` in a protocol to a metric's class."""

import importlib
import importlib.util
import sys
import typing
from pathlib import Path
from types import ModuleType

from evaluation.metrics.code import code_digest
from evaluation.metrics.metric import Metric
from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.files import digest
from toolkit.base.settings import Settings

KINDS = {
    "toxicity": "evaluation.metrics.toxicity:Toxicity",
    "similarity": "evaluation.metrics.similarity:Similarity",
    "xcomet": "evaluation.metrics.xcomet_fluency:XCometFluency",
    "chrf": "evaluation.metrics.chrf:ChrF",
    "judge": "evaluation.metrics.judge.metric:Judge",
    "estimated-sta": "evaluation.quick.estimated:EstimatedSta",
    "estimated-sim": "evaluation.quick.estimated:EstimatedSim",
    "estimated-fl": "evaluation.quick.estimated:EstimatedFl",
    "quick-toxicity": "evaluation.quick.metrics:QuickToxicity",
    "quick-fluency": "evaluation.quick.metrics:QuickFluency",
}


def metric_class(kind: str, folder: Path) -> type[Metric]:
    """A built-in kind, `FILE.py:Class` with a path from `folder`, or `module:Class`."""
    place, _, name = KINDS.get(kind, kind).rpartition(":")
    if not place:
        raise unknown("kind of metric", kind, [*KINDS, "FILE.py:Class"])
    try:
        module = _import_file(folder / place) if place.endswith(".py") else importlib.import_module(place)
    except Exception as error:  # a user's module can raise anything
        raise ToolkitError(f"Cannot import the metric {kind} ({type(error).__name__}: {error}).") from error
    found = getattr(module, name, None)
    if not (isinstance(found, type) and issubclass(found, Metric)):
        raise ToolkitError(f"{place} has no class {name} that is a subclass of evaluation.Metric.")
    if missing := sorted(found.__abstractmethods__):
        raise ToolkitError(f"The metric {kind} lacks the method {missing[0]}. Add it.")
    return found


def settings_class(metric: type[Metric]) -> type[Settings]:
    """The class that a metric annotates its `settings` with. Without one, it takes no settings."""
    annotated = typing.get_type_hints(metric)["settings"]
    return annotated if isinstance(annotated, type) and issubclass(annotated, Settings) else Settings


def _import_file(file: Path) -> ModuleType:
    """Import a file as a package, so that `from . import helper` finds the files beside it."""
    name = f"_metric_{digest([file.resolve(), code_digest(file)])}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, file, submodule_search_locations=[str(file.parent)])
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # From the source, because cached bytecode can miss a quick edit.
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module
