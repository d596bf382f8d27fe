"""Constraints applied one after another, and `make_constraint`, which builds them by name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigcn.arrays import Array
from minigcn.constraints.base import Constraint, stack_size
from minigcn.constraints.orthogonal import Orthogonal
from minigcn.constraints.sinkhorn import Sinkhorn
from minigcn.constraints.stochastic import Function, Stochastic
from minigcn.constraints.symmetric import Symmetric
from minigcn.errors import InputError
from minigcn.layer import Arrays

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Composition(Constraint):
    """Steps in forward order. With no steps it is `none`: A = Â."""

    def __init__(self, steps: Sequence[Constraint]) -> None:
        self.steps = list(steps)

    @property
    def guarantees(self) -> tuple[str, ...]:
        """The last step's property, and those earlier ones that the later steps leave intact."""
        held: set[str] = set()
        after_log = False
        for step in self.steps:
            if isinstance(step, Orthogonal):  # treats Âᵢⱼ and Âⱼᵢ alike
                held &= {"symmetric"}
            elif after_log:  # `orth+stc` only rescales columns, so the supports stay apart
                held &= {"orthogonal"}
            elif not (isinstance(step, Symmetric) and "symmetric" in held):
                held = set()
            held |= set(step.guarantees)
            after_log = isinstance(step, Orthogonal) and step.log
        return tuple(sorted(held))

    def set_gamma(self, gamma: float) -> None:
        """Change the γ of every crispmax, as annealing does between epochs."""
        for step in self.steps:
            if isinstance(step, Orthogonal):
                step.gamma = float(gamma)

    def forward(self, A_hat: Array) -> tuple[Array, list[Any]]:
        stack_size(A_hat)
        A, caches = A_hat, []
        for step in self.steps:
            A, cache = step.forward(A)
            caches.append(cache)
        return A, caches

    def backward(self, dA: Array, cache: list[Any]) -> tuple[Array, Arrays]:
        for step, step_cache in zip(self.steps[::-1], cache[::-1], strict=True):
            dA, _ = step.backward(dA, step_cache)
        return dA, {}

    def jacobian(self, A_hat: np.ndarray) -> csr_array:
        # J = J_first · … · J_last, each taken at its own step's input
        from scipy.sparse import eye_array

        stack_size(A_hat)
        A, J = A_hat, eye_array(A_hat.size, dtype=A_hat.dtype, format="csr")
        for step in self.steps:
            J = J @ step.jacobian(A)
            A, _ = step.forward(A)
        return J

    def violations(self, A: Array) -> dict[str, float]:
        measured: dict[str, float] = {}
        for step in self.steps:
            measured |= step.violations(A)
        return {name: measured[name] for name in self.guarantees}


def step_names(name: str) -> list[str]:
    """The steps in a constraint's name: "orth+stc" gives ["orth", "stc"], and "none" gives []."""
    names = [part.strip() for part in str(name).lower().split("+")]
    for part in names:
        if part not in ("none", "stc", "orth", "sym", "sinkhorn"):
            raise InputError(
                f"unknown constraint {part!r}: expected none, stc, orth, sym or sinkhorn, "
                "or several joined by + in forward order, such as orth+stc"
            )
    return [part for part in names if part != "none"]


def make_constraint(
    name: str,
    gamma: float = 1.0,
    *,
    h: Function | None = None,
    dh: Function | None = None,
    normalise: str = "columns",
) -> Composition:
    """Build "none", "stc", "orth", "sym" or "sinkhorn", or names joined by + in forward order.

    `gamma` goes to `Orthogonal`; `h`, `dh` and `normalise` go to `Stochastic`.

    `orth+stc` is crispmax with each column divided by its sum. It is computed as `stc` with
    h = exp on log crispmax, which is equal, because whole columns of crispmax underflow at large γ.
    """
    names = step_names(name)
    steps: list[Constraint] = []
    for i, part in enumerate(names):
        if part == "orth":
            before_stc = names[i + 1 : i + 2] == ["stc"]
            if before_stc and h is not None:
                raise InputError("orth+stc takes no h: only exp undoes the log of crispmax")
            steps.append(Orthogonal(gamma, log=before_stc))
        elif part == "stc":
            steps.append(Stochastic(h, dh, normalise))
        else:
            steps.append(Symmetric() if part == "sym" else Sinkhorn())
    return Composition(steps)
