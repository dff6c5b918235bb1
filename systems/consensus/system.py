"""Consensus: pool the members' rewrites, and pick by expected J. No reference is seen."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from pydantic import Field, PositiveInt

from evaluation import Scorer
from evaluation.protocols import NGRAMS
from toolkit import Fallback, Provenance, Row, Settings, System, ToolkitError
from toolkit.base.console import silenced, warn
from toolkit.runner.preflight import check_downloads
from toolkit.system import Need
from toolkit.training import record

from . import risk, weights
from .members import Member, MemberSettings
from .pools import Pool, gather_pools


class ConsensusSettings(Settings):
    members: list[MemberSettings] = Field(min_length=1)
    protocol: str
    finalists: PositiveInt
    stand_ins: PositiveInt
    trained: str
    fit_rows: PositiveInt


class Consensus(System):
    settings: ConsensusSettings
    chunk_size = 1024  # large models are loaded again for each chunk

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        pools = gather_pools(rows, self.fitted.members, self.fitted.of)
        return [text or Fallback("no member had a usable rewrite") for text in self.choose(rows, pools)]

    def choose(self, rows: Sequence[Row], pools: Sequence[Pool]) -> list[str]:
        for need in self.scorer.needs():
            if need.name and need.weights:
                self.runtime.checkpoint(need.name)  # recorded as used, even where its results are cached
        return risk.choose(rows, pools, self.scorer, self.settings.finalists, self.settings.stand_ins)

    def train(self) -> None:
        folder = self.trained_dir / weights.PART
        weights.train(self.members, self.scorer, self.choose, self.settings.fit_rows, folder)
        record.finish(self, [weights.PART], self.languages)
        vars(self).pop("fitted", None)

    def supports(self, lang: str) -> bool:
        return any(member.source.supports(lang) for member in self.members)

    def needs(self, languages: Collection[str], training: bool) -> Iterable[Need]:
        """The members' models for a run, since members are never trained here, and the scorer's."""
        for source in (member.source for member in self.members):
            if isinstance(source, System) and (served := set(filter(source.supports, languages))):
                yield from source.needs(served, False)
        yield from self.scorer.needs()

    def provenance(self) -> Provenance:
        judges = [str(need.name) for need in self.scorer.needs() if need.weights]
        if self.scorer.metrics["sta"].is_estimate:
            judges.append(NGRAMS)
        own = Provenance(trained_on=record.trained_on(self.fitted.records), ranked_by=judges)
        return Provenance.of_parts([*(member.source.provenance() for member in self.fitted.members), own])

    def has_seen(self, rows: Sequence[Row]) -> Sequence[bool]:
        seen = [member.source.has_seen(rows) for member in self.fitted.members]
        return [any(flags) for flags in zip(*seen, record.seen_by(self.fitted.records, rows), strict=True)]

    @cached_property
    def members(self) -> list[Member]:
        members = [Member(settings, self.runtime) for settings in self.settings.members]
        if ready := [member for member in members if member.is_ready()]:
            return ready
        raise ToolkitError(
            "No member of the consensus has been trained. Train one, or add one that needs none."
        )

    @cached_property
    def fitted(self) -> weights.Fitted:
        """The weights of `toolkit train` if it fitted these members, and else those of the settings."""
        are_given = "members" in self.origin.overrides
        if trained := record.trained_models(self).get(weights.PART):
            if fitted := weights.read(
                self.trained_dir / weights.PART, trained, self.members, exact=are_given
            ):
                return fitted
            if self.settings.trained or not are_given:
                warn(
                    "The stored weights are for other members, and are not used. `toolkit train` fits new ones."
                )
        return weights.Fitted(self.members, {}, [])

    @cached_property
    def scorer(self) -> Scorer:
        """It downloads nothing until it scores."""
        protocol = self.settings.protocol
        scorer = Scorer("pan25" if protocol == "auto" else protocol, self.runtime, keep_loaded=False)
        if protocol == "auto":
            try:
                with silenced():
                    check_downloads(scorer.needs())
            except ToolkitError as error:
                warn(f"Choosing with quick's models, as the official ones cannot be had. {error}")
                return Scorer("quick", self.runtime, keep_loaded=False)
        if lacking := [column for column in ("sta", "sim", "fl") if column not in scorer.metrics]:
            raise ToolkitError(
                f"The consensus chooses by sta, sim and fl, and the protocol {protocol} has no {lacking[0]}. "
                "Use pan25, pan24 or quick."
            )
        return scorer
