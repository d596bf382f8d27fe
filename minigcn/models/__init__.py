"""Whole models: their settings, their builders, the estimators, and saved files."""

from minigcn.aliases import moved_from

__getattr__ = moved_from(__name__)
