"""The loop on arrays of samples: their batches, their accuracy, and one epoch at a time."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from minigcn import nn
from minigcn.arrays import Array, batch_last, beside, namespace
from minigcn.errors import InputError
from minigcn.layer import Layer
from minigcn.settings import TrainingSettings
from minigcn.training.descent import Descent, descent_settings
from minigcn.training.loop import ByEpoch, fit


def shuffled(
    X: Array | Sequence[Array], targets: Array, size: int = 64, weights: Array | None = None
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
            yield tuple(batch_last(xp.take(x, order[part], axis=0)) for x in arrays)

    return batches


def even_parts(total: int, most: int) -> list[slice]:
    """Cut range(total) into parts of at most `most`, as even as can be.

    A last batch of only a few samples would give a noisy step.
    """
    count = math.ceil(total / most)
    return [slice(i * total // count, (i + 1) * total // count) for i in range(count)]


def hits(logits: Array, targets: Array) -> Array:
    """Which samples give their own class the largest logit. Its mean is the accuracy."""
    xp = namespace(logits)
    return xp.argmax(logits, axis=-2) == xp.argmax(targets, axis=-2)


class Trainer:
    """Trains a network under the cross-entropy, for callers who want to look between the epochs.

    Parameters
    ----------
    network : layer
        It maps (nodes, features, batch) to logits (classes, batch), and is trained in place.
    recipe : Recipe or TrainingSettings
        It gives the batch size and the settings of `Descent`. The loss is always the plain one.
    """

    def __init__(self, network: Layer, recipe: TrainingSettings) -> None:
        self.network, self.recipe = network, recipe

    def epochs(
        self, copies: Sequence[Array], T: Array, rng: np.random.Generator
    ) -> Iterator[dict[str, float]]:
        """Train on each copy of X in turn, yielding every epoch's loss, accuracy, γ and rate.

        X is (samples, nodes, features), and its one-hot targets T are (samples, classes).
        Whenever it yields, the network is ready to predict, so you may stop at any epoch.
        """
        batches = shuffled(copies, T, self.recipe.batch_size)
        descent = Descent(self.network, **descent_settings(self.recipe))
        for _ in range(self.recipe.epochs):
            history = fit(
                self.network, batches, nn.SoftmaxCrossEntropy,
                epochs=1, metrics={"accuracy": hits}, seed=rng, descent=descent,
            )  # fmt: skip
            yield {name: value for name, (value,) in history.items()}
