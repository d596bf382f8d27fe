"""Hand against numerical gradient for one variable, entry by entry.

A large variable has too many entries to try each. A random direction tests them all at once, and
if it disagrees, halving the set of entries again and again leads to one that is to blame.

Is there a derivative at x at all? If not, a mismatch proves nothing against the layer.

At a kink or a tie a correct backward pass picks one side, and finite differences may see another:
of three equal numbers, none moves the median by itself. At a step, y itself jumps.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from minigcn.gradcheck.differences import SAFETY, SHARP, UNEVEN, Differences, Estimate
from minigcn.gradcheck.probe import Point

TOLERANCE = 1e-5  # an entry may be off by this share of its size, beyond the estimate's margin
ONE_BY_ONE = 200  # the largest variable whose entries are all tried singly
SAMPLE = 24  # how many entries of a larger one are
DIRECTIONS = 120  # the most random directions spent on one variable
ENOUGH_WRONG = 64  # more wrong entries than this add nothing to a diagnosis


class Comparison:
    """Flat arrays with an item for each entry. `numeric` is NaN unless it was tried singly."""

    def __init__(self, differences: Differences, hand: np.ndarray) -> None:
        self.differences, self.shape = differences, hand.shape
        self.hand = hand.astype(np.float64).ravel()
        self.largest = float(np.max(np.abs(self.hand)))
        # Every entry may be off by this share of the largest. A point that we chose gets more room,
        # since the layer was not made for it: close to zero, a loop's tolerance is no longer small.
        probe = differences.probe
        ours = any(not np.array_equal(probe.point[k], start) for k, start in probe.origin.items())
        self.digits = 1e-5 if ours or hand.dtype == np.float32 else 1e-11
        # Backward is linear in dy, so if dy is scaled and that is undone, only rounding changes.
        factors = 1 + 1e-7 * np.arange(1, 5)
        again = [probe.gradients(k * probe.dy)[differences.name] / k for k in factors]
        self.jitter = float(np.max(np.abs(again - hand)))
        self.numeric = np.full(hand.size, np.nan)
        self.margin = np.full(hand.size, np.inf)
        self.cleared = np.zeros(hand.size, dtype=bool)  # in a direction that agreed
        self.directions_were_sharp = False

        entries = probe.rng.permutation(hand.size)
        if hand.size > ONE_BY_ONE:
            self._search(entries)
            entries = np.concatenate([entries[:SAMPLE], entries[self.on_diagonal[entries]][:4]])
        for entry in entries:
            if np.count_nonzero(self.wrong) < ENOUGH_WRONG:
                self._try_entry(entry)

    def agrees(self, claim: np.ndarray) -> np.ndarray:
        """Where a claimed gradient is consistent with what was measured, or nothing was."""
        allowed = self.margin + TOLERANCE * np.abs(self.numeric) + self.rounding
        return ~(np.abs(claim.ravel() - self.numeric) > allowed)

    @property
    def rounding(self) -> float:
        """The error of backward's own arithmetic, which an entry that cancels to zero keeps."""
        return self.digits * self.scale + SAFETY * self.jitter

    @property
    def wrong(self) -> np.ndarray:
        """Where the hand gradient is not consistent with what was measured."""
        return ~self.agrees(self.hand)

    @property
    def sharp(self) -> np.ndarray:
        """Where the derivative is clearly not zero, and known well enough to show a 0.1% error."""
        return self.margin < SHARP * np.abs(self.numeric)

    @property
    def scale(self) -> float:
        """The size of the gradient's largest entries."""
        measured = float(np.max(np.abs(self.numeric[self.sharp]), initial=0))
        return max(measured, self.largest if self.directions_were_sharp else 0.0)

    @property
    def compared(self) -> np.ndarray:
        """Where the verdict can be trusted. The rest sit on a kink or are lost in rounding."""
        precise = self.margin + self.rounding < SHARP * self.scale
        return self.wrong | self.cleared | precise

    @property
    def on_diagonal(self) -> np.ndarray:
        """Where i = j, if the last two axes make square matrices."""
        if len(self.shape) < 2 or self.shape[-1] != self.shape[-2]:
            return np.zeros(self.hand.size, dtype=bool)
        return np.broadcast_to(np.eye(self.shape[-1], dtype=bool), self.shape).ravel()

    def _try_entry(self, entry: int) -> None:
        direction = np.zeros(self.hand.size)
        direction[entry] = 1
        precision = max(TOLERANCE * abs(self.hand[entry]), 1e-8 * self.largest)
        if self.largest == 0 and self.differences.frozen:
            precision = np.inf  # nothing moves and nothing is claimed: no other step will differ
        estimate = self._estimate(direction, precision)
        self.numeric[entry], self.margin[entry] = estimate.value, estimate.margin

    def _estimate(self, direction: np.ndarray, precision: float) -> Estimate:
        """An ordinary step confirms most correct gradients. Only a doubt needs the search for h."""
        d = self.differences
        claim, direction = self.hand @ direction, direction.reshape(self.shape)
        ordinary = []
        for h in (1e-4, 1e-6):
            ordinary.append(estimate := d.at(direction, h * d.size, d.noise))
            if estimate.allows(claim) and estimate.margin < precision:
                return estimate
        best = d.best(direction, d.noise)
        if best.allows(claim):
            return best
        # A loop that stops at a tolerance gives E one slope from close by and another from afar.
        # Either is a fair claim, and the far one is no more exact than the loop.
        far = [replace(e, margin=e.margin + TOLERANCE * self.largest) for e in ordinary if e.sharp]
        others = [e for e in far if abs(e.value - best.value) > e.margin + best.margin]
        gap = abs(best.value - claim)
        if d.noise > 1e4 * d.least_noise and self._is_detail(direction, claim, gap / 10):
            others.append(d.best(direction, 100 * d.least_noise))
        return next((e for e in others if e.allows(claim)), best)

    def _is_detail(self, direction: np.ndarray, claim: float, enough: float) -> bool:
        """Whether what was taken for rounding is part of E, with a slope of its own beneath it.

        A stair is, if the claim holds over a tread too wide for rounding to have made it. A ripple
        is, if the hand gradient ripples too.
        """
        d = self.differences
        for h in (1e-5 * d.size, -1e-5 * d.size):
            if abs(d.change(h * direction) / h - claim) < enough:
                return True
            there = d.probe.gradients_or_none({d.name: d.x + h * direction})
            if there and abs(np.vdot(there[d.name], direction) - claim) > enough:
                return True
        return False

    def _search(self, entries: np.ndarray) -> None:
        """Clear sets of entries by random directions, and halve the sets that are not cleared."""
        typical = float(np.mean(np.abs(self.hand)))
        doubts = []  # (whether it is wrong, how much it matters, the group)

        def test(group: np.ndarray) -> None:
            direction = np.zeros(self.hand.size)
            direction[group] = self.differences.probe.draw(group.shape)
            estimate = self._estimate(direction, 1e-6 * typical)
            self.directions_were_sharp |= estimate.sharp
            error = abs(estimate.value - float(self.hand @ direction))
            if error > estimate.margin + 1e-7 * typical:
                doubts.append((True, error / group.size, group))
            elif estimate.margin > TOLERANCE * typical:  # a kink hides the rest of this group
                doubts.append((False, group.size, group))
            else:
                self.cleared[group] = True

        test(entries)
        for _ in range(DIRECTIONS // 2):
            if not doubts or self.wrong.any():
                break
            doubts.sort(key=lambda doubt: doubt[:2])
            *_, group = doubts.pop()
            if group.size == 1:
                self._try_entry(group[0])
            else:
                test(group[: group.size // 2])
                test(group[group.size // 2 :])


SIDES = 10  # how many random directions are tried


def on_a_step(c: Comparison) -> bool:
    """Whether the slightest move of the wrong entries makes E jump."""
    d = c.differences
    step = 1e-13 * d.size * d.probe.draw(c.shape) * c.wrong.reshape(c.shape)
    smooth = d.least_noise + np.abs(step).sum() * max(c.scale, c.largest)
    return any(abs(d.change(sign * step)) > 1e4 * smooth for sign in (1, -1))


def on_a_kink(c: Comparison) -> bool:
    """Whether the hand gradient jumps, within a hair of x, by enough to explain the mismatch."""
    d, enough = c.differences, np.max(np.abs(c.hand - c.numeric)[c.wrong]) / 10

    def hand_at(step: np.ndarray) -> np.ndarray:
        claims = d.probe.gradients_or_none({d.name: d.x + step})
        return claims[d.name].ravel() if claims else c.hand

    # The hair must be thick enough to survive any rounding inside the layer.
    hair = d.size * min(1e-10 * max(d.noise / (d.least_noise or 1.0), 1.0), 1e-5)
    steps = [hair * d.probe.draw(c.shape) for _ in range(SIDES)]
    steps += [abs(steps[0]), -abs(steps[0])]
    sides = np.array([hand_at(step) for step in steps])
    if np.ptp(sides, axis=0).max() < enough and c.agrees(sides[0]).all():
        return False  # every side gives the measured slope, so backward is wrong at x alone

    side = np.argmax(np.abs(sides - c.hand).max(axis=1))
    return _jumps(lambda t: hand_at(t * steps[side]), enough, halvings=20)


def has_no_slope(d: Differences, steps_allowed: bool) -> bool:
    """Tell a true zero from saturation: is y flat at every value of the variable, however far?"""
    probe, tried = d.probe, False
    elsewhere = {name: probe.draw(value.shape) for name, value in probe.point.items()}
    far = [0 * d.x, -d.x, *(size * probe.draw(d.x.shape) for size in (1e-3, 1, -1, 1e3, -1e3))]
    for others, value in product(({}, elsewhere), [*far, abs(far[-1]), -abs(far[-1])]):

        def y(t: float, others: Point = others, way: np.ndarray = value - d.x) -> np.ndarray:
            return probe.output_or_nan(others | {d.name: d.x + t * way})

        moved = np.max(np.abs(y(1) - y(0)))
        if moved > 1e4 * d.noise + 1e-9 * np.max(np.abs(y(0))):
            flat = steps_allowed and np.array_equal(y(UNEVEN), y(UNEVEN + 1e-11))
            if not (flat and _jumps(y, 1e-6 * moved, halvings=60)):
                return False
        tried |= bool(np.isfinite(moved))
    return tried


def _jumps(f: Callable[[float], np.ndarray], enough: float, halvings: int) -> bool:
    """Keep the half of [0, 1] in which f changes more. A jump stays whole, and a slope fades."""
    a, b, f_a, f_b = 0.0, 1.0, f(0.0), f(1.0)
    for _ in range(halvings):
        if not np.abs(f_b - f_a).max() > enough:
            return False
        f_middle = f(middle := (a + b) / 2)
        if np.abs(f_middle - f_a).max() > np.abs(f_b - f_middle).max():
            b, f_b = middle, f_middle
        else:
            a, f_a = middle, f_middle
    return True
