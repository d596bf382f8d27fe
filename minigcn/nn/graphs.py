"""Handcrafted operators: (K, n, n) stacks made once from a skeleton's (n, n) adjacency B."""

from typing import Any

import numpy as np

from minigcn.constraints import Composition, Orthogonal
from minigcn.constraints.base import ask
from minigcn.constraints.names import as_composition, step_names
from minigcn.constraints.support import LOG_ZERO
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
