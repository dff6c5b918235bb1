"""The models behind a protocol or a ranking, for `toolkit.preflight`."""

from evaluation.protocols import TOKENIZERS, Protocol
from toolkit.ranking import RankingSettings
from toolkit.system import Need


def protocol_needs(protocol: Protocol) -> list[Need]:
    encoder = None if protocol.fluency.model.startswith("builtin:") else protocol.fluency.encoder
    return [
        *map(Need, protocol.models),
        *(Need(name, weights=False) for name in (protocol.sta.tokenizer, encoder)),
    ]


def ranking_needs(ranking: RankingSettings) -> list[Need]:
    return [*map(Need, ranking.models), Need(TOKENIZERS.get(ranking.classifier), weights=False)]
