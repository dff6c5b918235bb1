"""A protocol is an ordered set of metrics. Presets and users' files have the same form."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError, model_validator

from evaluation.metrics import Metric, ModelPool
from evaluation.metrics.kinds import metric_class, settings_class
from evaluation.metrics.similarity import LABSE
from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.files import describe
from toolkit.base.settings import Settings, read_toml
from toolkit.runtime import Runtime
from toolkit.sources.editions import current_edition

__all__ = ["DEFAULT_PROTOCOL", "LABSE", "NGRAMS", "PROTOCOLS", "TOKENIZERS", "Protocol", "load_protocol"]

DEFAULT_PROTOCOL = "pan25"
NGRAMS = "builtin:ngrams"

# A table that gives a `model` and no `kind` gets the kind that runs that model.
_KINDS_OF_BUILTIN_MODELS = {
    NGRAMS: "quick-toxicity",
    "builtin:chrf": "chrf",
    "builtin:estimate": "quick-fluency",
}
_KINDS_WITHOUT_MODEL = (*_KINDS_OF_BUILTIN_MODELS.values(), "estimated-sta", "estimated-fl")
_KINDS_OF_CHECKPOINTS = {"sta": "toxicity", "sim": "similarity", "fl": "xcomet"}
_COLUMNS_OF_TABLES = {"fluency": "fl"}
_CHECKPOINT_SETTINGS = ("model", "tokenizer", "encoder")
_RESERVED_COLUMNS = ("j", "n", "complete", "row", "key", "lang", "spans", "p_neutral")


class MetricChoice(Settings):
    kind: str
    settings: dict[str, Any] = {}


class Protocol(Settings):
    name: str
    description: str = ""
    rules: Literal[2024, 2025] = 2025
    metrics: dict[str, MetricChoice]  # by column
    factors: tuple[str, ...]  # the columns whose product is J
    folder: Path = Path()  # where the paths in `metrics` start

    @model_validator(mode="after")
    def _has_usable_columns(self) -> Self:
        for column in self.metrics:
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,29}", column) or column in _RESERVED_COLUMNS:
                raise ValueError(
                    f"a metric cannot be named {column!r}. Use up to 30 small letters, digits and _, "
                    f"and none of {', '.join(_RESERVED_COLUMNS)}"
                )
        for factor in self.factors:
            if factor not in self.metrics:
                raise ValueError(str(unknown("metric in `factors`:", factor, self.metrics)))
        if not self.factors:
            raise ValueError("J has no `factors`. List at least one metric there")
        return self

    def build(self, pool: ModelPool) -> dict[str, Metric]:
        """The metrics by column. No model is fetched or loaded yet."""
        metrics: dict[str, Metric] = {}
        for column, choice in self.metrics.items():
            metric = metric_class(choice.kind, self.folder)
            try:
                settings = settings_class(metric).model_validate(choice.settings)
            except ValidationError as error:
                raise ToolkitError(f"The protocol {self.name}, [{column}]: {describe(error)}") from None
            paths = {key: self.folder / value for key, value in settings if isinstance(value, Path)}
            if absent := [path for path in paths.values() if not path.exists()]:
                raise ToolkitError(
                    f"The protocol {self.name}, [{column}]: there is no {absent[0]}. Check the path."
                )
            metrics[column] = metric(settings.model_copy(update=paths), pool, self.rules, metrics)
        return metrics


def load_protocol(name: Protocol | str | Path | None = None) -> Protocol:
    """A preset by its name, or a TOML file that extends one. None gives the current edition's."""
    if isinstance(name, Protocol):
        return name
    name = name or current_edition().protocol
    if str(name) in PROTOCOLS:
        return PROTOCOLS[str(name)]
    file = Path(name).expanduser()
    if not file.is_file():
        raise unknown("protocol or protocol file", str(name), PROTOCOLS)
    written = read_toml(file)
    parent = str(written.pop("extends", DEFAULT_PROTOCOL))
    if parent not in PROTOCOLS:
        raise unknown(f"`extends` in {file}:", parent, PROTOCOLS)
    protocol = _read(file, written, PROTOCOLS[parent])
    protocol.build(ModelPool(Runtime()))  # so that a mistyped kind or setting shows now
    if protocol.name in PROTOCOLS:  # only the presets may carry the official names
        return protocol.model_copy(update={"name": f"{protocol.name}-custom"})
    return protocol


def _read(file: Path, written: dict[str, Any], parent: Protocol | None = None) -> Protocol:
    """Each table is a metric, and `name = false` removes one of the parent's."""
    folder = file.parent.absolute()
    metrics = dict(parent.metrics) if parent else {}
    fields: dict[str, Any] = {"name": file.stem}
    if parent:
        fields |= {"description": f"A variant of {parent.name}.", "rules": parent.rules}
    for key, value in written.items():
        column = _COLUMNS_OF_TABLES.get(key, key)
        if isinstance(value, dict):
            metrics[column] = _choose(file, column, _with_local_models(value, folder), metrics.get(column))
        elif value is False and column in metrics:
            del metrics[column]
        else:
            fields[key] = value
    fields.setdefault("factors", [column for column in metrics if not parent or column in parent.factors])
    try:
        return Protocol.model_validate(fields | {"metrics": metrics, "folder": folder})
    except ValidationError as error:
        raise ToolkitError(f"{file}: {describe(error)}") from None


def _choose(file: Path, column: str, table: dict[str, Any], inherited: MetricChoice | None) -> MetricChoice:
    """A table of the inherited kind changes its settings. One of another kind replaces it."""
    settings = dict(table)
    kind = settings.pop("kind", None)
    if not kind and str(settings.get("model")) in _KINDS_OF_BUILTIN_MODELS:
        kind = _KINDS_OF_BUILTIN_MODELS[settings.pop("model")]
        settings.pop("encoder", None)
    elif not kind and inherited:
        takes_no_model = inherited.kind in _KINDS_WITHOUT_MODEL
        kind = _KINDS_OF_CHECKPOINTS[column] if "model" in settings and takes_no_model else inherited.kind
    if not kind:
        raise ToolkitError(f'{file}: [{column}] is a new metric, so give its `kind`, such as "mine.py:Mine".')
    if inherited and inherited.kind == kind:
        kept = dict(inherited.settings)
        if "model" in settings:
            kept.pop("tokenizer", None)  # it belonged to the model that is replaced
        settings = kept | settings
    return MetricChoice(kind=str(kind), settings=settings)


def _with_local_models(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A model's name means a folder beside the protocol file if there is one, and otherwise a Hub id."""
    beside = {key: folder / str(table[key]) for key in _CHECKPOINT_SETTINGS if table.get(key)}
    return table | {key: str(path) for key, path in beside.items() if path.is_dir()}


def _presets() -> dict[str, Protocol]:
    files = {file.stem: file for file in sorted(Path(__file__).with_name("presets").glob("[a-z]*.toml"))}
    names = dict.fromkeys([DEFAULT_PROTOCOL, *files])
    return {name: _read(files[name], read_toml(files[name])) for name in names}


PROTOCOLS = _presets()

# The official classifiers, of which one is read with another model's tokenizer.
TOKENIZERS = {
    choice.settings["model"]: choice.settings.get("tokenizer")
    for protocol in PROTOCOLS.values()
    for choice in protocol.metrics.values()
    if choice.kind == "toxicity"
}
