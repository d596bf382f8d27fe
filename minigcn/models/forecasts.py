"""The ways to forecast, and the test of who leads whom. All of them work on `series.Windows`.

A forecast is each node's own past, carried on linearly, plus a correction from the other nodes.
The correction comes from ridge regression, or from the paper's layer.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from minigcn import nn
from minigcn.arrays import Array
from minigcn.constraints.base import ask
from minigcn.constraints.composition import as_composition, within
from minigcn.layer import Arrays, Layer, Printable
from minigcn.models.builder import Builder
from minigcn.models.series import Windows, inverse
from minigcn.nn.loss import Loss
from minigcn.training.descent import Descent, descent_settings
from minigcn.training.loop import fit
from minigcn.training.trainer import even_parts

LAST, OWN, RIDGE, NO_GRAPH = "last value", "own past", "ridge", "no graph"
GIVEN, FROZEN, LEARNED = "given graph", "correlation graph", "learned graph"
SINGLE = np.zeros((), np.float32)  # the networks' arrays are like this one
CHUNK = 64  # windows that go through a network at once, to stay in the cache
PENALTIES = 10.0 ** np.arange(2, -4.1, -0.5)  # the λ that a ridge tries, for each window
MOST_INPUTS = 2500  # of the ridge on all nodes
CANDIDATES = 1250  # the links that each matrix proposes, which in a small table is all of them
FALSE_ALARM = 0.001  # the chance of any link at all among independent columns


class Readout(Printable):
    """From a convolution's filters [S, P] to a forecast: Y = S + Vᵀ ReLU(P + B), at each node.

    Its input is (n, horizon + C, batch), and Y is (n, horizon, batch). The first `horizon` filters,
    S, go straight to the output, so what is linear stays so. All nodes share V (C, horizon) and the
    convolution's weights, so B (n, C) is what lets each node behave in its own way.
    """

    roles = {"B": "bias", "V": "weight"}

    def __init__(self, B: np.ndarray, V: np.ndarray) -> None:
        self.params: Arrays = {"B": B, "V": V}

    def forward(self, filters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        B, V = self.params["B"], self.params["V"]
        S, P = filters[:, : V.shape[1]], filters[:, V.shape[1] :]
        hidden = P + B[..., None]
        hidden *= hidden > 0
        return S + V.T @ hidden, hidden

    def backward(self, dY: np.ndarray, hidden: np.ndarray) -> tuple[np.ndarray, Arrays]:
        # ∂E/∂S = dY, and ∂E/∂P = V dY where the ReLU is open
        dP = self.params["V"] @ dY
        dP *= hidden > 0
        # ∂E/∂B = dP summed over the batch, and ∂E/∂V = hidden dYᵀ summed over the nodes
        grads = {"B": dP @ np.ones_like(dY[0, 0]), "V": np.sum(hidden @ dY.mT, axis=0)}
        return np.concatenate([dY, dP], axis=1), grads


class Huber(Loss):
    """The squared error up to |y − t| = δ, and a straight line beyond, so no jam or storm rules.

    With c the error y − t clipped to ±δ, ℓ = c (2 (y − t) − c), and ∂ℓ/∂y = 2 c.
    """

    def __init__(self, targets: np.ndarray, delta: float) -> None:
        super().__init__(targets)
        self.delta = delta

    def forward(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        error = (y - self.targets) * self.w
        c = np.clip(error, -self.delta, self.delta)
        return np.sum(c * (2 * error - c)) / self.N, c

    def backward(self, dE: np.ndarray, c: np.ndarray) -> tuple[np.ndarray, Arrays]:
        return c * (2 * dE / self.N), {}


@dataclass(frozen=True)
class Method:
    """One fitted way to forecast. Called with X (n, lags, N), it gives Y (n, horizon, N)."""

    own: np.ndarray  # (n, lags + 1, horizon): each node's weights for its own X, and a constant
    ridge: np.ndarray | None = None  # (n, first lags, n, horizon): weights for every node's X
    network: Any = None  # from `new_network`
    chosen: dict[str, Any] = field(default_factory=dict)  # by validation, and kept for a refit
    history: dict[str, list[float]] = field(default_factory=dict)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        Y = self.own[:, :-1].mT @ X + self.own[:, -1, :, None]
        if self.ridge is not None:
            Y += np.tensordot(self.ridge, X[:, : self.ridge.shape[1]], ([0, 1], [0, 1]))
        for at in range(0, X.shape[2], CHUNK) if self.network else ():
            Y[..., at : at + CHUNK] += self.network.forward(X[..., at : at + CHUNK])[0]
        return Y

    @property
    def matrices(self) -> np.ndarray:
        """The A (2, n, n) of a method that has a graph."""
        return self.network.layers["conv"].operators.source.A

    def squares(self, windows: Windows) -> np.ndarray:
        """(n, horizon, N): the squared errors, with NaN where the truth is unknown."""
        return (self(windows.X) - windows.Y).astype(float) ** 2

    def error(self, windows: Windows) -> float:
        return root_mean(self.squares(windows))


def root_mean(squares: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(squares)))


def is_clear_gain(squares: np.ndarray, rival: np.ndarray, t: np.ndarray) -> bool:
    """Whether these squared errors at the times t are below a rival's by over a standard error.

    Errors that are close in time are alike, so the spread is taken among ten stretches of time.
    """
    gain = np.nansum(rival - squares, axis=(0, 1))[np.argsort(t)]
    stretches = [part.mean() for part in np.array_split(gain, min(10, len(gain)))]
    return bool(np.mean(stretches) > np.std(stretches, ddof=1) / len(stretches) ** 0.5)


def own_past(windows: Windows) -> Method:
    """A linear map for each node, drawn by a ridge penalty λ towards the one that suits them all.

    Each node takes its λ by generalised cross-validation: the least (squared error) / (N − 2 df)²,
    where df = Σ e / (e + λ) over the eigenvalues e of X Xᵀ. The 2 makes it cautious.
    """
    fits = []
    for X, Y in zip(windows.X, windows.Y, strict=True):
        known = ~np.isnan(Y).any(axis=0)
        X, Y = np.vstack([X, np.ones_like(X[0])])[:, known].astype(float), Y[:, known].astype(float)
        fits.append((X @ X.T, X @ Y.T, np.sum(Y**2), known.sum()))
    G, XY, YY, N = map(np.array, zip(*fits, strict=True))
    shared = np.linalg.solve(G.sum(axis=0) + np.eye(G.shape[1]), XY.sum(axis=0))
    left = YY - np.sum(shared * (2 * XY - G @ shared), axis=(1, 2))  # the squared error with it

    # Along the eigenvectors U of G = X Xᵀ, a node's own part of the map is c / (e + λ).
    e, U = np.linalg.eigh(G)
    c, penalties = U.mT @ (XY - G @ shared), PENALTIES[:, None, None] * (N[:, None] + 1)
    gain = np.sum((e + 2 * penalties) / (e + penalties) ** 2 * np.sum(c**2, axis=2), axis=2)
    free = np.maximum(N - 2 * np.sum(e / (e + penalties), axis=2), 1e-3)
    best = penalties[np.argmin((left - gain) / free**2, axis=0), np.arange(len(N))]
    return Method((shared + U @ (c / (e + best)[..., None])).astype(np.float32))


def returns_to_its_mean(windows: Windows) -> np.ndarray:
    """(n,): Dickey and Fuller's test, at 5%, of whether a node's level foretells its next change.

    In hindsight even a random walk seems drawn to its mean, and to the levels of other walks. So
    a node that fails this test shows the methods only its changes.
    """
    found = []
    for X, y in zip(windows.X, windows.Y[:, 0], strict=True):
        rows = np.vstack([y, X, np.ones_like(y)])[:, ~np.isnan(y)]
        found.append(_evidence(*_without(rows[:2], rows[2:]))[1] * rows.shape[1] ** 0.5 < -2.86)
    return np.array(found)


def with_ridge(base: Method, train: Windows, validation: Windows | None, **chosen: Any) -> Method:
    """`base`, and a linear map from every node's past to what it leaves: (X Xᵀ + λ N I)⁻¹ X Rᵀ.

    `validation` chooses the lags and the penalty λ, unless they are given.
    """
    from scipy.linalg import cho_factor, cho_solve

    (n, most, N), R = train.X.shape, np.nan_to_num(train.Y - base(train.X))
    most = chosen.get("lags") or min(most, max(1, MOST_INPUTS // n))
    X = train.X[:, :most].reshape(n * most, N)
    G, XR = (X @ X.T).reshape(n, most, n, most), (X @ R.reshape(-1, N).T).reshape(n, most, -1)

    def solved(lags: int, penalty: float) -> Method:
        M = G[:, :lags, :, :lags].copy().reshape(n * lags, -1)
        M.flat[:: n * lags + 1] += max(penalty * N, 1e-6 * np.trace(M))  # above rounding errors
        W = cho_solve(cho_factor(M.T, overwrite_a=True), XR[:, :lags].reshape(n * lags, -1))
        return Method(base.own, W.reshape(n, lags, n, -1), None, {"lags": lags, "penalty": penalty})

    if validation is None:
        return solved(**chosen)
    best, least = base, np.inf
    for lags in sorted({min(lags, most) for lags in (1, 2, 3, 6, 12, most)}):
        errors = []
        for penalty in PENALTIES[2:].tolist():  # from a strong one, until the error rises again
            errors.append((method := solved(lags, penalty)).error(validation))
            if errors[-1] < least:
                best, least = method, errors[-1]
            if errors[-1] > 1.002 * min(errors):
                break
    return best


def with_network(
    base: Method, name: str, s: Any, train: Windows, validation: Windows | None, epochs: int = 0
) -> Method:
    """`base`, and a network that is trained on what it leaves. `s` is a Forecaster's settings.

    Every method gets the same first weights and the same batches. Only its graph is its own.
    `validation` chooses the epoch, and without it the same schedule is stopped after `epochs`.
    """
    (n, lags, N), left = train.X.shape, train.Y - base(train.X)
    build = Builder(s, SINGLE, np.random.default_rng(s.seed), n)
    network = new_network(build, lags, source := _source(name, build, base, train))
    method, loss = replace(base, network=network), partial(Huber, delta=2.5 * root_mean(left**2))
    parts = even_parts(N, min(s.batch_size, max(4, N // 32)))  # a short table needs steps too

    def batches(epoch: int, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
        for k in rng.permutation(len(parts)):
            yield train.X[..., parts[k]].copy(), left[..., parts[k]].copy()

    history = fit(
        network, batches, loss, epochs=epochs or s.epochs, seed=s.seed,
        descent=Descent(network, schedule="cosine", **descent_settings(s)), progress=s.progress,
        validation=(lambda: method.error(validation)) if validation else None,
    )  # fmt: skip
    if source:  # from here on the graph is two matrices, and needs no constraint
        method.network.layers["conv"].operators.source = nn.Fixed(source.forward(None)[0])
    epochs = epochs or int(np.argmin(history["validation"])) + 1
    return replace(method, chosen={"epochs": epochs}, history=history)


def new_network(build: Builder, lags: int, source: Layer | None) -> nn.Sequential:
    """X W₀ + A₁ X W₁ + A₂ X W₂ + b, and a readout. Its output starts at 0: it corrects nothing."""
    horizon, C = build.settings.horizon, build.settings.filters
    W, b = build.weights(3, lags, horizon + C)
    W[..., :horizon] = 0
    conv: Layer = nn.Dense(W[0], b, input_gradient=False)
    if source:
        conv = nn.GraphConv(nn.WithSelf(source), W, b, input_gradient=False)
    readout = Readout(build.normal((build.nodes, C), 0), build.normal((C, horizon), 0))
    return nn.Sequential(dropout=nn.Dropout(build.settings.dropout), conv=conv, readout=readout)


def _source(name: str, build: Builder, base: Method, train: Windows) -> Layer | None:
    """Where a method's two matrices come from. No node takes from itself, or from a constant."""
    if name == NO_GRAPH:
        return None
    others = build.array((1 - np.eye(build.nodes)) * (train.scales.change > 0))
    if name == GIVEN:  # the mean of a node's neighbours, and the mean of theirs
        P = build.settings.adjacency * others
        P *= inverse(P.sum(axis=1, keepdims=True))
        return nn.Fixed(build.array(np.stack([P, P @ P])))
    scores = likeness(train, base)
    start = within("rows", others).forward(build.array(2 * scores))[0]
    if name == FROZEN:
        return nn.Fixed(start)
    # A constraint that exponentiates Â says how large it wants it. To any other, Â is about A.
    constraint = build.adopt(as_composition(build.settings.constraint))
    size = ask(constraint, "start_size")
    return nn.Learned(build.array(size * scores) if size else start, within(constraint, others))


