"""The four stages of training in order, and the checks that would otherwise fail hours in."""

from collections.abc import Callable, Mapping, Sequence

from toolkit import System, ToolkitError
from toolkit.base.console import silenced
from toolkit.generation.text import Codec
from toolkit.handles import missing_language
from toolkit.sources.checkpoints import resolve
from toolkit.system import Need
from toolkit.task.languages import language
from toolkit.training.pairs import load_pairs

from .corpus import load_corpus
from .settings import TatoxaSettings


def run_stages(system: System, stages: Mapping[str, Callable[[System], None]]) -> None:
    from toolkit.models.loading import free_memory

    needs = training_needs(system)
    if system.settings.stage in ("all", "adapt", "translate"):
        _check_translator(system)
    for need in needs:
        resolve(str(need.name))  # fetched now, not in a day
    for name, stage in stages.items():
        if system.settings.stage in ("all", name):
            stage(system)
            free_memory()


def training_needs(system: System) -> list[Need]:
    settings: TatoxaSettings = system.settings
    if settings.source == settings.target:
        raise ToolkitError(f"Source and target are both {settings.target}. Set one to another language.")
    if settings.target not in system.languages:
        raise ToolkitError(
            f"{system.trained_dir} holds adapters for {', '.join(system.languages)}. Set target to that, "
            f"or train {settings.target} in another folder."
        )
    if settings.corpus == ["none"] and "hin" in (settings.source, settings.target):
        raise ToolkitError("NLLB knows no Hinglish until it is adapted. Set corpus to aligned sentences.")
    needs = []
    if settings.stage in ("all", "adapt") and settings.corpus != ["none"]:
        load_corpus(settings)
        needs.append(Need(settings.translator, training=settings.translator_training))
    if settings.stage in ("all", "translate"):
        _check_pairs(system, settings.pair_sources, settings.source)
        needs.append(Need(settings.translator))
    if settings.stage in ("all", "filter"):
        needs.append(Need(settings.ranking.embedder))
    if settings.stage in ("all", "adapters"):
        if settings.native:
            _check_pairs(system, settings.native, settings.target)
        needs.append(Need(settings.model, training=settings.training))
    return needs


def _check_pairs(system: System, sources: Sequence[str], lang: str) -> None:
    with silenced():  # training itself reports on them
        load_pairs(sources, [lang], all_of_dev=system.settings.all_of_dev)


def _check_translator(system: System) -> None:
    """Only its tokenizer can tell which languages an NLLB model has."""
    from toolkit.models.loading import load_tokenizer

    settings: TatoxaSettings = system.settings
    codec = Codec(load_tokenizer(settings.translator, system.runtime))
    for lang in (settings.source, settings.target):
        if lang != "hin" and missing_language(codec, lang) is not None:
            raise ToolkitError(
                f"{settings.translator} has no {language(lang).name} ({lang}). Set translator to a model that has it."
            )
