"""Where a network's matrices come from: the table of operators, and what is known beforehand."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from minigcn import nn
from minigcn.arrays import Array, beside, to_numpy
from minigcn.constraints import Composition
from minigcn.constraints.base import ask
from minigcn.constraints.composition import CONSTRAINTS, as_composition, step_names, within
from minigcn.errors import InputError
from minigcn.layer import Layer, layers_in, set_gamma
from minigcn.models.builder import Builder
from minigcn.nn import graphs
from minigcn.nn.operators import ThroughJacobian, start_size
from minigcn.parts import converted
from minigcn.registry import Table
from minigcn.settings import ModelSettings

ARMA_REPEATS = 2
MOST_JACOBIAN_ENTRIES = 30_000_000


def _learned(make: Builder) -> Layer:
    constraint, prior = _constraint(make), make.settings.prior
    if prior != "none" and "symmetric" in constraint.guarantees:
        _warn_if_directed(_known(make), prior)
    whole = constraint
    if prior == "support":
        whole = within(constraint, make.array(graphs.with_loops(_known(make)) > 0))
    made = _free(make, make.settings.K, constraint, _backward(make, whole))
    if prior == "start":
        A_hat = made.params["A_hat"]
        A_hat[...] = make.array(starting_from(_known(make), constraint, to_numpy(A_hat)))
    return made


def _warn_if_directed(B: np.ndarray, prior: str) -> None:
    if ((B > 0) != (B.T > 0)).any():
        fate = "is left out" if prior == "support" else "starts in both directions"
        message = f"the adjacency is directed and the constraint symmetric: a one-way edge {fate}"
        warnings.warn(message, stacklevel=2)


def _learned_powers(make: Builder) -> Layer:
    before, after = graphs.split_at_powers(_constraint(make))
    powers = nn.Powers(make.settings.K)
    chain = nn.Sequential(
        before=_backward(make, before), powers=powers, after=_backward(make, after)
    )
    return _free(make, 1, before, chain)


def _handcrafted_powers(make: Builder) -> Layer:
    recipe = make.settings
    constraint = _constraint(replace(make, like=_known(make)))  # applied once, on the host
    set_gamma(constraint, recipe.gamma)
    return _fixed(make, graphs.handcrafted_powers(_known(make), recipe.K, constraint, recipe.gamma))


def _fixed(make: Builder, A: np.ndarray) -> Layer:
    return nn.Fixed(make.array(A))


def _identity(make: Builder) -> Layer:
    return _fixed(make, np.eye(make.nodes)[None])


OPERATORS = Table(
    "operator",
    {
        "learned": _learned,
        "hpm": _handcrafted_powers,
        "lpm": _learned_powers,
        "identity": _identity,
        "gcn": lambda make: _fixed(make, graphs.kipf(_undirected(make))),
        "sgc": lambda make: _fixed(make, graphs.sgc(_undirected(make), make.settings.K)),
        "cheb": lambda make: _fixed(make, graphs.chebyshev(_undirected(make), make.settings.K)),
        "arma": lambda make: _fixed(make, graphs.normalised(_undirected(make))[None]),
        "linear": _identity,
        "mlp": _identity,
    },
)
CONSTRAINED = ("learned", "hpm", "lpm")  # the operators that take a constraint
ON_A_GRAPH = ("hpm", "gcn", "sgc", "cheb", "arma")  # those that are made from a known graph
SOURCELESS = ("arma", "linear", "mlp")  # baselines that are not one convolution, Σₖ Aₖ X Wₖ


def register_operator(name: str, make: Callable[[int, int, np.random.Generator], Layer]) -> None:
    """Give a name to your own source of matrices, for commands and saved models.

    Parameters
    ----------
    name : str
    make : function `(nodes, K, rng)`
        It returns a layer whose `forward(None)` gives A (K, nodes, nodes).
    """
    OPERATORS.register(name, make)


def source(make: Builder) -> Layer:
    """A new source of the matrices that the recipe asks for."""
    recipe, n = make.settings, make.nodes
    if isinstance(recipe.operator, str) and recipe.operator in OPERATORS.built_in:
        made = OPERATORS.make(recipe.operator, make)
    else:
        made = make.adopt(OPERATORS.make(recipe.operator, n, recipe.K, make.rng))
    if (shape := made.forward(None)[0].shape)[1:] != (n, n):
        raise InputError(f"expected {made!r} to give matrices of shape (K, {n}, {n}), got {shape}")
    made = nn.Differential(made) if recipe.differential else made
    return nn.WithSelf(made) if recipe.self_term else made


def convolution(
    make: Builder, A: Layer, features: int, input_gradient: bool, bias: bool = True
) -> nn.GraphConv:
    W, b = make.weights(A.forward(None)[0].shape[0], features, make.settings.filters)
    return nn.GraphConv(A, W, b if bias else None, input_gradient)


def arma(make: Builder, L: Layer, features: int, input_gradient: bool) -> nn.ARMAConv:
    def repeat(t: int) -> tuple[Layer, Layer]:
        inputs = make.settings.filters if t else features
        propagate = convolution(make, L, inputs, input_gradient or t > 0)
        return propagate, convolution(make, _identity(make), features, input_gradient)

    return nn.ARMAConv([[repeat(t) for t in range(ARMA_REPEATS)] for _ in range(make.settings.K)])


def _constraint(make: Builder) -> Composition:
    given = make.settings.constraint
    ours = isinstance(given, str) and set(step_names(given)) <= set(CONSTRAINTS.built_in)
    return as_composition(given if ours else make.adopt(as_composition(given)))


def _known(make: Builder) -> np.ndarray:
    """The known graph B (n, n), which a handcrafted operator or a prior is made from."""
    if make.adjacency is None:
        kind = "operator" if make.settings.prior == "none" else "prior"
        raise InputError(
            f"{kind} {getattr(make.settings, kind)!r} needs a known graph: give adjacency=… or, "
            "for clips, bones=…. The learned operator alone needs none"
        )
    return make.adjacency


def _undirected(make: Builder) -> np.ndarray:
    """The same, for an operator that is defined only on an undirected graph."""
    if not np.allclose(B := _known(make), B.T):
        raise InputError(
            f"the adjacency must be symmetric for operator {make.settings.operator!r}: give "
            'np.maximum(B, B.T), or for a directed graph use operator="hpm" or prior="support"'
        )
    return B


def _free(make: Builder, K: int, first: Layer, whole: Layer) -> nn.Learned:
    """K random matrices Â, of the size that suits the first steps that they go through."""
    size = make.settings.start_size or start_size(first, make.nodes)
    return nn.Learned(make.normal((K, make.nodes, make.nodes), size), whole, size)


def _backward(make: Builder, constraint: Composition) -> Layer:
    """The constraint, with the kind of backward pass that the recipe asks for."""
    if make.settings.backward == "direct":
        return constraint
    if not isinstance(make.like, np.ndarray):
        raise InputError("backward 'jacobian' builds SciPy matrices, so it runs only on the CPU")
    K, n = make.settings.K, make.nodes
    if (entries := K * n * n * constraint.reach(K, n)) > MOST_JACOBIAN_ENTRIES:
        raise InputError(
            f"the Jacobian of {make.settings.constraint} at K = {K}, n = {n} has about {entries:,} "
            f"entries, over the limit of {MOST_JACOBIAN_ENTRIES:,}: the direct backward gives the "
            "same result"
        )
    return ThroughJacobian(constraint)


def starting_from(B: np.ndarray, constraint: Composition, noise: np.ndarray) -> np.ndarray:
    """An Â (K, n, n) that the constraint maps to nearly B. `noise` is the usual random start.

    Every matrix starts at B, unless the constraint shares each edge among them. Then the first
    matrix gets the edges of B, and the others share the remaining pairs at random.
    """
    first = next(
        (s for s in constraint.steps if ask(s, "takes_logs") or ask(s, "compares_matrices")), None
    )
    if first is None:
        start = B / max(B.max(), 1)
    elif ask(first, "takes_logs"):
        # A row or column must sum to 1, so a node with no edge gets a loop. The other pairs get a
        # small weight, and not 0, or their gradient would be 0 for ever.
        empty = ~B.any(axis=getattr(first, "axis", 1) - 1)
        B = B / (B.max() or 1) + np.diag(empty)
        start = np.log(B + max(0.05 * B[B > 0].min() / len(B), 1e-6))
        noise = np.where(B > 0, start.min(), 0.1 * noise)  # the other matrices avoid B's edges
    else:
        lead = np.abs(noise).max() + noise.std()
        start = np.where(B > 0, lead, -lead)
    A_hat = noise.copy()
    A_hat[: 1 if constraint.compares_matrices else None] = start
    return A_hat


def penalties(sources: list[Layer], recipe: ModelSettings, like: Array) -> list[Layer]:
    """The recipe's penalties on each learned source, as the training loop takes them."""
    found: list[Layer] = []
    for source in (x.source if isinstance(x, nn.Differential) else x for x in sources if x.params):
        on_A = [sparsity_penalty(source, recipe.sparsity)] if recipe.sparsity else []
        on_A += [] if recipe.penalty is None else [_own_penalty(recipe.penalty, source, like)]
        found += [nn.Sequential(source=source, penalty=penalty) for penalty in on_A]
    return found


def _own_penalty(penalty: Any, source: Layer, like: Array) -> Layer:
    penalty = Table("penalty", {}).make(penalty)
    penalty = converted(penalty, lambda x: beside(to_numpy(x), like, like.dtype)) or penalty
    if (shape := np.shape(penalty.forward(source.forward(None)[0])[0])) != ():
        raise InputError(f"a penalty maps A (K, n, n) to one number, but yours gives shape {shape}")
    return penalty


def sparsity_penalty(source: Layer, strength: float) -> Layer:
    """The penalty that makes this source's matrices sparse. L1 is constant where sums are fixed."""
    promised = {name for layer in layers_in(source) for name in ask(layer, "guarantees")}
    fixed_sums = promised & {"stochastic", "orthogonal"}
    not_negative = (to_numpy(source.forward(None)[0]) >= 0).all()
    return nn.Entropy(strength) if fixed_sums and not_negative else nn.L1(strength)
