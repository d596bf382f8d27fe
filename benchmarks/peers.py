"""minigcn's training step in PyTorch and in JAX: `orth+stc`, one convolution, ReLU, readout, Adam.

Each function takes the starting parameters, and returns the first loss, the first gradients, and
a function that takes one step. Each peer can run in two layouts: samples first, as most users would
write it, or samples last, as minigcn does. The benchmark reports whichever is faster.
"""

import numpy as np

NAMES = ("conv1.A_hat", "conv1.W", "conv1.b", "readout.W", "readout.b")


def logits(einsum, relu, A, W, b, V, c, X, samples_last):
    if samples_last:  # X is (n, s, batch)
        Z = einsum("kij,jsb->iksb", A, X).reshape(len(X), -1, X.shape[-1])
        H = relu(W.reshape(-1, len(b)).T @ Z + b[:, None])
        return H.reshape(len(V), -1).T @ V + c
    Z = einsum("kij,bjs->biks", A, X).reshape(*X.shape[:2], -1)
    H = relu(Z @ W.reshape(-1, len(b)) + b)
    return H.reshape(len(X), -1) @ V + c


def pytorch(start, rates, X, y, recipe, samples_last, device):
    import torch

    X = torch.tensor(X.transpose(1, 2, 0).copy() if samples_last else X, device=device)
    y = torch.tensor(y, device=device)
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
        z = logits(torch.einsum, torch.relu, A, *weights, X, samples_last)
        loss = torch.nn.functional.cross_entropy(z, y)
        loss.backward()
        return loss

    def step():
        torch.set_flush_denormal(True)  # it holds for the thread, so only while PyTorch runs
        backward()
        optimiser.step()
        torch.set_flush_denormal(False)

    loss = backward().item()
    grads = {name: (p.grad + decay[name] * p).detach().cpu().numpy() for name, p in params.items()}
    return loss, grads, step


def jitted_jax(start, rates, X, y, recipe, samples_last, device):
    import jax
    import jax.numpy as jnp

    data = jnp.asarray(X.transpose(1, 2, 0) if samples_last else X), jnp.asarray(y)

    def cross_entropy(params, X, y):
        A_hat, *weights = (params[name] for name in NAMES)
        A = jax.nn.softmax(jax.nn.log_softmax(recipe.gamma * A_hat, axis=0), axis=1)
        log_p = jax.nn.log_softmax(logits(jnp.einsum, jax.nn.relu, A, *weights, X, samples_last))
        return -jnp.take_along_axis(log_p, y[:, None], axis=1).mean()

    def gradients(params, X, y):
        loss, grads = jax.value_and_grad(cross_entropy)(params, X, y)
        for name in ("conv1.W", "readout.W"):
            grads[name] += recipe.weight_decay * params[name]
        return loss, grads

    @jax.jit(donate_argnums=0)
    def update(state, X, y):
        params, m, v, t = state
        grads, t = gradients(params, X, y)[1], t + 1
        for name, g in grads.items():
            m[name], v[name] = 0.9 * m[name] + 0.1 * g, 0.999 * v[name] + 0.001 * g * g
            root = jnp.sqrt(v[name] / (1 - 0.999**t))
            params[name] -= rates[name] * m[name] / (1 - 0.9**t) / (root + 1e-8)
        return params, m, v, t

    def arrays(scale):
        return {name: jnp.array(scale * start[name]) for name in NAMES}

    state = arrays(1), arrays(0), arrays(0), jnp.float32(0)
    loss, grads = jax.jit(gradients)(state[0], *data)

    def step():
        nonlocal state
        state = jax.block_until_ready(update(state, *data))

    return float(loss), {name: np.asarray(g) for name, g in grads.items()}, step
