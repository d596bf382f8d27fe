"""Weights, biases and operators are trained differently. Each layer says which are which."""

from minigcn import nn
from minigcn.errors import InputError
from minigcn.layer import Arrays, Layer
from minigcn.parts import declared
from minigcn.settings import TrainingSettings

ROLES = ("weight", "bias", "operator")


def with_roles(network: Layer, *wanted: str) -> Arrays:
    """The parameters that have one of these roles."""
    roles = declared(network, "roles", "weight")
    for name, role in roles.items():
        if role not in ROLES:
            raise InputError(f"the role of {name} must be one of {', '.join(ROLES)}; got {role!r}")
    return {name: p for name, p in network.params.items() if roles[name] in wanted}


def learning_rates(network: Layer, settings: TrainingSettings) -> dict[str, float]:
    """The first learning rate of each parameter."""
    rates, sizes = dict.fromkeys(network.params, settings.rate), declared(network, "sizes", 1.0)
    # Â moves in units of its size. An SGD step is also proportional to the gradient, which
    # goes as 1 / size, so there the size counts twice.
    power = 2 if settings.optimiser == "sgd" else 1
    for name in with_roles(network, "operator"):
        rates[name] = settings.operator_rate * sizes[name] ** power
    return rates


def make_optimiser(network: Layer, settings: TrainingSettings) -> nn.SGD | nn.Adam:
    if settings.optimiser == "sgd":
        return nn.SGD(network.params, settings.momentum)
    if settings.optimiser == "adamw":
        decays = dict.fromkeys(with_roles(network, "weight"), settings.weight_decay)
        return nn.AdamW(network.params, decays)
    return nn.Adam(network.params)
