"""Update rules. Each changes `params` in place, and takes a learning rate for each of them.

An array that has two names is one parameter. It takes one step, along the sum of its gradients.
"""

from collections.abc import Mapping

from minigcn.arrays import namespace
from minigcn.layer import Arrays


class SGD:
    """Gradient descent with momentum μ.

    Parameters
    ----------
    params : dict of arrays
        `step(grads, rates)` takes two dicts with the same keys, and changes these in place.
    momentum : float, default 0.9
    """

    def __init__(self, params: Arrays, momentum: float = 0.9) -> None:
        self.twins, self.momentum = twins(params), momentum
        self.params = {name: p for name, p in params.items() if name not in self.twins}
        self.velocity = {name: namespace(p).zeros_like(p) for name, p in self.params.items()}

    def step(self, grads: Arrays, rates: Mapping[str, float]) -> None:
        grads = added(grads, self.twins)
        for name, p in self.params.items():
            # v ← μ v + g,  p ← p − rate · v
            self.velocity[name] = self.momentum * self.velocity[name] + grads[name]
            p -= rates[name] * self.velocity[name]


class Adam:
    """Kingma and Ba, 2015: each entry moves by about `rate`, whatever its gradient's size.

    Parameters
    ----------
    params : dict of arrays
        `step(grads, rates)` takes two dicts with the same keys, and changes these in place.
    beta1, beta2 : float, default 0.9 and 0.999
        The share of the running means of g and of g² that each step keeps.
    epsilon : float, default 1e-8
    """

    def __init__(
        self, params: Arrays, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8
    ) -> None:
        self.twins, self.beta1, self.beta2, self.epsilon = twins(params), beta1, beta2, epsilon
        self.params = {name: p for name, p in params.items() if name not in self.twins}
        self.m = {name: namespace(p).zeros_like(p) for name, p in self.params.items()}
        self.v = {name: namespace(p).zeros_like(p) for name, p in self.params.items()}
        self.t = 0

    def step(self, grads: Arrays, rates: Mapping[str, float]) -> None:
        grads = added(grads, self.twins)
        self.t += 1
        # m and v start at zero, so after t steps their weights add up to only 1 − βᵗ.
        weight1, weight2 = 1 - self.beta1**self.t, 1 - self.beta2**self.t
        for name, p in self.params.items():
            g, m, v = grads[name], self.m[name], self.v[name]
            # Running means of g and g²:  m ← β₁ m + (1 − β₁) g,  v ← β₂ v + (1 − β₂) g²
            m += (1 - self.beta1) * (g - m)
            v += (1 - self.beta2) * (g * g - v)
            # p ← p − rate · m̂ / (√v̂ + ε), with m̂ = m / weight₁ and v̂ = v / weight₂
            p -= rates[name] / weight1 * m / ((v / weight2) ** 0.5 + self.epsilon)


class AdamW(Adam):
    """Loshchilov and Hutter, 2019: Adam, with weight decay kept out of its running means.

    Parameters
    ----------
    params : dict of arrays
    decays : dict of floats
        λ, for those parameters that decay.
    """

    def __init__(self, params: Arrays, decays: Mapping[str, float]) -> None:
        super().__init__(params)
        self.decays = {self.twins.get(name, name): decay for name, decay in decays.items()}

    def step(self, grads: Arrays, rates: Mapping[str, float]) -> None:
        for name, decay in self.decays.items():
            self.params[name] *= 1 - rates[name] * decay  # p ← p − rate · λ p
        super().step(grads, rates)


class AdaptiveRate:
    """Slow down when the loss changes faster than before, and otherwise speed up.

    The rule is from a later paper by the same author, on the same data (arXiv 2511.21625).

    Parameters
    ----------
    factor : float, default 0.99
        Each epoch multiplies the rate by this, or divides it.
    """

    def __init__(self, factor: float = 0.99) -> None:
        self.factor = factor
        self.scale = 1.0
        self.losses: list[float] = []

    def update(self, loss: float) -> float:
        """Take an epoch's loss, and return what to multiply the first learning rate by."""
        self.losses = [*self.losses[-2:], loss]
        if len(self.losses) == 3:
            first, second, third = self.losses
            faster = abs(third - second) > abs(second - first)
            self.scale *= self.factor if faster else 1 / self.factor
        return self.scale


def twins(params: Arrays) -> dict[str, str]:
    """An array that layers share has several names. This maps each later name to the first."""
    first = {id(p): name for name, p in reversed(list(params.items()))}
    return {name: first[id(p)] for name, p in params.items() if first[id(p)] != name}


def added(grads: Arrays, twins: Mapping[str, str]) -> Arrays:
    """Gradients add: a shared array gets the sum over its uses, under its first name only."""
    total = dict(grads)
    for later, first in twins.items():
        if later in total:
            total[first] = total[first] + total.pop(later)
    return total
