"""Many trainings: in parallel, with the same numbers on any number of workers, and resumable.

Digests of everything that decides a run's result, so that a stale result is never reused.

Running tasks in other processes, which stop when this one does.
"""

import hashlib
import json
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.actions.model import ActionModel
from minigcn.errors import DataWarning, Diverged, InputError
from minigcn.experiments.folds import assign_folds, split_unchecked
from minigcn.files import write_text
from minigcn.layer import layers_in
from minigcn.models.recipes import Recipe
from minigcn.progress import counted
from minigcn.registry import REGISTERED
from minigcn.skeletons import checks
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.readers import match_joints
from minigcn.skeletons.windows import cut


@dataclass(frozen=True)
class Run:
    """One training.

    Parameters
    ----------
    recipe : Recipe
        The model's settings.
    fold : int
        The fold to test on, or 0 where a test set is given.
    seed : int
    device : {"cpu", "cuda"}, default "cpu"

    Examples
    --------
    >>> from minigcn.models.recipes import make_recipe
    >>> print(Run(make_recipe(K=2), fold=5, seed=0))
    learned, orth+stc, K = 2, seed 0
    """

    recipe: Recipe
    fold: int
    seed: int
    device: str = "cpu"

    def __str__(self) -> str:
        r = self.recipe
        return f"{r.operator}, {r.constraint}, K = {r.K}, seed {self.seed}"


@dataclass(frozen=True)
class Result:
    """What a run said about each test clip, or about each frame if the model has a window.

    Parameters
    ----------
    truth : list of int
        The true classes, as indices into `all_classes`.
    probabilities : list of list of float
        (clips, classes).
    parameters : int
        How many numbers the model trained.
    failure : str, default ""
        Why training diverged, if it did. The lists are then empty.
    at_chance : bool, default False
        Whether the model ended no better than chance on its own training clips.

    Examples
    --------
    >>> result = Result([0, 1], [[0.9, 0.1], [0.6, 0.4]], parameters=10)
    >>> result.predicted, result.correct
    (array([0, 0]), array([ True, False]))
    """

    truth: list[int]
    probabilities: list[list[float]]
    parameters: int
    failure: str = ""
    at_chance: bool = False

    @property
    def predicted(self) -> np.ndarray:
        """(clips,): the most probable class of each."""
        return np.argmax(self.probabilities, axis=1)

    @property
    def correct(self) -> np.ndarray:
        """(clips,): whether that is the true class."""
        return self.predicted == self.truth


def all_classes(data: Dataset, test: Dataset | None) -> list[str]:
    """The labels of `data` and of any `test` set, sorted. A `Result` gives indices into these.

    >>> all_classes(minigcn.make_interactions(pairs=1), None)[:2]
    ['approaching', 'departing']
    """
    return sorted({*data.classes, *(test.classes if test else ())})


def result_on(test: Dataset, model: ActionModel, classes: Sequence[str]) -> Result:
    """What a trained model says about labelled clips."""
    (truth, known), index = model.outcomes(test), {label: i for i, label in enumerate(classes)}
    probabilities = np.zeros((len(known), len(index)))  # a class unseen in training gets none
    probabilities[:, [index[label] for label in model.classes]] = known
    parameters = sum(p.size for p in model.classifier.network_.params.values())
    truths = [index[label] for label in truth]
    return Result(truths, probabilities.tolist(), parameters, "", model.classifier.at_chance_)


