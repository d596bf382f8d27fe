MISTAKES = [
    ("alternate", "M = M / ", "M /= ", "in place"),
    ("alternate", "range(rounds)", "range(1)", "50 rounds"),
    ("log_rescale", "(log_r + log_r.mT) / 2", "log_r", "symmetric"),
    ("log_rescale", "L.max(axis=2, keepdims=True)", "L.max()", "row's own largest"),
    ("limit_backward", "(dS + dS.T) / 2", "dS", "through sym"),
    ("limit_backward", " + H.sum(axis=0)", "", "row i and column i"),
    ("limit_backward", "(dS + dS.T) / 2", "dS + dS.T", "2 times"),
]
