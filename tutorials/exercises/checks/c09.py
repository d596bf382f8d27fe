"""Checks for the exercises on property tests. The planted bugs are here: try before you look."""

import numpy as np

from minigcn import make_constraint


def _says(answer):
    assert isinstance(answer, bool | np.bool_), f"return True or False, not {type(answer).__name__}"
    return bool(answer)


def _constraint(name, gamma=1.0):
    return lambda A_hat: make_constraint(name, gamma).forward(A_hat)[0]


def check_is_stochastic(f, rng):
    A = _constraint("stc")(rng.normal(size=(3, 7, 7)))
    assert not _says(f(A.mT.copy())), "you accepted a stack whose rows sum to 1, not its columns"
    assert _says(f(A.copy())), "you refused a stochastic stack: rounding keeps sums from exactly 1"
    assert _says(f(np.eye(3)[None])), "you refused the identity: a probability may be 0 or 1"
    negative = np.array([[[0.8, 0.5, 0], [0.4, 0.5, 0], [-0.2, 0, 1]]])
    assert not _says(f(negative)), "its columns sum to 1, but you accepted a negative entry"
    for factor in (0.999, 1.001):
        off = A.copy()
        off[-1, :, -1] *= factor
        assert not _says(f(off)), f"you accepted a last column that sums to {factor}"
    assert not _says(f(np.full((1, 2, 2), np.nan))), "you accepted NaN: all its comparisons fail"


def check_ignores_numbering(f, rng):
    for name in ("sym", "stc", "orth"):
        assert _says(f(_constraint(name))), (
            f"you accused {name}, which is innocent. Permute both rows and columns, of both the "
            "input and the output, and allow for rounding"
        )
    stc = _constraint("stc")

    def skips_a_column(A_hat):
        return np.concatenate([stc(A_hat)[..., :-1], A_hat[..., -1:]], axis=2)

    def mirrors(A_hat):
        return np.triu(A_hat) + np.triu(A_hat, 1).mT

    def slips_when_large(A_hat):
        return skips_a_column(A_hat) if A_hat.shape[1] > 6 else stc(A_hat)

    for bug, hint in [
        (skips_a_column, "one that leaves the last column alone: does your order move every node?"),
        (mirrors, "one that copies the upper triangle down: is your input symmetric?"),
        (slips_when_large, "one that is right up to six nodes: try every size"),
    ]:
        assert not _says(f(bug)), f"you cleared {hint}"


def check_backward_is_right(f, rng):
    def forward(A_hat, gamma):
        return _constraint("orth", gamma)(A_hat)

    def right(G, A_hat, gamma):
        orth = make_constraint("orth", gamma)
        return orth.backward(G, orth.forward(A_hat)[1])[0]

    assert _says(f(forward, right)), (
        "you accused the true gradient. Use a central difference with a step near 1e-6, and an "
        "absolute tolerance as well as a relative one"
    )
    bugs = {
        "returns zeros: is your G constant?": lambda G, x, g: 0 * G,
        "forgets the factor γ: is your γ always 1?": lambda G, x, g: right(G, x, g) / g,
        "transposes G: is yours symmetric, or n always 1?": lambda G, x, g: right(G.mT, x, g),
        "ignores Â: is yours all zeros?": lambda G, x, g: right(G, 0 * x, g),
        "is right only for K = 2: vary K": lambda G, x, g: right(G, x, g) * 2 / len(G),
        "is 0.1% too large: tighten your tolerance": lambda G, x, g: 1.001 * right(G, x, g),
    }
    for hint, bug in bugs.items():
        assert not _says(f(forward, bug)), f"you cleared a suspect that {hint}"
