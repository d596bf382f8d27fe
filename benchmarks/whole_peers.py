"""`minigcn.training.fit`, written again in PyTorch and in JAX, for the default and deep recipes.

whole.py puts one of these in its place. Each takes minigcn's network and batches, trains a copy of
the parameters in the form that is fastest in step.py, and returns the trained arrays, each epoch's
loss, and the seconds that it spent compiling.
"""

import time

import deep_peers
import numpy as np
import peers


def pytorch(start, descent, epochs, decay):
    import torch

    torch.set_flush_denormal(True)
    deep = "block1.graph.W" in start
    if deep:
        forward, named = deep_peers.torch_network(start, False, torch.contiguous_format)
    else:
        named = {k: (torch.tensor(p, requires_grad=True), lambda p: p) for k, p in start.items()}
        A_hat, *weights = (named[name][0] for name in peers.NAMES)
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
            z = peers.logits(torch, torch.relu_, A, *weights, x, "products")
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


def jitted_jax(start, descent, epochs, decay):
    import jax
    import jax.numpy as jnp

    deep = "block1.graph.W" in start

    def cross_entropy(z, t):
        return -(t.T * jax.nn.log_softmax(z)).sum() / len(z)

    def shallow_loss(params, x, t, gamma):
        A_hat, *weights = (params[name] for name in peers.NAMES)
        A = jax.nn.softmax(jax.nn.log_softmax(gamma * A_hat, axis=0), axis=1)
        return cross_entropy(peers.logits(jnp, jax.nn.relu, A, *weights, x, "products"), t)

    def shallow_gradients(params, *batch):
        """SAM. The compiler drops the first pass's gradient for Â, which nothing uses."""
        E, grads = jax.value_and_grad(shallow_loss)(params, *batch)
        shaken = peers.NAMES[1:]
        reach = descent.sam_radius / jnp.sqrt(sum((grads[name] ** 2).sum() for name in shaken))
        uphill = params | {name: params[name] + reach * grads[name] for name in shaken}
        grads = jax.grad(shallow_loss)(uphill, *batch)
        return E, {name: g + decay[name] * params[name] for name, g in grads.items()}

    @jax.value_and_grad
    def deep_gradients(params, x, t, gamma):
        return cross_entropy(deep_peers.jax_logits(params, x, "last"), t)

    @jax.jit(donate_argnums=0)
    def update(state, x, t, gamma, scale):
        E, grads = (deep_gradients if deep else shallow_gradients)(state[0], x, t, gamma)
        rates = {name: rate * scale for name, rate in descent.rates.items()}
        return peers.jax_adam(state, grads, rates, decay if deep else None), E

    state, step, losses = peers.jax_state(start), None, []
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
