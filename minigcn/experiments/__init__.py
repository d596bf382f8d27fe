"""Putting the layers to work: recipes, training, folds, sweeps and saved models."""
