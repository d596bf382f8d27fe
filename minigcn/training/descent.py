"""From gradients to a step: the optimiser, the regularisers, and what changes by epoch."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from minigcn import nn
from minigcn.arrays import keep_freed_memory, namespace
from minigcn.constraints import annealed_gamma
from minigcn.errors import InputError
from minigcn.layer import Arrays, Layer, annealed, declared
from minigcn.nn.optimisers import added, twins
from minigcn.settings import TrainingSettings, require_values

ROLES = ("weight", "bias", "operator")
SETTINGS = (
    *("epochs", "optimiser", "rate", "operator_rate", "momentum", "weight_decay"),
    *("operator_decay", "schedule", "sam_radius", "gamma"),
)


class Descent:
    """How a network's parameters move, and how far its training has come.

    Each layer says which of its parameters are weights, biases and operators: see `Layer`.

    Parameters
    ----------
    network : layer
    epochs : int
        The length of the whole run, over which the rate falls and γ rises.
    optimiser : {"adam", "sgd", "adamw"}, default "adam"
    rate : float, default 0.01
        The first learning rate.
    operator_rate : float, optional
        That of the operators, in units of Â's starting size. By default they move at `rate`.
    momentum : float, default 0.9
        For SGD.
    weight_decay, operator_decay : float, default 0.0
        The λ that pulls the weights towards 0, and the one that pulls the operators.
    schedule : {"constant", "cosine", "adaptive"}, default "constant"
    sam_radius : float, default 0.0
        Take each gradient this far uphill, which favours wide minima, at twice the cost.
    gamma : float, optional
        Raise the γ of every crispmax linearly to this. By default γ stays as it is.
    """

    def __init__(
        self,
        network: Layer,
        epochs: int,
        *,
        optimiser: str = "adam",
        rate: float = 0.01,
        operator_rate: float | None = None,
        momentum: float = 0.9,
        weight_decay: float = 0.0,
        operator_decay: float = 0.0,
        schedule: str = "constant",
        sam_radius: float = 0.0,
        gamma: float | None = None,
    ) -> None:
        require_values(TrainingSettings, locals())  # each within the range that it declares
        self.network = network
        self.epochs, self.epoch, self.schedule, self.sam_radius = epochs, 0, schedule, sam_radius
        self.rate, self.operator_rate, self.scale = rate, operator_rate, 1.0
        self.final_gamma, self.gamma, self.crispmaxes = gamma, gamma, annealed(network)
        self.adaptive, self.twins = nn.AdaptiveRate(), twins(network.params)
        self.params = {name: p for name, p in network.params.items() if name not in self.twins}

        roles, sizes = declared(network, "roles", "weight"), declared(network, "sizes", 1.0)
        self.rates = dict.fromkeys(self.params, rate)
        self.decays: dict[str, float] = {}
        for name in self.params:
            if (role := roles[name]) not in ROLES:
                listed = ", ".join(ROLES)
                raise InputError(f"the role of {name} must be one of {listed}; got {role!r}")
            if role == "operator" and operator_rate is not None:
                # Â moves in units of its size. An SGD step is also proportional to the gradient,
                # which goes as 1 / size, so there the size counts twice.
                self.rates[name] = operator_rate * sizes[name] ** (2 if optimiser == "sgd" else 1)
            if decay := {"weight": weight_decay, "operator": operator_decay}.get(role):
                self.decays[name] = decay
        # SAM leaves Â alone: γ multiplies it, so a radius that suits the weights would scramble it.
        self.shaken = {name: p for name, p in self.params.items() if roles[name] != "operator"}

        self.optimiser: nn.SGD | nn.Adam
        if optimiser == "adamw":  # it shrinks the parameters itself, and not through the gradient
            self.optimiser, self.decays = nn.AdamW(self.params, self.decays), {}
        else:
            sgd = optimiser == "sgd"
            self.optimiser = nn.SGD(self.params, momentum) if sgd else nn.Adam(self.params)
        keep_freed_memory()

    def begin_epoch(self) -> None:
        """Raise γ to this epoch's value."""
        if self.final_gamma is not None:
            self.gamma = annealed_gamma(self.final_gamma, self.epoch, self.epochs)
            for layer in self.crispmaxes:
                layer.gamma = self.gamma

    @contextmanager
    def uphill(self, grads: Arrays) -> Iterator[None]:
        """Inside the block, the weights stand `sam_radius` away, where the loss rises most.

        Descending with the gradient found there favours wide minima over narrow ones. That is
        sharpness-aware minimisation, or SAM (Foret, Kleiner, Mobahi and Neyshabur, 2021).
        """
        grads, params = added(grads, self.twins), self.shaken
        start = {name: namespace(p).asarray(p, copy=True) for name, p in params.items()}
        length = sum(namespace(p).sum(grads[name] ** 2) for name, p in params.items()) ** 0.5
        for name, p in params.items():
            p += self.sam_radius * grads[name] / (length + 1e-12)  # p + ρ g / ‖g‖
        try:
            yield
        finally:
            for name, p in params.items():
                p[...] = start[name]

    def step(self, grads: Arrays) -> None:
        """Move every parameter once."""
        grads = added(grads, self.twins)
        for name, decay in self.decays.items():  # the gradient of ½ λ ‖W‖² is λ W
            grads[name] = grads[name] + decay * self.params[name]
        self.optimiser.step(grads, {name: rate * self.scale for name, rate in self.rates.items()})

    def end_epoch(self, loss: float) -> None:
        """Set `scale`, which multiplies every rate in the next epoch."""
        self.epoch += 1
        if self.schedule == "cosine":
            self.scale = (1 + math.cos(math.pi * self.epoch / self.epochs)) / 2
        elif self.schedule == "adaptive":
            self.scale = self.adaptive.update(loss)


def descent_settings(settings: Any) -> dict[str, Any]:
    """Those of a recipe's or an estimator's settings that `Descent` and `fit` take."""
    return {name: getattr(settings, name) for name in SETTINGS if hasattr(settings, name)}
