"""Many trainings: in parallel, with the same numbers on any number of workers, and resumable."""

import hashlib
import json
import os
import signal
import threading
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import numpy as np

from minigcn.actions.model import ActionModel
from minigcn.errors import DataWarning, Diverged, InputError, note
from minigcn.experiments.folds import Split
from minigcn.files import write_text
from minigcn.layer import layers_in
from minigcn.models.recipes import Recipe
from minigcn.progress import counted
from minigcn.registry import REGISTERED
from minigcn.skeletons import corrections
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.windows import cut

PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Run:
    """One training."""

    recipe: Recipe
    fold: int
    seed: int
    device: str = "cpu"

    def __str__(self) -> str:
        r = self.recipe
        return f"{r.operator}, {r.constraint}, K = {r.K}, seed {self.seed}"


@dataclass(frozen=True)
class Result:
    """What a run said about each test clip, or about each frame if the model has a window."""

    truth: list[int]  # as places in `all_classes`
    probabilities: list[list[float]]  # (clips, classes)
    parameters: int  # how many numbers the model trained
    failure: str = ""  # why training diverged, if it did. The lists are then empty.
    at_chance: bool = False  # whether it ended no better than chance on its own training clips

    @property
    def predicted(self) -> np.ndarray:
        return np.argmax(self.probabilities, axis=1)

    @property
    def correct(self) -> np.ndarray:
        return self.predicted == self.truth


def all_classes(split: Split) -> list[str]:
    """The labels on either side, sorted. They are the same for every fold of a set."""
    return sorted({label for side in split for label in side.classes})


def result_on(test: Dataset, model: ActionModel, classes: Sequence[str]) -> Result:
    """What a trained model says about labelled clips."""
    (truth, known), index = model.outcomes(test), {label: i for i, label in enumerate(classes)}
    probabilities = np.zeros((len(known), len(index)))  # a class unseen in training gets none
    probabilities[:, [index[label] for label in model.classes]] = known
    parameters = sum(p.size for p in model.network_.params.values())
    truths = [index[label] for label in truth]
    return Result(truths, probabilities.tolist(), parameters, "", model.classifier.at_chance_)


def check_split(split: Split, recipe: Recipe) -> None:
    """Before any training, say what a model will correct in these clips, or why it will refuse."""
    train, test = split
    train, recipe, profile = corrections.examine(train, recipe)
    corrections.with_known_labels(test, train.classes)
    corrections.conformed(test, recipe, profile, recipe.window, train.conventions.get("up"))


def train_and_test(split: Split, run: Run, progress: bool = False) -> tuple[ActionModel, Result]:
    from threadpoolctl import threadpool_limits

    train, test = split
    model = ActionModel(seed=run.seed, device=run.device, progress=progress, recipe=run.recipe)
    with threadpool_limits(1):  # threads would change the order of sums, and so the last digits
        return model, result_on(test, model.fit(train), all_classes(split))


def sweep(
    splits: Mapping[int, Split],
    runs: Sequence[Run],
    jobs: int = 1,
    folder: Path | None = None,
    progress: bool = False,
    plugins: Sequence[Path] = (),
) -> dict[Run, Result]:
    """Train and test each run on the split of its fold, `jobs` at once (-1: one on each core).

    Each result is kept in `folder` as it ends, and is not run again until the data, the package,
    a part of the user's, or one of the files `plugins` has changed. A run that diverges is recorded
    with its `failure`, and the others go on. Only if all of them do is `Diverged` raised.
    """
    check_split(splits[runs[0].fold], runs[0].recipe)  # the runs themselves give no notes
    paths = _paths(splits, runs, plugins, folder) if folder else {}
    results = {run: kept for run, path in paths.items() if (kept := _read(path))}
    todo = [run for run in dict.fromkeys(runs) if run not in results]
    total = len(results) + len(todo)
    with _in_parallel(splits, todo, jobs) as finished:
        for i, result in counted(finished, total, "run", progress, len(results)):
            results[todo[i]] = result
            if folder and not result.failure:
                _keep(paths[todo[i]], todo[i], result)
    results = {run: results[run] for run in runs}
    _report(results)
    for run in todo:  # failures are kept last, so that a sweep which fails leaves nothing behind
        if folder and results[run].failure:
            _keep(paths[run], run, results[run])
    return results


