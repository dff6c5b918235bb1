"""The four stages of training in order, after the checks that would otherwise fail hours in."""

from toolkit import System, ToolkitError
from toolkit.checkpoints import resolve
from toolkit.models.loading import free_memory

from .corpus import load_corpus
from .ensemble import native_pairs, train_ensemble
from .settings import TatoxaSettings
from .translation import adapt, filter_pairs, source_pairs, translate

STAGES = {"adapt": adapt, "translate": translate, "filter": filter_pairs, "adapters": train_ensemble}


def run_stages(system: System) -> None:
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
    if settings.stage == "all":
        if settings.corpus != ["none"]:
            load_corpus(settings)
        source_pairs(system, settings.source, settings.max_pairs)
        native_pairs(system)
        for model in (settings.translator, settings.ranking.embedder, settings.model):
            resolve(model)
    for name, stage in STAGES.items():
        if settings.stage in ("all", name):
            stage(system)
            free_memory()
