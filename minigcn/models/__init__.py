"""The estimators. Read `estimator` for what they share, then `gcn`, which is the paper's model.

`recipes`, `networks` and `operators` turn its settings into layers, and `inputs` checks its data.
"""
