"""Consensus: pool the members' rewrites, and pick by expected J. No reference is seen."""

from collections.abc import Sequence
from functools import cached_property

from pydantic import Field, PositiveInt

from evaluation.metrics import Metrics
from evaluation.protocols import load_protocol
from toolkit import Fallback, Provenance, Row, Settings, System, ToolkitError
from toolkit.console import warn
from toolkit.files import digest

from . import risk
from .members import Member, MemberSettings
from .weights import Weights, fit_weights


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
        pools = [
            risk.pool(texts, self.weights.of(row.lang)) for row, texts in zip(rows, proposals, strict=True)
        ]
        return [text or Fallback("no member had a usable rewrite") for text in self.choose(rows, pools)]

    def choose(self, rows: Sequence[Row], pools: Sequence[risk.Pool]) -> list[str]:
        return risk.choose(rows, pools, self.metrics, self.settings.finalists, self.settings.stand_ins)

    def train(self) -> None:
        weights = fit_weights(self.members, self.metrics, self.choose, self.settings.fit_rows)
        weights.write(self.trained_dir / "weights.json")

    def provenance(self) -> Provenance:
        parts = [member.source.provenance() for member in self.members]
        fitted = [{"source": "the train split", "weights": self.weights.languages}] * bool(
            self.weights.languages
        )
        trained_on = {digest(data): data for part in parts for data in part.trained_on}
        rankers = [*self.metrics.protocol.models, *(name for part in parts for name in part.ranked_by)]
        return Provenance(
            untuned=any(part.untuned for part in parts),
            trained_on=[*trained_on.values(), *fitted],
            ranked_by=list(dict.fromkeys(rankers)),
        )

    def has_seen(self, rows: Sequence[Row]) -> Sequence[bool]:
        seen = [member.source.has_seen(rows) for member in self.members] + [self.weights.has_seen(rows)]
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
    def weights(self) -> Weights:
        """Those of `toolkit train` if it fitted these very members, and else equal ones."""
        names, path = [member.name for member in self.members], self.trained_dir / "weights.json"
        if path.exists() or self.settings.trained:
            if (fitted := Weights.read(path)).members == names:
                return fitted
            if "members" not in self.origin.overrides or self.settings.trained:
                warn(
                    "The stored weights are for other members, so all count alike. `toolkit train` fits new ones."
                )
        return Weights(members=names)

    @cached_property
    def metrics(self) -> Metrics:
        automatic = self.settings.protocol == "auto"
        protocol = load_protocol("pan25" if automatic else self.settings.protocol)
        try:
            for name in protocol.models:
                if not name.startswith("builtin:"):
                    self.runtime.checkpoint(name)
        except ToolkitError as error:
            if not automatic:
                raise
            warn(f"Choosing with quick's models, as the official ones cannot be had. {error}")
            protocol = load_protocol("quick")
            self.runtime.checkpoint(protocol.sim.model)
        return Metrics(protocol, self.runtime)
