"""From a set of clips to the array that a network is given."""

import math
from functools import partial

import numpy as np

from minigcn.errors import InputError
from minigcn.settings import FeatureSettings
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.features import centre, chunk, face_off, resample, similarity
from minigcn.skeletons.layouts import Layout
from minigcn.skeletons.procrustes import align, learn_template
from minigcn.skeletons.views import POSES, jitter, views, wobble

JITTER_NUMBERS = (
    30_000_000  # positions over all copies: a large set needs few, and has room for few
)


def affordable_copies(data: Dataset, settings: FeatureSettings) -> int:
    """As many jittered copies as the settings ask for and memory allows."""
    pose = data.clips[0].frames[0]
    count = len(views(pose, data.layout, settings.views))
    one_copy = len(data.clips) * count * pose.size * (settings.chunks + 1)
    return min(settings.jitter, JITTER_NUMBERS // one_copy)


def template_for(data: Dataset, settings: FeatureSettings) -> np.ndarray | None:
    """What the normalisation learns from training clips. Only procrustes learns anything."""
    if settings.normalisation != "procrustes":
        return None
    return learn_template([clip.frames for clip in data.clips], settings.rotation)


def describe(
    data: Dataset,
    recipe: FeatureSettings,
    copies: int = 0,
    rng: np.random.Generator | None = None,
    template: np.ndarray | None = None,
    usual_length: int | None = None,
) -> np.ndarray:
    """Node features (1 + copies, clips, views, n, s), and a last axis of frames if those are kept.

    The first copy is the clips as they are. Without a `template`, it is learned from `data`,
    and so is the `usual_length` against which a duration is measured.
    """
    if not data.clips:
        raise InputError(f"{data.name} has no clips")
    rng = rng or np.random.default_rng(0)
    template = template_for(data, recipe) if template is None else template
    usual = usual_length or np.median([len(clip.frames) for clip in data.clips])
    for i, clip in enumerate(data.clips):
        poses = _poses(clip.frames, data.layout, recipe, copies, rng, template)
        X = _node_features(poses, recipe)
        if recipe.duration:  # times the pose's size, so that it keeps its weight in any units
            length = np.log(len(clip.frames) / usual) * poses[0].std()
            X = np.concatenate([X, np.full_like(X[:, :, :, :1], length)], axis=3)
        if i == 0:
            features = np.empty((len(X), len(data.clips), *X.shape[1:]), dtype=np.float32)
        features[:, i] = X
    return features


def _poses(
    frames: np.ndarray,
    layout: Layout,
    settings: FeatureSettings,
    copies: int,
    rng: np.random.Generator,
    template: np.ndarray | None,
) -> np.ndarray:
    """One clip, normalised, as (1 + copies, views, poses, n, d)."""
    poses = settings.chunks * math.ceil(POSES / settings.chunks)  # so each chunk is whole poses
    vary = partial(
        jitter, layout=layout, poses=poses, copies=copies, rng=rng, mirrored=settings.mirrored
    )
    if settings.window:  # warping time would move the middle frame, whose label a window has
        vary = partial(vary, tempo=0.0)
    if settings.normalisation == "similarity":  # it reads the first recorded frame
        seen = views(frames, layout, settings.views)
        return np.stack([vary(similarity(view, layout)) for view in seen], axis=1)
    varied = np.stack(views(vary(centre(frames)), layout, settings.views), axis=1)
    if template is None:
        return face_off(varied, layout)
    return wobble(align(varied, template, settings.rotation), rng)


def _node_features(poses: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """(..., poses, n, d) to (..., n, s), or to (..., n, s, chunks) if time keeps its axis."""
    count, tracks = poses.shape[-3], [poses]
    if settings.velocity:  # per whole clip, so that it does not depend on the number of poses
        tracks.append(settings.velocity * count * np.gradient(poses, axis=-3))
    if settings.time == "frames":
        if settings.spread:
            tracks.append(settings.spread * (poses - poses.mean(axis=-3, keepdims=True)))
        spans = np.linspace(0, count, settings.chunks + 1)
        return np.moveaxis(resample(np.concatenate(tracks, axis=-1), spans), -3, -1)
    features = [chunk(track, settings.chunks) for track in tracks]
    if settings.spread:  # a mean hides a quick punch, but the spread over time shows it
        features.append(settings.spread * poses.std(axis=-3))
    return np.concatenate(features, axis=-1)
