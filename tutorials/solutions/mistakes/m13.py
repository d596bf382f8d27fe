MISTAKES = [
    ("best_order", "A - B[order]", "A[order] - B", "turns A into B"),
    ("importance", "X.copy()", "X", "fresh copy"),
    ("importance", "X[:, joint].mean(axis=0)", "0", "not by zero"),
    ("together", "A.mT @ A", "A @ A.mT", "compare columns"),
]
