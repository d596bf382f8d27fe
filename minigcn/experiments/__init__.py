"""Measuring models: folds, sweeps, comparisons, the paper's ablation, and statistics."""
