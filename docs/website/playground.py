"""The playground's side in Python. It runs the code that the page shows, and measures students."""

from itertools import permutations

import numpy as np

from minigcn import make_constraint, nn

frames = iter(())


def run(request, send=None):
    """The next frame for static/playground.js, or None at the end. "code" starts a new run."""
    global frames
    if "code" in request:
        frames = film(request["code"])
    return next(frames, None)


def film(code):
    """For each step of `code`: the three graphs, and the errors on new samples."""
    exec(code, defined := {})
    teacher, constraint, learn = defined["teacher"], defined["constraint"], defined["learn"]
    X, _ = teacher.samples(200, defined["rng"])
    truth, _ = nn.GraphConv(nn.Fixed(teacher.A), teacher.W, None).forward(X)

    def error(Y):
        return float(np.sqrt(np.mean((Y - truth) ** 2)))

    M = ridge(*defined["training"], *defined["validation"])
    constant = {
        "steps": defined["steps"],
        "true": max(make_constraint(constraint).violations(teacher.A).values()) < 1e-9,
        "ridge": error((M @ X.reshape(len(M), -1)).reshape(X.shape)),
    }
    for students in zip(learn("none"), learn(constraint), strict=True):
        graphs = [matched(student.operators.forward(None)[0], teacher.A) for student in students]
        free, bound = (error(student.forward(X)[0]) for student in students)
        graphs = [(A / abs(A).max()).round(2).tolist() for A in (teacher.A, *graphs)]
        yield constant | {"graphs": graphs, "free": free, "bound": bound}


def ridge(*arrays):
    """The M of Y = M X, with a sample in each column, whose λ does best on the validation pair."""
    X, Y, X_check, Y_check = (array.reshape(-1, array.shape[-1]) for array in arrays)
    I = np.eye(len(X))
    tried = [np.linalg.solve(X @ X.T + lam * I, X @ Y.T).T for lam in np.logspace(-4, 2, 13)]
    return min(tried, key=lambda M: np.mean((M @ X_check - Y_check) ** 2))


def matched(A, truth):
    """A's matrices in the order most like `truth`, and if they have both signs, in the sign too."""

    def likeness(B):
        return np.sum(B * (truth - truth.mean(axis=(1, 2), keepdims=True)), axis=(1, 2))

    orders = [A[list(order)] for order in permutations(range(len(A)))]
    if A.min() < 0:
        orders = [B * np.sign(likeness(B))[:, None, None] for B in orders]
    return max(orders, key=lambda B: likeness(B).sum())
