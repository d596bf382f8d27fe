"""From measurements to a verdict on each variable, at x or, if x cannot tell, beside it."""

from dataclasses import replace

import numpy as np

from minigcn.gradcheck.comparison import ONE_BY_ONE, Comparison
from minigcn.gradcheck.diagnosis import diagnose
from minigcn.gradcheck.differences import Differences
from minigcn.gradcheck.kinks import on_a_kink, on_a_step
from minigcn.gradcheck.probe import Point, Probe, size_of
from minigcn.gradcheck.report import Row
from minigcn.gradcheck.second_opinions import complex_step, taylor_slope

# How far to move, as a share of each variable's size. The first is enough to leave most kinks, and
# too little to leave saturation. The second is for a kink that the first did not settle.
NUDGES = (1e-3, 1e-1)
KINK = "cannot tell here, because it is on a kink, a tie or a step, where there is no derivative"
FLAT = (
    "cannot tell here, because the output is flat or jumps, so a backward pass of zeros would look "
    "right. A step such as floor is like that everywhere. If a softmax, tanh or ReLU is saturated, "
    "use a smaller γ or other inputs"
)
BESIDE = "checked at a point close by, since a kink, a tie or a zero hides it at this one"


def judge(probe: Probe) -> dict[str, Row]:
    """A row for each part of the input and for each parameter."""
    claims, rows = probe.gradients(probe.dy), {}
    for name, value in probe.point.items():
        if name in claims and value.size:
            rows[name] = _judge_variable(probe, name, claims[name])
        else:
            why = "backward returned None for dx, as a first layer may" if value.size else "empty"
            rows[name] = Row("skipped", value.size, note=f"skipped: {why}")

    # A kink, a minimum or an input of zeros can hide a bug at this very point and not beside it.
    doubtful = [
        name
        for name, row in rows.items()
        if row.status in ("ok", "unchecked") and row.compared < row.size
    ]
    for distance in NUDGES:
        if doubtful and (beside := _nudge(probe, list(claims), distance)):
            for name in doubtful:
                row = _judge_variable(probe, name, beside[name])
                if row.status == "wrong" or (row.status, rows[name].status) == ("ok", "unchecked"):
                    rows[name] = replace(row, note="; ".join(filter(None, [row.note, BESIDE])))
        doubtful = [name for name in doubtful if rows[name].note == KINK]
    for name, first in probe.first_name.items():
        if name != first:
            rows[name] = replace(rows[first], note=f"the same array as {first}: the gradients add")
    return rows


def _judge_variable(probe: Probe, name: str, hand: np.ndarray) -> Row:
    differences = Differences(probe, name)
    c = Comparison(differences, hand)
    if c.wrong.any():
        if on_a_step(c) or on_a_kink(c):
            return Row("unchecked", hand.size, note=KINK)
        return replace(_measurements(c), status="wrong", note=diagnose(c))
    if c.scale > 0 and c.compared.any():
        return replace(_measurements(c), note=_coverage(c))
    if _has_no_effect(differences):
        note = "the gradient is truly zero: no value of it changes the output"
        return Row("ok", hand.size, hand.size, absolute_error=c.largest, note=note)
    return Row("unchecked", hand.size, note=FLAT)


def _nudge(probe: Probe, names: list[str], distance: float) -> Point | None:
    """Move these variables a little. Return the hand gradients there, if the layer has any."""
    start = {name: probe.point[name] for name in names}
    steps = {name: distance * size_of(x) * probe.draw(x.shape) for name, x in start.items()}
    # If that leaves the layer's domain, as it does for x^1.5 at 0, go only up, or only down.
    for signed in (np.positive, np.abs, lambda step: -abs(step)):
        point = {name: x + signed(steps[name]) for name, x in start.items()}
        if claims := probe.gradients_or_none(point):
            probe.move(point)
            probe.y = probe.output_or_nan({})
            return claims
    return None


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
