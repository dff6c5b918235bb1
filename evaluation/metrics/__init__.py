"""Metrics, with one file for each kind, and what they share: the formulas, the models and their cache."""

from evaluation.metrics.metric import Detailed, Metric, Triple
from evaluation.metrics.models import Model, ModelPool

__all__ = ["Detailed", "Metric", "Model", "ModelPool", "Triple"]


class Metrics:
    """To be deleted once its last callers have moved to `evaluation.Scorer`."""

    revisions = None

    def __init__(self, protocol, runtime):  # type: ignore[no-untyped-def]
        self.protocol, self.pool = protocol, ModelPool(runtime)

    def embeddings(self, texts):  # type: ignore[no-untyped-def]
        from evaluation.metrics.similarity import embeddings

        return embeddings(self.pool, self.protocol.sim["model"], texts)

    def _sta(self, triples):  # type: ignore[no-untyped-def]
        sta = self.protocol.build(self.pool)["sta"]
        self.pool._revisions = self.pool.in_fp32._revisions = {sta.classifier: self.revisions["sta"]}
        return sta.score(triples).values
