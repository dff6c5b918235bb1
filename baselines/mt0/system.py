from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from toolkit import Fallback, Row, Settings, System, load_system
from toolkit.generation.settings import Decoding
from toolkit.generation.text import Kept

if TYPE_CHECKING:
    from toolkit.generation.rewriter import Rewriter


class MT0Settings(Settings):
    model: str
    decoding: Decoding
    prefixes: dict[str, str]
    prompt_lang: str
    then_delete: bool

    @model_validator(mode="after")
    def _has_prefix(self) -> Self:
        if self.prompt_lang not in ("native", *self.prefixes):
            raise ValueError(f"prompt_lang must be native, or one of {', '.join(self.prefixes)}")
        return self


class MT0(System):
    settings: MT0Settings

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        settings = self.settings
        langs = [row.lang if settings.prompt_lang == "native" else settings.prompt_lang for row in rows]
        candidates = self.rewriter.rewrite(
            [row.text for row in rows], settings.decoding, prefix=[settings.prefixes[lang] for lang in langs]
        )
        outputs = [best for best, *_ in candidates]
        if settings.then_delete:
            return self.delete.submit([Row(text, row.lang) for text, row in zip(outputs, rows, strict=True)])
        return [Fallback("empty or cut-off rewrite") if isinstance(text, Kept) else text for text in outputs]

    @property
    def chunk_size(self) -> int:
        return 128 if self.runtime.torch_device.type == "cpu" else 1024

    @cached_property
    def rewriter(self) -> "Rewriter":
        from toolkit.generation.rewriter import Rewriter

        return Rewriter(self.settings.model, self.runtime)

    @cached_property
    def delete(self) -> System:
        return load_system("delete", runtime=self.runtime)
