"""`check_constraint`: the tests that our own constraints pass, for one of yours."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from typing import Any

import numpy as np

from minigcn.arrays import is_array
from minigcn.constraints import Composition
from minigcn.constraints.base import ask
from minigcn.constraints.composition import as_composition
from minigcn.errors import InputError
from minigcn.gradcheck import check_gradients
from minigcn.layer import Layer, annealed, set_gamma
from minigcn.parts import converted

__all__ = ["check_constraint"]

SHAPES = ((1, 6), (2, 6), (4, 7))  # K and n, the simplest first
# Where gradients are compared: the size of Â, γ, and a factor for the constraint's own parameters.
# A bug hides wherever a forgotten factor is 1, or a forgotten branch is not taken.
TRIALS = ((1, 2.0, 1), (0.1, 5.3, 0.7), (10, 0.3, 1.4), (1, 0.9, -0.8), (1000, 0.002, 1))
SMALL_GAMMA, LARGE_GAMMA = 2.0, 600.0  # outputs are checked at one, and promises at the other
TOLERANCE = 1e-4


def check_constraint(
    constraint: Any, *, shapes: Sequence[tuple[int, int]] = SHAPES, seed: int = 0
) -> None:
    """Test a constraint on many free matrices Â, and raise on the first that shows a fault.

    - A is finite and has Â's shape, for small, large and tied Â.
    - `backward` matches finite differences, for Â and for the constraint's own parameters. It is
      tried at four sizes of Â, at five values of an annealed γ, and with the parameters moved.
    - Neither pass changes its arguments, and a `jacobian` agrees with `backward`. A Jacobian that
      needs SciPy is left out where SciPy is not installed.
    - Whatever `guarantees` promises holds, also after the parameters have moved.

    Parameters
    ----------
    constraint : object, class or str
        The constraint, or a name such as "orth+stc". An object is left as it was.
    shapes : sequence of (K, n), default ((1, 6), (2, 6), (4, 7))
        Â has the shape (K, n, n) for each pair.
    seed : int, default 0
        Fixes the random Â.

    Raises
    ------
    AssertionError
        With the fault, and the Â, γ and parameters that show it.

    Examples
    --------
    >>> check_constraint("sym", shapes=[(2, 3)])
    >>> from minigcn.constraints import Symmetric
    >>> class Forgetful(Symmetric):
    ...     def backward(self, dA, cache):
    ...         return dA + dA.mT, {}
    >>> check_constraint(Forgetful)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    AssertionError: Forgetful: its backward pass fails the check...a factor of ½ is missing...
    """
    whole = as_composition(constraint)
    whole = as_composition(converted(whole, lambda a: np.array(a, dtype=float)) or whole)
    # A lone step is checked by itself, so that the report uses its own names.
    subject: Layer = whole.steps[0] if len(whole.steps) == 1 else whole
    rng, reports = np.random.default_rng(seed), []

    def require(faults: Callable[..., Iterator[str]], A_hat: np.ndarray) -> None:
        _require(faults(whole, A_hat), constraint, subject, A_hat)

    def gradient_faults(_: Composition, A_hat: np.ndarray) -> Iterator[str]:
        reports.append(report := check_gradients(subject, A_hat))
        if report.failed:
            yield f"its backward pass fails the check.\n{report}"

    if not (usable := [(K, n) for K, n in shapes if K > 1 or not whole.compares_matrices]):
        raise InputError("shapes must hold a pair (K, n), with K ≥ 2 if the matrices are compared")
    for K, n in usable:
        draw = rng.normal(size=(K, n, n))
        with _changed(whole, SMALL_GAMMA, 1, rng):
            for A_hat in (draw, 0.1 * draw, draw.round() + 0.5, np.ones_like(draw), 1000 * draw):
                require(_output_faults, A_hat)
        for size, gamma, factor in TRIALS:
            with _changed(whole, gamma, factor, rng):
                if factor == 1 or _is_defined(whole, size * draw):
                    require(gradient_faults, size * draw)
        with _changed(whole, SMALL_GAMMA, 0.7, rng):
            if _is_defined(whole, draw):
                require(_backward_faults, draw)
        # Crispmax promises nothing at a tie. So in `led`, every edge has a clear leader.
        k, i, j = np.indices(draw.shape)
        led = 0.1 * draw + 2 * ((i + j) % K == k)
        needs_leader = annealed(whole) and "orthogonal" in whole.guarantees
        for factor, A_hat in product((1, 0.7), [led] if needs_leader else [led, draw]):
            with _changed(whole, LARGE_GAMMA, factor, rng):
                if factor == 1 or _is_defined(whole, A_hat):
                    require(_broken_promises, A_hat)
    if not any(reports):
        require(lambda *_: iter([f"no gradient could be compared.\n{reports[0]}"]), draw)


@contextmanager
def _changed(
    whole: Composition, gamma: float, factor: float, rng: np.random.Generator
) -> Iterator[None]:
    """Set γ for one block, and move each parameter by about this factor, as training would."""
    gammas = [(layer, layer.gamma) for layer in annealed(whole) if hasattr(layer, "gamma")]
    starts = [(p, p.copy()) for p in whole.params.values() if is_array(p) and factor != 1]
    try:
        set_gamma(whole, gamma)
        for p, start in starts:
            p[...] = factor * rng.uniform(0.85, 1.15, p.shape) * np.where(start == 0, 0.3, start)
        yield
    finally:
        for p, start in starts:
            p[...] = start
        for layer, before in gammas:
            layer.gamma = before


def _is_defined(whole: Composition, A_hat: np.ndarray) -> bool:
    """Whether forward still works. Moving a parameter may have taken it out of its domain."""
    with suppress(Exception), np.errstate(all="ignore"):
        return bool(np.isfinite(whole.forward(A_hat.copy())[0]).all())
    return False


def _require(faults: Iterator[str], constraint: Any, subject: Layer, A_hat: np.ndarray) -> None:
    """Fail with the first fault, or with the error that looking for one raised."""
    cause = None
    try:
        with np.errstate(all="ignore"):
            fault = next(faults, None)
    except Exception as error:
        fault, cause = f"it raised {type(error).__name__}: {error}", error
    if fault:
        name = getattr(constraint, "__name__", None) or repr(constraint)
        state = [f"γ = {layer.gamma:g}" for layer in annealed(subject)[:1]]
        state += [f"{key} = {np.round(p, 6)}" for key, p in getattr(subject, "params", {}).items()]
        example = np.array_repr(A_hat, precision=6) + f"\nwith {', '.join(state)}" * bool(state)
        raise AssertionError(f"{name}: {fault}\nThe counterexample is Â =\n{example}") from cause


def _output_faults(constraint: Composition, A_hat: np.ndarray) -> Iterator[str]:
    A, cache = constraint.forward(given := A_hat.copy())
    if A.shape != A_hat.shape:
        yield f"A has shape {A.shape}, but Â has shape {A_hat.shape}."
    if not np.array_equal(given, A_hat):
        yield "forward changed Â in place."
    if not np.isfinite(A).all():
        yield "A holds NaN or infinity."
    dA_hat, _ = constraint.backward(np.ones_like(A), cache)
    if dA_hat is None or not np.isfinite(dA_hat).all():
        yield "∂E/∂Â is None, or holds NaN or infinity."


def _backward_faults(constraint: Composition, A_hat: np.ndarray) -> Iterator[str]:
    _, cache = constraint.forward(A_hat)
    dA = np.random.default_rng(A_hat.shape).normal(size=A_hat.shape)
    dA_hat = np.array(constraint.backward(dA, cache)[0])
    constraint.forward(-A_hat)
    if not np.allclose(constraint.backward(dA, cache)[0], dA_hat):
        yield "another forward pass changes what backward returns: use the cache, and not self."
    # A lone step's own Jacobian may be a NumPy array. Joining steps always takes SciPy.
    lone = len(constraint.steps) == 1
    try:
        J = ask(constraint.steps[0] if lone else constraint, "jacobian")(A_hat)
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] == "scipy":
            return
        raise
    if not np.allclose(J @ dA.ravel(), dA_hat.ravel()):
        yield "J · vec(∂E/∂A) differs from what backward returns. J's rows are the entries of Â."


def _broken_promises(constraint: Composition, A_hat: np.ndarray) -> Iterator[str]:
    A, _ = constraint.forward(A_hat)
    measured = constraint.violations(A)
    for promise in constraint.guarantees:
        if promise not in measured:
            yield f"it promises {promise!r}, so it needs a `violations` that measures that."
        if not measured[promise] <= TOLERANCE:
            yield f"it promises to be {promise}, but is off by {measured[promise]:.3g}."
