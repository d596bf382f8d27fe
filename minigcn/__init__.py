"""Graph convolutional networks that learn their graph, with every gradient written by hand."""

from minigcn.constraints import make_constraint
from minigcn.gradcheck import check_gradients

__all__ = ["check_gradients", "make_constraint"]
