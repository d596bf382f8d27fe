"""minigcn's dense models, written again in PyTorch and in JAX, for step.py and whole.py.

A step's peer takes the starting parameters, and returns the first loss, the first gradients, and a
function that takes one step. Each is written in several forms, and the fastest form counts.
"""

import time
from itertools import product

import numpy as np

from minigcn.models.inputs import slices
from minigcn.models.networks import TIME_WIDTH
from minigcn.models.recipes import make_recipe

# One step of the paper's model. The peers get their batch already in the layout of their form:
#   "first": the samples first and `einsum`, as most users would write it;
#   "last": the samples last, as in minigcn;
#   "products": also one product with the interleaved A, and W broadcast over the nodes;
#   "sliced": also a large batch in slices that stay in the cache, which minigcn does not do.

NAMES = ("conv1.A_hat", "conv1.W", "conv1.b", "readout.W", "readout.b")


def forms(X):
    return ("first", "last", "products", *["sliced"] * (len(slices(X)) > 1))


def arranged(X, y, form):
    """The batch as a stack of equal slices, each in this form's layout."""
    count = len(slices(X)) if form == "sliced" else 1
    X, y = X.reshape(count, -1, *X.shape[1:]), y.reshape(count, -1)
    return (X if form == "first" else X.transpose(0, 2, 3, 1).copy()), y


def logits(xp, relu, A, W, b, V, c, X, form):
    """(samples, classes). `xp` is torch or jax.numpy."""
    (K, s, C), n = W.shape, A.shape[1]
    if form == "first":
        Z = xp.einsum("kij,bjs->biks", A, X).reshape(len(X), n, K * s)
        return relu(Z @ W.reshape(K * s, C) + b).reshape(len(X), -1) @ V + c
    filters = W.reshape(K * s, C).T
    if form == "last":
        Z = xp.einsum("kij,jsb->iksb", A, X).reshape(n, K * s, -1)
        return relu(filters @ Z + b[:, None]).reshape(len(V), -1).T @ V + c
    Z = (A.swapaxes(0, 1).reshape(n * K, n) @ X.reshape(n, -1)).reshape(n, K * s, -1)
    H = relu(xp.broadcast_to(filters, (n, C, K * s)) @ Z + b[:, None])
    return (V.T @ H.reshape(len(V), -1)).T + c


def pytorch(start, rates, X, y, recipe, form, device):
    import torch

    X, y = (torch.tensor(a, device=device) for a in arranged(X, y, form))
    params = {name: torch.tensor(start[name], device=device, requires_grad=True) for name in NAMES}
    decay = {name: recipe.weight_decay * name.endswith(".W") for name in NAMES}
    groups = {}
    for name, p in params.items():
        groups.setdefault((rates[name], decay[name]), []).append(p)
    optimiser = torch.optim.Adam(
        [{"params": p, "lr": rate, "weight_decay": d} for (rate, d), p in groups.items()],
        fused=True,
    )

    def backward():
        optimiser.zero_grad()
        A_hat, *weights = params.values()
        A = torch.softmax(torch.log_softmax(recipe.gamma * A_hat, dim=0), dim=1)
        shared = A.detach().requires_grad_() if len(X) > 1 else A  # slices share one constraint
        total = 0
        for x, labels in zip(X, y, strict=True):
            z = logits(torch, torch.relu_, shared, *weights, x, form)
            loss = torch.nn.functional.cross_entropy(z, labels)
            loss = loss / len(X) if len(X) > 1 else loss
            loss.backward()
            total += loss.detach()
        if len(X) > 1:
            A.backward(shared.grad)
        return total

    def step():
        torch.set_flush_denormal(True)  # it holds for the thread, so only while PyTorch runs
        backward()
        optimiser.step()
        torch.set_flush_denormal(False)

    loss = backward().item()
    grads = {name: (p.grad + decay[name] * p).detach().cpu().numpy() for name, p in params.items()}
    return loss, grads, step


def jax_state(start):
    """The parameters, Adam's two running means, and the count of steps."""
    import jax

    arrays = ({name: scale * p for name, p in start.items()} for scale in (1, 0, 0))
    return jax.device_put((*arrays, np.float32(0)))


def jax_adam(state, grads, rates, shrink=None):
    """The state after one step of Adam, or of AdamW if `shrink` gives each parameter's decay."""
    import jax.numpy as jnp

    params, m, v, t = state
    t = t + 1
    for name, g in grads.items():
        m[name], v[name] = 0.9 * m[name] + 0.1 * g, 0.999 * v[name] + 0.001 * g * g
        move = m[name] / (1 - 0.9**t) / (jnp.sqrt(v[name] / (1 - 0.999**t)) + 1e-8)
        if shrink and shrink[name]:
            move += shrink[name] * params[name]
        params[name] -= rates[name] * move
    return params, m, v, t


