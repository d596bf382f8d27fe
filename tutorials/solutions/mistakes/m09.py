MISTAKES = [
    ("is_stochastic", "(A >= 0).all() and ", "", "negative"),
    ("is_stochastic", "axis=1", "axis=2", "rows sum to 1"),
    ("is_stochastic", "abs(A.sum(axis=1) - 1)", "A.sum(axis=1) - 1", "accepted"),
    ("ignores_numbering", "range(2, 9)", "range(2, 6)", "every size"),
    ("ignores_numbering", "[:, :, order]", "", "innocent"),
    ("backward_is_right", "rng.uniform(0.5, 3)", "1.0", "always 1"),
    ("backward_is_right", "rng.integers(2, 6)", "2", "vary K"),
    ("backward_is_right", "rtol=1e-5", "rtol=1e-2", "tighten"),
    (
        "backward_is_right",
        "        change =",
        "        G = np.ones_like(G)\n        change =",
        "G constant",
    ),
]
