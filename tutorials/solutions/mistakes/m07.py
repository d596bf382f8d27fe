MISTAKES = [
    ("mirror_backward", "np.triu(G.mT, 1)", "np.triu(G.mT)", "only the diagonal"),
    ("mirror_backward", "np.triu(G) + np.triu(G.mT, 1)", "(G + G.mT) / 2", "never reads"),
    ("chain_backward", "reversed(tape)", "tape", "last step first"),
    ("chain_backward", "forward(x)", "forward(A_hat)", "previous step's output"),
    ("divide_backward", "axis=1", "axis=2", "along rows"),
    ("divide_backward", " - (G * A).sum(axis=1, keepdims=True)", "", "in the sum too"),
]
