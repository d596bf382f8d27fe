"""`check_gradients`: from a layer to a report."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from minigcn.arrays import is_array, on_device_of, to_numpy
from minigcn.gradcheck.adapters import Function, as_input, as_layer
from minigcn.gradcheck.nests import Nest, leaves
from minigcn.gradcheck.probe import SEED, Broken, Probe, is_real
from minigcn.gradcheck.protocol import attempt, check_protocol, require_deterministic
from minigcn.gradcheck.report import Report
from minigcn.gradcheck.verdicts import judge
from minigcn.layer import Layer

DRAWS = 8  # a random layer is checked this many times, since one draw may skip a whole branch
BORROWED = (
    "this layer cannot be copied (it uses a closure, a view, a class attribute or an open file), "
    "so its parameters were moved in their own dtype, and put back"
)


def check_gradients(
    layer: Layer | Function,
    x: Nest = None,
    *,
    loss: Layer | None = None,
    gradient: Function | None = None,
) -> Report:
    """Compare hand-written gradients with finite differences at x. Print the report to read it.

    The work is done on a float64 copy, so the layer and x stay as they were. On a kink or a tie,
    where there is no derivative, the verdict comes from points close by. A layer that has
    `draw_noise(rng)`, such as dropout, is checked under each of several draws of its noise.

    Parameters
    ----------
    layer : layer or function
        Anything with `params`, `forward` and `backward`, or a plain function with `gradient`.
    x : array, nest of arrays or None, default None
        The input. A nest is made of tuples, named tuples, lists, dicts and dataclasses. Its
        floating-point arrays are varied, and everything else in it is held fixed. The output may
        be a nest too, and each gradient has the form of its nest, with None where there is none.
        None is for a layer with no input, such as an operator source.
    loss : layer, optional
        Checks `layer` as a whole model, from this loss back.
    gradient : function, optional
        For a function f, `gradient(x)` is its gradient, its entrywise derivative, or its Jacobian
        of shape `f(x).shape + x.shape`.

    Returns
    -------
    Report
        A faulty layer raises nothing: `report.ok` is False, and the report says why.

    Examples
    --------
    >>> from minigcn import nn
    >>> check_gradients(nn.Dense(np.ones((3, 2)), np.zeros(2)), np.eye(3)).ok
    True
    >>> report = check_gradients(np.cos, [0.5, 1.0], gradient=np.sin)
    >>> report.ok, report.rows["input"].note
    (False, 'the sign is flipped')
    >>> x = {"a": np.ones(2), "b": np.arange(2.0)}
    >>> report = check_gradients(lambda x: x["a"] @ x["b"], x, gradient=lambda x: (x["b"], x["b"]))
    >>> {name: row.status for name, row in report.rows.items()}
    {"input['a']": 'ok', "input['b']": 'wrong'}
    """
    reports: list[Report] = []
    try:
        for draw in range(DRAWS):
            with open_probe(layer, x, loss, gradient, draw) as (probe, notes):
                reports.append(report := Report(attempt("the layer", judge, probe), notes=notes))
                if draw == 0:
                    attempt("the layer", require_deterministic, probe, report.ok)
            if report.failed or not probe.random:
                return report
    except Broken as error:
        return Report(problem=str(error))
    return next(filter(None, reports), report)  # one draw that can tell is enough to pass


@contextmanager
def open_probe(
    layer: Layer | Function, x: Nest, loss: Layer | None, gradient: Function | None, draw: int = 0
) -> Iterator[tuple[Probe, tuple[str, ...]]]:
    """A started probe of a layer that keeps the protocol, and any remarks on it."""
    subject, x = as_layer(layer, x, loss, gradient), as_input(x)
    probe = attempt("reading params", Probe, subject, x, _wants_gradient(subject, x))
    notes = [BORROWED] * (probe.borrowed and bool(probe.params))
    parts = leaves(x, probe.input).items()
    numbers = [name for name, part in parts if isinstance(part, float) or hasattr(part, "shape")]
    if held := [name for name in numbers if name not in probe.inputs]:
        notes.append(f"{', '.join(held)}: left as it is, since only finite real arrays are varied")
    try:
        # Long steps may overflow, or leave the layer's domain.
        with np.errstate(all="ignore"), on_device_of(probe.like):
            attempt("draw_noise", probe.draw_noise, np.random.default_rng([SEED, draw + 1]))
            yield probe, (*notes, *attempt("the layer", check_protocol, probe))
    finally:
        attempt("writing to params", probe.restore)
        if probe.borrowed:
            attempt("draw_noise", probe.draw_noise, None)


def _wants_gradient(layer: Layer, x: Nest) -> bool:
    """Whether x is an array of whole numbers that stand for real ones, and not for indices."""
    if not is_array(x) or is_real(x):
        return False
    try:
        probe = Probe(layer, x)
        probe.start()
    except Exception:  # it needs real numbers, or the check itself will meet the fault and say so
        return True
    with suppress(Exception):
        _, cache = probe.layer.forward(probe.fresh_input())
        return bool(np.any(to_numpy(probe.layer.backward(probe.split(probe.dy), cache)[0])))
    return False
