"""Consensus: pool the members' rewrites, and pick by expected J. No reference is seen."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from pydantic import Field, PositiveInt

from evaluation import Scorer
from evaluation.protocols import NGRAMS
from toolkit import Fallback, Provenance, Row, Settings, System, ToolkitError
from toolkit.base.console import warn
from toolkit.base.files import digest
from toolkit.runner.preflight import check_downloads
from toolkit.system import Need
from toolkit.training import record

from . import risk, weights
from .members import Member, MemberSettings


class ConsensusSettings(Settings):
    members: list[MemberSettings] = Field(min_length=1)
    protocol: str
    finalists: PositiveInt
    stand_ins: PositiveInt
    trained: str
    fit_rows: PositiveInt


class Consensus(System):
    settings: ConsensusSettings
    chunk_size = 1024  # every model is loaded again for each chunk

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        proposals = zip(*(member.propose(rows) for member in self.members), strict=True)
        (fitted, _), given = self.fitted, [member.settings.weight for member in self.members]
        pools = [
            risk.pool(texts, fitted.get(row.lang, given)) for row, texts in zip(rows, proposals, strict=True)
        ]
        return [text or Fallback("no member had a usable rewrite") for text in self.choose(rows, pools)]

    def choose(self, rows: Sequence[Row], pools: Sequence[risk.Pool]) -> list[str]:
        return risk.choose(rows, pools, self.scorer, self.settings.finalists, self.settings.stand_ins)

    def train(self) -> None:
        folder = self.trained_dir / weights.PART
        weights.train(self.members, self.scorer, self.choose, self.settings.fit_rows, folder)
        record.finish(self, [weights.PART], self.languages)
        vars(self).pop("fitted", None)

    def needs(self, languages: Collection[str], training: bool) -> Iterable[Need]:
        """Members only ever run here. `scorer` has settled whether `auto` gets the official models."""
        for source in (member.source for member in self.members):
            if isinstance(source, System) and (served := set(filter(source.supports, languages))):
                yield from source.needs(served, False)
        yield from self.scorer.needs()

    def provenance(self) -> Provenance:
        parts = [member.source.provenance() for member in self.members]
        _, records = self.fitted
        trained_on = {digest(data): data for part in parts for data in part.trained_on}
        judges = [str(need.name) for need in self.scorer.needs() if need.weights]
        if self.scorer.metrics["sta"].is_among({NGRAMS: None}):
            judges.append(NGRAMS)
        rankers = [*judges, *(name for part in parts for name in part.ranked_by)]
        return Provenance(
            untuned=any(part.untuned for part in parts),
            trained_on=[*trained_on.values(), *record.trained_on(records)],
            ranked_by=list(dict.fromkeys(rankers)),
        )

    def has_seen(self, rows: Sequence[Row]) -> Sequence[bool]:
        _, records = self.fitted
        seen = [member.source.has_seen(rows) for member in self.members] + [record.seen_by(records, rows)]
        return [any(flags) for flags in zip(*seen, strict=True)]

    @cached_property
    def members(self) -> list[Member]:
        members = [Member(settings, self.runtime) for settings in self.settings.members]
        if ready := [member for member in members if member.is_ready()]:
            return ready
        raise ToolkitError(
            "No member of the consensus has been trained. Train one, or add one that needs none."
        )

    @cached_property
    def fitted(self) -> tuple[dict[str, list[float]], list[record.ModelRecord]]:
        """The weights of `toolkit train` by language, and their record, if it fitted these very members."""
        if trained := record.trained_models(self).get(weights.PART):
            stored = weights.Weights.read(self.trained_dir / weights.PART / weights.FILE)
            if stored.members == weights.roster(self.members):
                return stored.languages, [trained]
        if self.settings.trained or (trained and "members" not in self.origin.overrides):
            warn("The stored weights are for other members, and are not used. `toolkit train` fits new ones.")
        return {}, []

    @cached_property
    def scorer(self) -> Scorer:
        if self.settings.protocol != "auto":
            return self._fetched(self.settings.protocol)
        try:
            return self._fetched("pan25")
        except ToolkitError as error:
            warn(f"Choosing with quick's models, as the official ones cannot be had. {error}")
            return self._fetched("quick")

    def _fetched(self, protocol: str) -> Scorer:
        """A scorer whose models are on this machine, and recorded as used."""
        scorer = Scorer(protocol, self.runtime, keep_loaded=False)
        check_downloads(scorer.needs())
        for need in scorer.needs():
            if need.name and need.weights:
                self.runtime.checkpoint(need.name)
        return scorer
