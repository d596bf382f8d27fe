"""minigcn's training step in PyTorch and in JAX: `orth+stc`, one convolution, ReLU, readout, Adam.

Each function takes the starting parameters, and returns the first loss, the first gradients, and
a function that takes one step. Each peer is written in several forms, up to one with every trick
that minigcn uses, and the benchmark reports whichever is fastest:

- "first": the samples first and `einsum`, as most users would write it;
- "last": the samples last, as in minigcn;
- "products": also one product with the interleaved A, and W broadcast over the nodes;
- "sliced": also a large batch in slices that stay in the cache.

The peers get their batch already in the form's layout, where minigcn's step has to rearrange it.
"""

import numpy as np

from minigcn.models.inputs import slices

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
