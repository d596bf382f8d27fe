"""The deep model's training step, beside PyTorch's own Conv2d and BatchNorm2d. step.py runs this.

The shapes are those of `--recipe deep` on UTD-MHAD. PyTorch runs in both of its memory formats,
each with the aggregation before and after the filter, and the fastest of the four is reported.
"""

import tracemalloc
from functools import partial
from itertools import product

import numpy as np
from timing import race, require_agreement

from minigcn.arrays import to_device, to_numpy
from minigcn.cli.tables import markdown
from minigcn.models.networks import TIME_WIDTH, build_network
from minigcn.models.recipes import make_recipe
from minigcn.training.trainer import Trainer

NODES, FEATURES, CLASSES = 20, 9, 27
RECIPE = make_recipe("deep", smoothing=0)


def torch_network(start, filter_first, layout):
    """A function from X (batch, s, frames, n) to logits, and each parameter under minigcn's name.

    With each parameter comes a function that rearranges it, or its gradient, into minigcn's shape.
    """
    import torch
    from torch import nn

    named, blocks = {}, []

    def load(name, parameter, to_ours=lambda p: p):
        with torch.no_grad():
            to_ours(parameter).copy_(torch.tensor(start[name]))
        named[name] = parameter, to_ours
        return parameter

    for i in range(1, RECIPE.layers + 1):
        at, stride = f"block{i}.", 2 if i < RECIPE.layers else 1
        K, s, C = start[at + "graph.W"].shape
        A_hat = load(at + "graph.A_hat", nn.Parameter(torch.empty(K - 1, NODES, NODES)))
        graph = nn.Conv2d(*((s, K * C) if filter_first else (K * s, C)), 1, bias=False)
        shape, order = ((K, C, s), (0, 2, 1)) if filter_first else ((C, K, s), (1, 2, 0))
        load(at + "graph.W", graph.weight, lambda p, a=shape, b=order: p.reshape(a).permute(b))
        time = nn.Conv2d(C, C, (TIME_WIDTH, 1), (stride, 1), (TIME_WIDTH // 2, 0), bias=False)
        load(at + "time.W", time.weight, lambda p: p[..., 0].permute(1, 2, 0))
        norms = [nn.BatchNorm2d(C, track_running_stats=False) for _ in range(2)]
        for name, norm in zip(("graph_norm", "time_norm"), norms, strict=True):
            load(f"{at}{name}.gain", norm.weight), load(f"{at}{name}.b", norm.bias)
        blocks.append(
            (A_hat, graph, nn.Sequential(norms[0], nn.ReLU(True), time, norms[1]), stride)
        )
    readout = nn.Linear(C, CLASSES)
    load("readout.W", readout.weight, lambda p: p.T), load("readout.b", readout.bias)

    def spread(A, X):
        """Σⱼ Aᵢⱼ Xⱼ, as a product that needs no copy in this memory format."""
        if layout is torch.channels_last:
            return (A @ X.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return X @ A.T

    def forward(X):
        for i, (A_hat, graph, rest, stride) in enumerate(blocks):
            A = A_hat.softmax(dim=2).unbind()
            if filter_first:
                Y, *others = graph(X).chunk(len(A) + 1, dim=1)
                Y = sum((spread(A_k, H) for A_k, H in zip(A, others, strict=True)), Y)
            else:
                Y = graph(torch.cat([X, *(spread(A_k, X) for A_k in A)], dim=1))
            Y = rest(Y.contiguous(memory_format=layout))
            X = (Y + X[:, :, ::stride] if i else Y).relu()
        return readout(X.mean(dim=(2, 3)))

    return forward, named


def pytorch(start, rates, X, y, filter_first, channels_last, device):
    import torch

    layout = torch.channels_last if channels_last else torch.contiguous_format
    with torch.device(device):
        forward, named = torch_network(start, filter_first, layout)
        X = torch.tensor(X.transpose(0, 2, 3, 1)).contiguous(memory_format=layout)
        y = torch.tensor(y)
    groups = {}
    for name, (p, _) in named.items():
        groups.setdefault((rates[name], RECIPE.weight_decay * name.endswith(".W")), []).append(p)
    optimiser = torch.optim.AdamW(
        [{"params": p, "lr": rate, "weight_decay": d} for (rate, d), p in groups.items()],
        fused=True,
    )

    def backward():
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(forward(X), y)
        loss.backward()
        return loss

    def step():
        torch.set_flush_denormal(True)
        backward()
        optimiser.step()
        torch.set_flush_denormal(False)

    loss = backward().item()
    return loss, {name: ours(p.grad).cpu().numpy() for name, (p, ours) in named.items()}, step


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
    for form in product((False, True), repeat=2):
        name = "torch" + "_filter_first" * form[0] + "_channels_last" * form[1]
        *theirs, steps[name] = pytorch(start, ours.rates, X, y, *form, device)
        # Among 400,000 ReLU inputs, rounding puts one or two on the other side of the kink.
        require_agreement(name, ours.gradients(*data), theirs, 1e-2)
    others = {"minigcn": partial(ours.step, *data), "sgemm": lambda: square @ square}
    quartiles = race(steps | others, rounds, device)
    ms = {name: q[1] for name, q in quartiles.items()}
    ms["floor"] = flops() * ms.pop("sgemm") / (2 * 1024**3)

    tracemalloc.start()  # it sees NumPy's arrays
    ours.step(*data)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    form = min(steps, key=ms.get)
    found = {"speedup_torch": ms[form] / ms["minigcn"], "form_torch": form, "peak_mb": peak}
    return found | {"ms": ms | {"torch": ms[form]}, "quartiles_ms": quartiles}


def table(row):
    ms = row["ms"]
    header = "deep model, one core", "PyTorch", "floor", "time over the floor", "peak memory (MB)"
    peer = f"{ms['torch']:.3g} ({row['speedup_torch']:.2f}×, {row['form_torch']})"
    over = ms["minigcn"] / ms["floor"]
    cells = (
        f"{ms['minigcn']:.3g}",
        peer,
        f"{ms['floor']:.3g}",
        f"{over:.1f}",
        f"{row['peak_mb']:.0f}",
    )
    return markdown([header, cells])
