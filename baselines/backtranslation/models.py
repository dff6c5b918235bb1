"""The models of a route are too large to stay in memory together."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from toolkit.system import Handle, Need

if TYPE_CHECKING:
    from toolkit.generation.chat import Chat
    from toolkit.generation.rewriter import Rewriter


class OneAtATime(Handle[dict[tuple[type, str], Any]]):
    """Loading a model unloads the one before. `names` takes the system and a language, and lists its models."""

    chunk_size = 2048  # each chunk loads every model anew

    def __init__(self, names: Callable[[Any, str], list[str]]) -> None:
        super().__init__()
        self.names = names

    def rewriter(self, name: str) -> "Rewriter":
        from toolkit.generation.rewriter import Rewriter

        return self._only(Rewriter, name)

    def chat(self, name: str) -> "Chat":
        from toolkit.generation.chat import Chat

        return self._only(Chat, name)

    def run_needs(self, languages: Sequence[str]) -> list[Need]:
        return [Need(name) for lang in languages for name in self.names(self.system, lang)]

    def checkpoints(self) -> list[Need]:
        return []

    def load(self) -> dict[tuple[type, str], Any]:
        return {}

    def take_from(self, other: "OneAtATime") -> None:
        """The first chunk would replace the other's model at once."""

    def _only(self, kind: type, name: str) -> Any:
        from toolkit.models.loading import free_memory

        if (kind, name) not in self.loaded:
            self.loaded.clear()
            free_memory()
            self.loaded[kind, name] = kind(name, self.runtime)
        return self.loaded[kind, name]
