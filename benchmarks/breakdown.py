"""Where a step's time goes, and what some alternatives would save: python benchmarks/breakdown.py

The shapes are those of step.py, on one thread. Each part is timed alone with warm caches, so the
parts add up to a little less than the step.
"""

import subprocess
import sys
from functools import partial
from unittest.mock import patch

import numpy as np
from step import CLASSES, FEATURES, FILTERS, NODES, SHAPES, trainer_for
from threadpoolctl import threadpool_limits
from timing import race

from minigcn import nn
from minigcn.arrays import batch_last
from minigcn.cli.tables import markdown
from minigcn.training import Trainer, descent, speed

ROUNDS = 11
rng = np.random.default_rng(0)


def random(*shape):
    return rng.standard_normal(shape, dtype=np.float32)


def products(*shapes):
    """A function that multiplies random arrays of each pair of shapes."""
    pairs = [(random(*a), random(*b)) for a, b in shapes]
    return lambda: [a @ b for a, b in pairs]


def both_ways(layer, x):
    """A function that runs the layer forward and backward, and the layer's output."""
    y = layer.forward(x)[0]
    dy = random(*y.shape)
    return lambda: layer.backward(dy, layer.forward(x)[1]), y


def one_step(batch, K):
    X = random(batch, NODES, FEATURES)
    T = np.eye(CLASSES, dtype=np.float32)[rng.integers(CLASSES, size=batch)]
    trainer = trainer_for(K, X)
    return trainer, X, T, partial(trainer.step, X, T)


def parts(batch, K):
    """Milliseconds for each part of the step."""
    trainer, X, T, step = one_step(batch, K)
    cuts = speed.slices(X)
    part, x, layers = cuts[0], batch_last(X[cuts[0]]), trainer.network.layers
    conv = layers["conv1"]
    timed = {}
    timed["constraint"], A = both_ways(conv.operators, None)
    timed["convolution"], y = both_ways(
        nn.GraphConv(nn.Learned(A, nn.Sequential()), conv.W, conv.b, False), x
    )
    timed["ReLU"], y = both_ways(layers["relu1"], y)
    timed["readout"], y = both_ways(layers["readout"], layers["flatten"].forward(y)[0])
    timed["loss"], _ = both_ways(nn.SoftmaxCrossEntropy(T[part].T), y)
    grads = trainer.gradients(X, T)[1]
    timed["Adam"] = partial(trainer.optimiser.step, grads, trainer.rates)
    ms = medians(timed | {"whole step": step})
    return {
        name: t * (1 if name in ("Adam", "whole step") else len(cuts)) for name, t in ms.items()
    }


def medians(functions):
    return {name: q[1] for name, q in race(functions, ROUNDS).items()}


def unsliced(step):
    with patch.object(speed, "SLICE", sys.maxsize):
        step()


def alternatives(batch, K):
    """Each alternative's time over the time of what minigcn does."""
    n, s, C, b = NODES, FEATURES, FILTERS, min(batch, speed.SLICE)
    step = one_step(batch, K)[-1]
    whole = medians({"sliced": step, "unsliced": partial(unsliced, step)})
    # The products of a first layer, forward and backward, in each order
    order = medians(
        {
            "A first": products(
                ((n * K, n), (n, s * b)),  # Z = A X
                ((C, K * s), (n, K * s, b)),  # Y = Z W
                ((n, K * s, b), (n, b, C)),  # dW
                ((K * s, C), (n, C, b)),  # dZ
                ((n * K, s * b), (s * b, n)),  # dA
            ),
            "W first": products(
                ((K * C, s), (n, s, b)),  # H = X W
                ((n, n * K), (n * K, C * b)),  # Y = A H
                ((n, C * b), (C * b, n * K)),  # dA
                ((n * K, n), (n, C * b)),  # dH
                ((n, K * C, b), (n, b, s)),  # dW
            ),
        }
    )
    trainer, X, T, _ = one_step(batch, K)
    conv = trainer.network.layers["conv1"]
    conv.operators = nn.Fixed(conv.operators.forward(None)[0])
    fixed_step = partial(Trainer(trainer.network, trainer.recipe).step, X, T)
    fixed = medians({"step": fixed_step, "A X": products(((n * K, n), (n, s * b)))})
    return {
        "a batch in one piece, not slices": whole["unsliced"] / whole["sliced"],
        "without `keep_freed_memory`": in_new_process(batch, K, 0) / in_new_process(batch, K, 1),
        "W first (the convolution's products)": order["W first"] / order["A first"],
        "a fixed operator's A X for free": 1 - fixed["A X"] * batch / b / fixed["step"],
    }


def in_new_process(batch, K, keep):
    """The allocator remembers, so each of its states needs a process."""
    command = [sys.executable, __file__, *map(str, (batch, K, keep))]
    return float(subprocess.check_output(command))


def table(title, measure, style):
    columns = [measure(*shape) for shape in SHAPES]
    rows = [(name, *(style.format(column[name]) for column in columns)) for name in columns[0]]
    return markdown([(title, *(f"{batch}, {K}" for batch, K in SHAPES)), *rows])


def main():
    if len(sys.argv) == 4:
        batch, K, keep = map(int, sys.argv[1:])
        if not keep:
            descent.keep_freed_memory = lambda: None
        return print(medians({"step": one_step(batch, K)[-1]})["step"])
    print(table("milliseconds at batch, K", parts, "{:.3f}"), end="\n\n")
    print(table("time over minigcn's", alternatives, "{:.2f}×"))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
