"""The models behind a protocol or a ranking, for `toolkit.preflight`."""

from evaluation.protocols import PROTOCOLS, Protocol
from toolkit.ranking import RankingSettings
from toolkit.system import Need


def protocol_needs(protocol: Protocol) -> list[Need]:
    encoder = None if protocol.fluency.model.startswith("builtin:") else protocol.fluency.encoder
    return [
        *map(Need, protocol.models),
        *(Need(name, weights=False) for name in (protocol.sta.tokenizer, encoder)),
    ]


def ranking_needs(ranking: RankingSettings) -> list[Need]:
    official = (protocol.sta for protocol in PROTOCOLS.values() if protocol.sta.model == ranking.classifier)
    return [*map(Need, ranking.models), *(Need(sta.tokenizer, weights=False) for sta in official)]
