"""`check_gradients`: from a layer to a report."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from minigcn.arrays import on_device_of, to_numpy
from minigcn.gradcheck.adapters import Function, as_input, as_layer
from minigcn.gradcheck.nests import Nest, leaves
from minigcn.gradcheck.probe import Broken, Probe, is_real
from minigcn.gradcheck.protocol import attempt, check_protocol, require_deterministic
from minigcn.gradcheck.report import Report
from minigcn.gradcheck.verdicts import judge
from minigcn.layer import Layer
from minigcn.parts import is_array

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

        check_gradients(layer, x)                 anything with params, forward and backward
        check_gradients(source, None)             an operator source, which has no input
        check_gradients(model, x, loss=loss)      a whole model, from its loss back
        check_gradients(f, x, gradient=df)        a plain function

    The work is done on a float64 copy, so the layer and x stay as they were. A faulty layer
    raises nothing here: `report.ok` is False, and the report says why.
    """
    try:
        with open_probe(layer, x, loss, gradient) as (probe, notes):
            report = Report(attempt("the layer", judge, probe), notes=tuple(notes))
            attempt("the layer", require_deterministic, probe, report.ok)
            return report
    except Broken as error:
        return Report(problem=str(error))


@contextmanager
def open_probe(
    layer: Layer | Function, x: Nest, loss: Layer | None, gradient: Function | None
) -> Iterator[tuple[Probe, list[str]]]:
    """A started probe of a layer that keeps the protocol, and any remarks on it."""
    subject, x = as_layer(layer, x, loss, gradient), as_input(x)
    probe = attempt("reading params", Probe, subject, x, _wants_gradient(subject, x))
    notes = [BORROWED] * (probe.borrowed and bool(probe.params))
    numbers = [
        k for k, a in leaves(x, probe.input).items() if isinstance(a, float) or hasattr(a, "shape")
    ]
    if held := [name for name in numbers if name not in probe.inputs]:
        notes.append(f"{', '.join(held)}: left as it is, since only finite real arrays are varied")
    try:
        # Long steps may overflow, or leave the layer's domain.
        with np.errstate(all="ignore"), on_device_of(probe.like):
            yield probe, notes + attempt("the layer", check_protocol, probe)
    finally:
        attempt("writing to params", probe.restore)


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
