"""Learning a graph with no labels, by predicting each node from the others.

`matrices` trains A, `gaps` deals with unknown cells, `units` scales the nodes, and `learner` puts
the three together as an estimator.
"""

from minigcn.models.connect.learner import GraphLearner

__all__ = ["GraphLearner"]