def jitted_jax(start, rates, X, y, recipe, form, device):
    import jax
    import jax.numpy as jnp

    data = [jnp.asarray(a) for a in arranged(X, y, form)]

    def constrain(A_hat):
        return jax.nn.softmax(jax.nn.log_softmax(recipe.gamma * A_hat, axis=0), axis=1)

    @jax.value_and_grad
    def cross_entropy(arrays, x, labels):
        log_p = jax.nn.log_softmax(logits(jnp, jax.nn.relu, *arrays, x, form))
        return -jnp.take_along_axis(log_p, labels[:, None], axis=1).mean()

    def gradients(params, X, y):
        A, to_A_hat = jax.vjp(constrain, params[NAMES[0]])
        arrays = [A, *(params[name] for name in NAMES[1:])]

        def add_slice(total, piece):
            found = cross_entropy(arrays, *piece)
            return jax.tree.map(lambda a, b: a + b / len(X), total, found), None

        if len(X) == 1:
            loss, (dA, *rest) = cross_entropy(arrays, X[0], y[0])
        else:
            zeros = jnp.float32(0), jax.tree.map(jnp.zeros_like, arrays)
            (loss, (dA, *rest)), _ = jax.lax.scan(add_slice, zeros, (X, y))
        grads = dict(zip(NAMES, [*to_A_hat(dA), *rest], strict=True))
        for name in ("conv1.W", "readout.W"):
            grads[name] += recipe.weight_decay * params[name]
        return loss, grads

    @jax.jit(donate_argnums=0)
    def update(state, X, y):
        return jax_adam(state, gradients(state[0], X, y)[1], rates)

    state = jax_state(start)
    loss, grads = jax.jit(gradients)(state[0], *data)

    def step():
        nonlocal state
        state = jax.block_until_ready(update(state, *data))

    return float(loss), {name: np.asarray(g) for name, g in grads.items()}, step


# One step of the deep model. PyTorch uses its own Conv2d and BatchNorm2d, in both of its memory
# formats, each with the aggregation before and after the filter. JAX has three forms:
#   "last": the samples last, and the same matrix products as minigcn;
#   "channels": the channels last, so that each filter is one tall product;
#   "conv": the same, with `lax.conv` over time.

DEEP = make_recipe("deep", smoothing=0)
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

    for i in range(1, DEEP.layers + 1):
        at, stride = f"block{i}.", 2 if i < DEEP.layers else 1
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


def deep_pytorch(start, rates, X, y, form, device):
    import torch

    filter_first, channels_last = TORCH_FORMS[form]
    layout = torch.channels_last if channels_last else torch.contiguous_format
    with torch.device(device):
        forward, named = torch_network(start, filter_first, layout)
        X = torch.tensor(X.transpose(0, 2, 3, 1)).contiguous(memory_format=layout)
        y = torch.tensor(y)
    groups = {}
    for name, (p, _) in named.items():
        groups.setdefault((rates[name], DEEP.weight_decay * name.endswith(".W")), []).append(p)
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

    for i in range(1, DEEP.layers + 1):
        at, stride = f"block{i}.", 2 if i < DEEP.layers else 1
        Y = graph(X, jax.nn.softmax(params[at + "graph.A_hat"], axis=2), params[at + "graph.W"])
        Y = time(jax.nn.relu(norm(Y, at + "graph_norm")), params[at + "time.W"], stride)
        Y = norm(Y, at + "time_norm")
        X = jax.nn.relu(Y + jax.lax.slice_in_dim(X, 0, None, stride, frame) if i > 1 else Y)
    pooled = X.mean((0, frame))
    return (pooled.T if form == "last" else pooled) @ params["readout.W"] + params["readout.b"]


def deep_jax(start, rates, X, y, form, device):
    import jax
    import jax.numpy as jnp

    data = jnp.asarray(X.transpose(JAX_AXES[form])), jnp.asarray(y)
    shrink = {name: DEEP.weight_decay * name.endswith(".W") for name in start}

    @jax.value_and_grad
    def gradients(params, X, y):
        log_p = jax.nn.log_softmax(jax_logits(params, X, form))
        return -jnp.take_along_axis(log_p, y[:, None], axis=1).mean()

    @jax.jit(donate_argnums=0)
    def update(state, X, y):
        return jax_adam(state, gradients(state[0], X, y)[1], rates, shrink)

    state = jax_state(start)
    loss, grads = jax.jit(gradients)(state[0], *data)

    def step():
        nonlocal state
        state = jax.block_until_ready(update(state, *data))

    return float(loss), {name: np.asarray(g) for name, g in grads.items()}, step


