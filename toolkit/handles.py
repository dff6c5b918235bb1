"""The kinds of model that a system can declare, as in `rewriter = Generator("model", trained_as="rewriter")`.

`evaluation.reranker.Reranker` is one more. For another kind, subclass `Model` and write `load`.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from toolkit.generation.settings import Decoding
from toolkit.generation.text import Codec, UntranslatableError
from toolkit.sources.records import MODEL_RECORD, ModelRecord
from toolkit.system import Fallback, Handle, Need, Provenance
from toolkit.task.languages import language
from toolkit.task.rows import Row
from toolkit.training import record

if TYPE_CHECKING:
    from toolkit.generation.chat import Chat, Messages, Reply
    from toolkit.generation.rewriter import Rewriter
    from toolkit.models import encoders
    from toolkit.training.preparation import Kind

Loaded = TypeVar("Loaded")


class Model(Handle[Loaded]):
    """The checkpoint that a setting names, or what `toolkit train` has made in its place.

    `setting` names the model. It is not in use while that is empty and nothing is trained.
    `trained_as` is the model's folder within the system's `trained_dir`.
    `base` is the setting that names the model to train from, if that is another than `setting`.
    `training` is the setting that holds its `Training`. A setting `stage`, if there is one, can choose one model.
    `shipped` is a trained folder that comes with the system, and serves until the user has trained.
    `must_train` marks the results as untuned until then.
    """

    kind: ClassVar["Kind"]  # for `fine_tune`

    def __init__(
        self,
        setting: str = "model",
        *,
        trained_as: str = "",
        base: str = "",
        training: str = "training",
        shipped: Path | None = None,
        must_train: bool = False,
        when: Callable[[Any], object] | None = None,
    ) -> None:
        super().__init__(when=when)
        self.setting = setting
        self.trained_as = trained_as
        self.base = base or setting
        self.training = training
        self.shipped = shipped
        self.must_train = must_train

    @cached_property
    def trained(self) -> record.Trained | None:
        """The folder and record of the model to run, if a training made it."""
        system = self.system
        if not self.trained_as or not getattr(system.settings, "use_trained", True):
            return record.local_model(self.chosen)
        if found := record.trained_model(system, self.trained_as, self.setting):
            return found
        if self.shipped:
            folder = self.shipped / self.trained_as
            default = record.Trained(folder, ModelRecord.read(folder / MODEL_RECORD))
            if not self.is_overridden or record.started_from(default.record, self.chosen):
                return default
        return None

    @property
    def chosen(self) -> str:
        return str(getattr(self.system.settings, self.setting))

    @property
    def is_overridden(self) -> bool:
        return self.setting in self.system.origin.overrides

    @property
    def source(self) -> str | Path:
        """The name or folder to load."""
        return self.trained.folder if self.trained else self.chosen

    @property
    def settings(self) -> Any:
        """The system's settings, with those that the model was trained under, unless the user set others."""
        return record.as_trained(self.system, self.trained if self.trained_as else None)

    @property
    def in_use(self) -> bool:
        return super().in_use and bool(self.source)

    @property
    def is_to_be_trained(self) -> bool:
        """Whether `toolkit train` with the present settings trains this model."""
        stage = getattr(self.system.settings, "stage", "all")
        return bool(self.trained_as) and stage in ("all", self.trained_as)

    def checkpoints(self) -> list[Need]:
        return [Need(self.source)]

    def training_needs(self) -> list[Need]:
        if not self.is_to_be_trained:
            return []
        settings = self.system.settings
        return [Need(getattr(settings, self.base), training=getattr(settings, self.training, None))]

    def provenance(self) -> Provenance:
        if self.trained:
            own = self.trained.record
            return Provenance(trained_on=record.trained_on([own]), ranked_by=own.ranked_by)
        # Where training starts from another model, a user who names this one wants it as it is.
        wanted_as_it_is = self.is_overridden and self.base != self.setting
        trainable = getattr(self.system.settings, "stage", "all") != "none"
        return Provenance(untuned=self.must_train and trainable and not wanted_as_it_is)

    def has_seen(self, rows: Sequence[Row]) -> Sequence[bool]:
        return record.seen_by([self.trained.record] if self.trained else [], rows)

    def fine_tune(
        self,
        train: Sequence[Any],
        validation: Sequence[Any],
        *,
        base: record.Trained | None = None,
        part: str = "",
        changes: Mapping[str, Any] = {},
        **details: Any,
    ) -> ModelRecord:
        """Call `trainer.fine_tune` with this model's base, folder and settings, unless others are given."""
        from toolkit.models.loading import free_memory
        from toolkit.training.trainer import fine_tune

        settings = self.system.settings
        start = base or getattr(settings, self.base)
        training = getattr(settings, self.training).model_copy(update=changes)
        out = self.system.trained_dir / (part or self.trained_as)
        free_memory()
        return fine_tune(start, self.kind, train, validation, training, out, self.runtime, **details)

    def forget(self) -> None:
        super().forget()
        vars(self).pop("trained", None)


