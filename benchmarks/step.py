"""Time one training step in minigcn, PyTorch and JAX: python benchmarks/step.py [--json]

minigcn's step is that of `fit` itself. All must first agree on the loss and the gradients. With
--scale it shows instead how an epoch's time and memory grow with the samples and the nodes, and
with --allocator what `keep_freed_memory` gains.
"""

import argparse
import json
import time
import warnings

import numpy as np
import peers
from timing import blas, cpu, in_own_process, peak_megabytes, race, require_agreement

import minigcn
from minigcn import nn
from minigcn.arrays import batch_last, to_device, to_numpy
from minigcn.cli.output import markdown
from minigcn.models.networks import build_network
from minigcn.models.recipes import make_recipe
from minigcn.training import Descent, fit
from minigcn.training.descent import descent_settings
from minigcn.training.loop import gradients, mean_loss

NODES, FEATURES, FILTERS, CLASSES = 30, 12, 16, 8
SHAPES = ((200, 4), (32, 4), (2000, 8))  # batch, K
DEEP_SHAPE, DEEP_CLASSES = (16, 20, 9, 16), 27  # `--recipe deep` on UTD-MHAD
SIZES = ((282, 50), (56_000, 50), (2_820, 300))  # samples, nodes
STEPS = 20  # in one call of `fit`, whose start and end are timed along with them
ENDLESS = {"epochs": 10**6, "gamma": None, "schedule": "constant"}  # like the peers' steps


class Ours:
    """A network, its loss and gradients on one batch, and a function that trains it on that."""

    def __init__(self, recipe, X, y, classes, device):
        X, T = (to_device(a, device) for a in (X, np.eye(classes, dtype=np.float32)[y]))
        rng, self.batch = np.random.default_rng(0), (batch_last(X), batch_last(T))
        self.network = network = build_network(recipe, *X.shape[1:3], classes, None, rng, X)
        self.descent = Descent(network, **descent_settings(recipe) | ENDLESS)
        self.start = {name: to_numpy(p).copy() for name, p in network.params.items()}
        grads = gradients(network, self.batch[0], nn.SoftmaxCrossEntropy(self.batch[1]))
        for name, decay in self.descent.decays.items():
            grads[name] = grads[name] + decay * network.params[name]
        self.first = mean_loss(network, [self.batch], nn.SoftmaxCrossEntropy), grads

    def steps(self):
        batches = [self.batch] * STEPS
        fit(self.network, batches, nn.SoftmaxCrossEntropy, epochs=1, descent=self.descent)


def shallow(batch, K, device):
    """The paper's model, with no ReLU input so near 0 that rounding decides its slope."""
    recipe = make_recipe(K=K, filters=FILTERS, sam_radius=0)  # one pass, like the peers
    rng = np.random.default_rng(1)
    X = rng.standard_normal((2 * batch, NODES, FEATURES), dtype=np.float32)
    y = rng.integers(CLASSES, size=2 * batch)
    Y, _ = Ours(recipe, X, y, CLASSES, "cpu").network.layers["conv1"].forward(batch_last(X))
    X, y = X[np.abs(Y).min(axis=(0, 1)) > 1e-5][:batch], y[:batch]
    ours = Ours(recipe, X, y, CLASSES, device)
    libraries = {"torch": peers.pytorch, "jax": peers.jitted_jax}
    return ours, 1e-5, {
        (library, form): peer(ours.start, ours.descent.rates, X, y, recipe, form, device)
        for library, peer in libraries.items() if library == "torch" or device == "cpu"
        for form in peers.forms(X)
    }  # fmt: skip