def _report(results: dict[Run, Result]) -> None:
    if stuck := [run for run, result in results.items() if result.at_chance]:
        note(
            f"{len(stuck):,} of {len(results):,} runs ended no better than chance on their own "
            f"training clips, such as the one with {stuck[0]}. Try more epochs, or another rate."
        )
    if failed := [run for run, result in results.items() if result.failure]:
        first = f"in the run with {failed[0]}: {results[failed[0]].failure}"
        if len(failed) == len(results):
            raise Diverged(first if len(failed) == 1 else f"every run failed, as {first}")
        note(
            f"{len(failed):,} of {len(results):,} runs failed, as {first} A seed with a failed run "
            "is left out of that model's figures, which makes the model look better than it is."
        )


# Keeping results. A file's name is a digest of all that decides its run, so none is ever stale.


def fingerprint(split: Split, plugins: Sequence[Path]) -> str:
    """A digest of a fold's clips, of every source file of the package, and of the plugins."""
    digest = hashlib.sha256(_contents([*sorted(PACKAGE.rglob("*.py")), *plugins]))
    for data in split:
        digest.update(repr(replace(data, clips=())).encode())
        for value in (getattr(clip, x.name) for clip in data.clips for x in fields(clip)):
            if isinstance(value, np.ndarray):
                value = value.shape, short_digest(value.tobytes())
            digest.update(repr(value).encode())
    return digest.hexdigest()


def _behaviour(data: Dataset, recipe: Recipe) -> str:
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
    codes = [getattr(x.forward, "__code__", None) for x in layers_in(model.network_)]
    digest.update(_contents(sorted({Path(code.co_filename) for code in codes if code})))
    return digest.hexdigest() + repr(settings)


def _paths(
    splits: Mapping[int, Split], runs: Sequence[Run], plugins: Sequence[Path], folder: Path
) -> dict[Run, Path]:
    of_fold = {fold: fingerprint(split, plugins) for fold, split in splits.items()}
    pairs = {(run.recipe, run.fold) for run in runs}
    of_recipe = {(recipe, fold): _behaviour(splits[fold][0], recipe) for recipe, fold in pairs}
    keys = {x: repr((of_fold[x.fold], of_recipe[x.recipe, x.fold], x.seed, x.device)) for x in runs}
    return {run: folder / f"{short_digest(key.encode())}.json" for run, key in keys.items()}


def short_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _contents(paths: Iterable[Path]) -> bytes:
    return b"".join(path.read_bytes() for path in paths if path.is_file())


def _keep(path: Path, run: Run, result: Result) -> None:
    write_text(path, json.dumps({"run": asdict(run), "result": asdict(result)}, default=repr))


def _read(path: Path) -> Result | None:
    try:
        return Result(**json.loads(path.read_text())["result"])
    except (OSError, ValueError, KeyError, TypeError):
        return None  # not run yet, or damaged: run it


# Running in other processes, which stop when this one does.


@contextmanager
def _in_parallel(
    splits: Mapping[int, Split], runs: Sequence[Run], jobs: int
) -> Iterator[Iterator[tuple[int, Result]]]:
    """Give each run's place in `runs` and its result, in the order in which they finish."""
    from joblib import Parallel, delayed

    tasks = (delayed(_work)(i, splits[run.fold], run, REGISTERED) for i, run in enumerate(runs))
    pool = Parallel(
        jobs, return_as="generator_unordered", initializer=_follow, initargs=(os.getpid(),)
    )
    with _deaf():
        done = pool(tasks)
    try:
        yield done
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that it cancels
            done.close()


def _work(index: int, split: Split, run: Run, registered: dict) -> tuple[int, Result]:
    REGISTERED.update(registered)  # in a worker, the user has registered nothing
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        try:
            return index, train_and_test(split, run)[1]
        except Diverged as error:
            return index, Result([], [], 0, str(error))
        except InputError as error:
            raise InputError(f"in the run with {run}: {error}") from error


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
    """Ctrl-C reaches every process. Workers that start in here ignore it, and leave it to us."""
    if threading.current_thread() is not threading.main_thread():  # no other may set handlers
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
