"""Digests of everything that decides a run's result, so that a stale result is never reused."""

import hashlib
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from minigcn.actions.model import ActionModel
from minigcn.errors import DataWarning, Diverged
from minigcn.layer import layers_in
from minigcn.models.recipes import Recipe
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.windows import cut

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
