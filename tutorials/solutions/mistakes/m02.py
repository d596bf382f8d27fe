MISTAKES = [
    ("mean_with_self", ", keepdims=True", "", "keepdims"),
    ("kipf", "d = links.sum", "d = B.sum", "after the self-loops"),
    ("kipf", "np.sqrt", "", "square root"),
    ("pixel_operators", "k=offset", "k=-offset", "exchanged"),
    ("renumber", "[:, order]", "", "columns stand for nodes"),
]
