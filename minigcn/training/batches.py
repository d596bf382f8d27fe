"""From arrays of samples to the batches of an epoch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from minigcn.arrays import Array, batch_last, beside, namespace
from minigcn.errors import InputError
from minigcn.training.speed import Slices, even_parts, slices

ByEpoch = Callable[[int, np.random.Generator], Iterable[Any]]
Batches = Iterable[Any] | ByEpoch


def by_epoch(batches: Batches) -> ByEpoch:
    """A function that gives each epoch's batches. A plain list serves every epoch alike."""
    if callable(batches):
        return batches
    kept = list(batches)
    return lambda epoch, rng: kept


def shuffled(
    X: Array | Sequence[Array],
    targets: Array,
    size: int = 64,
    weights: Array | None = None,
    *,
    sliced: bool = False,
) -> ByEpoch:
    """The `batches` for `fit` that visit every sample once an epoch, in a new random order.

    You give the samples along the first axis. Each batch has them along the last, as `nn` expects.

    Parameters
    ----------
    X : array (samples, …), or a list of such arrays
        Several arrays are augmented copies of the same samples, which take turns by epoch.
    targets : array (samples, …)
    size : int, default 64
        The most samples in a batch. An epoch's batches are even in size.
    weights : array (samples,), optional
    sliced : bool, default False
        Send a large batch through the network in slices, which is faster. That is right only if
        each sample's output depends on that sample alone.

    Examples
    --------
    >>> batches = shuffled(np.zeros((10, 5, 3)), np.zeros((10, 2)), size=8)
    >>> [(x.shape, t.shape) for x, t in batches(0, np.random.default_rng(0))]
    [((5, 3, 5), (2, 5)), ((5, 3, 5), (2, 5))]
    """
    copies, samples = [X] if hasattr(X, "shape") else X, targets.shape[0]
    others = [targets] if weights is None else [targets, weights]
    if size < 1 or any(x.shape[0] != samples for x in [copies[0], *others]):
        shapes = ", ".join(str(x.shape) for x in [copies[0], *others])
        raise InputError(f"expected a size ≥ 1 and equally many samples, got {size} and {shapes}")

    def batches(epoch: int, rng: np.random.Generator) -> Iterator[Any]:
        arrays = [copies[epoch % len(copies)], *others]
        xp, order = namespace(targets), beside(rng.permutation(samples), targets)
        for part in even_parts(samples, size):
            yield as_batch([xp.take(x, order[part], axis=0) for x in arrays], sliced)

    return batches


def as_batch(arrays: Sequence[Array], sliced: bool) -> Any:
    """X, the targets and perhaps the weights, each (samples, …), as one batch for the loop."""
    if sliced and len(parts := slices(arrays[0])) > 1:
        return Slices(tuple(batch_last(x[part, ...]) for x in arrays) for part in parts)
    return tuple(map(batch_last, arrays))
