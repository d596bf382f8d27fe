"""The one training loop: forward, loss, penalties, backward, step. It knows nothing of the task."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from minigcn.aliases import moved_from
from minigcn.layer import Layer
from minigcn.progress import counted
from minigcn.training.batches import Batches, by_epoch
from minigcn.training.descent import Descent
from minigcn.training.modes import Modes
from minigcn.training.passes import Loss, loss_and_gradients, mean_loss
from minigcn.training.records import Best, History, Metric


def fit(
    network: Layer,
    batches: Batches,
    loss: Loss,
    *,
    epochs: int = 100,
    penalties: Sequence[Layer] = (),
    validation: Sequence[tuple] | Callable[[], float] | None = None,
    patience: int | None = None,
    metrics: Mapping[str, Metric] | None = None,
    seed: Any = 0,
    progress: bool = False,
    descent: Descent | None = None,
    **settings: Any,
) -> dict[str, list[float]]:
    """Train `network` in place, and return its history.

    Parameters
    ----------
    network : layer
    batches : list of batches, or a function `(epoch, rng)` that gives one epoch's batches
        A batch is `(x, targets)` or `(x, targets, weights)`, where x is whatever the network's
        `forward` takes. `shuffled` makes such a function from arrays of samples.
    loss : class or function
        `loss(targets)` is a layer from the network's output to one number: `nn.SquaredError`,
        `nn.SoftmaxCrossEntropy`, `nn.BinaryCrossEntropy`, or your own.
    epochs : int, default 100
    penalties : list of layers, default none
        Each takes no input, holds some of the network's arrays, and gives a number to add to E.
    validation : list of batches, or a function that returns an error, optional
        It is measured after each epoch, and the network ends as it was when that was lowest.
    patience : int, optional
        Stop after this many epochs without a lower validation error.
    metrics : dict of functions `(output, targets)`, optional
        The history gets each epoch's mean of the array that each function returns.
    seed : int or numpy.random.Generator, default 0
        Decides the order of the batches, and dropout's masks.
    progress : bool, default False
    descent : Descent, optional
        Go on where an earlier call with this object stopped, with its settings.
    **settings
        Those of `Descent`, such as `optimiser="adam"`, `rate=0.01`, `weight_decay=0.0` and
        `schedule="constant"`.

    Returns
    -------
    dict of lists, with one number an epoch
        "loss" (penalties included), "rate", the metrics, and if used "gamma" and "validation".

    Examples
    --------
    >>> from minigcn import nn
    >>> x = np.linspace(-1, 1, 20)[None, :]  # (features, batch)
    >>> line = nn.Dense(np.zeros((1, 1)), np.zeros(1))
    >>> history = fit(line, [(x, 3 * x + 1)], nn.SquaredError, epochs=300, rate=0.1)
    >>> line.params["W"].round(2), line.params["b"].round(2)
    (array([[3.]]), array([1.]))
    """
    descent = descent or Descent(network, epochs, **settings)
    rng, batches = np.random.default_rng(seed), by_epoch(batches)
    modes, history = Modes(network, batches, rng), History(metrics, descent)
    best = Best(network, loss, validation, patience)

    with np.errstate(all="ignore"):  # an overflow is reported once, as a loss that has diverged
        for _ in counted(range(epochs), epochs, "epoch", progress):
            descent.begin_epoch()  # sets γ
            with modes.training():
                for batch in batches(descent.epoch, rng):
                    modes.draw_noise()  # new masks for dropout
                    one_pass = partial(loss_and_gradients, network, batch, loss, penalties)
                    E, grads, outputs = descent.regularised(one_pass)
                    descent.step(grads)
                    history.add(E, outputs, batch)
            descent.end_epoch(history.end_epoch())  # sets the rate
            if validation is not None:
                modes.settle()
                history.lists["validation"].append(best.measure())
                if best.has_stalled():
                    break
        best.restore()
        modes.settle()  # batch norm gets the statistics that it will predict with
        history.require_sound(mean_loss(network, [batch], loss))  # no E has seen the last step
    return dict(history.lists)


__getattr__ = moved_from(__name__)
