"""Many trainings: in parallel, with the same numbers on any number of workers, and resumable."""

import hashlib
import json
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from minigcn.actions.model import ActionModel
from minigcn.errors import DataWarning, InputError
from minigcn.experiments.fingerprints import behaviour, fingerprint
from minigcn.experiments.folds import assign_folds, split_unchecked
from minigcn.experiments.workers import in_parallel
from minigcn.files import write_text
from minigcn.models.recipes import Recipe
from minigcn.progress import counted
from minigcn.skeletons import checks
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.profile import profile_of
from minigcn.skeletons.readers import match_joints


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    fold: int  # 0 where a test set is given
    seed: int
    device: str = "cpu"


@dataclass(frozen=True)
class Result:
    """What a run said about each test clip or frame. Classes are indices into `all_classes`."""

    truth: list[int]
    probabilities: list[list[float]]
    parameters: int

    @property
    def predicted(self) -> np.ndarray:
        return np.argmax(self.probabilities, axis=1)

    @property
    def correct(self) -> np.ndarray:
        return self.predicted == self.truth


def all_classes(data: Dataset, test: Dataset | None) -> list[str]:
    """The classes that a `Result` counts in."""
    return sorted({*data.classes, *(test.classes if test else ())})


def result_on(test: Dataset, model: ActionModel, classes: Sequence[str]) -> Result:
    """What a trained model says about labelled clips."""
    (truth, known), index = model.outcomes(test), {label: i for i, label in enumerate(classes)}
    probabilities = np.zeros((len(known), len(index)))  # a class unseen in training gets none
    probabilities[:, [index[label] for label in model.classes]] = known
    parameters = sum(p.size for p in model.classifier.network_.params.values())
    return Result([index[label] for label in truth], probabilities.tolist(), parameters)


def train_and_test(
    data: Dataset, run: Run, progress: bool = False, test: Dataset | None = None
) -> tuple[ActionModel, Result]:
    """Train on all but one fold, and test on that one. Given a `test` set, train on every fold."""
    from threadpoolctl import threadpool_limits

    train, held_out = (data, test) if test else split_unchecked(data, run.fold)
    model = ActionModel(seed=run.seed, device=run.device, progress=progress, recipe=run.recipe)
    with threadpool_limits(1):  # threads would change the order of sums, and so the last digits
        return model, result_on(held_out, model.fit(train), all_classes(data, test))


def sweep(
    data: Dataset,
    runs: Sequence[Run],
    jobs: int = 1,
    folder: Path | None = None,
    progress: bool = False,
    plugins: Sequence[Path] = (),
    test: Dataset | None = None,
) -> dict[Run, Result]:
    """The result of each run. With a `folder`, each is kept there as it ends, and not run again.

    A run is done afresh once the package, a part of the user's, or one of `plugins` has changed.
    """
    for fold in () if test else {run.fold for run in runs}:
        split_unchecked(data, fold)  # refuse an unusable fold now, not hours in
    if runs:
        _check(data, runs[0].recipe, test)
        check_split(data, {run.fold for run in runs}, test)
    paths, results = {}, {}
    if folder:
        context = fingerprint([data, test] if test else [data], plugins)
        keys = {recipe: behaviour(data, recipe) for recipe in {run.recipe for run in runs}}
        for run in runs:
            key = repr((context, keys[run.recipe], run.fold, run.seed, run.device))
            paths[run] = folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"
            if (kept := _read(paths[run])) is not None:
                results[run] = kept

    todo = [run for run in dict.fromkeys(runs) if run not in results]
    total = len(results) + len(todo)
    with in_parallel(_work, [(data, run, test) for run in todo], jobs) as finished:
        for i, result in counted(finished, total, "run", progress, len(results)):
            results[todo[i]] = result
            if folder:
                record = {"run": asdict(todo[i]), "result": asdict(result)}
                write_text(paths[todo[i]], json.dumps(record, default=repr))
    return {run: results[run] for run in runs}


def _check(data: Dataset, recipe: Recipe, test: Dataset | None) -> None:
    """Give the doubts about the whole set once, in place of every run's about its part."""
    checks.warn(checks.on_training(data, recipe))
    if test:
        profile = profile_of(data, recipe.window)
        checks.warn(checks.on_prediction(test, recipe, profile, whole=not recipe.window))
        checks.warn(checks.on_labels(test, data.classes))


def check_split(data: Dataset, folds: set[int], test: Dataset | None) -> None:
    """Warn of whatever would flatter a score on `test` or, with none, on these folds of `data`."""
    if test:
        checks.warn(checks.on_copies(data, match_joints(test, data.layout)))
    else:
        checks.warn([*checks.on_split(data), *checks.on_folds(data, assign_folds(data), folds)])


def _work(data: Dataset, run: Run, test: Dataset | None) -> Result:
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        try:
            return train_and_test(data, run, test=test)[1]
        except InputError as error:  # one run of many may diverge, so say which
            r = run.recipe
            which = f"{r.operator}, {r.constraint}, K = {r.K}, seed {run.seed}"
            raise InputError(f"in the run with {which}: {error}") from error


def _read(path: Path) -> Result | None:
    try:
        return Result(**json.loads(path.read_text())["result"])
    except (OSError, ValueError, KeyError, TypeError):
        return None  # not run yet, or damaged: run it
