"""The baselines, whose (K, n, n) stacks are made once from a known (n, n) adjacency B."""

from typing import Any

import numpy as np

from minigcn.arrays import Array
from minigcn.constraints import Composition, Orthogonal
from minigcn.constraints.base import ask
from minigcn.constraints.composition import LOG_ZERO, as_composition, step_names
from minigcn.layer import Arrays, Layer, Printable, flatten
from minigcn.nn.layers import ReLU
from minigcn.nn.operators import Powers


def normalised(B: np.ndarray) -> np.ndarray:
    """(n, n): D^(−½) B D^(−½), with D the degrees. A joint with no bones gets zeros."""
    degree = B.sum(axis=1)
    scale = np.where(degree > 0, degree, np.inf) ** -0.5
    return scale[:, None] * B * scale


def with_loops(B: np.ndarray) -> np.ndarray:
    """(n, n): B + I, except that a node which has a loop already keeps that one."""
    return B + np.diag(np.diag(B) == 0)


def kipf(B: np.ndarray) -> np.ndarray:
    """GCNConv (Kipf and Welling, 2017): one matrix, S = normalised(B + I)."""
    return normalised(with_loops(B))[None]


def sgc(B: np.ndarray, hops: int) -> np.ndarray:
    """SGC (Wu et al., 2019): one matrix, Kipf's S to the power `hops`."""
    return np.linalg.matrix_power(kipf(B), hops)


def chebyshev(B: np.ndarray, K: int) -> np.ndarray:
    """ChebyNet (Defferrard et al., 2016): T₀ … T_{K−1} of L̃ = 2 L / λ_max − I."""
    I = np.eye(len(B))
    L = I - normalised(B)
    highest = np.linalg.eigvalsh(L)[-1]  # 0 if the graph has only loops, and then so is L
    L = 2 * L / (highest if highest > 1e-9 else 2) - I
    T = [I, L]
    while len(T) < K:
        T.append(2 * L @ T[-1] - T[-2])  # Tₖ = 2 L̃ Tₖ₋₁ − Tₖ₋₂
    return np.stack(T[:K])


def split_at_powers(constraint: Any) -> tuple[Any, Any]:
    """How a constraint applies to a power map: the part before taking powers, and the part after.

    Powers of a symmetric or stochastic matrix are symmetric or stochastic, so those steps act on
    the one matrix. `orth` compares the K powers, so it and the steps after it act on the stack.
    A name is cut into two names, and an object into two objects.
    """
    steps = as_composition(constraint).steps
    cut = next((i for i, step in enumerate(steps) if ask(step, "compares_matrices")), len(steps))
    if not isinstance(constraint, str):
        return Composition(steps[:cut]), Composition(steps[cut:])
    names = step_names(constraint)
    return "+".join(names[:cut]) or "none", "+".join(names[cut:]) or "none"


def handcrafted_powers(B: np.ndarray, K: int, constraint: Any, gamma: float) -> np.ndarray:
    """HPM: M, M², …, Mᴷ for the random walk M along the bones, which may also stay in place."""
    before, after = split_at_powers(as_composition(constraint, gamma))
    walk = with_loops(B)
    M = _on_support(before, (walk / walk.sum(axis=0))[None])
    return _on_support(after, Powers(K).forward(M)[0])


def _on_support(constraint: Composition, A: np.ndarray) -> np.ndarray:
    """Apply a constraint, but let it create no edge: exp(0) = 1 would link every pair of joints."""
    support, is_log = A > 0, False
    for step in constraint.steps:
        if ask(step, "takes_logs"):  # exp(log A) = A, so this only rescales the weights
            log_A = A if is_log else np.log(np.maximum(A, np.finfo(A.dtype).tiny))
            A = np.where(support, log_A, LOG_ZERO)
        A, _ = step.forward(A)
        is_log = isinstance(step, Orthogonal) and step.log
        if not is_log:
            A = A * support
    return A


class ARMAConv(Printable):
    """ARMA (Bianchi, Grattarola, Livi and Alippi, 2019): the mean of parallel stacks.

    Each repeats H ← ReLU(L H W + X V + b), starting from H = X.
    A stack is a list of (propagate, skip) pairs, one for each repeat. Both are graph convolutions:
    `propagate` with the normalised adjacency L, and `skip` with the identity.

    Parameters
    ----------
    stacks : list of lists of (propagate, skip)
        The layer maps X (n, s, batch) to (n, C, batch).
    """

    def __init__(self, stacks: list[list[tuple[Layer, Layer]]]) -> None:
        self.stacks, self.relu = stacks, ReLU()

    @property
    def children(self) -> list[Layer]:
        return [layer for stack in self.stacks for pair in stack for layer in pair]

    @property
    def params(self) -> Arrays:
        named = {}
        for k, stack in enumerate(self.stacks):
            for t, (propagate, skip) in enumerate(stack):
                named[f"{k}.{t}.propagate"], named[f"{k}.{t}.skip"] = propagate.params, skip.params
        return flatten(named)

    def forward(self, X: Array) -> tuple[Array, Any]:
        total, caches = 0.0, {}
        for k, stack in enumerate(self.stacks):
            H = X
            for t, (propagate, skip) in enumerate(stack):
                spread, propagate_cache = propagate.forward(H)
                kept, skip_cache = skip.forward(X)
                H, relu_cache = self.relu.forward(spread + kept)
                caches[k, t] = propagate_cache, skip_cache, relu_cache
            total = total + H
        return total / len(self.stacks), caches

    def backward(self, dY: Array, caches: Any) -> tuple[Array, Arrays]:
        # X enters every skip and the start of every stack, so ∂E/∂X is the sum of those paths.
        paths, grads = [], {}
        for k, stack in enumerate(self.stacks):
            dH = dY / len(self.stacks)
            for t, (propagate, skip) in reversed(list(enumerate(stack))):
                propagate_cache, skip_cache, relu_cache = caches[k, t]
                dsum, _ = self.relu.backward(dH, relu_cache)
                dH, grads[f"{k}.{t}.propagate"] = propagate.backward(dsum, propagate_cache)
                dX, grads[f"{k}.{t}.skip"] = skip.backward(dsum, skip_cache)
                paths.append(dX)
            paths.append(dH)
        return (None if any(dX is None for dX in paths) else sum(paths)), flatten(grads)
