"""Reparametrizations: each maps free matrices Â to matrices A with a property, both (K, n, n).

An optimiser may then move Â anywhere, and A keeps the property. Read `base` first, then
`symmetric`, `stochastic`, `orthogonal` and `composition`. `sinkhorn` goes beyond the paper.
"""

from minigcn.constraints.base import Constraint
from minigcn.constraints.composition import Composition, make_constraint
from minigcn.constraints.orthogonal import Orthogonal, annealed_gamma, paper_gamma, tight_gamma
from minigcn.constraints.sinkhorn import Sinkhorn
from minigcn.constraints.stochastic import Stochastic
from minigcn.constraints.symmetric import Symmetric

__all__ = [
    "Composition",
    "Constraint",
    "Orthogonal",
    "Sinkhorn",
    "Stochastic",
    "Symmetric",
    "annealed_gamma",
    "make_constraint",
    "paper_gamma",
    "tight_gamma",
]
