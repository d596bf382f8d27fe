"""How unlike the training clips a clip is. A softmax cannot say: it must choose some class.

A model keeps the features of some training clips as examples. A clip's novelty is its distance
from the nearest example, in a unit that is chosen so that an ordinary clip stays below 1.
"""

from dataclasses import dataclass

import numpy as np

MOST_EXAMPLES = 1000  # the clips whose features a model keeps
MOST_NUMBERS = 500_000  # in all those features together, which keeps the model's file small
# The unit is MARGIN times the distance within which USUAL of the examples have a neighbour.
USUAL, MARGIN = 0.9, 1.1
SMALLEST_UNIT = 0.05  # if the examples were copies of each other, the unit would otherwise be 0
SAME = 0.001  # a clip with a lower novelty is one of the examples


@dataclass(frozen=True, eq=False)
class Familiar:
    """Some training clips' features, and the distance that is usual between them.

    Parameters
    ----------
    examples : ndarray of shape (examples, numbers)
    unit : float
        The distance at which the novelty is 1.

    Examples
    --------
    >>> familiar = Familiar(np.eye(3), unit=0.5)
    >>> familiar.novelty(np.array([[[1, 0, 0]], [[-5, -5, 9]]])) > 1
    array([False,  True])
    """

    examples: np.ndarray
    unit: float

    def novelty(self, X: np.ndarray) -> np.ndarray:
        """(clips,): the distance from X (clips, views, …) to the nearest example, in any view."""
        blocks = np.array_split(flatten(X), 1 + len(X) // 1000)
        nearest = [_distances(block, self.examples).min(axis=1) for block in blocks]
        return np.concatenate(nearest) / self.unit


def learn_familiar(X: np.ndarray, labels: list[str], groups: list[str]) -> Familiar:
    """Keep examples of every class from X (clips, views, …), and measure the unit on them.

    New clips will come from new people. So an example's neighbour must be from another group, as
    one of the same person would be too close.
    """
    room = max(2, min(MOST_EXAMPLES, MOST_NUMBERS // flatten(X[:1]).shape[-1]))
    by_class = np.argsort(labels, kind="stable")
    kept = by_class[np.linspace(0, len(X) - 1, min(room, len(X))).round().astype(int)]
    points, group = flatten(X[kept]), np.array(groups)[kept]
    same = group[:, None] == group if len(set(group)) > 1 else np.eye(len(kept), dtype=bool)
    nearest = np.where(same, np.inf, _distances(points, points[:, 0])).min(axis=1)
    unit = max(MARGIN * float(np.quantile(nearest, USUAL)), SMALLEST_UNIT)
    return Familiar(points[:, 0].copy(), unit)


def flatten(X: np.ndarray) -> np.ndarray:
    """(clips, views, numbers). If the features have an axis of time, every fourth frame is kept."""
    return (X[..., ::4] if X.ndim == 5 else X).reshape(*X.shape[:2], -1)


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
