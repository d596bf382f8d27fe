"""From measurements to a verdict on each variable, at x or, if x cannot tell, beside it."""

from dataclasses import replace

import numpy as np

from minigcn.gradcheck.comparison import ONE_BY_ONE, Comparison
from minigcn.gradcheck.diagnosis import diagnose
from minigcn.gradcheck.differences import Differences
from minigcn.gradcheck.kinks import has_no_slope, on_a_kink, on_a_step
from minigcn.gradcheck.probe import Point, Probe, size_of
from minigcn.gradcheck.report import Row
from minigcn.gradcheck.second_opinions import complex_step, taylor_slope

# How far to move, as a share of each variable's size. The short moves come in pairs, to reach both
# sides of a kink, and in three directions, since a tie has many sides. They are too short to leave
# saturation. The last move is for a kink that they did not settle.
NUDGES = (1e-3, -1e-3, 1e-3, -1e-3, 1e-3, -1e-3, 1e-1)
KINK = "cannot tell here, because it is on a kink, a tie or a step, where there is no derivative"
FLAT = (
    "cannot tell here, because every derivative is lost in rounding or sits on a kink, so a "
    "backward pass of zeros would look right. If a softmax, tanh or ReLU is saturated, use a "
    "smaller γ or other inputs"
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
        if row.status in ("ok", "unchecked") and (row.compared < row.size or row.hand is None)
    ]
    for distance in NUDGES:
        if distance > 0:
            steps = {k: size_of(probe.origin[k]) * probe.draw(claims[k].shape) for k in claims}
        names = [k for k in doubtful if rows[k].status != "wrong"]
        # Chance does not put every point on a kink, so the last has no such excuse.
        if last := distance == NUDGES[-1]:
            names = [k for k in names if rows[k].note == KINK]
        if names and (beside := _nudge(probe, {k: distance * step for k, step in steps.items()})):
            for name in names:
                row = _judge_variable(probe, name, beside[name], excuse=not last)
                if row.status == "wrong" or (row.status, rows[name].status) == ("ok", "unchecked"):
                    rows[name] = replace(row, note="; ".join(filter(None, [row.note, BESIDE])))
    for name, first in probe.first_name.items():
        if name != first:
            rows[name] = replace(rows[first], note=f"the same array as {first}: the gradients add")
    return rows


def _judge_variable(probe: Probe, name: str, hand: np.ndarray, excuse: bool = True) -> Row:
    differences = Differences(probe, name)
    c = Comparison(differences, hand)
    if c.wrong.any() and differences.find_more_noise():
        c = Comparison(differences, hand)
    if c.wrong.any():
        if excuse and (on_a_step(c) or on_a_kink(c)):
            return Row("unchecked", hand.size, note=KINK)
        return replace(_measurements(c), status="wrong", note=diagnose(c))
    if c.scale > 0 and c.compared.any():
        return replace(_measurements(c), note=_coverage(c))
    if has_no_slope(differences, steps_allowed=not hand.any()):
        note = "the gradient is truly zero: the output does not move with it, or only in steps"
        return Row("ok", hand.size, hand.size, absolute_error=c.largest, note=note)
    return Row("unchecked", hand.size, note=FLAT)


def _nudge(probe: Probe, steps: Point) -> Point | None:
    """Move away from x by these steps. Return the hand gradients there, if the layer has any."""
    # If that leaves the layer's domain, as it does for x^1.5 at 0, go only up, or only down.
    for signed in (np.positive, np.abs, lambda step: -abs(step)):
        point = {name: probe.origin[name] + signed(step) for name, step in steps.items()}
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
