MISTAKES = [
    ("low_pass", "<=", ">", "kept the high"),
    (
        "chebyshev_filter",
        "2 * multiply(terms[-1]) - terms[-2]",
        "multiply(terms[-1])",
        "plain powers",
    ),
    ("settled", "alpha * x0", "x0", "right side"),
]
