"""How unlike the training clips a clip is. A softmax cannot say: it must choose some class.

A model must not keep anyone's recording. So it puts its training clips in groups of five or more
that are alike, and keeps only the mean features of each group. A clip's novelty is its distance
from the nearest mean, in a unit that is chosen so that an ordinary clip stays below 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from minigcn.skeletons.profile import FEWEST

MOST_CLIPS, MOST_NUMBERS = 1500, 2_500_000  # in the features that are averaged
# The unit is MARGIN times the distance within which USUAL of new people's clips find a mean.
USUAL, MARGIN = 0.9, 1.1
SAME = 0.05  # clips that are nearer to each other than this are not different clips


@dataclass(frozen=True, eq=False)
class Familiar:
    """Mean features (means, numbers), and the distance from them at which the novelty is 1."""

    means: np.ndarray
    unit: float
    averaged: bool = True  # a file of format 2 or 3 holds single clips in place of the means

    def novelty(self, X: np.ndarray) -> np.ndarray:
        """(clips,): the distance from X (clips, views, …) to the nearest mean, in any view."""
        blocks = np.array_split(flatten(X), 1 + len(X) // 1000)
        nearest = [_distances(block, self.means).min(axis=1) for block in blocks]
        return np.concatenate(nearest) / self.unit

    def shareable(self) -> "Familiar | None":
        """What may be saved: the single clips of an older file are averaged first."""
        if self.averaged:
            return self
        count = len(self.means)
        found = learn_familiar(self.means[:, None], np.zeros(count), np.arange(count))
        return found and Familiar(found.means, max(found.unit, self.unit))


def learn_familiar(X: np.ndarray, labels: np.ndarray, people: np.ndarray) -> Familiar | None:
    """Summarise the features X (clips, views, …). None if too few of the clips are different.

    New clips will come from new people. So the unit is measured by leaving some people out, and
    seeing how far their clips are from the means of the others' clips.
    """
    room = min(len(X), MOST_CLIPS, max(2 * FEWEST, MOST_NUMBERS // flatten(X[:1]).shape[-1]))
    kept = np.argsort(labels, kind="stable")[np.linspace(0, len(X) - 1, room).round().astype(int)]
    points, labels = flatten(X[kept]), np.unique(labels[kept], return_inverse=True)[1]
    apart = _distances(points[:, :1], points[:, 0])
    different = np.flatnonzero(~np.tril(apart < SAME, -1).any(axis=1))  # the first of any copies
    if len(different) < FEWEST:
        return None

    groups = list(_groups(different, labels, apart))

    def means_of(present: np.ndarray) -> np.ndarray:
        members = (group[present[group]] for group in groups)
        return np.array([points[some, 0].mean(axis=0) for some in members if len(some)])

    person = np.unique(people[kept], return_inverse=True)[1]
    folds = (person if person.any() else np.arange(room)) % 5  # of clips, if there is one person
    nearest: list[float] = []
    for fold in set(folds):
        if len(means := means_of(folds != fold)):
            nearest += _distances(points[folds == fold], means).min(axis=1).tolist()
    unit = max(MARGIN * float(np.quantile(nearest, USUAL)), SAME)
    return Familiar(means_of(np.ones(room, dtype=bool)), unit)


def flatten(X: np.ndarray) -> np.ndarray:
    """(clips, views, numbers). If the features have an axis of time, every fourth frame is kept."""
    return (X[..., ::4] if X.ndim == 5 else X).reshape(*X.shape[:2], -1)


def _groups(clips: np.ndarray, labels: np.ndarray, apart: np.ndarray) -> Iterator[np.ndarray]:
    """Deal `clips` into groups of five or more that are near each other, and of one class.

    The clip with the closest neighbours starts a group with them, and so on among the rest. No
    clip is in two groups, so none can be worked out from a difference of means.
    """
    labels = labels[clips]
    labels = np.where(np.bincount(labels)[labels] < FEWEST, -1, labels)  # small classes are pooled
    for own in (clips[labels == label] for label in np.unique(labels)):
        between, free, groups = apart[np.ix_(own, own)], np.ones(len(own), dtype=bool), []
        for first in np.argsort(np.sort(between, axis=1)[:, :FEWEST].sum(axis=1)):
            if free[first] and free.sum() >= FEWEST:
                groups.append(np.argsort(np.where(free, between[first], np.inf))[:FEWEST].tolist())
                free[groups[-1]] = False
        for last in np.flatnonzero(free) if groups else ():  # those left over join the nearest
            groups[between[last, [group[0] for group in groups]].argmin()].append(last)
        yield from (own[group] for group in groups)


def _distances(points: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """(clips, examples): how far each of `points` is from each example, in its nearest view.

    One action may be done with small movements or with large ones, and should stay familiar. So
    each clip is first written as a direction from the mean example, and the logarithm of its
    distance from there. Doubling a movement then changes just one number, and only a little.
    """
    centre = examples.mean(axis=0, dtype=float)
    # This is added to every radius, so that a clip at the very centre causes no division by 0.
    least = np.linalg.norm(examples - centre, axis=1).mean() / 4 or 1.0

    def polar(x: np.ndarray) -> np.ndarray:
        radius = np.linalg.norm(x - centre, axis=-1, keepdims=True) + least
        return np.concatenate([(x - centre) / radius, np.log(radius / least) / 2], axis=-1)

    # ‖a − b‖² = ‖a‖² − 2 a · b + ‖b‖², which takes one matrix product for all the pairs.
    a, b = polar(points), polar(examples)
    products = (a.reshape(-1, a.shape[-1]) @ b.T).reshape(*a.shape[:2], -1)
    squares = (a**2).sum(axis=-1, keepdims=True) - 2 * products + (b**2).sum(axis=-1)
    return np.sqrt(np.maximum(squares.min(axis=1), 0))
