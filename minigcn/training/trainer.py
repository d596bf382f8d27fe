"""`Trainer`: the loop for a classifier, one step or one epoch at a time."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from minigcn import nn
from minigcn.arrays import Array, namespace
from minigcn.layer import Arrays, Layer
from minigcn.settings import TrainingSettings
from minigcn.training.batches import as_batch, shuffled
from minigcn.training.descent import Descent, descent_settings
from minigcn.training.loop import fit
from minigcn.training.passes import Outcome, loss_and_gradients
from minigcn.training.records import hits
from minigcn.training.speed import may_be_sliced


class Trainer:
    """Trains a network under the cross-entropy, for callers who want to look between the epochs.

    Throughout, X is (samples, nodes, features), and its targets T are (samples, classes).

    Parameters
    ----------
    network : layer
        It maps (nodes, features, batch) to logits (classes, batch), and is trained in place.
    recipe : Recipe or TrainingSettings
    nodes : int, optional
        Not used.
    class_weights : array (classes,), optional

    Examples
    --------
    >>> network = nn.Sequential(flat=nn.Flatten(), readout=nn.Dense(np.zeros((2, 2)), np.zeros(2)))
    >>> trainer = Trainer(network, TrainingSettings(epochs=3))
    >>> X, T = np.eye(2)[:, :, None], np.eye(2)
    >>> [record["accuracy"] for record in trainer.epochs([X], T, np.random.default_rng(0))]
    [0.5, 1.0, 1.0]
    """

    def __init__(
        self,
        network: Layer,
        recipe: TrainingSettings,
        nodes: int | None = None,
        class_weights: Array | None = None,
    ) -> None:
        self.network, self.recipe, self.params = network, recipe, network.params
        self.descent = Descent(network, **descent_settings(recipe))
        self.optimiser, self.rates = self.descent.optimiser, self.descent.rates
        self.loss = partial(nn.SoftmaxCrossEntropy, class_weights=class_weights)
        self.sliced = may_be_sliced(network)

    def epochs(
        self, copies: Sequence[Array], T: Array, rng: np.random.Generator
    ) -> Iterator[dict[str, float]]:
        """Train on each copy of X in turn, yielding every epoch's loss, accuracy, γ and rate.

        Whenever it yields, the network is ready to predict, so you may stop at any epoch.
        """
        batches = shuffled(copies, T, self.recipe.batch_size, sliced=self.sliced)
        descent, metrics = self.descent, {"accuracy": hits}
        descent.optimiser, descent.rates = self.optimiser, self.rates
        descent.epoch, descent.scale, descent.adaptive = 0, 1.0, nn.AdaptiveRate()
        for _ in range(self.recipe.epochs):
            history = fit(
                self.network, batches, self.loss,
                epochs=1, metrics=metrics, seed=rng, descent=descent,
            )  # fmt: skip
            yield {name: value for name, (value,) in history.items()}

    def step(self, X: Array, T: Array, rate_scale: float = 1.0) -> Array:
        """One update. The loss that it returns stays on the device."""
        E, grads, self._outputs = self.descent.regularised(partial(self._pass, X, T))
        self.optimiser.step(grads, {name: rate * rate_scale for name, rate in self.rates.items()})
        return E

    @property
    def logits(self) -> Array:
        """(classes, samples): the network's output in the last `step`."""
        return namespace(self._outputs[0]).concat(self._outputs, axis=-1)

    def backpropagate(self, X: Array, T: Array) -> tuple[Array, Arrays]:
        """The mean cross-entropy E of a batch, and its gradient, with no step taken."""
        return self._pass(X, T)[:2]

    def gradients(self, X: Array, T: Array) -> tuple[Array, Arrays]:
        """E, and what the optimiser would follow."""
        return self.descent.regularised(partial(self._pass, X, T))[:2]

    def _pass(self, X: Array, T: Array) -> Outcome:
        return loss_and_gradients(self.network, as_batch([X, T], self.sliced), self.loss)


def backpropagate(
    network: Layer, X: Array, T: Array, class_weights: Array | None = None
) -> tuple[Array, Arrays, Array]:
    """A batch X (samples, nodes, features) and its targets T to E, its gradients and the logits."""
    loss = partial(nn.SoftmaxCrossEntropy, class_weights=class_weights)
    E, grads, (logits,) = loss_and_gradients(network, as_batch([X, T], False), loss)
    return E, grads, logits
