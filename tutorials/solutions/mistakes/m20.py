MISTAKES = [
    ("may_stay", "frozenset", "tuple", "leak"),
    ("may_stay", "not in test", "in test", "must go"),
    ("directed_score_backward", "R.T", "R", "first end needs the transpose"),
    ("directed_score_backward", "np.add.at(dZ, j,", "print(", "first ends"),
    ("ranking_gradient", " / len(m)", "", "is a mean"),
    ("ranking_gradient", "yes - no", "no - yes", "turned round"),
    (
        "ranking_gradient",
        "-np.exp(-np.logaddexp(0, m))",
        "-np.exp(-m) / (1 + np.exp(-m))",
        "overflows",
    ),
    ("adamic_adar", "np.maximum(B.sum(axis=1), 2)", "B.sum(axis=1)", "one neighbour"),
    ("adamic_adar", "np.log(d)", "d", "logarithm of the degree"),
]