def deep(device):
    """Among its 400,000 ReLU inputs, rounding puts one or two on the other side of the kink."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal(DEEP_SHAPE, dtype=np.float32)
    y = rng.integers(DEEP_CLASSES, size=len(X))
    ours = Ours(peers.DEEP, X, y, DEEP_CLASSES, device)
    forms = {("torch", form): peers.deep_pytorch for form in peers.TORCH_FORMS}
    forms |= {("jax", form): peers.deep_jax for form in peers.JAX_AXES if device == "cpu"}
    start, rates = ours.start, ours.descent.rates
    return (
        ours,
        1e-2,
        {key: peer(start, rates, X, y, key[1], device) for key, peer in forms.items()},
    )


def timed(case, ours, tolerance, others, rounds, device):
    for name, (loss, grads, _) in others.items():
        require_agreement(str(name), ours.first, (loss, grads), tolerance)
    steps = {name: step for name, (*_, step) in others.items()}
    quartiles = race(steps | {"minigcn": ours.steps}, rounds, device)
    row = {"case": case, "quartiles_ms": [ms / STEPS for ms in quartiles.pop("minigcn")]}
    row["ms"] = {"minigcn": row["quartiles_ms"][1]}
    for library in dict.fromkeys(library for library, _ in others):
        ms, form = min((q[1], form) for (its, form), q in quartiles.items() if its == library)
        row["ms"][library], row[f"form_{library}"] = ms, form
        row[f"speedup_{library}"] = ms / row["ms"]["minigcn"]
    return row


def measure(rounds, device):
    rows = [timed(f"{b}, {K}", *shallow(b, K, device), rounds, device) for b, K in SHAPES]
    return [*rows, timed("16, deep", *deep(device), rounds, device)]


def table(rows):
    lines = [("batch, K", "minigcn (quartiles)", "PyTorch", "JAX")]
    for row in rows:
        ms, ours = row["ms"], "{1:.3g} ({0:.3g}–{2:.3g})".format(*row["quartiles_ms"])
        others = (
            f"{ms[x]:.3g} ({row[f'speedup_{x}']:.2f}×, {row[f'form_{x}']})" if x in ms else "–"
            for x in ("torch", "jax")
        )
        lines.append((row["case"], ours, *others))
    title = "Milliseconds a step, median; × is how much faster minigcn is than the fastest form."
    return f"{title}\n{cpu()}; BLAS: {blas()}\n{markdown(lines)}"


def one_size(samples, nodes):
    """The processor's seconds for an epoch of `GCNClassifier` and to predict, and the memory."""
    warnings.simplefilter("ignore", minigcn.DataWarning)  # random data has nothing to learn
    X = np.random.default_rng(0).standard_normal((samples, nodes, FEATURES), dtype=np.float32)
    model, times = minigcn.GCNClassifier(epochs=1), [time.process_time()]
    for work in (lambda: model.fit(X, np.arange(samples) % 60), lambda: model.predict(X)):
        work()
        times.append(time.process_time())
    return [*(f"{t:.2g}" for t in np.diff(times)), round(peak_megabytes())]


def short_training(keep):
    """The seconds of 200 epochs on 200 samples, with `keep_freed_memory` or without it."""
    warnings.simplefilter("ignore", minigcn.DataWarning)
    if not keep:
        minigcn.training.descent.keep_freed_memory = lambda: None
    X = np.random.default_rng(0).standard_normal((200, NODES, FEATURES), dtype=np.float32)
    start = time.process_time()
    minigcn.GCNClassifier(epochs=200, batch_size=200).fit(X, np.arange(200) % CLASSES)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--scale", action="store_true")
    parser.add_argument("--allocator", action="store_true")
    parser.add_argument("--keep", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--child", type=int, nargs="*", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child is not None:
        return print(
            json.dumps(one_size(*args.child) if args.child else measure(args.rounds, args.device))
        )
    if args.keep is not None:
        return print(short_training(args.keep))
    if args.allocator:  # each run needs a process that has freed no large array yet
        turns = [1, 0] * args.rounds
        seconds = np.reshape([float(in_own_process(__file__, "--keep", k)) for k in turns], (-1, 2))
        quartiles = np.quantile(seconds[:, 1] / seconds[:, 0], [0.25, 0.5, 0.75])
        return print("It is {1:.2f} times as fast with it ({0:.2f} to {2:.2f}).".format(*quartiles))
    if args.scale:
        rows = [(*size, *json.loads(in_own_process(__file__, "--child", *size))) for size in SIZES]
        return print(markdown([("samples", "nodes", "epoch (s)", "predict (s)", "MB"), *rows]))
    flags = "--rounds", args.rounds, "--device", args.device, "--child"
    rows = json.loads(in_own_process(__file__, *flags, threads=args.threads))
    report = {key: value for key, value in rows[0].items() if key.startswith("speedup")}
    report |= {"device": args.device, "cpu": cpu(), "blas": blas(), "rows": rows}
    print(json.dumps(report) if args.json else table(rows))


if __name__ == "__main__":
    main()