class _Decoder(Model[Loaded]):
    """A model that writes text, in the way that the setting named by `decoding` says."""

    def __init__(self, setting: str = "model", *, decoding: str = "decoding", **options: Any) -> None:
        super().__init__(setting, **options)
        self.decoding_setting = decoding

    @property
    def decoding(self) -> Decoding:
        return getattr(self.system.settings, self.decoding_setting, None) or Decoding()

    @property
    def chunk_size(self) -> int:
        """Fewer rows where each has many beams or samples."""
        if self.runtime.torch_device.type == "cpu":
            return 64 if self.decoding.width > 16 else 128
        return 128 if self.decoding.width > 16 else 1024


class Generator(_Decoder["Rewriter"]):
    """An encoder-decoder, such as mT0, BART or NLLB."""

    kind = "seq2seq"

    def load(self) -> "Rewriter":
        from toolkit.generation.rewriter import Rewriter

        return Rewriter(self.source, self.runtime)

    def rewrite(self, texts: Sequence[str], prefix: str | Sequence[str] = "") -> list[list[str]]:
        """Each text's candidates, best first. Where the model gives none, the text stands in, as a `Kept`."""
        return self.loaded.rewrite(texts, self.decoding, prefix=prefix) if texts else []

    def codec(self) -> Codec:
        """For making training examples: it tokenises as a run of the base model does."""
        from toolkit.models.loading import load_tokenizer

        return Codec(load_tokenizer(getattr(self.system.settings, self.base), self.runtime))


def missing_language(codec: Codec, lang: str) -> Fallback | None:
    """The fallback for the rows of a language that an NLLB model lacks."""
    try:
        codec.language_id(lang)
    except UntranslatableError:
        return Fallback(f"the NLLB model has no {language(lang).name} ({lang})")
    return None


class Translator(Generator):
    """An NLLB model that takes rows into English and back. English rows never reach it."""

    def run_needs(self, languages: Sequence[str]) -> list[Need]:
        return self.checkpoints() if set(languages) - {"en"} else []

    def to_english(self, rows: Sequence[Row]) -> list[Row]:
        """A row's text is empty where it could not be translated, and a `Fallback` if its language is why."""
        texts = self._translate(rows, lambda lang: (lang, "en"))
        return [Row(text, "en") for text in texts]

    def from_english(self, texts: Sequence[str], languages: Sequence[str]) -> list[str]:
        rows = [Row(text, lang) for text, lang in zip(texts, languages, strict=True)]
        return self._translate(rows, lambda lang: ("en", lang))

    def _translate(self, rows: Sequence[Row], direction: Callable[[str], tuple[str, str]]) -> list[str]:
        texts = [row.text for row in rows]
        for lang in sorted({row.lang for row in rows} - {"en"}):
            own = [index for index, row in enumerate(rows) if row.text and row.lang == lang]
            if (refusal := missing_language(self.loaded.codec, lang)) is not None:
                found: list[str] = [refusal] * len(own)
            else:
                found = self.loaded.translate([texts[i] for i in own], self.decoding, *direction(lang))
            for index, text in zip(own, found, strict=True):
                texts[index] = text
        return texts


class ChatModel(_Decoder["Chat"]):
    """A causal model that runs in this process."""

    kind = "causal"

    def load(self) -> "Chat":
        from toolkit.generation.chat import Chat

        return Chat(self.source, self.runtime)

    def complete(self, prompts: "Sequence[str | Messages]") -> "list[list[Reply]]":
        """The replies to each prompt, best first."""
        return self.loaded.complete(prompts, self.decoding)


class Classifier(Model["encoders.ToxicityClassifier"]):
    """A toxicity classifier that judges the system's own outputs, so a public one is named in `ranked_by`.

    `tokenizer` is the setting that names the default model's tokenizer, if it has none of its own.
    """

    kind = "classifier"

    def __init__(self, setting: str, *, tokenizer: str = "", **options: Any) -> None:
        super().__init__(setting, **options)
        self.tokenizer_setting = tokenizer

    @property
    def tokenizer(self) -> str | None:
        setting = self.tokenizer_setting
        is_another_model = self.is_overridden and setting not in self.system.origin.overrides
        if not setting or self.trained or is_another_model:
            return None
        return str(getattr(self.system.settings, setting))

    def checkpoints(self) -> list[Need]:
        tokenizer = [Need(self.tokenizer, weights=False)] if self.tokenizer else []
        return [Need(self.source), *tokenizer]

    def provenance(self) -> Provenance:
        provenance = super().provenance()
        return provenance if self.trained else provenance.model_copy(update={"ranked_by": [self.chosen]})

    def load(self) -> "encoders.ToxicityClassifier":
        from toolkit.models import encoders

        return encoders.ToxicityClassifier(self.source, self.runtime, self.tokenizer)

    def toxicity(self, texts: Sequence[str]) -> list[float]:
        """The probability that each text is toxic."""
        return list((1 - self.loaded.neutrality(texts)).tolist())
