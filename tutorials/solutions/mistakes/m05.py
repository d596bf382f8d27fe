MISTAKES = [
    ("rows_backward", ", keepdims=True", "", "keepdims"),
    ("general_backward", "return slope", "return A", "right for exp"),
    ("free_matrix", "np.maximum(A, 1e-9)", "A", "floor"),
    ("resting_distribution", "[:, 0]", "[0]", "rows that sum to 1"),
]
