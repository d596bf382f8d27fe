"""When does a constraint pay? Fit a student to a synthetic teacher whose graph is known.

The teacher is one linear layer, Y = Σₖ Aₖ X Wₖ, and the student is the same layer with A and W to
learn. So the graph is nearly all that there is to find, and we know which constraints are true.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np

from minigcn import nn
from minigcn.constraints import make_constraint
from minigcn.constraints.composition import CONSTRAINTS, step_names
from minigcn.errors import Diverged, InputError
from minigcn.progress import counted
from minigcn.training import fit

NODES, FEATURES, NOISE = 12, 3, 0.3
CHANCES = (0.6, 0.2, 0.2)  # how likely each type of pair is. The first type means "no link".
SIZES, DECAYS = (1, 2, 3), (0.0, 0.001, 0.005, 0.02, 0.06)  # every student tries each K and decay
SAMPLES = (8, 16, 32, 128)

# For each kind of teacher, the constraints that are tried unless others are named.
CASES = {
    "symmetric": ("sym", "orth", "sym+orth"),
    "directed": ("orth", "sym"),
    "stochastic": ("stc",),
    "signed": ("orth", "stc"),
}


class Teacher:
    """A random layer on 12 nodes with 3 features, scaled so that its outputs have deviation 1.

    Parameters
    ----------
    kind : {"symmetric", "directed", "stochastic", "signed"}, default "symmetric"
        In the first two, each pair of nodes has one of three types, Aₖ marks the pairs of type k,
        and W₀ = 0. The others have two matrices that overlap: with columns that sum to 1, or with
        any numbers of either sign.
    seed : int, default 0

    Attributes
    ----------
    A : array (K, 12, 12)
    W : array (K, 3, 3)
    """

    def __init__(self, kind: str = "symmetric", seed: int = 0) -> None:
        if kind not in CASES:
            raise InputError(f"a teacher's kind is one of {', '.join(CASES)}; got {kind!r}")
        rng, self.kind, self.seed = np.random.default_rng(seed), kind, seed
        self.has_types = kind in ("symmetric", "directed")
        if self.has_types:
            types = rng.choice(len(CHANCES), (NODES, NODES), p=CHANCES)
            if kind == "symmetric":
                types = np.triu(types) + np.triu(types, 1).T
            A = np.stack([types == k for k in range(len(CHANCES))]).astype(float)
        else:
            A = rng.normal(size=(2, NODES, NODES))
            if kind == "stochastic":
                A = make_constraint("stc").forward(2 * A)[0]
        W = rng.normal(size=(len(A), FEATURES, FEATURES))
        W[0] *= not self.has_types
        self.A, self.W = A, W / _size(_as_one_matrix(A, W))

    @property
    def unlinked(self) -> float:
        """The share of pairs with no link: what always answering "no link" would get right."""
        return float(self.A[0][~np.eye(NODES, dtype=bool)].mean())

    def samples(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """X and Y, both (nodes, features, count). X is standard normal, and Y has noise of 0.3."""
        X = rng.normal(size=(NODES, FEATURES, count))
        Y, _ = nn.GraphConv(nn.Fixed(self.A), self.W, None).forward(X)
        return X, Y + NOISE * rng.normal(size=Y.shape)

    def agreement(self, A: np.ndarray) -> float:
        """The share of pairs of different nodes at which the largest |Aₖ| has the teacher's k."""
        same = np.abs(A).argmax(axis=0) == np.abs(self.A).argmax(axis=0)
        return float(same[~np.eye(NODES, dtype=bool)].mean())

    def obeys(self, constraint: str) -> bool | None:
        """Whether a constraint is true of this teacher.

        It is None for a user's constraint whose guarantees hold, since that may demand more.
        """
        if max(make_constraint(constraint).violations(self.A).values(), default=0) > 1e-9:
            return False
        return all(step in CONSTRAINTS.built_in for step in step_names(constraint)) or None


def _as_one_matrix(A: np.ndarray, W: np.ndarray) -> np.ndarray:
    """The layer is linear, so vec(Y) = M vec(X), with M = Σₖ Aₖ ⊗ Wₖᵀ."""
    return np.sum([np.kron(A_k, W_k.T) for A_k, W_k in zip(A, W, strict=True)], axis=0)


