"""Hand against numerical gradient for one variable, entry by entry.

A large variable has too many entries to try each. A random direction tests them all at once, and
if it disagrees, halving the set of entries again and again leads to one that is to blame.
"""

import heapq
import itertools

import numpy as np

from minigcn.gradcheck.differences import SHARP, Differences, Estimate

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
        # The backward pass rounds too, and an entry that cancels to zero keeps that error.
        self.rounding = 1e-5 if hand.dtype == np.float32 else 1e-11
        self.numeric = np.full(hand.size, np.nan)
        self.margin = np.full(hand.size, np.inf)
        self.cleared = np.zeros(hand.size, dtype=bool)  # in a direction that agreed
        self.directions_were_sharp = False

        entries = differences.probe.rng.permutation(hand.size)
        if hand.size > ONE_BY_ONE:
            self._search(entries)
            entries = np.concatenate([entries[:SAMPLE], entries[self.on_diagonal[entries]][:4]])
        for entry in entries:
            if np.count_nonzero(self.wrong) < ENOUGH_WRONG:
                self._try_entry(entry)

    def agrees(self, claim: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
        """Where a claimed gradient is consistent with what was measured, or nothing was."""
        allowed = self.margin + tolerance * np.abs(self.numeric) + self.rounding * self.scale
        return ~(np.abs(claim.ravel() - self.numeric) > allowed)

    @property
    def wrong(self) -> np.ndarray:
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
        return self.wrong | self.cleared | (self.margin < SHARP * self.scale)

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
        """Most steps confirm a correct gradient at once. Only a doubt needs the search for h."""
        claim, direction = self.hand @ direction, direction.reshape(self.shape)
        d = self.differences
        for h in (1e-4, 1e-6):
            estimate = d.at(direction, h * d.size, d.noise)
            if abs(estimate.value - claim) <= estimate.margin < precision:
                return estimate
        estimate = d.best(direction, d.noise)
        gap = abs(estimate.value - claim)
        suspect = gap > estimate.margin and d.noise > 1e4 * d.least_noise
        if suspect and self._is_detail(direction, claim, gap / 10):
            finer = d.best(direction, 100 * d.least_noise)
            if abs(finer.value - claim) <= finer.margin:
                return finer
        return estimate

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
        queue: list[
            tuple[int, float, int, np.ndarray]
        ] = []  # wrong groups first, then unclear ones
        tickets = itertools.count()  # break ties in the queue

        def test(group: np.ndarray) -> None:
            direction = np.zeros(self.hand.size)
            direction[group] = self.differences.probe.draw(group.shape)
            estimate = self._estimate(direction, 1e-6 * typical)
            self.directions_were_sharp |= estimate.sharp
            error = abs(estimate.value - float(self.hand @ direction))
            if error > estimate.margin + 1e-7 * typical:
                heapq.heappush(queue, (0, -error / group.size, next(tickets), group))
            elif estimate.margin > TOLERANCE * typical:  # a kink hides the rest of this group
                heapq.heappush(queue, (1, -group.size, next(tickets), group))
            else:
                self.cleared[group] = True

        test(entries)
        for _ in range(DIRECTIONS // 2):
            if not queue or self.wrong.any():
                break
            group = heapq.heappop(queue)[-1]
            if group.size == 1:
                self._try_entry(group[0])
            else:
                test(group[: group.size // 2])
                test(group[group.size // 2 :])
