"""The one training loop: forward, loss, backward, step. It knows nothing of the task."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np

from minigcn.arrays import Array, namespace
from minigcn.errors import Diverged, InputError
from minigcn.layer import Arrays, Layer, layers_in
from minigcn.nn.deep import batch_norms, fix_statistics
from minigcn.progress import counted
from minigcn.training.descent import Descent

ByEpoch = Callable[[int, np.random.Generator], Iterable[Any]]  # gives the batches of one epoch
Loss = Callable[..., Layer]  # from a batch's targets, and perhaps `weights=`, to the last layer
Metric = Callable[[Any, Any], Array]  # from a batch's output and targets to an array of scores

MOST_LOSS = 1e4  # a guess among a thousand classes costs 7


def fit(
    network: Layer,
    batches: Iterable[Any] | ByEpoch,
    loss: Loss,
    *,
    epochs: int | None = None,
    penalties: Sequence[Layer] = (),
    validation: Iterable[Any] | Callable[[], float] | None = None,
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
    epochs : int, optional
        By default 100, or as many as `descent` has left.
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
    if descent and settings:
        raise InputError(f"give {', '.join(settings)} to the Descent, and not to fit as well")
    descent = descent or Descent(network, 100 if epochs is None else epochs, **settings)
    epochs = descent.epochs - descent.epoch if epochs is None else epochs
    if not 0 < epochs <= descent.epochs - descent.epoch:
        raise InputError(f"the Descent has run {descent.epoch} of its {descent.epochs} epochs")
    rng, batches = np.random.default_rng(seed), by_epoch(batches)
    history, best = History(metrics or {}, descent), Best(descent, loss, validation, patience)
    modes = Modes(network, batches, rng)

    with np.errstate(all="ignore"):  # an overflow is reported once, as a loss that has diverged
        for _ in counted(range(epochs), epochs, "epoch", progress):
            descent.begin_epoch()  # sets γ
            with modes.training():
                for batch in batches(descent.epoch, rng):
                    x, last = with_loss(batch, loss)
                    modes.draw_noise()  # new masks for dropout

                    y, cache = network.forward(x)  # forward
                    E, last_cache = last.forward(y)  # loss
                    dy, _ = last.backward(1.0, last_cache)  # backward, through the loss
                    _, grads = network.backward(dy, cache)  # and then through the network

                    P, grads = with_penalties(network, penalties, grads)
                    if descent.sam_radius:  # follow the gradient of a point a little way uphill
                        with descent.uphill(grads):
                            grads = gradients(network, x, last, penalties)

                    descent.step(grads)  # step
                    history.add(E + P, y, batch[1])
            descent.end_epoch(history.end_epoch())  # sets the rate
            if validation is not None:
                modes.settle()
                history.lists["validation"].append(best.measure())
                if best.has_stalled():
                    break
        best.restore()
        modes.settle()
        history.require_sound(mean_loss(network, [batch], loss))  # no E has seen the last step
    return dict(history.lists)


def by_epoch(batches: Iterable[Any] | ByEpoch) -> ByEpoch:
    """A function that gives each epoch's batches. A plain list serves every epoch alike."""
    if callable(batches):
        return batches
    kept = list(batches)
    return lambda epoch, rng: kept


def with_loss(batch: Any, loss: Loss) -> tuple[Any, Layer]:
    """A batch's input, and the layer that compares the network's output with its targets."""
    if not (isinstance(batch, tuple | list) and len(batch) in (2, 3)):
        raise InputError("a batch is (x, targets) or (x, targets, weights): give a list of those")
    x, targets, *weights = batch
    return x, loss(targets, weights=weights[0]) if weights else loss(targets)


def with_penalties(network: Layer, penalties: Sequence[Layer], grads: Arrays) -> tuple[Any, Arrays]:
    """The sum P of the penalties, and `grads` with P's gradient added."""
    total = 0.0
    for penalty in penalties:
        P, cache = penalty.forward(None)
        _, more = penalty.backward(1.0, cache)
        # The penalty has its own names for the network's arrays, so they are matched by identity.
        names = {id(p): name for name, p in network.params.items()}
        shared = {key: names[id(p)] for key, p in penalty.params.items() if id(p) in names}
        if not shared:
            raise InputError(f"the penalty {penalty!r} holds none of the network's parameters")
        for key, name in shared.items():
            grads = grads | {name: grads[name] + more[key]}
        total = total + P
    return total, grads


def gradients(network: Layer, x: Any, last: Layer, penalties: Sequence[Layer] = ()) -> Arrays:
    """The loop's two passes once more, where only their gradients are wanted."""
    y, cache = network.forward(x)
    dy, _ = last.backward(1.0, last.forward(y)[1])
    return with_penalties(network, penalties, network.backward(dy, cache)[1])[1]


def mean_loss(network: Layer, batches: Iterable[Any], loss: Loss) -> float:
    """E over all the targets of several batches, with no penalty and no backward pass."""
    total, count = 0.0, 0.0
    for x, last in (with_loss(batch, loss) for batch in batches):
        used = getattr(last, "count", 1)
        total, count = total + used * last.forward(network.forward(x)[0])[0], count + used
    return float(total) / (float(count) or 1)


