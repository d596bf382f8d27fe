"""The table of operators: for each name, how the graph layer and its matrices are made."""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from minigcn import nn
from minigcn.arrays import to_numpy
from minigcn.constraints import Composition
from minigcn.constraints.names import as_composition
from minigcn.constraints.support import within
from minigcn.errors import InputError
from minigcn.layer import Layer
from minigcn.models.priors import starting_from
from minigcn.models.workshop import Workshop
from minigcn.nn import graphs
from minigcn.nn.operators import ThroughJacobian, start_size
from minigcn.parts import set_gamma
from minigcn.registry import Table

ARMA_REPEATS = 2
MOST_JACOBIAN_ENTRIES = 30_000_000


def _learned(make: Workshop) -> Layer:
    constraint, prior = _constraint(make), make.recipe.prior
    if prior != "none" and "symmetric" in constraint.guarantees:
        _warn_if_directed(make.bones, prior)
    whole = constraint
    if prior == "support":
        whole = within(constraint, make.array(graphs.with_loops(make.bones) > 0))
    made = _free(make, make.recipe.K, constraint, _backward(make, whole))
    if prior == "start":
        A_hat = made.params["A_hat"]
        A_hat[...] = make.array(starting_from(make.bones, constraint, to_numpy(A_hat)))
    return made


def _warn_if_directed(B: np.ndarray, prior: str) -> None:
    if ((B > 0) != (B.T > 0)).any():
        fate = "is left out" if prior == "support" else "starts in both directions"
        message = f"the adjacency is directed and the constraint symmetric: a one-way edge {fate}"
        warnings.warn(message, stacklevel=2)


def _learned_powers(make: Workshop) -> Layer:
    before, after = graphs.split_at_powers(_constraint(make))
    powers = nn.Powers(make.recipe.K)
    chain = nn.Sequential(
        before=_backward(make, before), powers=powers, after=_backward(make, after)
    )
    return _free(make, 1, before, chain)


def _handcrafted_powers(make: Workshop) -> Layer:
    recipe = make.recipe
    constraint = _constraint(replace(make, like=make.bones))  # applied once, on the host
    set_gamma(constraint, recipe.gamma)
    return _fixed(make, graphs.handcrafted_powers(make.bones, recipe.K, constraint, recipe.gamma))


def _fixed(make: Workshop, A: np.ndarray) -> Layer:
    return nn.Fixed(make.array(A))


def _identity(make: Workshop) -> Layer:
    return _fixed(make, np.eye(make.nodes)[None])


OPERATORS = Table(
    "operator",
    {
        "learned": _learned,
        "hpm": _handcrafted_powers,
        "lpm": _learned_powers,
        "identity": _identity,
        "gcn": lambda make: _fixed(make, graphs.kipf(make.undirected)),
        "sgc": lambda make: _fixed(make, graphs.sgc(make.undirected, make.recipe.K)),
        "cheb": lambda make: _fixed(make, graphs.chebyshev(make.undirected, make.recipe.K)),
        "arma": lambda make: _fixed(make, graphs.normalised(make.undirected)[None]),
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

    Examples
    --------
    >>> register_operator("mean", lambda n, K, rng: nn.Fixed(np.full((1, n, n), 1 / n)))
    >>> minigcn.GCNClassifier("mean").recipe.operator
    'mean'
    """
    OPERATORS.register(name, make)


def source(make: Workshop) -> Layer:
    """A new source of the matrices that the recipe asks for."""
    recipe, n = make.recipe, make.nodes
    if isinstance(recipe.operator, str) and recipe.operator in OPERATORS.built_in:
        made = OPERATORS.make(recipe.operator, make)
    else:
        made = make.adopt(OPERATORS.make(recipe.operator, n, recipe.K, make.rng))
    if (shape := made.forward(None)[0].shape)[1:] != (n, n):
        raise InputError(f"expected {made!r} to give matrices of shape (K, {n}, {n}), got {shape}")
    made = nn.Differential(made) if recipe.differential else made
    return nn.WithSelf(made) if recipe.self_term else made


def convolution(
    make: Workshop, A: Layer, features: int, input_gradient: bool, bias: bool = True
) -> nn.GraphConv:
    W, b = make.weights(A.forward(None)[0].shape[0], features, make.recipe.filters)
    return nn.GraphConv(A, W, b if bias else None, input_gradient)


def arma(make: Workshop, L: Layer, features: int, input_gradient: bool) -> nn.ARMAConv:
    def repeat(t: int) -> tuple[Layer, Layer]:
        inputs = make.recipe.filters if t else features
        propagate = convolution(make, L, inputs, input_gradient or t > 0)
        return propagate, convolution(make, _identity(make), features, input_gradient)

    return nn.ARMAConv([[repeat(t) for t in range(ARMA_REPEATS)] for _ in range(make.recipe.K)])


def _constraint(make: Workshop) -> Composition:
    return as_composition(make.adopt(as_composition(make.recipe.constraint)))


def _free(make: Workshop, K: int, first: Layer, whole: Layer) -> nn.Learned:
    """K random matrices Â, of the size that suits the first steps that they go through."""
    size = make.recipe.start_size or start_size(first, make.nodes)
    A_hat = make.rng.normal(scale=size, size=(K, make.nodes, make.nodes))
    return nn.Learned(make.array(A_hat), whole, size)


def _backward(make: Workshop, constraint: Composition) -> Layer:
    """The constraint, with the kind of backward pass that the recipe asks for."""
    if make.recipe.backward == "direct":
        return constraint
    if not isinstance(make.like, np.ndarray):
        raise InputError("backward 'jacobian' builds SciPy matrices, so it runs only on the CPU")
    K, n = make.recipe.K, make.nodes
    if (entries := K * n * n * constraint.reach(K, n)) > MOST_JACOBIAN_ENTRIES:
        raise InputError(
            f"the Jacobian of {make.recipe.constraint} at K = {K}, n = {n} has about {entries:,} "
            f"entries, over the limit of {MOST_JACOBIAN_ENTRIES:,}: the direct backward gives the "
            "same result"
        )
    return ThroughJacobian(constraint)