def train_and_test(
    data: Dataset, run: Run, progress: bool = False, test: Dataset | None = None
) -> tuple[ActionModel, Result]:
    """Train on all but one fold, and test on that one.

    Parameters
    ----------
    data : Dataset
    run : Run
    progress : bool, default False
        Count the epochs on stderr.
    test : Dataset, optional
        Train on all of `data` and test on these clips, in place of a fold.

    Returns
    -------
    model : ActionModel
    result : Result

    Examples
    --------
    >>> from minigcn.models.recipes import make_recipe
    >>> run = Run(make_recipe(epochs=5), fold=1, seed=0)
    >>> model, result = train_and_test(minigcn.make_interactions(pairs=3), run)
    >>> result.correct.shape
    (16,)
    """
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
    """Train and test many models.

    A run that diverges is recorded with its `failure` and a warning, and the others go on. Only if
    every run diverges is `Diverged` raised.

    Parameters
    ----------
    data : Dataset
    runs : sequence of Run
    jobs : int, default 1
        The runs at once, or -1 for one on each core. It does not change the results.
    folder : Path, optional
        Each result is kept here as it ends, and is not run again until the data, the package, a
        part of the user's, or one of `plugins` has changed.
    progress : bool, default False
        Count the runs on stderr.
    plugins : sequence of Path, default ()
        Files of the user's on which the results depend.
    test : Dataset, optional
        Train on all of `data` and test on these clips, in place of a fold.

    Returns
    -------
    dict of Run to Result
        In the order of `runs`.

    Examples
    --------
    >>> from minigcn import make_interactions
    >>> from minigcn.models.recipes import make_recipe
    >>> runs = [Run(make_recipe(epochs=2), fold=5, seed=seed) for seed in (0, 1)]
    >>> [len(result.truth) for result in sweep(make_interactions(pairs=5), runs).values()]
    [16, 16]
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
    results = {run: results[run] for run in runs}
    _report_failures(results)
    return results


def _report_failures(results: dict[Run, Result]) -> None:
    if stuck := [run for run, result in results.items() if result.at_chance]:
        warnings.warn(
            f"{len(stuck):,} of {len(results):,} runs ended no better than chance on their own "
            f"training clips, such as the one with {stuck[0]}. Try more epochs, or another rate.",
            DataWarning,
            stacklevel=3,
        )
    failed = [run for run, result in results.items() if result.failure]
    if not failed:
        return
    first = f"in the run with {failed[0]}: {results[failed[0]].failure}"
    if len(failed) == len(results):
        raise Diverged(first if len(failed) == 1 else f"every run failed, as {first}")
    warnings.warn(
        f"{len(failed):,} of {len(results):,} runs failed, as {first} A seed with a failed run is "
        "left out of that model's figures, which makes the model look better than it is.",
        stacklevel=3,
    )


def _check(data: Dataset, recipe: Recipe, test: Dataset | None) -> None:
    """Give the doubts about the whole set once, in place of every run's about its part."""
    recipe, profile = checks.examine(data, recipe)
    if test:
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
        except Diverged as error:
            return Result([], [], 0, str(error))
        except InputError as error:
            raise InputError(f"in the run with {run}: {error}") from error


def _read(path: Path) -> Result | None:
    try:
        return Result(**json.loads(path.read_text())["result"])
    except (OSError, ValueError, KeyError, TypeError):
        return None  # not run yet, or damaged: run it


PACKAGE = Path(__file__).parents[1]


def fingerprint(sets: Sequence[Dataset], plugins: Sequence[Path]) -> str:
    """The clips, every source file of the package, and the user's plugins."""
    digest = hashlib.sha256(_contents([*sorted(PACKAGE.rglob("*.py")), *plugins]))
    for data in sets:
        digest.update(repr((data.layout, data.official_folds)).encode())
        for clip in data.clips:
            digest.update(repr((clip.name, clip.label, clip.group, clip.frames.shape)).encode())
            digest.update(clip.frames.tobytes() + repr(clip.row_labels).encode())
            for known in (clip.rows, clip.numbers, clip.seen):
                digest.update(b"none" if known is None else known.tobytes())
    return digest.hexdigest()


def behaviour(data: Dataset, recipe: Recipe) -> str:
    """The recipe's settings, the files that define its layers, and what those layers do.

    A user's part may come from a notebook, or lean on files that we cannot find. So this also
    trains for two epochs on one clip of each class: a change to the code shows in the result.
    """
    from threadpoolctl import threadpool_limits

    clips = (cut(data, recipe.window) if recipe.window else data).clips
    few = replace(data, clips=tuple({clip.label: clip for clip in clips}.values()))
    settings = {name: v for name, v in vars(recipe).items() if isinstance(v, str | int | float)}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=DataWarning):
        try:
            model = ActionModel(recipe=replace(recipe, epochs=2)).fit(few)
        except Diverged as error:  # the sweep will record the run as failed, so do not stop here
            return f"{error}{settings}"
        digest = hashlib.sha256(model.predict_proba(few).tobytes())
    codes = [getattr(x.forward, "__code__", None) for x in layers_in(model.classifier.network_)]
    digest.update(_contents(sorted({Path(code.co_filename) for code in codes if code})))
    return digest.hexdigest() + repr(settings)


def _contents(paths: Iterable[Path]) -> bytes:
    return b"".join(path.read_bytes() for path in paths if path.is_file())


@contextmanager
def in_parallel(work: Callable, tasks: Sequence[tuple], jobs: int) -> Iterator[Iterator[Any]]:
    """Give (index, work(*task)) for each task, in the order in which they finish."""
    from joblib import Parallel, delayed

    pool = Parallel(
        jobs, return_as="generator_unordered", initializer=_follow, initargs=(os.getpid(),)
    )
    # Ctrl-C reaches every process. The workers are started so that they ignore it, and only this
    # process has to handle it.
    with _deaf():
        done = pool(delayed(_run)(i, work, task, REGISTERED) for i, task in enumerate(tasks))
    try:
        yield done
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that it cancels
            done.close()


def _run(index: int, work: Callable, task: tuple, registered: dict) -> tuple[int, Any]:
    REGISTERED.update(registered)  # in a worker, the user has registered nothing
    return index, work(*task)


def _follow(parent: int) -> None:
    """End this worker once its parent has gone, even if the parent was killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # on Windows, the parent's id stays the same after it has gone
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _deaf() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # no other may set handlers
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
