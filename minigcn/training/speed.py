"""What only makes training faster, and changes no result. docs/performance.md measures it."""

import math
from collections.abc import Callable
from typing import Any

from minigcn.arrays import Array, on_gpu
from minigcn.layer import Arrays, Layer
from minigcn.parts import layers_in

SLICE = 256  # signals that go through the network at once on a CPU, to stay in its cache


def even_parts(total: int, most: int) -> list[slice]:
    """Cut range(total) into parts of at most `most`, as even as can be.

    A last batch of only a few samples would give a noisy step.
    """
    count = math.ceil(total / most)
    return [slice(i * total // count, (i + 1) * total // count) for i in range(count)]


def slices(X: Array) -> list[slice]:
    """Even ranges of the samples in X. A sample with several frames counts once for each."""
    signals = 16 * SLICE if on_gpu(X) else SLICE
    return even_parts(X.shape[0], max(1, signals // math.prod(X.shape[3:])))


def may_be_sliced(network: Layer) -> bool:
    """False if one sample's output depends on the rest of its batch, as with batch norm."""
    return not any(getattr(layer, "mixes_samples", False) for layer in layers_in(network))


class Slices(list):
    """A large batch as a list of smaller ones, which make one step between them."""

    @classmethod
    def of(cls, batch: Any) -> "Slices":
        return batch if isinstance(batch, cls) else cls([batch])

    def added_up(
        self, one_pass: Callable[..., tuple], network: Layer, loss: Any
    ) -> tuple[Array, Arrays, list[Array]]:
        """E is a mean over targets, so each slice counts by its share of those that are in use."""
        results = [one_pass(network, part, loss) for part in self]
        counts = [getattr(last, "count", y.shape[-1]) for _, _, y, last in results]
        whole, E = sum(counts) + 1e-30, 0.0
        total: Arrays = {}
        for (E_part, grads, _, _), count in zip(results, counts, strict=True):
            share = count / whole
            E = E + share * E_part
            total = {name: total.get(name, 0.0) + share * g for name, g in grads.items()}
        return E, total, [y for _, _, y, _ in results]