class Modes:
    """Dropout and batch norm act one way in training and another afterwards. This switches them."""

    def __init__(self, network: Layer, batches: ByEpoch, rng: np.random.Generator) -> None:
        self.network, self.batches, self.rng = network, batches, rng
        self.random = [layer for layer in layers_in(network) if hasattr(layer, "draw_noise")]
        self.norms = batch_norms(network)

    @contextmanager
    def training(self) -> Iterator[None]:
        """Inside the block, batch norm uses each batch's statistics. After it, dropout is off."""
        for norm in self.norms:
            norm.statistics = None
        try:
            yield
        finally:
            for layer in self.random:
                layer.draw_noise(None)

    def draw_noise(self) -> None:
        """Give each random layer the numbers for one step, so that all its passes see the same."""
        for layer in self.random:
            layer.draw_noise(self.rng)

    def settle(self) -> None:
        """Give batch norm the statistics to predict with: those of the first epoch's samples."""
        if self.norms:
            batches = self.batches(0, deepcopy(self.rng))  # a copy leaves later epochs as they were
            fix_statistics(self.network, (x for x, *_ in batches))


class History:
    """A list for each quantity. Sums stay on the device until the epoch ends."""

    def __init__(self, metrics: Mapping[str, Metric], descent: Descent) -> None:
        self.metrics, self.descent, self.first = metrics, descent, None
        self.lists: dict[str, list[float]] = defaultdict(list)
        self.sums: dict[str, Any] = defaultdict(int)
        self.counts: dict[str, int] = defaultdict(int)

    def add(self, E: Array, y: Any, targets: Any) -> None:
        """Count one step."""
        self.first = E if self.first is None else self.first
        self.sums["loss"] = self.sums["loss"] + E
        self.counts["loss"] += 1
        for name, metric in self.metrics.items():
            xp = namespace(scores := metric(y, targets))
            self.sums[name] = self.sums[name] + xp.sum(xp.astype(scores, xp.float64))
            self.counts[name] += scores.size

    def end_epoch(self) -> float:
        """Record the epoch, and return its mean loss."""
        self.epoch = self.descent.epoch + 1
        if not self.counts:
            raise InputError(f"epoch {self.epoch} has no batches")
        for name in list(self.counts):
            self.lists[name].append(float(self.sums.pop(name)) / self.counts.pop(name))
        if self.descent.gamma is not None:
            self.lists["gamma"].append(self.descent.gamma)
        self.lists["rate"].append(self.descent.rate * self.descent.scale)
        self.require_sound(self.lists["loss"][-1])
        return self.lists["loss"][-1]

    def require_sound(self, loss: float) -> None:
        """Raise `Diverged` if the loss is not finite, or is huge and far above the first one."""
        exploded = loss >= MOST_LOSS and loss >= 100 * float(self.first)  # type: ignore[arg-type]
        if exploded or not math.isfinite(loss):
            advice = f"Try a rate below {self.descent.rate:g}"
            if self.descent.operator_rate is not None:
                advice += f", or an operator_rate below {self.descent.operator_rate:g}"
            raise Diverged(
                f"training stopped in epoch {self.epoch}: the loss is {loss:.3g}, so it has "
                f"diverged. {advice}."
            )


class Best:
    """Early stopping: remembers the network as it was at the lowest validation error."""

    def __init__(self, descent: Descent, loss: Loss, validation: Any, patience: int | None) -> None:
        if patience is not None and not (isinstance(patience, Integral) and patience >= 1):
            raise InputError(f"patience must be a whole number of at least 1, got {patience!r}")
        if patience is not None and validation is None:
            raise InputError("patience needs a validation set, whose error it watches")
        if not (validation is None or callable(validation)):
            validation = list(validation)
        if validation == []:
            raise InputError("the validation set has no batches")
        self.descent, self.loss, self.validation = descent, loss, validation
        self.patience, self.waited, self.error = patience or math.inf, 0, math.inf
        self.params: Arrays = {}
        self.gammas: list[tuple[Any, float]] = []

    def measure(self) -> float:
        """The validation error now. If it is the lowest yet, keep a copy of the parameters."""
        given, descent = self.validation, self.descent
        error = float(given()) if callable(given) else mean_loss(descent.network, given, self.loss)
        self.waited += 1
        if error < self.error:
            self.error, self.waited = error, 0
            self.params = {n: namespace(p).asarray(p, copy=True) for n, p in descent.params.items()}
            self.gammas = [(x, x.gamma) for x in descent.crispmaxes if hasattr(x, "gamma")]
        return error

    def has_stalled(self) -> bool:
        return self.waited >= self.patience

    def restore(self) -> None:
        """Put back the best parameters, and the γ that they were measured with."""
        for name, p in self.params.items():
            self.descent.params[name][...] = p
        for layer, gamma in self.gammas:
            layer.gamma = gamma
