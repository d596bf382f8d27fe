"""Summing up runs: accuracy by seed, fold and class, and whether a lead is more than noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigcn.experiments.sweep import Result, Run
from minigcn.training.trainer import even_parts

RESAMPLES = 10_000


@dataclass(frozen=True)
class Difference:
    """A difference in accuracy and its 95% interval, as fractions. It prints in points."""

    mean: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        """Whether the whole interval is above 0 ("better"), below it ("worse"), or neither."""
        return "better" if self.low > 0 else "worse" if self.high < 0 else "within noise"

    def __str__(self) -> str:
        return f"{100 * self.mean:+.1f} [{100 * self.low:+.1f}, {100 * self.high:+.1f}]"


def paired_difference(first: np.ndarray, second: np.ndarray) -> Difference:
    """One method's accuracy less another's, on the same clips and with the same seeds.

    Both are (seeds, clips), with 1 where a run labelled the clip correctly, and 0 elsewhere.
    The interval is a bootstrap that resamples the seeds and the test clips. Resampling seeds alone
    would only say whether the difference repeats on these same clips, and would be far too narrow.
    Clips of one pair of people are treated as independent, so it still errs on the narrow side.

    >>> print(paired_difference([[1, 1, 1, 1]], [[1, 1, 1, 0]]))
    +25.0 [+0.0, +75.0]
    """
    gain = np.asarray(first, dtype=float) - np.asarray(second, dtype=float)
    seeds, clips = gain.shape
    rng, limits, means = np.random.default_rng(0), np.repeat([seeds, clips], [seeds, clips]), []
    for part in even_parts(RESAMPLES, 1 + 100_000 // gain.size):  # many resamples at a time
        drawn = rng.integers(limits, size=(part.stop - part.start, seeds + clips))
        by_clip = gain[drawn[:, :seeds]].sum(axis=1)  # (resamples, clips)
        totals = np.take_along_axis(by_clip, drawn[:, seeds:], axis=1).sum(axis=1)
        means += (totals / gain.size).tolist()  # divided last, so that a tie is exactly 0
    low, high = np.quantile(means, [0.025, 0.975])
    return Difference(float(gain.mean()), float(low), float(high))


def spread(values: Sequence[float] | np.ndarray) -> float:
    """The sample standard deviation, or 0 for a single value."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else 0.0


def confusion(results: Sequence[Result]) -> np.ndarray:
    """counts[i, j]: how often a clip of class i was called class j."""
    classes = len(results[0].probabilities[0])
    counts = np.zeros((classes, classes), dtype=int)
    for result in results:
        np.add.at(counts, (np.array(result.truth), result.predicted), 1)
    return counts


def accuracies(counts: np.ndarray, classes: Sequence[str]) -> dict[str, Any]:
    """A confusion matrix, and what follows from it. With no clips, the accuracy is None."""
    tested, rows = int(counts.sum()), enumerate(zip(classes, counts, strict=True))
    per_class = {label: float(row[i] / row.sum()) for i, (label, row) in rows if row.any()}
    return {
        "accuracy": np.trace(counts).item() / tested if tested else None,
        "class_averaged_accuracy": float(np.mean(list(per_class.values()))) if tested else None,
        "n_test": tested,
        "classes": list(classes),
        "per_class": per_class,
        "confusion": counts.tolist(),
    }


def failed_seeds(*groups: Mapping[Run, Result]) -> set[int]:
    """The seeds with which any of these runs diverged."""
    return {run.seed for group in groups for run, result in group.items() if result.failure}


def without(seeds: set[int], results: Mapping[Run, Result]) -> dict[Run, Result]:
    """The runs of the other seeds. A seed goes with all its folds, since folds differ in ease."""
    return {run: result for run, result in results.items() if run.seed not in seeds}


def correct_by_seed(results: Mapping[Run, Result]) -> np.ndarray:
    """(seeds, clips): whether each seed got each test clip right. One that diverged has no row."""
    rows: dict[int, list[np.ndarray]] = {}
    finished = without(failed_seeds(results), results)
    for run in sorted(finished, key=lambda run: (run.seed, run.fold)):
        rows.setdefault(run.seed, []).append(results[run].correct)
    return np.array([np.concatenate(row) for row in rows.values()], dtype=float)


def summarise(results: Mapping[Run, Result], classes: Sequence[str]) -> dict[str, Any]:
    """Sum up one recipe's runs, of which there is one for every fold and seed.

    `accuracy` is the mean over folds, then over seeds, and `std` its deviation over seeds.
    `failed` lists the runs that diverged. Their seeds are left out of all the rest, and if no
    seed is left, the numbers are None.
    """
    failed = [
        {"seed": run.seed, "fold": run.fold, "reason": result.failure}
        for run, result in results.items()
        if result.failure
    ]
    if not (results := without(failed_seeds(results), results)):
        numbers = ("accuracy", "std", "class_averaged_accuracy", "ensemble_accuracy", "parameters")
        tables: dict[str, Any] = {"per_seed": {}, "per_fold": {}, "per_class": {}}
        return dict.fromkeys(numbers) | tables | {"failed": failed}
    folds, seeds = sorted({run.fold for run in results}), sorted({run.seed for run in results})
    by = {(run.seed, run.fold): result for run, result in results.items()}
    table = np.array([[by[seed, fold].correct.mean() for fold in folds] for seed in seeds])
    pooled = accuracies(confusion(list(results.values())), classes)
    together = [  # the seeds' models as one ensemble, which averages their probabilities
        np.mean([by[seed, fold].probabilities for seed in seeds], axis=0).argmax(axis=1)
        == by[seeds[0], fold].truth
        for fold in folds
    ]
    return {
        "accuracy": float(table.mean()),
        "std": spread(table.mean(axis=1)),
        "class_averaged_accuracy": pooled["class_averaged_accuracy"],
        "ensemble_accuracy": float(np.mean([correct.mean() for correct in together])),
        "per_seed": dict(zip(seeds, table.mean(axis=1).tolist(), strict=True)),
        "per_fold": dict(zip(folds, table.mean(axis=0).tolist(), strict=True)),
        "per_class": pooled["per_class"],
        "parameters": by[seeds[0], folds[0]].parameters,
        "failed": failed,
    }
