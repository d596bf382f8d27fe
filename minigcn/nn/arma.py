"""The ARMA convolution of Bianchi, Grattarola, Livi and Alippi (2019), a baseline."""

from typing import Any

from minigcn.arrays import Array
from minigcn.layer import Arrays, Layer, Printable, flatten
from minigcn.nn.activations import ReLU


class ARMAConv(Printable):
    """The mean of parallel stacks. Each repeats H ← ReLU(L H W + X V + b), starting from H = X.

    A stack is a list of (propagate, skip) pairs, one for each repeat. Both are graph convolutions:
    `propagate` with the normalised adjacency L, and `skip` with the identity.

    Parameters
    ----------
    stacks : list of lists of (propagate, skip)
        The layer maps X (n, s, batch) to (n, C, batch).

    Examples
    --------
    >>> conv = minigcn.nn.GraphConv(minigcn.nn.Fixed(np.eye(3)[None]), np.ones((1, 2, 4)), None)
    >>> ARMAConv([[(conv, conv)]]).forward(np.ones((3, 2, 5)))[0].shape
    (3, 4, 5)
    """

    def __init__(self, stacks: list[list[tuple[Layer, Layer]]]) -> None:
        self.stacks, self.relu = stacks, ReLU()

    @property
    def children(self) -> list[Layer]:
        return [layer for stack in self.stacks for pair in stack for layer in pair]

    @property
    def params(self) -> Arrays:
        named = {}
        for k, stack in enumerate(self.stacks):
            for t, (propagate, skip) in enumerate(stack):
                named[f"{k}.{t}.propagate"], named[f"{k}.{t}.skip"] = propagate.params, skip.params
        return flatten(named)

    def forward(self, X: Array) -> tuple[Array, Any]:
        total, caches = 0.0, {}
        for k, stack in enumerate(self.stacks):
            H = X
            for t, (propagate, skip) in enumerate(stack):
                spread, propagate_cache = propagate.forward(H)
                kept, skip_cache = skip.forward(X)
                H, relu_cache = self.relu.forward(spread + kept)
                caches[k, t] = propagate_cache, skip_cache, relu_cache
            total = total + H
        return total / len(self.stacks), caches

    def backward(self, dY: Array, caches: Any) -> tuple[Array, Arrays]:
        # X enters every skip and the start of every stack, so ∂E/∂X is the sum of those paths.
        paths, grads = [], {}
        for k, stack in enumerate(self.stacks):
            dH = dY / len(self.stacks)
            for t, (propagate, skip) in reversed(list(enumerate(stack))):
                propagate_cache, skip_cache, relu_cache = caches[k, t]
                dsum, _ = self.relu.backward(dH, relu_cache)
                dH, grads[f"{k}.{t}.propagate"] = propagate.backward(dsum, propagate_cache)
                dX, grads[f"{k}.{t}.skip"] = skip.backward(dsum, skip_cache)
                paths.append(dX)
            paths.append(dH)
        return (None if any(dX is None for dX in paths) else sum(paths)), flatten(grads)