def likeness(windows: Windows, base: Method) -> np.ndarray:
    """(2, n, n): where the graph starts. Each row is standardised, to mean 0 and deviation 1.

    [0, i, j] is the correlation of i's values with j's. [1, i, j] says how well j leads i. Call
    what a node's own past fails to foresee its surprise: this is √Σ ρ² over the delays, where ρ
    is the correlation of i's surprise with j's surprise that many rows before.
    """
    n, lags, _ = windows.X.shape
    surprise = np.zeros_like(windows.past)  # 0 where it is unknown, as between two sites
    surprise[:, windows.t] = np.nan_to_num(windows.Y - base(windows.X))[:, 0]
    surprise *= inverse(np.linalg.norm(surprise, axis=1, keepdims=True))
    leads = sum((surprise[:, d:] @ surprise[:, :-d].T) ** 2 for d in range(1, lags + 1)) ** 0.5
    levels = windows.past[:, windows.t]
    levels -= levels.mean(axis=1, keepdims=True)
    levels *= inverse(np.linalg.norm(levels, axis=1, keepdims=True))
    S, others = np.stack([levels @ levels.T, leads]), ~np.eye(n, dtype=bool)
    S -= S.mean(axis=2, keepdims=True, where=others)
    return S * others * inverse(S.std(axis=2, keepdims=True, where=others))


