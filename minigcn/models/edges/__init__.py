"""Estimators on graphs given as edges: for nodes, for whole graphs and for links."""

from minigcn.models.edges.links import LinkPredictor
from minigcn.models.edges.nodes import NodeClassifier
from minigcn.models.edges.whole import GraphClassifier

__all__ = ["GraphClassifier", "LinkPredictor", "NodeClassifier"]
