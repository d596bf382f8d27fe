"""`connect`: which joints, or which columns of a table, belong together? It needs no labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minigcn.errors import InputError
from minigcn.models.connect.learner import GraphLearner, as_nodes, node_names, require_few_nodes
from minigcn.models.connect.study import Connections, study
from minigcn.skeletons.clips import Dataset


def connect(
    data: Any, names: Sequence[Any] | None = None, *, refits: int = 20, **settings: Any
) -> Connections:
    """Learn a graph by predicting each node from the others, and say how far it can be trusted.

    Parameters
    ----------
    data : Dataset, or array (samples, nodes) or (samples, nodes, features)
        In an array or a DataFrame, NaN is a gap. Keep the rows in their order.
    names : sequence, optional
        One for each node. By default they are the joints, a DataFrame's columns, or numbers.
    refits : int, default 20
        How often to learn the graph again, on resampled clips or blocks of rows.
    **settings
        Those of `GraphLearner`, such as `constraint`, `seed` and `progress`.

    Returns
    -------
    Connections
        With `links`, the `errors` of the graph and its rivals, and the fitted `learner`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> X[:, 2] -= 2 * X[:, 0]
    >>> found = connect(X, ["price", "rain", "sales"], refits=5)
    >>> [({e["to"], e["from"]} - {"price"}, round(e["weight"], 1)) for e in found.links.edges]
    [({'sales'}, -0.9)]
    >>> found.links.note
    'These vary with no other node by more than chance: rain.'
    """
    if not isinstance(refits, int | np.integer) or refits < 0:
        raise InputError(f"refits must be a whole number of at least 0, got {refits!r}")
    learner, clips = GraphLearner(**settings), None
    if isinstance(data, Dataset):
        require_few_nodes(len(data.layout.joints), data.name, "joints")
        clips = np.repeat(np.arange(len(data.clips)), [len(clip.frames) for clip in data.clips])
        data, names = movements(data), data.layout.joints if names is None else names
    return study(learner, as_nodes(data), node_names(data, names), refits, clips)


def movements(data: Dataset) -> np.ndarray:
    """(frames, joints, 2 or 3): every frame less its clip's mean pose, with NaN where unseen.

    That takes away where the person stood and how they are built, and leaves how the joints move.
    """
    each = []
    for clip, rest in zip(data.clips, _rests(data), strict=True):
        each.append(clip.frames - rest)
        if clip.seen is not None:
            each[-1][~clip.seen] = np.nan
    return np.concatenate(each)


def with_gaps_filled(data: Dataset, learner: GraphLearner) -> Dataset:
    """The clips, with each unseen joint moved as the graph says that its neighbours move it."""
    ends = np.cumsum([len(clip.frames) for clip in data.clips])[:-1]
    moves, clips = np.split(learner.fill(movements(data)), ends), []
    for clip, move, rest in zip(data.clips, moves, _rests(data), strict=True):
        seen = True if clip.seen is None else clip.seen[..., None]
        frames = np.where(seen, clip.frames, (rest + move).astype(np.float32))
        clips.append(replace(clip, frames=frames))
    return replace(data, clips=tuple(clips))


def _rests(data: Dataset) -> list[np.ndarray]:
    """Each clip's mean pose. Single poses would have nothing left, so they share one mean."""
    means = [clip.frames.mean(axis=0, dtype=float) for clip in data.clips]
    if np.median([len(clip.frames) for clip in data.clips]) < 2:
        return [np.mean(means, axis=0)] * len(means)
    return means
