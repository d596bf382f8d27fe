"""`check_gradients`: a verdict on each variable, at x or beside it, and the layer to blame."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from minigcn.arrays import is_array, on_device_of, to_numpy
from minigcn.gradcheck.comparison import ONE_BY_ONE, Comparison, has_no_slope, on_a_kink, on_a_step
from minigcn.gradcheck.diagnosis import diagnose
from minigcn.gradcheck.differences import Differences, complex_step, taylor_slope
from minigcn.gradcheck.probe import (
    SEED,
    Broken,
    Function,
    Nest,
    Point,
    Probe,
    WithLoss,
    as_input,
    as_layer,
    is_real,
    leaves,
    size_of,
)
from minigcn.gradcheck.protocol import attempt, check_protocol, require_deterministic
from minigcn.gradcheck.report import Report, Row
from minigcn.layer import Layer, children

DRAWS = 8  # a random layer is checked this many times, since one draw may skip a whole branch
BORROWED = (
    "this layer cannot be copied (it uses a closure, a view, a class attribute or an open file), "
    "so its parameters were moved in their own dtype, and put back"
)
JOINED = "no layer inside fails by itself, so look at how the outer backward pass joins them"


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
    If a network fails, each of its layers is checked at the input that it really gets, and the
    report names the guilty one by its path.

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
    report = _check_whole(layer, x, loss, gradient)
    subject = as_layer(layer, x, loss, gradient)
    if report.ok or not (inside := _inner_inputs(subject, as_input(x))):
        return report

    # A fault spoils every gradient before it, and its container's. So look at each layer by itself,
    # from the innermost out, and leave out a container once one of its layers is found guilty.
    guilty: dict[str, Report] = {}
    for path, (inner, seen) in reversed(inside.items()):
        varies = getattr(inner, "params", None) or any(map(is_real, leaves(seen, "").values()))
        if varies and not any(other.startswith(f"{path}.") for other in guilty):
            own = _check_whole(inner, seen)
            if own.failed and (report.problem or not own.problem):
                guilty = {path: replace(own, kind=type(inner).__name__)} | guilty
    if not guilty:
        return replace(report, notes=(*report.notes, *[JOINED] * report.failed))
    result = f"wrong as a result of the fault in {', '.join(guilty)}"
    spoiled = {
        k: replace(row, note=result) for k, row in report.rows.items() if row.status == "wrong"
    }
    return replace(report, rows=report.rows | spoiled, guilty=guilty)


def _inner_inputs(network: Layer, x: Nest) -> dict[str, tuple[Layer, Nest]]:
    """Each layer inside a copy of `network`, by its path, with the input that it gets from x."""
    seen: dict[int, Nest] = {}
    paths: dict[str, Layer] = {}

    def recording(forward: Callable, key: int, given: Nest = None, *more: Any) -> Any:
        seen.setdefault(key, given)
        return forward(given, *more)

    with suppress(Exception), ExitStack() as afterwards, np.errstate(all="ignore"):
        probe = Probe(network, x, _wants_gradient(network, x))
        paths = _paths(probe.layer, "", {id(probe.layer)})
        for inner in paths.values():
            if "forward" not in getattr(inner, "__dict__", ["forward"]):
                vars(inner)["forward"] = partial(recording, inner.forward, id(inner))
                afterwards.callback(vars(inner).pop, "forward")
        with on_device_of(probe.like):
            probe.layer.forward(probe.fresh_input())  # if it raises, the layers so far are known
    return {path: (inner, seen[id(inner)]) for path, inner in paths.items() if id(inner) in seen}


def _paths(container: Any, path: str, met: set[int]) -> dict[str, Layer]:
    """The layers inside a container, each before its own, under names such as "conv.operators"."""
    if isinstance(container, WithLoss):
        inner = _paths(container.model, "", met) or {"model": container.model}
        return inner | {"loss": container.loss}
    named = getattr(container, "layers", None)
    named = named if isinstance(named, dict) else getattr(container, "__dict__", {})
    names = {
        id(x): name for key, held in named.items() for name, x in leaves(held, str(key)).items()
    }
    found: dict[str, Layer] = {}
    for i, child in enumerate(children(container)):
        if id(child) not in met:
            met.add(id(child))
            name = path + names.get(id(child), f"children[{i}]")
            found |= {name: child} | _paths(child, f"{name}.", met)
    return found


def _check_whole(
    layer: Layer | Function, x: Nest, loss: Layer | None = None, gradient: Function | None = None
) -> Report:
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