def _size(M: np.ndarray) -> float:
    """The root mean square of the entries of M x, over all standard normal x."""
    return float(np.sqrt(np.sum(M**2) / len(M)))


@dataclass(frozen=True)
class Student:
    """What `learn` found."""

    A: np.ndarray  # its matrices, as `as_types` arranges them if the teacher has types
    error: float  # the root mean square distance from the teacher's noiseless outputs
    right_types: float  # the share of pairs that get the teacher's type, or NaN if there are none
    K: int  # the number of matrices and
    decay: float  # the weight decay that did best on the validation samples


def learn(
    teacher: Teacher,
    constraint: str = "none",
    samples: int = 16,
    decays: Sequence[float] = DECAYS,
    sizes: Sequence[int] = SIZES,
) -> Student:
    """Train a student with each K and weight decay, and keep the best on validation samples.

    There are as many of those as of training samples. The teacher's seed decides both, and the
    start, so all constraints get the same ones. A run takes 200 steps of Adam while γ rises to 30,
    and ends as it was at its best validation.
    """
    rng = np.random.default_rng([teacher.seed, samples])
    training, validation = teacher.samples(samples, rng), teacher.samples(samples, rng)
    A_hat = rng.normal(0, 0.1, (max(sizes), NODES, NODES))
    W = rng.normal(0, 0.1, (max(sizes), FEATURES, FEATURES))
    if make_constraint(constraint).compares_matrices:
        sizes = [K for K in sizes if K > 1]

    tried = []
    for K, decay in product(sizes, decays):
        source = nn.Learned(A_hat[:K].copy(), make_constraint(constraint))
        layer = nn.GraphConv(source, W[:K].copy(), None, input_gradient=False)
        with suppress(Diverged):
            history = fit(
                layer, [training] * 20, nn.SquaredError, epochs=10, validation=[validation],
                rate=0.05, gamma=30.0, weight_decay=decay, operator_decay=decay,
            )  # fmt: skip
            tried.append((min(history["validation"]), decay, source.forward(None)[0], layer.W))
    if not tried:
        raise Diverged(f"every student with the constraint {constraint} diverged")
    _, decay, A, W = min(tried, key=lambda attempt: attempt[0])

    error = _size(_as_one_matrix(A, W) - _as_one_matrix(teacher.A, teacher.W))
    if not teacher.has_types:
        return Student(A, error, np.nan, len(W), decay)
    A = as_types(A, teacher)
    return Student(A, error, teacher.agreement(A), len(W), decay)


def as_types(A: np.ndarray, teacher: Teacher) -> np.ndarray:
    """A student's matrices, one for each type, in the order that suits the teacher best.

    A student with fewer matrices says "no link" with small entries. So it gets one more matrix,
    which wins at each pair where all of its own are under half of their largest entry.
    """
    if missing := len(teacher.A) - len(A):
        largest = np.abs(A).max(axis=(1, 2), keepdims=True)
        A = np.concatenate([A / largest, np.full((missing, NODES, NODES), 0.5)])
    return max((A[list(order)] for order in permutations(range(len(A)))), key=teacher.agreement)


def experiment(
    seeds: Iterable[int], constraints: Sequence[str] = (), progress: bool = False
) -> dict[str, dict[str, dict[int, list[Student]]]]:
    """Teach the free matrix, and each constraint, from few samples and from many.

    `found[kind][constraint][samples]` lists a student for each seed. The constraints are those of
    `CASES`, unless some are named.
    """
    found: dict[str, dict[str, dict[int, list[Student]]]] = {
        kind: {name: {n: [] for n in SAMPLES} for name in ("none", *(constraints or usual))}
        for kind, usual in CASES.items()
    }
    teachers = [Teacher(kind, seed) for seed in seeds for kind in CASES]
    for teacher in counted(teachers, len(teachers), "teacher", progress):
        for constraint, by_count in found[teacher.kind].items():
            for count, students in by_count.items():
                students.append(learn(teacher, constraint, count))
    return found
