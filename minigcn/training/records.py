"""Keeping score: each epoch's means, a run that has diverged, and the best epoch so far."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

from minigcn.arrays import Array, namespace
from minigcn.errors import Diverged, InputError
from minigcn.layer import Arrays, Layer
from minigcn.parts import annealed
from minigcn.training.descent import Descent
from minigcn.training.passes import Loss, mean_loss
from minigcn.training.speed import Slices

Metric = Callable[[Any, Any], Array]  # from a batch's output and targets to an array of scores

MOST_LOSS = 1e4  # a guess among a thousand classes costs 7


def hits(logits: Array, targets: Array) -> Array:
    """Which samples give their own class the largest logit. Its mean is the accuracy."""
    xp = namespace(logits)
    return xp.argmax(logits, axis=-2) == xp.argmax(targets, axis=-2)


class History:
    """A list for each quantity. Sums stay on the device until the epoch ends."""

    def __init__(self, metrics: Mapping[str, Metric] | None, descent: Descent) -> None:
        self.metrics, self.descent, self.first = metrics or {}, descent, None
        self.lists: dict[str, list[float]] = defaultdict(list)
        self.sums: dict[str, Any] = defaultdict(int)
        self.counts: dict[str, int] = defaultdict(int)

    def add(self, E: Array, outputs: list[Any], batch: Any) -> None:
        """Count one step."""
        self.first = E if self.first is None else self.first
        self.sums["loss"] = self.sums["loss"] + E
        self.counts["loss"] += 1
        for name, metric in self.metrics.items():
            for y, (_, targets, *_) in zip(outputs, Slices.of(batch), strict=True):
                xp = namespace(scores := metric(y, targets))
                self.sums[name] = self.sums[name] + xp.sum(xp.astype(scores, xp.float64))
                self.counts[name] += scores.size

    def end_epoch(self) -> float:
        """Record the epoch, and return its mean loss."""
        if not self.counts:
            raise InputError(f"epoch {self.descent.epoch + 1} has no batches")
        for name in list(self.counts):
            self.lists[name].append(float(self.sums.pop(name)) / self.counts.pop(name))
        if self.descent.gamma is not None:
            self.lists["gamma"].append(self.descent.gamma)
        self.lists["rate"].append(self.descent.rate * self.descent.scale)
        self.epoch = self.descent.epoch + 1
        self.require_sound(self.lists["loss"][-1])
        return self.lists["loss"][-1]

    def require_sound(self, loss: float) -> None:
        """Raise `Diverged` for a loss that is NaN, or huge and far above the very first one."""
        if not loss < max(MOST_LOSS, 100 * float(self.first)):  # type: ignore[arg-type]
            advice = f"Try a rate below {self.descent.rate:g}"
            if self.descent.operator_rate is not None:
                advice += f", or an operator_rate below {self.descent.operator_rate:g}"
            raise Diverged(
                f"training stopped in epoch {self.epoch}: the loss is {loss:.3g}, so it has "
                f"diverged. {advice}."
            )


class Best:
    """Early stopping: remembers the network as it was at the lowest validation error."""

    def __init__(self, network: Layer, loss: Loss, validation: Any, patience: int | None) -> None:
        if patience is not None and not (isinstance(patience, Integral) and patience >= 1):
            raise InputError(f"patience must be a whole number of at least 1, got {patience!r}")
        if patience is not None and validation is None:
            raise InputError("patience needs a validation set, whose error it watches")
        if not (validation is None or callable(validation) or (validation := list(validation))):
            raise InputError("the validation set has no batches")
        self.network, self.loss, self.validation = network, loss, validation
        self.patience, self.waited, self.error = patience or math.inf, 0, math.inf
        self.params, self.crispmaxes = network.params, annealed(network)
        self.kept: Arrays = {}
        self.gammas: list[tuple[Any, float]] = []

    def measure(self) -> float:
        """The validation error now. If it is the lowest yet, keep a copy of the parameters."""
        given = self.validation
        error = float(given()) if callable(given) else mean_loss(self.network, given, self.loss)
        self.waited += 1
        if error < self.error:
            self.error, self.waited = error, 0
            self.kept = {n: namespace(p).asarray(p, copy=True) for n, p in self.params.items()}
            self.gammas = [(x, x.gamma) for x in self.crispmaxes if hasattr(x, "gamma")]
        return error

    def has_stalled(self) -> bool:
        return self.waited >= self.patience

    def restore(self) -> None:
        """Put back the best parameters, and the γ that they were measured with."""
        for name, p in self.kept.items():
            self.params[name][...] = p
        for layer, gamma in self.gammas:
            layer.gamma = gamma
