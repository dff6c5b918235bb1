"""The models behind a protocol or a ranking, for `toolkit.preflight`."""

from evaluation.protocols import TOKENIZERS, Protocol
from evaluation.scoring.scorer import Scorer
from toolkit.ranking import RankingSettings
from toolkit.system import Need


def protocol_needs(protocol: Protocol) -> list[Need]:
    return Scorer(protocol).needs()


def ranking_needs(ranking: RankingSettings) -> list[Need]:
    return [*map(Need, ranking.models), Need(TOKENIZERS.get(ranking.classifier), weights=False)]
