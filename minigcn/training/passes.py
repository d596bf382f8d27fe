"""One batch through a network and back: from its inputs and targets to E and every gradient."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from minigcn.arrays import Array
from minigcn.errors import InputError
from minigcn.layer import Arrays, Layer
from minigcn.training.speed import Slices

Loss = Callable[..., Layer]  # from a batch's targets, and perhaps `weights=`, to the last layer
Outcome = tuple[Array, Arrays, list[Any]]  # E, its gradients, and the output for each slice


def loss_and_gradients(
    network: Layer, batch: Any, loss: Loss, penalties: Sequence[Layer] = ()
) -> Outcome:
    """E of one batch, with the penalties added, and its gradient for each of `network.params`."""
    if isinstance(batch, Slices):
        E, grads, outputs = batch.added_up(_forward_and_back, network, loss)
    else:
        E, grads, y, _ = _forward_and_back(network, batch, loss)
        outputs = [y]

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
        E = E + P
    return E, grads, outputs


def _forward_and_back(network: Layer, batch: tuple, loss: Loss) -> tuple[Array, Arrays, Any, Layer]:
    x, last = _unpacked(batch, loss)
    y, cache = network.forward(x)
    E, last_cache = last.forward(y)
    dy, _ = last.backward(1.0, last_cache)
    _, grads = network.backward(dy, cache)
    return E, grads, y, last


def mean_loss(network: Layer, batches: Iterable[Any], loss: Loss) -> float:
    """E over all the targets of several batches, with no penalty and no backward pass."""
    total, count = 0.0, 0.0
    for batch in batches:
        for part in Slices.of(batch):
            x, last = _unpacked(part, loss)
            used = float(getattr(last, "count", 1))
            total += used * float(last.forward(network.forward(x)[0])[0])
            count += used
    return total / (count or 1)


def _unpacked(batch: Any, loss: Loss) -> tuple[Any, Layer]:
    if not (isinstance(batch, tuple | list) and len(batch) in (2, 3)):
        raise InputError("a batch is (x, targets) or (x, targets, weights): give a list of those")
    x, targets, *weights = batch
    return x, loss(targets, weights=weights[0]) if weights else loss(targets)
