"""What a wrong gradient looks like. Each function tests one guess, and is silent if it fails."""

import itertools
import math
from collections.abc import Callable
from functools import partial

import numpy as np

from minigcn.gradcheck.comparison import Comparison
from minigcn.gradcheck.differences import hand_jacobian, numeric_jacobian
from minigcn.parts import parts

LARGEST_JACOBIAN = 200  # rows, and columns
LARGEST_FORM = 600  # entries, in a variable whose error is fitted
SAME, TRUE, OUTPUT = "the same", "the true gradient", "the output"


def diagnose(c: Comparison) -> str:
    """The likeliest bug behind a wrong gradient, in a sentence."""
    return _pattern(c) + _outputs(c)


def _outputs(c: Comparison) -> str:
    """With several outputs, let dy through one at a time, to see whose share is wrong."""
    probe, name = c.differences.probe, c.differences.name
    if len(probe.outputs) == 1:
        return ""
    entry, dy, blamed = np.flatnonzero(c.wrong)[0], probe.dy, []
    direction = np.eye(1, c.hand.size, entry).reshape(c.shape)
    owner = np.repeat(list(probe.outputs), [math.prod(shape) for shape in probe.outputs.values()])
    for part in probe.outputs:
        probe.dy = dy * (owner == part)
        true = c.differences.best(direction, c.differences.noise)
        error = abs(probe.gradients(probe.dy)[name].flat[entry] - true.value)
        blamed += [part] * bool(error > true.margin + c.rounding)
    probe.dy = dy
    return f". The fault is in what comes back from {', '.join(blamed)}" if blamed else ""


def _pattern(c: Comparison) -> str:
    guesses = (_zeros, _unused, _ignores_dy, _factor, _transpose, _order, _rounding)
    for guess in (*guesses, _mask, _place, _jacobian, _form):
        if found := guess(c):
            return found
    tried = np.count_nonzero(~np.isnan(c.numeric))
    return (
        f"{np.count_nonzero(c.wrong)} of the {tried} entries tried are wrong, in no clear pattern"
    )


def _zeros(c: Comparison) -> str | None:
    return None if c.hand.any() else "the hand gradient is all zeros, and the true one is not"


def _unused(c: Comparison) -> str | None:
    if (np.abs(c.numeric) > c.margin).any():
        return None
    return (
        "the output does not move with it, yet the hand gradient is not zero: is a mask missing, "
        "or does forward read another array than this one?"
    )


def _ignores_dy(c: Comparison) -> str | None:
    probe = c.differences.probe
    if np.array_equal(probe.gradients(2 * probe.dy)[c.differences.name].ravel(), c.hand):
        return "the hand gradient ignores dy: the chain rule multiplies by it"
    return None


def _factor(c: Comparison) -> str | None:
    if np.count_nonzero(c.sharp) < min(2, c.hand.size):
        return None
    factor = float(np.median(c.hand[c.sharp] / c.numeric[c.sharp]))
    if factor == 0 or not c.agrees(c.hand / factor).all():
        return None
    if math.isclose(factor, -1, rel_tol=1e-4):
        return "the sign is flipped"
    found = f"off by a constant factor: hand = {factor:.6g} × numerical"
    causes = [
        f"a factor of {label} is {fault}"
        for label, value in _likely_factors(c).items()
        for fault, expected in (("missing", 1 / value), ("extra", value))
        if math.isclose(factor, expected, rel_tol=1e-4)
    ]
    return f"{found}, as if {' or '.join(causes)}" if causes else found


def _likely_factors(c: Comparison) -> dict[str, float]:
    probe = c.differences.probe
    gammas = [getattr(part, "gamma", None) for part in parts(probe.layer)]
    factors = {f"γ = {g:g}": g for g in gammas if isinstance(g, int | float) and g > 0}
    shapes = [*probe.outputs.values(), *(probe.point[name].shape for name in probe.inputs)]
    counts = {n for shape in shapes for n in (*shape, math.prod(shape)) if n > 2}
    return factors | {"½": 0.5} | {f"1/{n} (a mean over {n})": 1 / n for n in sorted(counts)}


def _transpose(c: Comparison) -> str | None:
    hand = c.hand.reshape(c.shape)
    for a, b in itertools.combinations(range(hand.ndim), 2):
        if c.shape[a] == c.shape[b] and c.agrees(hand.swapaxes(a, b)).all():
            return f"the hand gradient is transposed: swap its axes {a} and {b}"
    return None


