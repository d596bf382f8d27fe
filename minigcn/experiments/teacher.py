"""When does a constraint pay? Fit a student to a synthetic teacher whose graph is known.

The teacher is one linear layer, Y = Σₖ Aₖ X Wₖ, and the student is the same layer with A and W to
learn. So the graph is nearly all that there is to find, and we know which constraints are true.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from minigcn import nn
from minigcn.constraints import make_constraint
from minigcn.errors import InputError
from minigcn.progress import counted
from minigcn.training import fit

NODES, FEATURES, NOISE = 12, 3, 0.3
CHANCES = (0.6, 0.2, 0.2)  # how likely each type of pair is. The first type means "no link".
DECAYS = (0.0, 0.001, 0.005, 0.02, 0.06)  # every student tries the same ones
SAMPLES = (8, 16, 32, 128)

# For each kind of teacher: the constraints that are true of it, and some that are false.
CASES = {
    "symmetric": (("sym", "orth", "sym+orth"), ()),
    "directed": (("orth",), ("sym",)),
    "stochastic": (("stc",), ()),
    "signed": ((), ("orth", "stc")),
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

    Examples
    --------
    >>> A = Teacher("symmetric").A
    >>> bool((A == A.mT).all() and (A.sum(axis=0) == 1).all())
    True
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

    def samples(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """X and Y, both (nodes, features, count). X is standard normal, and Y has noise of 0.3."""
        X = rng.normal(size=(NODES, FEATURES, count))
        Y, _ = nn.GraphConv(nn.Fixed(self.A), self.W, None).forward(X)
        return X, Y + NOISE * rng.normal(size=Y.shape)

    def agreement(self, A: np.ndarray) -> float:
        """The share of pairs of different nodes at which the largest |Aₖ| has the teacher's k."""
        same = np.abs(A).argmax(axis=0) == np.abs(self.A).argmax(axis=0)
        return float(same[~np.eye(NODES, dtype=bool)].mean())


def _as_one_matrix(A: np.ndarray, W: np.ndarray) -> np.ndarray:
    """The layer is linear, so vec(Y) = M vec(X), with M = Σₖ Aₖ ⊗ Wₖᵀ."""
    return np.sum([np.kron(A_k, W_k.T) for A_k, W_k in zip(A, W, strict=True)], axis=0)


def _size(M: np.ndarray) -> float:
    """The root mean square of the entries of M x, over all standard normal x."""
    return float(np.sqrt(np.sum(M**2) / len(M)))


@dataclass(frozen=True)
class Student:
    """What `learn` found.

    Attributes
    ----------
    A : array (K, n, n)
        The learned matrices. Their order is arbitrary, so they are put in the teacher's.
    error : float
        The root mean square distance from the teacher's noiseless outputs, on new samples.
        A student that always answers 0 has an error of 1.
    right_types : float
        The share of pairs whose largest |Aₖ| is the teacher's, or NaN if the teacher has no types.
    decay : float
        The weight decay that did best on the validation samples.
    """

    A: np.ndarray
    error: float
    right_types: float
    decay: float


def learn(
    teacher: Teacher, constraint: str = "none", samples: int = 16, decays: Sequence[float] = DECAYS
) -> Student:
    """Train a student with each weight decay, and keep the best on as many validation samples.

    A run takes 200 steps of Adam while γ rises to 30, and ends as it was at its best validation.

    Parameters
    ----------
    teacher : Teacher
        Its seed also decides the samples and the start, so all constraints get the same ones.
    constraint : str, default "none"
    samples : int, default 16
    decays : sequence of float, default (0, 0.001, 0.005, 0.02, 0.06)
        Each pulls both W and Â towards 0.

    Examples
    --------
    >>> teacher = Teacher("symmetric")
    >>> free, bound = learn(teacher, "none"), learn(teacher, "sym+orth")
    >>> bound.error < free.error, bound.right_types > 0.9
    (True, True)
    """
    rng = np.random.default_rng([teacher.seed, samples])
    training, validation = teacher.samples(samples, rng), teacher.samples(samples, rng)
    A_hat, W = rng.normal(0, 0.1, teacher.A.shape), rng.normal(0, 0.1, teacher.W.shape)

    tried = []
    for decay in decays:
        source = nn.Learned(A_hat.copy(), make_constraint(constraint))
        layer = nn.GraphConv(source, W.copy(), None, input_gradient=False)
        history = fit(
            layer, [training] * 20, nn.SquaredError, epochs=10, validation=[validation],
            rate=0.05, gamma=30.0, weight_decay=decay, operator_decay=decay,
        )  # fmt: skip
        tried.append((min(history["validation"]), decay, source.forward(None)[0], layer.W))
    _, decay, A, W = min(tried, key=lambda attempt: attempt[0])

    error = _size(_as_one_matrix(A, W) - _as_one_matrix(teacher.A, teacher.W))
    A = max((A[list(order)] for order in permutations(range(len(A)))), key=teacher.agreement)
    return Student(A, error, teacher.agreement(A) if teacher.has_types else np.nan, decay)


def experiment(
    seeds: Iterable[int] = range(10), samples: Sequence[int] = SAMPLES, progress: bool = False
) -> dict[str, dict[str, dict[int, list[Student]]]]:
    """Every case in `CASES`, beside the free matrix. The defaults take a minute or two.

    Parameters
    ----------
    seeds : iterable of int, default 0 to 9
        Each makes its own teachers and samples.
    samples : sequence of int, default (8, 16, 32, 128)
    progress : bool, default False

    Returns
    -------
    dict
        `found[kind][constraint][samples]` lists a `Student` for each seed.

    Examples
    --------
    >>> found = experiment(seeds=[], samples=[16])
    >>> list(found["directed"])
    ['none', 'orth', 'sym']
    """
    found: dict[str, dict[str, dict[int, list[Student]]]] = {
        kind: {constraint: {count: [] for count in samples} for constraint in ("none", *yes, *no)}
        for kind, (yes, no) in CASES.items()
    }
    teachers = [Teacher(kind, seed) for seed in seeds for kind in CASES]
    for teacher in counted(teachers, len(teachers), "teacher", progress):
        for constraint, by_count in found[teacher.kind].items():
            for count, students in by_count.items():
                students.append(learn(teacher, constraint, count))
    return found
