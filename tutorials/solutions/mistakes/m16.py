MISTAKES = [
    ("neighbour_softmax", "-np.inf", "0", "exp 0 = 1"),
    ("neighbour_softmax", "scores.max", "A_hat.max", "not for large"),
    ("likeness_backward", "(dA_hat + dA_hat.T)", "2 * dA_hat", "symmetric"),
    ("readout_gradient", " - a @ da", "", "denominator"),
]
