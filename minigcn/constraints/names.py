"""The table of names, and `make_constraint`, which builds a constraint from them."""

from collections.abc import Callable
from typing import Any

from minigcn.constraints.composition import Composition
from minigcn.constraints.orthogonal import Orthogonal
from minigcn.constraints.sinkhorn import Sinkhorn
from minigcn.constraints.stochastic import Function, Stochastic
from minigcn.constraints.symmetric import Symmetric
from minigcn.errors import InputError
from minigcn.layer import Layer
from minigcn.registry import Table

CONSTRAINTS = Table(
    "constraint",
    {
        "none": lambda: Composition([]),
        "stc": Stochastic,
        "orth": Orthogonal,
        "sym": Symmetric,
        "rows": lambda: Stochastic(normalise="rows"),
        "sinkhorn": Sinkhorn,
    },
)


def register_constraint(name: str, make: Callable[[], Layer]) -> None:
    """Let `name` stand for `make()` wherever a built-in name can: in "sym+name", say.

    Parameters
    ----------
    name : str
    make : class, or function with no arguments
        It returns a layer from Â to A, both (K, n, n).

    Examples
    --------
    >>> register_constraint("quick", lambda: Sinkhorn(iterations=5))
    >>> make_constraint("quick").steps
    [Sinkhorn(iterations=5)]
    """
    CONSTRAINTS.register(name, make)


def step_names(name: str | None) -> list[str]:
    """The steps in a constraint's name: "orth+stc" gives ["orth", "stc"], and "none" gives []."""
    names = [part.strip() for part in str(name).lower().split("+")]
    for part in names:
        if part not in CONSTRAINTS:
            raise InputError(
                f"unknown constraint {part!r}: expected {', '.join(CONSTRAINTS)}, or several "
                f"joined by + in forward order, such as orth+stc. {CONSTRAINTS.advice(part)}"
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
    """Build a constraint from its name, or from names joined by + in forward order.

    `orth+stc` is crispmax with each column divided by its sum. It is computed as `stc` with
    h = exp on log crispmax, which is equal, because whole columns of crispmax underflow at large γ.
    `orth+rows` does the same with rows.

    Parameters
    ----------
    name : str
        Made of none, stc, rows, orth, sym, sinkhorn, and any name that you have registered.
    gamma : float, default 1.0
        For every step that anneals it.
    h, dh, normalise
        For `stc`, as in `Stochastic`.

    Returns
    -------
    Composition
        A layer from Â (K, n, n) to A (K, n, n).

    Examples
    --------
    >>> constraint = make_constraint("orth+stc", gamma=50)
    >>> A, cache = constraint.forward(np.random.default_rng(0).normal(size=(2, 4, 4)))
    >>> A[0].sum(axis=0).round(6), constraint.guarantees
    (array([1., 1., 1., 1.]), ('orthogonal', 'stochastic'))
    """
    options = {"orth": (gamma,), "stc": (h, dh, normalise)}
    steps: list[Layer] = []
    for part in step_names(name):
        step = CONSTRAINTS.make(part, *options.get(part, ()))
        if steps and type(steps[-1]) is Orthogonal and isinstance(step, Stochastic):
            if not step.takes_logs:
                raise InputError("orth+stc takes no h: only exp undoes the log of crispmax")
            steps[-1] = Orthogonal(log=True)
        steps.append(step)
    composition = Composition(steps)
    composition.set_gamma(gamma)
    return composition


def as_composition(constraint: Any, gamma: float = 1.0) -> Composition:
    """The steps of a constraint that is given by its name, its class, or as an object."""
    if isinstance(constraint, str):
        return make_constraint(constraint, gamma)
    step = CONSTRAINTS.make(constraint)
    return step if isinstance(step, Composition) else Composition([step])
