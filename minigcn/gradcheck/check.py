"""`check_gradients`: from a layer to a report."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from minigcn.arrays import on_device_of, to_numpy
from minigcn.gradcheck.adapters import Function, as_input, as_layer
from minigcn.gradcheck.comparison import ONE_BY_ONE, Comparison
from minigcn.gradcheck.diagnosis import diagnose
from minigcn.gradcheck.differences import Differences
from minigcn.gradcheck.nests import Nest, leaves
from minigcn.gradcheck.probe import Broken, Probe, is_real, size_of
from minigcn.gradcheck.protocol import attempt, check_protocol, require_deterministic
from minigcn.gradcheck.report import Report, Row
from minigcn.gradcheck.second_opinions import complex_step, taylor_slope
from minigcn.layer import Layer
from minigcn.parts import is_array

NUDGE = 1e-3  # of each variable's size: enough to leave a kink, and too little to leave saturation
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
            report = Report(attempt("the layer", _check_variables, probe), notes=tuple(notes))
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


def _check_variables(probe: Probe) -> dict[str, Row]:
    claims = probe.gradients(probe.dy)
    rows = {}
    for name, value in probe.point.items():
        if name in claims and value.size:
            rows[name] = _check_variable(probe, name, claims[name])
        else:
            why = "backward returned None for dx, as a first layer may" if value.size else "empty"
            rows[name] = Row("skipped", value.size, note=f"skipped: {why}")

    # A kink, a minimum or an input of zeros can hide a bug at this very point and not beside it.
    doubtful = [
        name
        for name, row in rows.items()
        if row.status in ("ok", "unchecked") and row.compared < row.size
    ]
    if doubtful and (claims := _nudge(probe)):
        for name in doubtful:
            row = _check_variable(probe, name, claims[name])
            if row.status == "wrong" or (row.status, rows[name].status) == ("ok", "unchecked"):
                why = "checked at a point close by, since a kink or a zero hides it at this one"
                rows[name] = replace(row, note="; ".join(filter(None, [row.note, why])))
    for name, first in probe.first_name.items():
        if name != first:
            rows[name] = replace(rows[first], note=f"the same array as {first}: the gradients add")
    return rows


def _nudge(probe: Probe) -> dict[str, np.ndarray]:
    """Move every variable a little. Return the hand gradients there, if the layer has any."""
    probe.move({k: v + NUDGE * size_of(v) * probe.draw(v.shape) for k, v in probe.point.items()})
    probe.y = probe.output_or_nan({})
    claims = probe.gradients(probe.dy) if np.isfinite(probe.y).all() else {}
    return claims if all(np.isfinite(g).all() for g in claims.values()) else {}


def _check_variable(probe: Probe, name: str, hand: np.ndarray) -> Row:
    differences = Differences(probe, name)
    c = Comparison(differences, hand)
    if c.wrong.any():
        return replace(_measurements(c), status="wrong", note=diagnose(c))
    if c.scale > 0:
        return replace(_measurements(c), note=_coverage(c))
    if _has_no_effect(differences):
        note = "the gradient is truly zero: no value of it changes the output"
        return Row("ok", hand.size, hand.size, absolute_error=c.largest, note=note)
    note = (
        "every derivative is lost in rounding or sits on a kink, so a backward pass of zeros would "
        "look right. If a softmax, tanh or ReLU is saturated, use a smaller γ or other inputs"
    )
    return Row("unchecked", hand.size, note=note)


def _measurements(c: Comparison) -> Row:
    row = Row("ok", c.hand.size, int(c.compared.sum()))
    errors = np.abs(c.hand - c.numeric)
    entries = np.flatnonzero(c.wrong if c.wrong.any() else c.compared & ~np.isnan(errors))
    if entries.size:
        worst = entries[np.argmax(errors[entries])]
        hand, numerical, error = (float(a[worst]) for a in (c.hand, c.numeric, errors))
        # A wrong entry is judged by its own size. Rounding is judged by the gradient's.
        size = max(abs(hand), abs(numerical)) if c.wrong.any() else c.scale
        index = tuple(int(i) for i in np.unravel_index(worst, c.shape))
        row = replace(row, absolute_error=error, relative_error=error / size)
        row = replace(row, worst_entry=index, hand=hand, numerical=numerical)

    v = c.differences.probe.draw(c.shape) * c.compared.reshape(c.shape)
    claim, exact = float(c.hand @ v.ravel()), complex_step(c.differences, v)
    return replace(
        row,
        taylor_slope=taylor_slope(c.differences, v, claim),
        complex_step_error=abs(claim - exact) / abs(exact) if exact else None,
    )


def _coverage(c: Comparison) -> str:
    """What a pass leaves out."""
    notes = []
    if skipped := np.count_nonzero(~c.compared):
        where = "on a kink" if c.hand.size <= ONE_BY_ONE else "on a kink, in a direction with one"
        notes.append(f"skipped {skipped} of {c.hand.size} entries: {where}, or lost in rounding")
    tried = ~np.isnan(c.numeric)
    if (faint := np.count_nonzero(c.compared & tried & ~c.sharp)) > 0.75 * tried.sum():
        notes.append(f"{faint} of the {tried.sum()} entries tried are zero, or nearly: saturated?")
    return "; ".join(notes)


def _has_no_effect(differences: Differences) -> bool:
    """Tell a true zero from saturation: does any value of the variable, however far, change y?"""
    probe, x = differences.probe, differences.x
    elsewhere = {name: probe.draw(value.shape) for name, value in probe.point.items()}
    far = [0 * x, -x, *(size * probe.draw(x.shape) for size in (1e-3, 1, -1, 1e3, -1e3))]
    tried = False
    for others in ({}, elsewhere):
        y = probe.output_or_nan(others)
        for value in [*far, abs(far[-1]), -abs(far[-1])]:
            moved = np.max(np.abs(probe.output_or_nan(others | {differences.name: value}) - y))
            if moved > 1e4 * differences.noise + 1e-9 * np.max(np.abs(y)):
                return False
            tried |= bool(np.isfinite(moved))
    return tried
