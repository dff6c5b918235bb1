"""The four stages of training in order, and the checks that would otherwise fail hours in."""

from toolkit import System, ToolkitError
from toolkit.runner.preflight import check_pairs
from toolkit.sources.checkpoints import resolve
from toolkit.system import Need

from .corpus import load_corpus
from .settings import TatoxaSettings


def run_stages(system: System) -> None:
    from toolkit.models.loading import free_memory

    from .ensemble import train_ensemble
    from .translation import adapt, filter_pairs, translate

    for need in training_needs(system):
        resolve(str(need.name))  # fetched now, not in a day
    stages = {"adapt": adapt, "translate": translate, "filter": filter_pairs, "adapters": train_ensemble}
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
        check_pairs(settings.pair_sources, [settings.source], settings.all_of_dev)
        needs.append(Need(settings.translator))
    if settings.stage in ("all", "filter"):
        needs.append(Need(settings.ranking.embedder))
    if settings.stage in ("all", "adapters"):
        if settings.native:
            check_pairs(settings.native, [settings.target], settings.all_of_dev)
        needs.append(Need(settings.model, training=settings.training))
    return needs
