"""`connect`: which joints, or which columns of a table, belong together? It needs no labels."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minigcn.errors import InputError, note, some
from minigcn.graphs.graph import Graph
from minigcn.models.connect.learner import GraphLearner, as_nodes, node_names
from minigcn.models.connect.study import Connections, study
from minigcn.skeletons.clips import Dataset
from minigcn.tables.measurements import Measurements, measurements


def connect(
    data: Any, names: Sequence[Any] | None = None, *, refits: int = 20, **settings: Any
) -> Connections:
    """Learn a graph by predicting each node from the others, and say how far it can be trusted.

    Parameters
    ----------
    data : DataFrame, a table's path, Dataset, or array
        An array is (samples, nodes) or (samples, nodes, features), with NaN for a gap. Keep the
        rows in their order, unless a column gives their times.
    names : sequence, optional
        One for each node. By default they are the joints, a table's columns, or numbers.
    refits : int, default 20
        How often to learn the graph again, on resampled clips or blocks of rows.
    **settings
        Those of `GraphLearner`, such as `constraint`, `seed`, `missing` and `as_is`. For a table
        also `header`, `decimal` and `sites`, which docs/tables.md describes.

    Returns
    -------
    Connections
        With `links`, the `errors` of the graph and its rivals, and the fitted `learner`.
    """
    if not isinstance(refits, int | np.integer) or refits < 0:
        raise InputError(f"refits must be a whole number of at least 0, got {refits!r}")
    if isinstance(data[0] if isinstance(data, list | tuple) and data else data, Graph):
        raise InputError("a Graph is for NodeClassifier, LinkPredictor or GraphClassifier")
    reading = {key: settings.pop(key) for key in ("header", "decimal", "sites") if key in settings}
    learner = GraphLearner(**settings)
    if isinstance(data, Dataset):
        clips = np.repeat(np.arange(len(data.clips)), [len(clip.frames) for clip in data.clips])
        X, names = as_nodes(movements(data)), data.layout.joints if names is None else names
        return study(learner, X, node_names(X, names), refits, clips)
    if hasattr(data, "columns") or isinstance(data, str | os.PathLike):
        data = measurements(data, missing=learner.missing, as_is=learner.as_is, **reading)
    if isinstance(data, Measurements):
        note(*data.notes)
        if len(data.names) < 2:
            raise InputError(
                f"a graph needs two or more columns of numbers, got {some(data.names)}"
            )
        keys = [key for key in (data.times, data.sites) if key is not None]
        order = np.lexsort([np.arange(len(data.values)), *keys])  # by site, and then by time
        X = as_nodes(data.values - site_offsets(data))[order]
        names, codes = node_names(X, data.names if names is None else names), data.codes
    else:
        X = as_nodes(data, learner.missing)
        names = node_names(X, names)
        codes = learner._correct(X, names)
    found = study(learner, X, names, refits)
    found.learner.codes_ = codes
    return found


def site_offsets(table: Measurements) -> np.ndarray:
    """(rows, n): how far each row's site lies from the mean of all sites.

    Sites that differ in two columns would link them, even if within each site the link is opposite.
    """
    if table.sites is None:
        return np.zeros(table.values.shape)
    import pandas as pd

    V = pd.DataFrame(table.values)
    return (V.groupby(table.sites).transform("mean") - V.mean()).fillna(0).to_numpy()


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