def leaders(windows: Windows, A: np.ndarray) -> list[tuple[int, int, int, float]]:
    """The links of A (K, n, n) that pass a test, as (from, to, delay, partial correlation).

    A stochastic row must give its weight to someone, even if nobody leads its node. So each of the
    row's largest entries has to show that it foretells the node, beyond what the node's own past,
    a trend and its other leaders do. That is Granger's test. The evidence must be so strong that
    chance would give it to none of the n (n − 1) pairs, at any delay.
    """
    (n, lags, _), found = windows.X.shape, []
    proposed = max(6, CANDIDATES // n)
    delays = np.r_[1 : lags + 1, 1:lags]  # those of a leader's values, and then of its changes
    enough = NormalDist().inv_cdf(1 - FALSE_ALARM / (2 * n * (n - 1) * len(delays)))
    for i in range(n):
        known = ~np.isnan(windows.Y[i, 0]) & (windows.age[i] == 0)
        if (t := windows.t[known]).size < 2 * lags + 10:
            continue
        sources = np.setdiff1d(np.argsort(-np.abs(A[:, i]), axis=1)[:, :proposed], i)
        values = windows.past[sources][:, t - np.arange(lags)[:, None]]  # (sources, lags, N)
        terms = np.concatenate([values, values[:, :-1] - values[:, 1:]], axis=1).reshape(-1, len(t))
        own = np.vstack([windows.past[i, t], windows.X[i, 1:, known].T, np.ones(len(t)), t])
        chosen = _foretelling(windows.Y[i, 0, known], terms, own, enough)
        weakest_first = sorted(chosen.items(), key=lambda pair: abs(pair[1]))
        links = {int(sources[k // len(delays)]): (k % len(delays), r) for k, r in weakest_first}
        found += [(j, i, int(delays[k]), r) for j, (k, r) in links.items()]
    return sorted(found, key=lambda link: -abs(link[3]))


def _foretelling(y: Array, terms: Array, given: Array, enough: float) -> dict[int, float]:
    """The rows of `terms` that foretell y (N,) beyond the rows of `given`, and how well each does.

    Take the best term while it has evidence enough, then drop any that later ones made needless.
    """
    rows = _without(np.vstack([y, terms]), given)
    y, terms, chosen = rows[0], rows[1:], []
    while True:
        k = int(np.argmax(np.abs(rows[1:] @ rows[0]) * inverse(np.linalg.norm(rows[1:], axis=1))))
        if _evidence(rows[0], rows[1 + k])[0] < enough:
            break
        chosen.append(k)
        rows = _without(rows, rows[[1 + k]])
    while chosen:
        rest = {k: terms[[other for other in chosen if other != k]] for k in chosen}
        tests = {k: _evidence(*_without(np.stack([y, terms[k]]), rest[k])) for k in chosen}
        if tests[weakest := min(chosen, key=tests.__getitem__)][0] >= enough:
            return {k: correlation for k, (_, correlation) in tests.items()}
        chosen.remove(weakest)
    return {}


def _without(rows: Array, given: Array) -> Array:
    """What least squares on the rows of `given` leaves of each row: 0, if it is only rounding."""
    given = given * inverse(np.linalg.norm(given.astype(float), axis=1, keepdims=True))
    weights = (rows @ given.T) @ np.linalg.pinv(given @ given.T, 1e-12, hermitian=True)
    left = rows - weights @ given
    return left * (np.vecdot(left, left) > 1e-9 * np.vecdot(rows, rows))[:, None]


def _evidence(y: Array, x: Array) -> tuple[float, float]:
    """|Σ x y| / √Σ (x y)², which a few large values cannot inflate, and the correlation."""
    if not (xy := x * y).any():
        return 0.0, 0.0
    return abs(xy.sum()) / np.linalg.norm(xy), float(xy.sum() / np.sqrt((x @ x) * (y @ y)))
