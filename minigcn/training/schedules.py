"""What changes from epoch to epoch: the learning rate, and which samples share a batch."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from minigcn import nn
from minigcn.arrays import Array, beside, namespace
from minigcn.settings import TrainingSettings


def rate_schedule(settings: TrainingSettings) -> Callable[[int, float], float]:
    """From the count of finished epochs and the last one's loss, to a factor for the rates."""
    adaptive = nn.AdaptiveRate()
    return {
        "cosine": lambda done, loss: (1 + math.cos(math.pi * done / settings.epochs)) / 2,
        "adaptive": lambda done, loss: adaptive.update(loss),
        "constant": lambda done, loss: 1.0,
    }[settings.schedule]


def even_parts(total: int, most: int) -> list[slice]:
    """Cut range(total) into parts of at most `most`, as even as can be.

    A last batch of only a few samples would give a noisy step.
    """
    count = math.ceil(total / most)
    return [slice(i * total // count, (i + 1) * total // count) for i in range(count)]


def batches(
    X: Array, T: Array, size: int, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Every sample and its target once, in a random order."""
    xp, order = namespace(T), beside(rng.permutation(T.shape[0]), T)
    for part in even_parts(T.shape[0], size):
        yield xp.take(X, order[part], axis=0), xp.take(T, order[part], axis=0)
