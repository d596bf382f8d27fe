"""Constraints applied one after another."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigcn.aliases import moved_from
from minigcn.arrays import Array
from minigcn.constraints.base import Constraint, ask, stack_size
from minigcn.constraints.orthogonal import Orthogonal
from minigcn.constraints.stochastic import Stochastic
from minigcn.constraints.symmetric import Symmetric
from minigcn.layer import Arrays, Layer, flatten
from minigcn.parts import set_gamma

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# These measure a property for any step that promises it and brings no measure of its own.
_MEASURES = {"stochastic": Stochastic(), "orthogonal": Orthogonal(), "symmetric": Symmetric()}


class Composition(Constraint):
    """Steps in forward order. With no steps it is `none`: A = Â.

    A parameter t of the first step is named "0.t".

    Parameters
    ----------
    steps : list of layers
        Each maps (K, n, n) to (K, n, n).

    Examples
    --------
    >>> Composition([Symmetric(), Orthogonal()]).guarantees
    ('orthogonal', 'symmetric')
    """

    def __init__(self, steps: Sequence[Layer]) -> None:
        self.steps = list(steps)
        self.start_size = next(filter(None, (ask(s, "start_size") for s in self.steps)), None)
        self.compares_matrices = any(ask(step, "compares_matrices") for step in self.steps)

    @property
    def children(self) -> list[Layer]:
        return self.steps

    @property
    def params(self) -> Arrays:
        return flatten({str(i): getattr(s, "params", {}) for i, s in enumerate(self.steps)})

    def forward(self, A_hat: Array) -> tuple[Array, list[Any]]:
        stack_size(A_hat)
        A, caches = A_hat, []
        for step in self.steps:
            A, cache = step.forward(A)
            caches.append(cache)
        return A, caches

    def backward(self, dA: Array, cache: list[Any]) -> tuple[Array, Arrays]:
        grads = {}
        for i, (step, step_cache) in reversed(list(enumerate(zip(self.steps, cache, strict=True)))):
            dA, grads[str(i)] = step.backward(dA, step_cache)
        return dA, flatten(grads)

    def jacobian(self, A_hat: np.ndarray) -> csr_array:
        # J = J_first · … · J_last, each taken at its own step's input
        from scipy.sparse import eye_array

        stack_size(A_hat)
        A, J = A_hat, eye_array(A_hat.size, dtype=A_hat.dtype, format="csr")
        for step in self.steps:
            J = J @ ask(step, "jacobian")(A)
            A, _ = step.forward(A)
        return J

    def reach(self, K: int, n: int) -> int:
        return min(K * n * n, math.prod(ask(step, "reach")(K, n) for step in self.steps))

    def holds_after(self, before: set[str]) -> set[str]:
        for step in self.steps:
            before = ask(step, "holds_after")(before)
        return before

    @property
    def guarantees(self) -> tuple[str, ...]:  # type: ignore[override]
        """The last step's property, and those earlier ones that the later steps leave intact."""
        return tuple(sorted(self.holds_after(set()) - {"log orthogonal"}))

    def violations(self, A: Array) -> dict[str, float]:
        promised = self.guarantees
        measured: dict[str, float] = {}
        for step in [*(_MEASURES[name] for name in promised if name in _MEASURES), *self.steps]:
            measured |= ask(step, "violations")(A)
        return {name: measured[name] for name in promised if name in measured}

    def set_gamma(self, gamma: float) -> None:
        """Change the γ of every crispmax, as annealing does between epochs."""
        set_gamma(self, gamma)


__getattr__ = moved_from(__name__)
