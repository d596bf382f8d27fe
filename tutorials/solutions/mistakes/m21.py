MISTAKES = [
    ("training_times", "border - H)", "border)", "a leak"),
    ("training_times", "arange(L - 1", "arange(L", "one step sooner"),
    ("carry_forward", "filled[t - 1]", "table[t - 1]", "several rows long"),
    ("carry_forward", "range(1, ", "range(0, ", "from the future"),
    ("carry_forward", "table.copy()", "table", "work on a copy"),
    ("lagged_correlations", "[:n, n:]", "[n:, :n]", "exchanged"),
    ("lagged_correlations", "np.corrcoef", "np.cov", "covariance"),
    ("node_bias_backward", "P + B[..., None] > 0", "P > 0", "not P alone"),
    ("node_bias_backward", " * is_open", "", "closed ReLU"),
    ("node_bias_backward", "np.sum(", "np.mean(", "their mean"),
]
