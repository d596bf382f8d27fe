"""Time one whole training step in minigcn, PyTorch and JAX: python benchmarks/step.py [--json]

minigcn's step is `Trainer.step`, the one that `fit` takes. All must first agree on the loss and the
gradients. Each thread count runs in its own process, pinned to that many cores on Linux.
"""

import argparse
import json
import os
import subprocess
import sys
from functools import partial

import deep_step
import numpy as np
import peers
from timing import blas, cpu, race, require_agreement

from minigcn.arrays import to_device, to_numpy
from minigcn.cli.output import markdown
from minigcn.errors import InputError
from minigcn.models.networks import build_network
from minigcn.models.recipes import make_recipe
from minigcn.training.trainer import Trainer

NODES, FEATURES, FILTERS, CLASSES = 30, 12, 16, 8
SHAPES = ((200, 4), (32, 4), (2000, 8))  # batch, K


def trainer_for(K, X, **settings):
    settings |= {"layers": 1, "sam_radius": 0}  # one forward and one backward pass, like the peers
    recipe = make_recipe(constraint="orth+stc", K=K, filters=FILTERS, **settings)
    network = build_network(recipe, *X.shape[1:], CLASSES, None, np.random.default_rng(0), X)
    return Trainer(network, recipe, X.shape[1])


def random_batch(batch, K):
    """Samples with no ReLU input so near 0 that rounding would decide its slope."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((2 * batch, NODES, FEATURES), dtype=np.float32)
    Y, _ = trainer_for(K, X).network.layers["conv1"].forward(X.transpose(1, 2, 0))
    clear = np.abs(Y).min(axis=(0, 1)) > 1e-5
    return X[clear][:batch], rng.integers(CLASSES, size=batch)


def contenders(batch, K, device):
    """A function for each contender that takes one step, once all are shown to agree."""
    X, y = random_batch(batch, K)
    data = to_device(X, device), to_device(np.eye(CLASSES, dtype=np.float32)[y], device)
    ours = trainer_for(K, data[0])
    loss, grads = ours.gradients(*data)
    start = {name: to_numpy(p).copy() for name, p in ours.params.items()}

    others, libraries = {}, {"torch": peers.pytorch}
    if device == "cpu":
        libraries["jax"] = peers.jitted_jax
        sparse = trainer_for(K, X, backward="jacobian")
        others["jacobian"] = *sparse.gradients(*data), partial(sparse.step, *data)
    for name, peer in libraries.items():
        for form in peers.forms(X):
            others[f"{name}_{form}"] = peer(start, ours.rates, X, y, ours.recipe, form, device)

    steps = {"minigcn": partial(ours.step, *data)}
    for name, (their_loss, their_grads, steps[name]) in others.items():  # noqa: B020
        require_agreement(name, (loss, grads), (their_loss, their_grads), 1e-5)
    return steps


def flops(batch, K):
    """Multiplications and additions in the step's matrix products."""
    aggregate, filter_ = K * NODES * NODES * FEATURES, K * NODES * FEATURES * FILTERS
    # Forward, and each factor's gradient. The first layer needs none for X.
    return 2 * batch * (2 * aggregate + 3 * filter_ + 3 * NODES * FILTERS * CLASSES)


def measure(threads, rounds, device):
    square = to_device(np.ones((1024, 1024), dtype=np.float32), device)
    rows = []
    for batch, K in SHAPES:
        steps = contenders(batch, K, device) | {"sgemm": lambda: square @ square}
        quartiles = race(steps, rounds, device)
        ms = {name: q[1] for name, q in quartiles.items()}
        rate = 2 * 1024**3 / ms.pop("sgemm")  # FLOPs a millisecond
        ms["floor"] = flops(batch, K) / rate
        row = {"threads": threads, "batch": batch, "K": K, "gflops": rate / 1e6}
        for name in ("torch", "jax") if device == "cpu" else ("torch",):
            fastest = min((key for key in ms if key.startswith(f"{name}_")), key=ms.get)
            ms[name], row[f"form_{name}"] = ms[fastest], fastest.partition("_")[2]
            row[f"speedup_{name}"] = ms[name] / ms["minigcn"]
        rows.append(row | {"ms": ms, "quartiles_ms": quartiles})
    return rows


def in_own_process(threads, args, *more):
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
    env = os.environ | dict.fromkeys(names, str(threads)) | {"JAX_PLATFORMS": "cpu"}
    pin = None
    if hasattr(os, "sched_setaffinity"):  # JAX sizes its thread pool by the cores that it may use
        pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:threads])
    flags = f"--child --threads {threads} --rounds {args.rounds} --device {args.device}".split()
    command = [sys.executable, __file__, *flags, *more]
    done = subprocess.run(command, env=env, preexec_fn=pin, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def table(rows):
    header = "cores", "batch, K", "minigcn (quartiles)", "PyTorch", "JAX", "floor", "jacobian"
    lines = [header]
    for row in rows:
        ms, (low, mid, high) = row["ms"], row["quartiles_ms"]["minigcn"]
        others = [
            f"{ms[name]:.3g} ({row[f'speedup_{name}']:.2f}×, {row[f'form_{name}']})"
            if name in ms
            else "–"
            for name in ("torch", "jax")
        ]
        rest = [f"{ms[name]:.3g}" if name in ms else "–" for name in ("floor", "jacobian")]
        ours = f"{mid:.3g} ({low:.3g}–{high:.3g})"
        lines.append((row["threads"], f"{row['batch']}, {row['K']}", ours, *others, *rest))
    title = "Milliseconds a step, median; × is how much faster minigcn is than the fastest form."
    return f"{title}\n{cpu()}; BLAS: {blas()}\n{markdown(lines)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--threads", type=int, nargs="+", help="default: 1 2, or 1 with cuda")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--deep", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    try:
        to_device(np.zeros(1), args.device)
    except InputError as error:
        parser.error(str(error))
    if args.deep:
        return print(json.dumps(deep_step.measure(args.rounds, args.device)))
    if args.child:
        return print(json.dumps(measure(args.threads[0], args.rounds, args.device)))
    counts = args.threads or ([1, 2] if args.device == "cpu" else [1])
    rows = [row for threads in counts for row in in_own_process(threads, args)]
    first = {key: value for key, value in rows[0].items() if key.startswith("speedup")}
    deep = in_own_process(1, args, "--deep")
    report = first | {"device": args.device, "cpu": cpu(), "blas": blas(), "rows": rows}
    text = f"{table(rows)}\n\n{deep_step.table(deep)}"
    print(json.dumps(report | {"deep": deep}) if args.json else text)


if __name__ == "__main__":
    main()
