"""Graph convolutional networks that learn their graph, with every gradient written by hand."""

from minigcn.constraints import make_constraint

__all__ = ["make_constraint"]
