"""The deep model in PyTorch and in JAX, each in several forms. The fastest form counts.

PyTorch uses its own Conv2d and BatchNorm2d, in both of its memory formats, each with the
aggregation before and after the filter. JAX has three forms:

- "last": the samples last, and the same matrix products as minigcn;
- "channels": the channels last, so that each filter is one tall product;
- "conv": the same, with `lax.conv` over time.
"""

from itertools import product

import numpy as np
import peers

from minigcn.models.networks import TIME_WIDTH
from minigcn.models.recipes import make_recipe

RECIPE = make_recipe("deep", smoothing=0)
TORCH_FORMS = {
    "plain" + "_filter_first" * first + "_channels_last" * last: (first, last)
    for first, last in product((False, True), repeat=2)
}
JAX_AXES = {"last": (1, 2, 3, 0), "channels": (1, 3, 0, 2), "conv": (1, 0, 3, 2)}  # of (b, n, s, T)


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
        (K, s, C), n = start[at + "graph.W"].shape, start[at + "graph.A_hat"].shape[-1]
        A_hat = load(at + "graph.A_hat", nn.Parameter(torch.empty(K - 1, n, n)))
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
    readout = nn.Linear(*start["readout.W"].shape)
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


def pytorch(start, rates, X, y, form, device):
    import torch

    filter_first, channels_last = TORCH_FORMS[form]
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


def jax_logits(params, X, form):
    """(samples, classes), from an X whose axes are in the order of `JAX_AXES[form]`."""
    import jax
    import jax.numpy as jnp

    channel, frame = {"last": (1, 2), "channels": (3, 1), "conv": (3, 2)}[form]
    others = tuple(axis for axis in range(4) if axis != channel)

    def norm(X, name):
        gain, b = (jnp.expand_dims(params[f"{name}.{key}"], others) for key in ("gain", "b"))
        X = X - X.mean(others, keepdims=True)
        return X * (gain * jax.lax.rsqrt((X * X).mean(others, keepdims=True) + 1e-5)) + b

    def graph(X, A, W):
        (K, s, C), n = W.shape, len(X)
        if form != "last":
            return X @ W[0] + sum(jnp.tensordot(A[k - 1], X, 1) @ W[k] for k in range(1, K))
        A = jnp.concatenate([jnp.eye(n)[None], A]).swapaxes(0, 1).reshape(n * K, n)
        Z = (A @ X.reshape(n, -1)).reshape(n, K * s, -1)
        return (jnp.broadcast_to(W.reshape(-1, C).T, (n, C, K * s)) @ Z).reshape(n, C, *X.shape[2:])

    def time(X, W, stride):
        (s, width, C), n, T = W.shape, len(X), X.shape[frame]
        if form == "conv":
            padding, layout = [(0, 0), (width // 2, width // 2)], ("NHWC", "HIWO", "NHWC")
            return jax.lax.conv_general_dilated(
                X, W[None], (1, stride), padding, None, None, layout
            )
        X = jnp.pad(X, [(width // 2,) * 2 if axis == frame else (0, 0) for axis in range(4)])
        shifted = [jax.lax.slice_in_dim(X, tau, tau + T, stride, frame) for tau in range(width)]
        if form == "channels":
            return jnp.concatenate(shifted, axis=3) @ W.swapaxes(0, 1).reshape(-1, C)
        Z = jnp.stack(shifted, axis=2).reshape(n, s * width, -1)
        Y = jnp.broadcast_to(W.reshape(-1, C).T, (n, C, s * width)) @ Z
        return Y.reshape(n, C, -1, X.shape[-1])

    for i in range(1, RECIPE.layers + 1):
        at, stride = f"block{i}.", 2 if i < RECIPE.layers else 1
        Y = graph(X, jax.nn.softmax(params[at + "graph.A_hat"], axis=2), params[at + "graph.W"])
        Y = time(jax.nn.relu(norm(Y, at + "graph_norm")), params[at + "time.W"], stride)
        Y = norm(Y, at + "time_norm")
        X = jax.nn.relu(Y + jax.lax.slice_in_dim(X, 0, None, stride, frame) if i > 1 else Y)
    pooled = X.mean((0, frame))
    return (pooled.T if form == "last" else pooled) @ params["readout.W"] + params["readout.b"]


def jitted_jax(start, rates, X, y, form, device):
    import jax
    import jax.numpy as jnp

    data = jnp.asarray(X.transpose(JAX_AXES[form])), jnp.asarray(y)
    shrink = {name: RECIPE.weight_decay * name.endswith(".W") for name in start}

    @jax.value_and_grad
    def gradients(params, X, y):
        log_p = jax.nn.log_softmax(jax_logits(params, X, form))
        return -jnp.take_along_axis(log_p, y[:, None], axis=1).mean()

    @jax.jit(donate_argnums=0)
    def update(state, X, y):
        return peers.jax_adam(state, gradients(state[0], X, y)[1], rates, shrink)

    state = peers.jax_state(start)
    loss, grads = jax.jit(gradients)(state[0], *data)

    def step():
        nonlocal state
        state = jax.block_until_ready(update(state, *data))

    return float(loss), {name: np.asarray(g) for name, g in grads.items()}, step
