"""Where a step's time goes, and what some alternatives would save: python benchmarks/breakdown.py

The shapes are those of step.py and deep_step.py, on one thread.
"""

import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from itertools import product
from unittest.mock import patch

import deep_step as deep
import numpy as np
from step import CLASSES, FEATURES, FILTERS, NODES, SHAPES, trainer_for
from threadpoolctl import threadpool_limits
from timing import race

from minigcn import nn
from minigcn.cli.output import markdown
from minigcn.layer import layers_in
from minigcn.models.networks import build_network
from minigcn.training import Trainer, descent, speed

ROUNDS = 21
WITH_DEEP = (*SHAPES, (deep.RECIPE.batch_size, "deep"))
PARTS = {
    "graph convolution": [nn.GraphConv],
    "convolution over time": [nn.TimeConv],
    "batch norm": [nn.BatchNorm],
    "constraint": [nn.Learned],
    "ReLU": [nn.ReLU],
    "readout": [nn.Mean, nn.Dense],
    "loss": [nn.SoftmaxCrossEntropy],
    "Adam": [nn.Adam, nn.AdamW],
}
rng = np.random.default_rng(0)


def random(*shape):
    return rng.standard_normal(shape, dtype=np.float32)


def products(*shapes):
    """A function that multiplies random arrays of each pair of shapes."""
    pairs = [(random(*a), random(*b)) for a, b in shapes]
    return lambda: [a @ b for a, b in pairs]


def one_step(batch, K):
    """A trainer, its batch, and a function that takes a step. K is "deep" for the deep model."""
    if K == "deep":
        X, classes = random(batch, deep.NODES, deep.FEATURES, deep.RECIPE.chunks), deep.CLASSES
        network = build_network(deep.RECIPE, *X.shape[1:3], classes, None, rng, X)
        trainer = Trainer(network, deep.RECIPE)
    else:
        X, classes = random(batch, NODES, FEATURES), CLASSES
        trainer = trainer_for(K, X)
    T = np.eye(classes, dtype=np.float32)[rng.integers(classes, size=batch)]
    return trainer, X, T, partial(trainer.step, X, T)


def parts(batch, K):
    """The share of a step that each part takes, timed inside real steps."""
    seconds, running, steps = Counter(), [None], []

    def timed(function, part):
        def call(*args, **more):
            running.append(part)
            start = time.perf_counter()
            result = function(*args, **more)
            spent = time.perf_counter() - start
            seconds[running.pop()] += spent
            seconds[running[-1]] -= spent  # so that the part which called it does not count it too
            return result

        return call

    step = timed(one_step(batch, K)[-1], "the rest")
    with ExitStack() as patches:
        for part, kinds in PARTS.items():
            for kind, name in product(kinds, ("__init__", "forward", "backward", "step")):
                if method := getattr(kind, name, None):
                    patches.enter_context(patch.object(kind, name, timed(method, part)))
        for _ in range(10 * ROUNDS):
            seconds.clear()
            step()
            steps.append(seconds.copy())
    usual = {part: np.median([one[part] for one in steps]) for part in (*PARTS, "the rest")}
    return {part: t / sum(usual.values()) for part, t in usual.items()}


class FlatAdam:
    """Adam or AdamW with m and v in one long vector each, which takes fewer calls to NumPy."""

    def __init__(self, adam):
        self.params, self.decays, self.t = adam.params, getattr(adam, "decays", {}), 0
        self.ends = np.cumsum([p.size for p in self.params.values()]).tolist()
        self.m, self.v = np.zeros((2, self.ends[-1]), dtype=np.float32)

    def step(self, grads, rates):
        self.t += 1
        g = np.concatenate([grads[name].ravel() for name in self.params])
        self.m += 0.1 * (g - self.m)
        self.v += 0.001 * (g * g - self.v)
        move = self.m / ((self.v / (1 - 0.999**self.t)) ** 0.5 + 1e-8)
        for (name, p), end in zip(self.params.items(), self.ends, strict=True):
            if name in self.decays:
                p *= 1 - rates[name] * self.decays[name]
            p -= rates[name] / (1 - 0.9**self.t) * move[end - p.size : end].reshape(p.shape)


class InPlaceReLU(nn.ReLU):
    """It overwrites its input and its cache, to save two arrays. A real layer must not do that."""

    def forward(self, x):
        slope = (x > 0).astype(x.dtype)
        return np.multiply(x, slope, out=x), slope

    def backward(self, dy, slope):
        return np.multiply(dy, slope, out=slope), {}


def fewer_arrays(batch, K):
    """The step's time with fewer temporary arrays, over its time as it is."""
    usual, flat, in_place = (one_step(batch, K) for _ in range(3))
    flat[0].optimiser = FlatAdam(flat[0].optimiser)
    for layer in layers_in(in_place[0].network):
        if isinstance(layer, nn.ReLU):
            layer.__class__ = InPlaceReLU
    ms = medians(
        {"": usual[-1], "one flat buffer in Adam": flat[-1], "ReLU in place": in_place[-1]}
    )
    return {name: t / ms[""] for name, t in ms.items() if name}


def medians(functions):
    return {name: q[1] for name, q in race(functions, ROUNDS).items()}


def unsliced(step):
    with patch.object(speed, "SLICE", sys.maxsize):
        step()


def alternatives(batch, K):
    """Each alternative's time over the time of what minigcn does."""
    n, s, C, b = NODES, FEATURES, FILTERS, batch // len(speed.even_parts(batch, speed.SLICE))
    step = one_step(batch, K)[-1]
    whole = medians({"sliced": step, "unsliced": partial(unsliced, step)})
    # The products of a first layer, forward and backward, in each order
    order = medians(
        {
            "step": step,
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
        "the convolution's five products alone": order["A first"] * batch / b / order["step"],
        "a batch in one piece, not slices": whole["unsliced"] / whole["sliced"],
        "without `keep_freed_memory`": in_new_process(batch, K, 0) / in_new_process(batch, K, 1),
        "W first (the convolution's products)": order["W first"] / order["A first"],
        "a fixed operator's A X for free": 1 - fixed["A X"] * batch / b / fixed["step"],
    }


def in_new_process(batch, K, keep):
    """The allocator remembers, so each of its states needs a process."""
    command = [sys.executable, __file__, *map(str, (batch, K, keep))]
    return float(subprocess.check_output(command))


def table(title, measure, style, shapes=WITH_DEEP):
    columns = [measure(*shape) for shape in shapes]
    rows = [(name, *(style.format(column[name]) for column in columns)) for name in columns[0]]
    return markdown([(title, *(f"{batch}, {K}" for batch, K in shapes)), *rows])


def main():
    if len(sys.argv) == 4:
        batch, K, keep = map(int, sys.argv[1:])
        if not keep:
            descent.keep_freed_memory = lambda: None
        return print(medians({"step": one_step(batch, K)[-1]})["step"])
    print(table("share of the step at batch, K", parts, "{:.0%}"), end="\n\n")
    print(table("time over minigcn's", fewer_arrays, "{:.2f}×"), end="\n\n")
    print(table("time over minigcn's", alternatives, "{:.2f}×", SHAPES))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
