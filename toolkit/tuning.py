"""Tuning a system's one generative model: on pairs, and then on preferences between its own candidates."""

import json
from abc import abstractmethod
from collections.abc import Collection, Iterable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from toolkit.base.console import note, silenced
from toolkit.base.errors import ToolkitError
from toolkit.base.files import digest, write_atomic
from toolkit.base.settings import Settings
from toolkit.generation.settings import Decoding
from toolkit.generation.text import Kept, PartlyKept
from toolkit.handles import Model
from toolkit.sources.checkpoints import resolve
from toolkit.sources.records import DataRecord, ModelRecord
from toolkit.system import Need, System
from toolkit.task.rows import Pair, Row, why_unusable
from toolkit.training import record
from toolkit.training.data import languages_in, toxic_texts, training_pairs
from toolkit.training.memo import Memo
from toolkit.training.pairs import drop_too_long, hold_back
from toolkit.training.settings import Names, PairTraining, Share

Example = dict[str, list[int]]

_DIVERSE_BEAMS = {"beams": 5, "groups": 5, "diversity_penalty": 2.5}


class Preferences(Settings):
    """The defaults follow the training of the mT0 baseline."""

    texts: Names = Field(default=[])  # toxic sentences; by default, the toxic side of `pairs`
    max_texts: NonNegativeInt = 0  # from each source; 0 is all
    decoding: Decoding = Field(default={}, validate_default=True)
    protocol: str = ""  # ranks the candidates, without references; by default, the edition's
    rejected: PositiveInt = 4  # each sentence's best candidate is set against so many of its worst
    beta: PositiveFloat = 0.1  # the weight of the preference in the loss
    # These replace the same settings of `training`.
    epochs: PositiveFloat = 3.0
    learning_rate: PositiveFloat = 2e-5
    warmup: Share = 0.05

    @field_validator("decoding", mode="before")
    @classmethod
    def _several_candidates(cls, given: Any) -> Any:
        """Five diverse beams, unless `beams` or `samples` is given. Every beam is a candidate."""
        if not isinstance(given, dict):
            return given
        decoding = given if given.keys() & {"beams", "samples"} else _DIVERSE_BEAMS | given
        return decoding if decoding.get("samples") else {"n_best": decoding.get("beams")} | decoding

    @field_validator("decoding")
    @classmethod
    def _at_least_two(cls, decoding: Decoding) -> Decoding:
        if decoding.kept < 2:
            raise ValueError("a preference needs two candidates: raise beams, samples or n_best")
        return decoding


class TunableSettings(PairTraining):
    model: str
    decoding: Decoding
    use_trained: bool = True  # False runs `model` as it is, whatever was trained
    stage: Literal["pairs", "preferences", "all"] = "pairs"
    preferences: Preferences = Preferences()


class CandidateJudge(Protocol):
    """What ranks the candidates. `evaluation.reranker.ProtocolJudge` is one."""

    def checkpoints(self) -> list[Need]: ...

    def model_names(self) -> list[str]: ...

    def score(self, rows: Sequence[Row], outputs: Sequence[str]) -> Sequence[float]: ...

    def forget(self) -> None: ...


class Preference(NamedTuple):
    text: str
    chosen: str
    rejected: str
    lang: str


