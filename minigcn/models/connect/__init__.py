"""Learning a graph with no labels, by predicting each node from the others.

`matrices` holds the algebra, `learner` makes it an estimator, and `study` judges its links.
"""

from minigcn.models.connect.learner import GraphLearner

__all__ = ["GraphLearner"]