# A whole training, in place of `minigcn.training.fit`. Each takes minigcn's parameters and batches,
# and returns the trained arrays, each epoch's losses, and the seconds that it spent compiling.


def fit_pytorch(start, descent, epochs, decay):
    import torch

    torch.set_flush_denormal(True)
    deep = "block1.graph.W" in start
    if deep:
        forward, named = torch_network(start, False, torch.contiguous_format)
    else:
        named = {k: (torch.tensor(p, requires_grad=True), lambda p: p) for k, p in start.items()}
        A_hat, *weights = (named[name][0] for name in NAMES)
    groups = {}
    for name, (p, _) in named.items():
        groups.setdefault((descent.rates[name], decay[name]), []).append(p)
    optimiser = (torch.optim.AdamW if deep else torch.optim.Adam)(
        [{"params": p, "first": rate, "weight_decay": d} for (rate, d), p in groups.items()],
        fused=True,
    )

    def shallow_gradients(x, t):
        """SAM. It leaves Â alone, so both passes share one constraint."""
        A = torch.softmax(torch.log_softmax(descent.gamma * A_hat, dim=0), dim=1)

        def loss(A, weights):
            z = logits(torch, torch.relu_, A, *weights, x, "products")
            return torch.nn.functional.cross_entropy(z, t)

        grads = torch.autograd.grad(E := loss(A.detach(), weights), weights)
        length = torch.nn.utils.get_total_norm(grads).item()
        loss(A, torch._foreach_add(weights, grads, alpha=descent.sam_radius / length)).backward()
        return E.item()

    def deep_gradients(x, t):
        (E := torch.nn.functional.cross_entropy(forward(x), t)).backward()
        return E.item()

    losses = []
    for batches in epochs:
        for group in optimiser.param_groups:
            group["lr"] = group["first"] * descent.scale
        losses.append([])
        for x, t in batches:
            x = torch.from_numpy(x.transpose(3, 1, 2, 0) if deep else x).contiguous()
            optimiser.zero_grad()
            losses[-1].append((deep_gradients if deep else shallow_gradients)(x, torch.tensor(t.T)))
            optimiser.step()
    return {name: ours(p).detach().numpy() for name, (p, ours) in named.items()}, losses, 0.0


def fit_jax(start, descent, epochs, decay):
    import jax
    import jax.numpy as jnp

    deep = "block1.graph.W" in start

    def cross_entropy(z, t):
        return -(t.T * jax.nn.log_softmax(z)).sum() / len(z)

    def shallow_loss(params, x, t, gamma):
        A_hat, *weights = (params[name] for name in NAMES)
        A = jax.nn.softmax(jax.nn.log_softmax(gamma * A_hat, axis=0), axis=1)
        return cross_entropy(logits(jnp, jax.nn.relu, A, *weights, x, "products"), t)

    def shallow_gradients(params, *batch):
        """SAM. The compiler drops the first pass's gradient for Â, which nothing uses."""
        E, grads = jax.value_and_grad(shallow_loss)(params, *batch)
        shaken = NAMES[1:]
        reach = descent.sam_radius / jnp.sqrt(sum((grads[name] ** 2).sum() for name in shaken))
        uphill = params | {name: params[name] + reach * grads[name] for name in shaken}
        grads = jax.grad(shallow_loss)(uphill, *batch)
        return E, {name: g + decay[name] * params[name] for name, g in grads.items()}

    @jax.value_and_grad
    def deep_gradients(params, x, t, gamma):
        return cross_entropy(jax_logits(params, x, "last"), t)

    @jax.jit(donate_argnums=0)
    def update(state, x, t, gamma, scale):
        E, grads = (deep_gradients if deep else shallow_gradients)(state[0], x, t, gamma)
        rates = {name: rate * scale for name, rate in descent.rates.items()}
        return jax_adam(state, grads, rates, decay if deep else None), E

    state, step, losses = jax_state(start), None, []
    for batches in epochs:
        batches, changing = list(batches), np.float32([descent.gamma, descent.scale])
        size = max(t.shape[1] for _, t in batches)
        losses.append([])
        for batch in batches:
            # A batch that is one short repeats a sample, so that one shape is compiled, not two.
            batch = [x if x.shape[-1] == size else x[..., np.arange(size) - 1] for x in batch]
            if step is None:
                began = time.perf_counter()
                step = update.lower(state, *batch, *changing).compile()
                compiling = time.perf_counter() - began
            state, E = step(state, *batch, *changing)
            losses[-1].append(E)
    return *jax.device_get((state[0], losses)), compiling