class Tunable(System):
    """A system that `toolkit train` tunes in the stages that its setting `stage` names.

    Its `candidates` must be the model's own, in the way that the setting `decoding` says, before any ranking.
    """

    settings: Any  # extends TunableSettings
    model: Model
    judge: CandidateJudge
    usage: ClassVar[set[str]]  # the settings that a run must repeat, such as the prompt

    @abstractmethod
    def examples(self, pairs: Sequence[Pair]) -> list[Example]:
        """The ids with which the model is asked for each toxic text, and taught the neutral one."""

    def train(self) -> None:
        if self.settings.stage != "preferences":
            self._tune_on_pairs()
        if self.settings.stage != "pairs":
            self._tune_on_preferences()

    def needs(self, languages: Collection[str], training: bool) -> Iterable[Need]:
        if not training:
            self._check_stage_is_trained()
            return super().needs(languages, training)
        settings, helpers = self.settings, super().needs(languages, training)
        with silenced():  # training itself reports on the data
            if settings.stage != "preferences":
                training_pairs(self)
            if settings.stage != "pairs":
                self._toxic_texts()
        start = self._tuned_on_pairs() if settings.stage == "preferences" else None
        model = Need(start.folder if start else settings.model, training=settings.training)
        judges = self.judge.checkpoints() if settings.stage != "pairs" else []
        return [model, *(need for need in helpers if not need.training), *judges]

    def _check_stage_is_trained(self) -> None:
        """A run that asks for the second stage must not silently get the first."""
        stage, trained = self.origin.overrides.get("stage", "pairs"), self.model.trained
        if stage != "pairs" and not (trained and trained.record.ranked_by):
            raise ToolkitError(
                f"{self.origin.name} has not been tuned on preferences. Train it with --set stage={stage} first."
            )

    def _tune_on_pairs(self) -> None:
        settings, plain = self.settings, self._untrained()
        pairs, sources = training_pairs(self)
        train, validation = (
            drop_too_long(plain.examples(part), settings.training.max_tokens)
            for part in hold_back(pairs, settings.validation, self.runtime.seed)
        )
        usage = plain.model.settings.model_dump(include=self.usage)
        plain.forget_models()
        part, inputs = self.model.trained_as, [pair.toxic for pair in pairs]
        self.model.fine_tune(train, validation, data=sources, inputs=inputs, usage=usage)
        # What was tuned on preferences stays in use for as long as the model that it started from is unchanged.
        further = ModelRecord.find(self.trained_dir / record.after_preferences(part))
        if further and record.started_from(further, str(self.trained_dir / part)):
            part, sources = record.after_preferences(part), further.data
        record.finish(self, [part], languages_in(sources))

    def _tune_on_preferences(self) -> None:
        settings, stage = self.settings, self.settings.preferences
        start = self._tuned_on_pairs() or record.local_model(settings.model)
        name = str(start.folder) if start else settings.model
        note(f"Tuning on preferences, starting from {name}.")
        proposer = self._untrained(model=name, decoding=stage.decoding)
        rows, sources = self._toxic_texts()
        preferences = self._rank(rows, self._candidates(proposer, rows))
        lines = (json.dumps(preference._asdict(), ensure_ascii=False) + "\n" for preference in preferences)
        write_atomic(self.trained_dir / "data" / "preferences.jsonl", "".join(lines))
        train, validation = (
            drop_too_long(proposer._preference_examples(part), settings.training.max_tokens)
            for part in hold_back(preferences, settings.validation, self.runtime.seed)
        )
        usage = proposer.model.settings.model_dump(include=self.usage)
        proposer.forget_models()
        part = record.after_preferences(self.model.trained_as)
        tuned = self.model.fine_tune(
            train,
            validation,
            base=start,
            part=part,
            changes=stage.model_dump(include={"epochs", "learning_rate", "warmup"}),
            data=sources,
            inputs=[row.text for row in rows],
            usage=usage,
            orpo_beta=stage.beta,
            ranked_by=self.judge.model_names(),
        )
        record.finish(self, [part], languages_in(tuned.data))

    def _candidates(self, proposer: Self, rows: Sequence[Row]) -> list[list[str]]:
        """Each row's distinct, whole rewrites. They are kept on disk, since making them can take hours."""

        def propose(items: list[list[str]]) -> list[list[str]]:
            pools = proposer.candidates([Row(*item) for item in items])
            return [[text for text in dict.fromkeys(pool) if _is_rewrite(text)] for pool in pools]

        asked = proposer.model.settings.model_dump(exclude={"preferences", "training", "stage", "model"})
        how = [resolve(proposer.model.source).revision, asked, self.runtime.seed, self.runtime.precision]
        memo = Memo(self.trained_dir / "data" / f".candidates-{digest(how)}.jsonl")
        pools = memo.answers_in_chunks(
            "Making candidates", list(map(list, rows)), propose, proposer.chunk_size
        )
        proposer.forget_models()
        return pools

    def _rank(self, rows: Sequence[Row], pools: Sequence[Sequence[str]]) -> list[Preference]:
        repeated = [row for row, pool in zip(rows, pools, strict=True) for _ in pool]
        outputs = [text for pool in pools for text in pool]
        found = self.judge.score(repeated, outputs) if outputs else []
        scores = dict(zip(zip(repeated, outputs, strict=True), found, strict=True))
        self.judge.forget()
        preferences = [
            preference
            for row, pool in zip(rows, pools, strict=True)
            for preference in best_against_worst(
                row, {text: scores[row, text] for text in pool}, self.settings.preferences.rejected
            )
        ]
        if not preferences:
            raise ToolkitError(
                "No sentence got two candidates with different scores. Tune on pairs first, with --set stage=all, "
                "or ask for more candidates in preferences.decoding."
            )
        note(
            f"Ranked {len(outputs):,} candidates of {len(rows):,} sentences: {len(preferences):,} preferences."
        )
        return preferences

    def _preference_examples(self, preferences: Sequence[Preference]) -> list[Example]:
        chosen = self.examples([Pair(one.text, one.chosen, one.lang) for one in preferences])
        rejected = self.examples([Pair(one.text, one.rejected, one.lang) for one in preferences])
        return [
            better | {f"rejected_{side}": ids for side, ids in worse.items()}
            for better, worse in zip(chosen, rejected, strict=True)
        ]

    def _toxic_texts(self) -> tuple[list[Row], list[DataRecord]]:
        stage = self.settings.preferences
        return toxic_texts(self, stage.texts or self.settings.pairs, stage.max_texts)

    def _tuned_on_pairs(self) -> record.Trained | None:
        """What the first stage made of `model`, if it has been run."""
        folder = self.trained_dir / self.model.trained_as
        found = ModelRecord.find(folder)
        if found and (not self.model.is_overridden or record.started_from(found, self.settings.model)):
            return record.Trained(folder, found)
        return None

    def _untrained(self, **changes: Any) -> Self:
        """This system with `model` as it is named, so that a new training does not take on the last one's prompt."""
        settings = self.settings.model_copy(update={"use_trained": False, **changes})
        return type(self)(settings, self.origin, self.runtime)


def best_against_worst(row: Row, scores: dict[str, float], rejected: int) -> list[Preference]:
    """The best-scored candidate against each of the worst. One that ties with the best is no worse."""
    if not scores:
        return []
    best = max(scores, key=scores.__getitem__)
    worse = sorted((text for text in scores if scores[text] < scores[best]), key=scores.__getitem__)
    return [Preference(row.text, best, text, row.lang) for text in worse[:rejected]]


def _is_rewrite(text: str) -> bool:
    return not isinstance(text, Kept | PartlyKept) and not why_unusable(text)
