MISTAKES = [
    ("operator_gradients", "dY @ W_k.T @ X.T", "X @ W_k @ dY.T", "transposed"),
    ("mask_gradient", "dA * B", "B.T @ dA", "no matrix product"),
    ("square_gradient", " + M.T @ dA", "", "used twice"),
    ("square_gradient", "dA @ M.T + M.T @ dA", "2 * dA @ M.T", "commute"),
    ("square_gradient", "dA @ M.T + M.T @ dA", "2 * M * dA", "entry by entry"),
    ("strongest", "abs(A)", "A", "sign"),
]
