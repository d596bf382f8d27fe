"""What the user knows of the graph beforehand: its edges, that it is sparse, or any penalty."""

from typing import Any

import numpy as np

from minigcn import nn
from minigcn.arrays import Array, beside, to_numpy
from minigcn.constraints import Composition
from minigcn.constraints.base import ask
from minigcn.errors import InputError
from minigcn.layer import Layer
from minigcn.parts import converted, layers_in
from minigcn.registry import Table
from minigcn.settings import ModelSettings


def as_adjacency(B: Any, n: int) -> np.ndarray:
    """A dense or SciPy matrix as a checked (n, n) array. B[i, j] is what i takes from j."""
    if np.shape(B) != (n, n):
        raise InputError(f"expected an adjacency of shape ({n}, {n}), got {np.shape(B)}")
    B = np.array(B.toarray() if hasattr(B, "toarray") else to_numpy(B), dtype=float)
    if not (np.isfinite(B).all() and (B >= 0).all()):
        raise InputError("the adjacency must be finite and not negative")
    return B


def starting_from(B: np.ndarray, constraint: Composition, noise: np.ndarray) -> np.ndarray:
    """An Â (K, n, n) that the constraint maps to nearly B. `noise` is the usual random start.

    Every matrix starts at B, unless the constraint shares each edge among them. Then the first
    matrix gets the edges of B, and the others share the remaining pairs at random.
    """
    first = next(
        (s for s in constraint.steps if ask(s, "takes_logs") or ask(s, "compares_matrices")), None
    )
    if first is None:
        start = B / max(B.max(), 1)
    elif ask(first, "takes_logs"):
        # A row or column must sum to 1, so a node with no edge gets a loop. The other pairs get a
        # small weight, and not 0, or their gradient would be 0 for ever.
        empty = ~B.any(axis=getattr(first, "axis", 1) - 1)
        B = B / (B.max() or 1) + np.diag(empty)
        start = np.log(B + max(0.05 * B[B > 0].min() / len(B), 1e-6))
        noise = np.where(B > 0, start.min(), 0.1 * noise)  # the other matrices avoid B's edges
    else:
        lead = np.abs(noise).max() + noise.std()
        start = np.where(B > 0, lead, -lead)
    A_hat = noise.copy()
    A_hat[: 1 if constraint.compares_matrices else None] = start
    return A_hat


def penalties(sources: list[Layer], recipe: ModelSettings, like: Array) -> list[Layer]:
    """The recipe's penalties on each learned source, as the training loop takes them."""
    found: list[Layer] = []
    for source in (x.source if isinstance(x, nn.Differential) else x for x in sources if x.params):
        on_A = [sparsity_penalty(source, recipe.sparsity)] if recipe.sparsity else []
        on_A += [] if recipe.penalty is None else [_own_penalty(recipe.penalty, source, like)]
        found += [nn.Sequential(source=source, penalty=penalty) for penalty in on_A]
    return found


def _own_penalty(penalty: Any, source: Layer, like: Array) -> Layer:
    penalty = Table("penalty", {}).make(penalty)
    penalty = converted(penalty, lambda x: beside(to_numpy(x), like, like.dtype)) or penalty
    if (shape := np.shape(penalty.forward(source.forward(None)[0])[0])) != ():
        raise InputError(f"a penalty maps A (K, n, n) to one number, but yours gives shape {shape}")
    return penalty


def sparsity_penalty(source: Layer, strength: float) -> Layer:
    """The penalty that makes this source's matrices sparse. L1 is constant where sums are fixed."""
    promised = {name for layer in layers_in(source) for name in ask(layer, "guarantees")}
    fixed_sums = promised & {"stochastic", "orthogonal"}
    not_negative = (to_numpy(source.forward(None)[0]) >= 0).all()
    return nn.Entropy(strength) if fixed_sums and not_negative else nn.L1(strength)
