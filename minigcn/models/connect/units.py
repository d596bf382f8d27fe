"""From the user's nodes, each in its own unit, to plain columns of mean 0 and deviation 1."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from minigcn.errors import some
from minigcn.models.connect.gaps import correlations

FEWEST_SHARED = 10  # rows on which two nodes must agree, to be taken for copies
FLAT = -1  # the column of a node that is constant or empty


@dataclass(frozen=True)
class Units:
    """Node i is mean[i] + scale[i] · z, where z is the column numbered column[i].

    A constant node tells us nothing, so it has no column. A copy of another node would take all
    of that node's weight and hide its real neighbours, so the two share one column.
    """

    mean: np.ndarray  # (nodes, features)
    scale: np.ndarray  # (nodes,)
    column: np.ndarray  # (nodes,)

    @property
    def kept(self) -> np.ndarray:
        """For each column, the first node that has it."""
        columns, first = np.unique(self.column, return_index=True)
        return first[columns != FLAT]

    @property
    def copies(self) -> list[tuple[int, int]]:
        """Each node that repeats an earlier one, and that earlier one."""
        kept, columns = self.kept.tolist(), enumerate(self.column.tolist())
        return [(i, kept[c]) for i, c in columns if c != FLAT and kept[c] != i]

    def columns(self, X: np.ndarray) -> np.ndarray:
        """X (samples, nodes, features) as Z (samples · features, columns). Copies fill gaps."""
        each = _as_rows(X - self.mean) / self.scale
        Z = each[:, self.kept]
        for copy, _ in self.copies:
            gaps = np.isnan(Z[:, self.column[copy]])
            Z[gaps, self.column[copy]] = each[gaps, copy]
        return Z

    def nodes(self, Z: np.ndarray) -> np.ndarray:
        """The inverse of `columns`."""
        each = Z[:, self.column] * self.scale * (self.column != FLAT)
        return each.reshape(-1, *self.mean.shape[::-1]).mT + self.mean

    def notes(self, names: Sequence[object]) -> Iterator[str]:
        """Sentences that name the nodes with no column of their own."""
        empty = np.isnan(self.mean).all(axis=1)
        for word, which in (("empty", empty), ("constant", (self.column == FLAT) & ~empty)):
            if which.any():
                listed = some([names[i] for i in np.flatnonzero(which).tolist()])
                yield f"These are {word}, so they get no links: {listed}."
        if self.copies:
            listed = some([f"{names[copy]} duplicates {names[i]}" for copy, i in self.copies])
            yield f"A duplicate, in any unit, is linked only to its original: {listed}."


def measure_units(X: np.ndarray, shared: bool) -> Units:
    """The units of X (samples, nodes, features). With `shared`, all nodes get the same scale."""
    known = ~np.isnan(X)
    with np.errstate(invalid="ignore"):  # an empty node gets NaN
        mean = np.nansum(X, axis=0) / known.sum(axis=0)
        Z = _as_rows(X - mean)
        deviation = np.sqrt(np.nansum(Z**2, axis=0) / known.sum(axis=(0, 2)))
    # A constant seems to vary a little, because its mean is rounded.
    varies = deviation > 1e-12 * np.nan_to_num(np.abs(mean)).max(axis=1)
    scale = np.where(varies, deviation, 1.0)
    r, counts = correlations(Z / scale)
    if shared and varies.any():
        scale[:] = np.sqrt(np.mean(deviation[varies] ** 2))

    # A column that was converted to another unit has been rounded too. Joints that are close
    # together can be as alike as that, so in a shared unit only an exact copy counts.
    alike = (np.abs(r) > 1 - (1e-9 if shared else 1e-4)) & (counts >= FEWEST_SHARED)
    column, kept = np.full(len(r), FLAT), list[int]()
    for i in np.flatnonzero(varies).tolist():
        lines = ((j, _line(Z[:, j], Z[:, i])) for j in kept if alike[i, j])
        if found := next(((j, line) for j, line in lines if line), None):
            j, (slope, intercept) = found
            column[i], scale[i], mean[i] = column[j], slope * scale[j], mean[i] + intercept
        else:
            column[i] = len(kept)
            kept.append(i)
    return Units(mean, scale, column)


def _line(x: np.ndarray, y: np.ndarray) -> tuple[float, float] | None:
    """The slope and intercept of y = a x + b, unless only a few huge values make it seem to fit."""
    x, y = (z[~np.isnan(x + y)] for z in (x, y))
    slope = np.cov(x, y)[0, 1] / x.var(ddof=1)
    miss = y - slope * x
    off, usual = (np.median(np.abs(z - np.median(z))) for z in (miss, y))
    return (slope, miss.mean()) if off <= 0.05 * usual else None


def _as_rows(X: np.ndarray) -> np.ndarray:
    """Every feature of every sample becomes a row, since one A serves them all."""
    return X.mT.reshape(-1, X.shape[1])
