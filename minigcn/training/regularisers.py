"""Two changes to the gradient that help a model to generalise. Each wraps a backward pass."""

from collections.abc import Callable

from minigcn.arrays import Array
from minigcn.layer import Arrays, Layer
from minigcn.nn.optimisers import uphill
from minigcn.settings import TrainingSettings
from minigcn.training.groups import with_roles

Outcome = tuple[Array, Arrays, Array]  # the loss E, its gradients, and the logits
Pass = Callable[[Array, Array], Outcome]  # from a batch X and its targets T


def sharpness_aware(one_pass: Pass, network: Layer, radius: float) -> Pass:
    """SAM: take the gradient again, `radius` uphill from here, and follow that one."""
    # Â stays put: γ multiplies it, so a radius that suits the weights would scramble it.
    moved = with_roles(network, "weight", "bias")

    def two_passes(X: Array, T: Array) -> Outcome:
        E, grads, logits = one_pass(X, T)
        with uphill(moved, grads, radius):
            return E, one_pass(X, T)[1], logits

    return two_passes if radius else one_pass


def with_decay(one_pass: Pass, network: Layer, settings: TrainingSettings) -> Pass:
    """Weight decay: the gradient of E + ½ λ Σ ‖W‖² is that of E, plus λ W."""
    weights = with_roles(network, "weight")
    decay = 0 if settings.optimiser == "adamw" else settings.weight_decay  # AdamW does its own

    def decayed(X: Array, T: Array) -> Outcome:
        E, grads, logits = one_pass(X, T)
        return E, grads | {name: grads[name] + decay * W for name, W in weights.items()}, logits

    return decayed if decay else one_pass
