"""Dropout and batch norm act one way in training and another in prediction. This switches them."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

import numpy as np

from minigcn.layer import Layer
from minigcn.nn.normalisation import batch_norms, fix_statistics, free_statistics
from minigcn.parts import layers_in
from minigcn.training.batches import ByEpoch
from minigcn.training.speed import Slices


class Modes:
    """The layers of `network` that need to know whether it is being trained."""

    def __init__(self, network: Layer, batches: ByEpoch, rng: np.random.Generator) -> None:
        self.network, self.batches, self.rng = network, batches, rng
        self.random = [x for x in layers_in(network) if hasattr(x, "draw_noise")]
        self.norms = batch_norms(network)

    @contextmanager
    def training(self) -> Iterator[None]:
        """Inside the block, batch norm uses each batch's statistics. After it, dropout is off."""
        for norm in self.norms:
            free_statistics(norm)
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
        """Fix batch norm's statistics at those of the first epoch's samples."""
        if self.norms:
            batches = self.batches(0, deepcopy(self.rng))  # a copy leaves later epochs as they were
            fix_statistics(self.network, (x for batch in batches for x, *_ in Slices.of(batch)))
