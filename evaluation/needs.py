"""The models behind a ranking, which are checked before any is downloaded."""

from evaluation.protocols import TOKENIZERS
from toolkit.ranking import RankingSettings
from toolkit.system import Need


def ranking_needs(ranking: RankingSettings) -> list[Need]:
    return [*map(Need, ranking.models), Need(TOKENIZERS.get(ranking.classifier), weights=False)]
