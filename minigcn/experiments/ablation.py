"""The paper's ablation: operators × K × constraints, and what it says about the paper's claims."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from minigcn.constraints import make_constraint
from minigcn.experiments.statistics import (
    Difference,
    correct_by_seed,
    failed_seeds,
    paired_difference,
    spread,
    without,
)
from minigcn.experiments.sweep import Result, Run

OPERATORS = ("hpm", "lpm", "learned")
SIZES = (1, 4, 8)
CONSTRAINTS = ("none", "sym", "orth", "stc", "sym+orth", "orth+stc")

Key = tuple[str, int, str]  # operator, K, constraint

# The poster's table, in percent, in the order of CONSTRAINTS. Each figure is a multiple of 1/65.
# Its column headings are illegible in our copy: the order is from memory, and fits the blanks.
_POSTER = {
    ("hpm", 1): (89.23, 92.31, None, 89.23, None, None),
    ("hpm", 4): (87.69, 89.23, 89.23, 87.69, 90.77, 92.31),
    ("hpm", 8): (90.77, 95.38, 92.31, 90.77, 92.31, 92.31),
    ("lpm", 1): (92.31, 87.69, None, 95.38, None, None),
    ("lpm", 4): (92.31, 92.31, 93.85, 95.38, 90.77, 96.92),
    ("lpm", 8): (95.38, 90.77, 87.69, 93.85, 93.85, 92.31),
    ("learned", 1): (95.38, 93.85, None, 95.38, None, None),
    ("learned", 4): (93.85, 95.38, 95.38, 96.92, 93.85, 98.46),
    ("learned", 8): (92.31, 93.85, 95.38, 90.77, 95.38, 90.77),
}
PUBLISHED: dict[Key, float] = {
    (operator, K, constraint): round(percent / 100, 4)
    for (operator, K), row in _POSTER.items()
    for constraint, percent in zip(CONSTRAINTS, row, strict=True)
    if percent is not None
}


@dataclass(frozen=True)
class Cell:
    """One entry of the table. `minigcn ablate` writes these as the rows of ablation.csv."""

    operator: str
    K: int
    constraint: str
    accuracy: float | None  # the mean over seeds, or None if every one diverged
    std: float | None
    paper: float | None
    operator_parameters: int | None  # degrees of freedom in the Aₖ, where they are known
    parameters: int  # every number that the model stores and trains
    failed: int = 0  # seeds that diverged, and are left out


def grid(operators: Sequence[str], sizes: Sequence[int], constraints: Sequence[str]) -> list[Key]:
    """Every combination but the paper's blanks: `orth` means nothing with one matrix."""
    keys = [(o, K, c) for o in operators for K in sizes for c in constraints]
    return [(o, K, c) for o, K, c in keys if K > 1 or not make_constraint(c).compares_matrices]


def free_parameters(operator: str, K: int, constraint: str, n: int) -> int | None:
    """The degrees of freedom of one of the table's stacks: the rank of its Jacobian."""
    if operator == "hpm":
        return 0
    if constraint not in CONSTRAINTS:
        return None
    entries = n * (n + 1) // 2 if "sym" in constraint else n * n
    if constraint == "stc":
        entries -= n  # each column's sum is fixed
    if operator == "lpm":
        return entries
    if "orth" not in constraint:
        return K * entries
    free = (K - 1) * entries  # each entry's sum over k is fixed
    return min(free, K * n * (n - 1)) if constraint == "orth+stc" else free


def in_order(constraints: Iterable[str]) -> list[str]:
    """Each name once: the paper's columns in the paper's order, then any others."""
    return sorted(set(constraints), key=lambda c: ((*CONSTRAINTS, c).index(c), c))


def by_cell(results: Mapping[Run, Result]) -> dict[Key, dict[Run, Result]]:
    """The runs of each operator, K and constraint."""
    cells: dict[Key, dict[Run, Result]] = {}
    for run, result in results.items():
        key = run.recipe.operator, run.recipe.K, run.recipe.constraint
        cells.setdefault(key, {})[run] = result
    return cells


def tabulate(results: Mapping[Run, Result], n: int, with_paper: bool) -> list[Cell]:
    """A cell for each operator, K and constraint, on n joints. The paper's figures are for SBU."""
    cells = []
    for key, runs in by_cell(results).items():
        scores = [seed.mean() for seed in correct_by_seed(runs)]
        mean, std = (float(np.mean(scores)), spread(scores)) if scores else (None, None)
        paper = PUBLISHED.get(key) if with_paper else None
        sizes = free_parameters(*key, n), max(result.parameters for result in runs.values())
        cells.append(Cell(*key, mean, std, paper, *sizes, len(failed_seeds(runs))))
    return cells


def claims(results: Mapping[Run, Result]) -> dict[str, Difference]:
    """Paired differences that test the paper's claims, as far as the cells that were run allow.

    A cell in which every seed diverged counts as not run. Each claim uses the seeds with which
    none of its other cells diverged.
    """
    cells = {key: runs for key, runs in by_cell(results).items() if correct_by_seed(runs).size}
    pairs: dict[str, list[tuple[Key, Key]]] = {}
    for other in ("hpm", "lpm"):
        pairs[f"learned − {other}, over all cells"] = [
            ((o, K, c), (other, K, c)) for o, K, c in cells if o == "learned"
        ]
    for constraint in in_order(c for _, _, c in cells if c != "none"):
        pairs[f"{constraint} − none, learned, over all K"] = [
            ((o, K, c), (o, K, "none")) for o, K, c in cells if (o, c) == ("learned", constraint)
        ]
    best = ("learned", 4, "orth+stc")
    rivals = [key for key in cells if key[0] == "learned" and key != best]
    pairs["orth+stc at K = 4 − the other learned cells"] = [(best, key) for key in rivals]

    found = {}
    for name, candidates in pairs.items():
        ran = [(cells[a], cells[b]) for a, b in candidates if {a, b} <= cells.keys()]
        failed = failed_seeds(*(runs for pair in ran for runs in pair))
        correct = np.array([[correct_by_seed(without(failed, runs)) for runs in x] for x in ran])
        if correct.size:
            found[name] = paired_difference(*correct.mean(axis=0))
    return found
