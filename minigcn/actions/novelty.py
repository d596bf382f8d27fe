"""How unlike the training clips a clip is. A softmax cannot say: it must choose some class."""

from dataclasses import dataclass

import numpy as np

MOST_EXAMPLES, MOST_NUMBERS = 1000, 500_000  # kept in a model
USUAL, MARGIN = 0.9, 1.1  # a novelty of 1 is this margin beyond this share of the training clips


@dataclass(frozen=True, eq=False)
class Familiar:
    """Some training clips' features, and the distance that is usual between them."""

    examples: np.ndarray  # (examples, numbers)
    unit: float

    def novelty(self, X: np.ndarray) -> np.ndarray:
        """(clips,): the distance from X (clips, views, …) to the nearest example, in any view."""
        blocks = np.array_split(flatten(X), 1 + len(X) // 1000)
        nearest = [_distances(block, self.examples).min(axis=1) for block in blocks]
        return np.concatenate(nearest) / self.unit


def learn_familiar(X: np.ndarray, labels: list[str], groups: list[str]) -> Familiar:
    """The unit is measured between groups, since new clips come from new people."""
    room = max(2, min(MOST_EXAMPLES, MOST_NUMBERS // flatten(X[:1]).shape[-1]))
    by_class = np.argsort(labels, kind="stable")
    kept = by_class[np.linspace(0, len(X) - 1, min(room, len(X))).round().astype(int)]
    points, group = flatten(X[kept]), np.array(groups)[kept]
    same = group[:, None] == group if len(set(group)) > 1 else np.eye(len(kept), dtype=bool)
    nearest = np.where(same, np.inf, _distances(points, points[:, 0])).min(axis=1)
    unit = max(MARGIN * float(np.quantile(nearest, USUAL)), 0.05)  # the floor is for exact copies
    return Familiar(points[:, 0].copy(), unit)


def flatten(X: np.ndarray) -> np.ndarray:
    """(clips, views, numbers). Of features that keep their frames, every fourth is enough."""
    return (X[..., ::4] if X.ndim == 5 else X).reshape(*X.shape[:2], -1)


def _distances(points: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """(clips, examples), in the nearest view.

    People do one action at many sizes. So what counts is the direction in which a clip departs
    from the mean example, and only the logarithm of how far it does.
    """
    centre = examples.mean(axis=0, dtype=float)
    soft = np.linalg.norm(examples - centre, axis=1).mean() / 4 or 1.0  # no radius is 0

    def polar(x: np.ndarray) -> np.ndarray:
        radius = np.linalg.norm(x - centre, axis=-1, keepdims=True) + soft
        return np.concatenate([(x - centre) / radius, np.log(radius / soft) / 2], axis=-1)

    a, b = polar(points), polar(examples)
    products = (a.reshape(-1, a.shape[-1]) @ b.T).reshape(*a.shape[:2], -1)
    squares = (a**2).sum(axis=-1, keepdims=True) - 2 * products + (b**2).sum(axis=-1)
    return np.sqrt(np.maximum(squares.min(axis=1), 0))
