MISTAKES = [
    ("luck", "2 * tail", "tail", "one direction"),
    ("luck", "min(1.0, 2 * tail)", "2 * tail", "never more"),
    ("luck", "m = wins + losses", "m = len(first)", "must not count"),
    ("best_order", "A - B[order]", "A[order] - B", "turns A into B"),
    ("importance", "X.copy()", "X", "fresh copy"),
    ("importance", "X[:, joint].mean(axis=0)", "0", "not by zero"),
]
