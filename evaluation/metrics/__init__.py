"""Metrics, with one file for each kind, and what they share: the formulas, the models and their cache."""

from evaluation.metrics.metric import Detailed, Metric, Triple
from evaluation.metrics.models import Model, ModelPool

__all__ = ["Detailed", "Metric", "Model", "ModelPool", "Triple"]