def _order(c: Comparison) -> str | None:
    # Does every measured value occur somewhere in the hand gradient?
    values, margins = c.numeric[c.sharp], c.margin[c.sharp]
    if values.size < 3 or c.hand.size > 10_000:
        return None
    found = np.abs(c.hand - values[:, None]) <= (margins + 1e-9 * np.abs(values))[:, None]
    if found.any(axis=1).all() and (c.wrong & c.sharp).sum() > 1:
        return "the right values are in the wrong order: is a reshape standing in for a transpose?"
    return None


def _rounding(c: Comparison) -> str | None:
    if np.max(np.abs(c.hand - c.numeric)[c.wrong]) < 1e-6 * c.scale:
        return "wrong only in entries far below the largest: is there a cast to float32, or an ε?"
    return None


def _mask(c: Comparison) -> str | None:
    if c.wrong.sum() > 1 and (np.abs(c.numeric) <= c.margin)[c.wrong].all():
        return "wrong only where the true gradient is zero: is a mask, such as ReLU's, missing?"
    return None


def _place(c: Comparison) -> str | None:
    wrong = np.flatnonzero(c.wrong)
    if not (c.sharp & ~c.wrong).any():
        return None
    ratios = c.hand[wrong] / c.numeric[wrong]
    alike = np.isfinite(ratios).all() and np.allclose(ratios, ratios[0], rtol=1e-4, atol=0)
    by = f": there, hand = {ratios[0]:.6g} × numerical" if alike else ""
    if wrong.size == 1:
        return f"one entry is wrong{'' if c.compared.all() else ' of those tried'}{by}"
    if c.on_diagonal[wrong].all():
        return f"only the diagonal is wrong{by}"
    for axis, indices in enumerate(np.unravel_index(wrong, c.shape)):
        if c.shape[axis] > 1 and (indices == indices[0]).all():
            return f"only index {indices[0]} of axis {axis} is wrong{by}"
    return f"only some entries are wrong{by}" if alike else None


def _jacobian(c: Comparison) -> str | None:
    probe, name = c.differences.probe, c.differences.name
    if not 1 < c.hand.size == probe.y.size <= LARGEST_JACOBIAN:
        return None
    hand, numeric = hand_jacobian(probe, name), numeric_jacobian(probe, name)
    diagonal = np.eye(len(hand), dtype=bool)

    def matches(a: np.ndarray, b: np.ndarray) -> bool:
        return np.allclose(a, b, rtol=0, atol=1e-6 * np.max(np.abs(numeric)))

    if not np.allclose(hand @ probe.dy.ravel(), c.hand, rtol=0, atol=1e-5 * c.largest):
        return "backward is not linear in dy: is dy used where the cached x or y belongs?"
    if not numeric[~diagonal].any() and not hand[~diagonal].any():
        return "each output depends on one input, and the formula for that slope is wrong"
    if matches(hand, numeric):  # an error too small for this plain difference to place
        return None
    if matches(hand.T, numeric):
        return "the Jacobian is transposed: where forward multiplies by M, backward needs Mᵀ"
    if matches(hand, numeric * diagonal):
        return "only the Jacobian's diagonal is there: each input also moves the other outputs"
    if matches(hand * ~diagonal, numeric * ~diagonal):
        return "only the Jacobian's diagonal is wrong: the effect of each input on its own output"
    return None


def _form(c: Comparison) -> str | None:
    """Describe the error that a slip in a derivation leaves, as it is under three draws of dy."""
    probe, name = c.differences.probe, c.differences.name
    if not 3 < c.hand.size <= LARGEST_FORM or probe.y.size > 100 * LARGEST_FORM:
        return None
    dy = probe.draw((3, *probe.y.shape))
    true = (dy.reshape(3, -1) @ numeric_jacobian(probe, name).T).reshape(3, *c.shape)
    hand = np.stack([probe.gradients(one)[name] for one in dy])
    if not np.abs(hand - true).max() > 1e-4 * np.abs(true).max():
        return None
    # What the error may be proportional to. Each is (3, *shape), or broadcasts to that.
    sources = {SAME: np.ones(c.shape), TRUE: true}
    if probe.y.shape == c.shape:
        y, x = probe.y, probe.point[name]
        sources |= {OUTPUT: y, "dy": dy, "the output times dy": y * dy, "the input": x}
        if not y.all():
            sources |= {SAME: 1.0 * (y != 0), "dy": dy * (y != 0)}
    return _terms(hand - true, sources) or _lost_property(hand, true)


