"""The deep model's training step, beside the peers in deep_peers.py. step.py runs this.

The shapes are those of `--recipe deep` on UTD-MHAD.
"""

import tracemalloc
from functools import partial

import deep_peers
import numpy as np
from deep_peers import RECIPE
from timing import race, require_agreement

from minigcn.arrays import to_device, to_numpy
from minigcn.cli.output import markdown
from minigcn.models.networks import TIME_WIDTH, build_network
from minigcn.training.trainer import Trainer

NODES, FEATURES, CLASSES = 20, 9, 27


def flops():
    """Multiplications and additions in the products that the mathematics needs."""
    K, C, s, T, total = RECIPE.K, RECIPE.filters, FEATURES, RECIPE.chunks, 0
    for i in range(1, RECIPE.layers + 1):
        # Forward, and each factor's gradient. The first block needs none for X.
        total += T * NODES * s * ((2 + (i > 1)) * K * NODES + 3 * (K + 1) * C)
        s, T = C, T // 2 if i < RECIPE.layers else T
        total += 3 * T * NODES * TIME_WIDTH * C * C
    return 2 * RECIPE.batch_size * total


def measure(rounds, device):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((RECIPE.batch_size, NODES, FEATURES, RECIPE.chunks), dtype=np.float32)
    y = rng.integers(CLASSES, size=len(X))
    data = to_device(X, device), to_device(np.eye(CLASSES, dtype=np.float32)[y], device)
    ours = Trainer(build_network(RECIPE, NODES, FEATURES, CLASSES, None, rng, data[0]), RECIPE)
    start = {name: to_numpy(p).copy() for name, p in ours.params.items()}

    steps, square = {}, to_device(np.ones((1024, 1024), dtype=np.float32), device)
    libraries = {"torch": (deep_peers.pytorch, deep_peers.TORCH_FORMS)}
    if device == "cpu":
        libraries["jax"] = deep_peers.jitted_jax, deep_peers.JAX_AXES
    for library, (peer, forms) in libraries.items():
        for form in forms:
            *theirs, steps[f"{library}_{form}"] = peer(start, ours.rates, X, y, form, device)
            # Among 400,000 ReLU inputs, rounding puts one or two on the other side of the kink.
            require_agreement(f"{library}_{form}", ours.gradients(*data), theirs, 1e-2)
    others = {"minigcn": partial(ours.step, *data), "sgemm": lambda: square @ square}
    quartiles = race(steps | others, rounds, device)
    ms = {name: q[1] for name, q in quartiles.items()}
    ms["floor"] = flops() * ms.pop("sgemm") / (2 * 1024**3)

    tracemalloc.start()  # it sees NumPy's arrays
    ours.step(*data)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    row = {"peak_mb": peak, "quartiles_ms": quartiles}
    for name in libraries:
        fastest = min((key for key in steps if key.startswith(f"{name}_")), key=ms.get)
        ms[name], row[f"form_{name}"] = ms[fastest], fastest.partition("_")[2]
        row[f"speedup_{name}"] = ms[name] / ms["minigcn"]
    return row | {"ms": ms}


def table(row):
    ms, (low, mid, high) = row["ms"], row["quartiles_ms"]["minigcn"]
    header = "deep model, one core", "PyTorch", "JAX", "floor", "peak memory (MB)"
    others = [
        f"{ms[name]:.3g} ({row[f'speedup_{name}']:.2f}×, {row[f'form_{name}']})"
        if name in ms
        else "–"
        for name in ("torch", "jax")
    ]
    ours = f"{mid:.3g} ({low:.3g}–{high:.3g})"
    return markdown([header, (ours, *others, f"{ms['floor']:.3g}", f"{row['peak_mb']:.0f}")])
