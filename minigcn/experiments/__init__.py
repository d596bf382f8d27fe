"""Measuring models: folds, sweeps, comparisons, the paper's ablation, and statistics."""

from minigcn.aliases import moved_from

__getattr__ = moved_from(__name__)
