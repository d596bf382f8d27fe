"""Keeping a learned graph within a known one: A is zero wherever a mask is, under any constraint.

Multiplying A by the mask is not enough, because a column would no longer sum to 1. So before each
step that exponentiates, the entries outside the mask are set so low that their exp is 0.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from minigcn.arrays import Array, namespace
from minigcn.constraints.base import Constraint, ask, sparse_jacobian
from minigcn.constraints.composition import Composition
from minigcn.constraints.names import as_composition
from minigcn.constraints.stochastic import Stochastic
from minigcn.layer import Arrays, Layer

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LOG_ZERO = -1e30  # exp of it is 0, and unlike −inf it can be subtracted from itself


class Mask(Constraint):
    """A = Â where `mask` (n, n) is 1, and the constant `outside` where it is 0."""

    def __init__(self, mask: Array, outside: float = 0.0) -> None:
        self.mask, self.outside = mask, outside

    def forward(self, A_hat: Array) -> tuple[Array, None]:
        return A_hat * self.mask + self.outside * (1 - self.mask), None

    def backward(self, dA: Array, cache: None) -> tuple[Array, Arrays]:
        # ∂E/∂Â = mask ⊙ ∂E/∂A
        return dA * self.mask, {}

    def jacobian(self, A_hat: np.ndarray) -> csr_array:
        # J is diagonal, and holds the mask once for each matrix.
        entries = tuple(np.indices(A_hat.shape))
        return sparse_jacobian(np.ones_like(A_hat) * self.mask, entries, entries, A_hat.shape)

    def reach(self, K: int, n: int) -> int:
        return 1

    def holds_after(self, before: set[str]) -> set[str]:
        return before  # `within` places each mask so that this is true


def within(constraint: Any, mask: Array) -> Composition:
    """The constraint, with A zero wherever `mask` is, and every guarantee that it had.

    Parameters
    ----------
    constraint : name or layer
    mask : array (n, n) of ones and zeros, with the dtype and device of Â
        A symmetric A can use only the pairs that the mask allows in both directions.

    Examples
    --------
    >>> within("rows", 1 - np.eye(3)).forward(np.zeros((1, 3, 3)))[0][0, 0]
    array([0. , 0.5, 0.5])
    """
    constraint = as_composition(constraint)
    if "symmetric" in constraint.guarantees:
        mask = mask * mask.T
    steps: list[Layer] = []
    for step in constraint.steps:
        if ask(step, "takes_logs"):
            steps += [Mask(mask, LOG_ZERO), step]
        elif isinstance(step, Stochastic):  # its own h is never 0, so divide by the sums again
            steps += [step, Mask(mask), Stochastic(_itself, _one, step.normalise)]
        else:
            steps.append(step)
    return Composition([*steps, Mask(mask)])


def _itself(A: Array) -> Array:
    return A


def _one(A: Array) -> Array:
    return namespace(A).ones_like(A)