def _terms(error: np.ndarray, sources: dict[str, np.ndarray]) -> str | None:
    """Try error = source ⊙ f, where f does not change along one axis, and then sums of two such."""
    axes = [axis for axis, length in enumerate(error.shape[1:]) if length > 1]
    terms = list(itertools.product(sources, axes))
    pairs = itertools.combinations([term for term in terms if term[0] != TRUE], 2)
    related = [(a, b) for a, b in pairs if a[0] == b[0] or a[1] == b[1]]
    related.sort(key=lambda pair: pair[0][0] != pair[1][0])
    for chosen in [*((term,) for term in terms), *related]:
        if _fits(error, [(sources[source], axis) for source, axis in chosen]):
            break
    else:
        return None

    def words(source: str, axis: int) -> str:
        line = _line(axis, error.ndim - 1)
        if source != SAME:
            return f"proportional to {source}, with a factor for each {line}"
        return f"{SAME} all {'down' if line.startswith('column') else 'along'} each {line}"

    (source, axis), (_, last_axis) = chosen[0], chosen[-1]
    found = " plus a part that is ".join(words(*term) for term in chosen)
    if source == SAME and not sources[SAME].all():
        found += ", wherever the output is not zero"
    if len(chosen) == 2:
        cause = "check each term" + ", as one may sum over the wrong axis" * (axis != last_axis)
        return f"the error, hand − numerical, is a part that is {found}: {cause}"
    cause = "a term is probably missing, or has the wrong sign or divisor"
    cause = "is a divisor of the whole gradient missing, or wrong?" if source == TRUE else cause
    return f"the error, hand − numerical, is {found}: {cause}"


def _fits(error: np.ndarray, terms: list[tuple[np.ndarray, int]]) -> bool:
    """Whether least squares explains all of the error, with fewer factors than it has entries."""
    shape = error.shape[1:]
    for draw, wanted in enumerate(error.reshape(len(error), -1)):
        columns = []
        for source, axis in terms:
            # Entries that differ only along `axis` share a factor, so they share a column.
            lines = np.arange(wanted.size).reshape(shape).min(axis, keepdims=True)
            shared = np.broadcast_to(lines, shape).reshape(-1, 1) == lines.ravel()
            values = np.broadcast_to(source, error.shape)[draw].reshape(-1, 1)
            columns.append(shared * values / (np.abs(values).max() or 1))
        design, size = np.hstack(columns), np.abs(wanted).max()
        factors, _, rank, _ = np.linalg.lstsq(design, wanted, rcond=1e-7)
        spare = np.count_nonzero(np.abs(design).max(axis=1) > 1e-3) - rank
        if spare < 2 or not np.abs(design @ factors - wanted).max() <= 1e-5 * size:
            return False
    return True


def _lost_property(hand: np.ndarray, true: np.ndarray) -> str | None:
    """Name something that holds for the true gradient, (3, *shape), and not for the hand one."""

    def lost(defect: Callable[[np.ndarray], np.ndarray]) -> bool:
        size = np.abs(true).max()
        return np.abs(defect(true)).max() < 1e-6 * size and np.abs(defect(hand)).max() > 1e-4 * size

    for axis in range(true.ndim - 1):
        if true.shape[axis + 1] > 1 and lost(partial(np.sum, axis=axis + 1)):
            return (
                f"the true gradient sums to zero in each {_line(axis, true.ndim - 1)}, and the "
                "hand one does not: check the term that normalising along that axis subtracts"
            )
    if true.ndim > 2 and true.shape[-1] == true.shape[-2] and lost(lambda G: G - G.mT):
        return "the true gradient is symmetric, and the hand one is not: is a transpose missing?"
    return None


def _line(axis: int, ndim: int) -> str:
    """What to call the entries that differ only along this axis."""
    name = {ndim - 1: "row", ndim - 2: "column"}.get(axis, "line") if ndim > 1 else "line"
    return f"{name} (axis {axis})"
