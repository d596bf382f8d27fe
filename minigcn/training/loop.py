"""The training loop: forward, loss, backward, step. It trains any network of layers, in place."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from minigcn import nn
from minigcn.arrays import Array, batch_last, keep_freed_memory
from minigcn.constraints import annealed_gamma
from minigcn.layer import Arrays, Layer
from minigcn.nn.normalisation import free_statistics
from minigcn.parts import annealed
from minigcn.settings import TrainingSettings
from minigcn.training.groups import learning_rates, make_optimiser
from minigcn.training.records import Tally, require_sound
from minigcn.training.regularisers import Outcome, sharpness_aware, with_decay
from minigcn.training.schedules import batches, rate_schedule
from minigcn.training.speed import in_slices


def backpropagate(
    network: Layer, X: Array, T: Array, class_weights: Array | None = None
) -> Outcome:
    """A batch X (samples, nodes, features) and its targets T (samples, classes) to E and ∂E."""
    loss = nn.SoftmaxCrossEntropy(T.T, class_weights)
    logits, cache = network.forward(batch_last(X))
    E, p = loss.forward(logits)
    dlogits, _ = loss.backward(1.0, p)
    _, grads = network.backward(dlogits, cache)
    return E, grads, logits


class Trainer:
    """`recipe` may be a whole `Recipe`, or only its training part. `nodes` is not needed."""

    def __init__(
        self,
        network: Layer,
        recipe: TrainingSettings,
        nodes: int | None = None,
        class_weights: Array | None = None,
    ) -> None:
        self.network, self.recipe, self.params = network, recipe, network.params
        self.optimiser = make_optimiser(network, recipe)
        self.rates = learning_rates(network, recipe)
        one_pass = partial(backpropagate, network, class_weights=class_weights)
        self.plain = in_slices(one_pass, network)
        sharp = sharpness_aware(self.plain, network, recipe.sam_radius)
        self.regularised = with_decay(sharp, network, recipe)
        keep_freed_memory()

    def step(self, X: Array, T: Array, rate_scale: float = 1.0) -> Array:
        """One update. The loss that it returns stays on the device."""
        E, grads, self.logits = self.regularised(X, T)
        self.optimiser.step(grads, {name: rate * rate_scale for name, rate in self.rates.items()})
        return E

    def epochs(
        self, copies: Sequence[Array], T: Array, rng: np.random.Generator
    ) -> Iterator[dict[str, float]]:
        """Train on each copy of X in turn, yielding every epoch's loss, accuracy, γ and rate."""
        recipe, crispmaxes = self.recipe, annealed(self.network)
        schedule, rate_scale = rate_schedule(recipe), 1.0
        free_statistics(self.network)
        for epoch in range(recipe.epochs):
            gamma, tally = annealed_gamma(recipe.gamma, epoch, recipe.epochs), Tally()
            for layer in crispmaxes:
                layer.gamma = gamma
            with np.errstate(all="ignore"):  # an overflow is reported once, by `require_sound`
                for x, t in batches(copies[epoch % len(copies)], T, recipe.batch_size, rng):
                    tally.add(self.step(x, t, rate_scale), self.logits, t)
                require_sound(tally.loss, epoch, recipe)
                if epoch + 1 == recipe.epochs:  # no loss has seen the very last step yet
                    require_sound(float(self.plain(x, t)[0]), epoch, recipe)
            yield tally.record() | {"gamma": gamma, "rate": recipe.rate * rate_scale}
            rate_scale = schedule(epoch + 1, tally.loss)
        plain_clips = batches(copies[0], T, recipe.batch_size, rng)
        nn.fix_statistics(self.network, (batch_last(x) for x, _ in plain_clips))

    def backpropagate(self, X: Array, T: Array) -> tuple[Array, Arrays]:
        """The mean cross-entropy E of a batch, and its gradient, with no step taken."""
        return self.plain(X, T)[:2]

    def gradients(self, X: Array, T: Array) -> tuple[Array, Arrays]:
        """E, and what the optimiser would follow."""
        return self.regularised(X, T)[:2]
