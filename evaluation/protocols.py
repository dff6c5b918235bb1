"""Each year's scoring rules as a named preset, and protocol files that vary one."""

from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from toolkit.base.errors import ToolkitError, unknown
from toolkit.base.files import describe
from toolkit.base.settings import Settings, merge, read_toml

DEFAULT_PROTOCOL = "pan25"
LABSE = "sentence-transformers/LaBSE"

# These stand in a model's place, and need no download.
NGRAMS = "builtin:ngrams"
CHRF = "builtin:chrf"
FLUENCY_ESTIMATE = "builtin:estimate"


class Sta(Settings):
    model: str
    tokenizer: str | None = None  # the model's own


class Sim(Settings):
    model: str = LABSE


class Fluency(Settings):
    model: str
    encoder: str = "microsoft/mdeberta-v3-base"  # xCOMET's tokenizer and configuration


class Protocol(Settings):
    name: str
    description: str
    rules: Literal[2024, 2025]
    sta: Sta
    sim: Sim = Sim()
    fluency: Fluency

    @property
    def models(self) -> list[str]:
        return [self.sta.model, self.sim.model, self.fluency.model]

    @property
    def is_estimate(self) -> bool:
        return self.sta.model == NGRAMS or self.fluency.model == FLUENCY_ESTIMATE


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol(
            name="pan25",
            description="The official 2025 scores: XLM-R toxicity, LaBSE and XCOMET-lite. The default.",
            rules=2025,
            sta=Sta(
                model="textdetox/xlmr-large-toxicity-classifier-v2",
                tokenizer="cardiffnlp/twitter-xlm-roberta-large-2022",
            ),
            fluency=Fluency(model="myyycroft/XCOMET-lite"),
        ),
        Protocol(
            name="pan24",
            description="The official 2024 scores: XLM-R toxicity, LaBSE and chrF.",
            rules=2024,
            sta=Sta(model="textdetox/xlmr-large-toxicity-classifier"),
            fluency=Fluency(model=CHRF),
        ),
        Protocol(
            name="quick",
            description="An estimate of pan25 for laptops: the exact SIM, with light models for STA and FL.",
            rules=2025,
            sta=Sta(model=NGRAMS),
            fluency=Fluency(model=FLUENCY_ESTIMATE),
        ),
    )
}


# The official classifiers, of which one is read with another model's tokenizer.
TOKENIZERS = {protocol.sta.model: protocol.sta.tokenizer for protocol in PROTOCOLS.values()}


def load_protocol(name: str | Path) -> Protocol:
    """A preset by name, or a TOML file that `extends` one and replaces some of its models."""
    if str(name) in PROTOCOLS:
        return PROTOCOLS[str(name)]
    path = Path(name)
    if not path.is_file():
        raise unknown("protocol or protocol file", str(name), PROTOCOLS)
    changes = read_toml(path)
    parent = str(changes.pop("extends", DEFAULT_PROTOCOL))
    if parent not in PROTOCOLS:
        raise unknown(f"`extends` in {path}:", parent, PROTOCOLS)
    for part in changes.values():
        if isinstance(part, dict):
            beside = {key: path.parent.absolute() / str(value) for key, value in part.items()}
            part.update({key: str(folder) for key, folder in beside.items() if folder.is_dir()})
    base: dict[str, Any] = PROTOCOLS[parent].model_dump() | {
        "name": path.stem,
        "description": f"{parent}, with other models.",
    }
    if isinstance(changes.get("sta"), dict) and "model" in changes["sta"]:
        base["sta"]["tokenizer"] = None
    try:
        protocol = Protocol.model_validate(merge(base, changes))
    except ValidationError as error:
        raise ToolkitError(f"{path}: {describe(error)}") from None
    # Only the presets may carry the official names.
    return (
        protocol.model_copy(update={"name": f"{protocol.name}-custom"})
        if protocol.name in PROTOCOLS
        else protocol
    )
