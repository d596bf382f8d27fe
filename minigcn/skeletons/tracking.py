"""Who is who: following each person from frame to frame, when the tracker does not."""

from collections.abc import Sequence

import numpy as np

from minigcn.skeletons.layouts import Layout

Track = dict[int, np.ndarray]  # a pose (joints, d) by frame, with NaN for the joints not seen
Sighting = tuple[str | None, np.ndarray]  # the tracker's id for a body, if it gives one, and a pose

# These distances are in units of a body's radius, which is about half a metre for a person.
REACH = 2.0  # how far a body can be from where it was last seen
DRIFT = 0.1  # how much farther it can be for each frame since then
STILL = 0.002  # a body that moves less than this is taken for a chair or a poster


def follow(frames: Sequence[Sequence[Sighting]]) -> list[Track]:
    """Link the bodies that are sighted in each frame into tracks.

    A body stays on the track of the tracker's id while that id lasts. Otherwise it joins the
    nearest track that is free, or starts a new one.
    """
    last_use = {who: t for t, bodies in enumerate(frames) for who, _ in bodies if who}
    alone = all(len(bodies) < 2 for bodies in frames)
    tracks: list[Track] = []
    track_of: dict[str, Track] = {}
    # A track is not free while the tracker still uses its id. This holds the last such frame.
    taken_until: dict[int, int] = {}
    for t, bodies in enumerate(frames):
        new = [pose for who, pose in bodies if who not in track_of]
        free = [track for track in tracks if taken_until.get(id(track), -1) < t]
        found = iter(_assign(new, free, t, np.inf if alone else REACH))
        for who, pose in bodies:
            track = track_of[who] if who in track_of else next(found)
            if not track:
                tracks.append(track)
            if who:
                track_of[who], taken_until[id(track)] = track, last_use[who]
            track[t] = pose
    return tracks


def _assign(poses: list[np.ndarray], tracks: list[Track], t: int, reach: float) -> list[Track]:
    """For each pose, its track under the pairing of least total distance, or an empty track."""
    chosen: list[Track] = [{} for _ in poses]
    if not (poses and tracks):
        return chosen
    from scipy.optimize import linear_sum_assignment

    times = np.array([next(reversed(track)) for track in tracks])
    now = np.array(poses)[:, None]
    then = np.array([track[time] for track, time in zip(tracks, times, strict=True)])[None]
    apart = np.linalg.norm(now - then, axis=-1)  # (poses, tracks, joints)
    centres = np.linalg.norm(np.nanmean(now, axis=2) - np.nanmean(then, axis=2), axis=-1)
    shared = np.isfinite(apart).sum(axis=-1)
    distance = np.where(shared, np.nansum(apart, axis=-1) / np.maximum(shared, 1), centres)
    size = np.maximum(_radius(now), _radius(then))
    near = distance <= np.where(size > 0, size, np.inf) * (reach + DRIFT * (t - times))
    # Of two tracks that are equally near, the one that was seen more recently costs less.
    cost = distance + DRIFT * size * np.minimum(t - times, 10)
    for i, j in zip(*linear_sum_assignment(np.where(near, cost, 2 * cost.sum())), strict=True):
        if near[i, j]:
            chosen[i] = tracks[j]
    return chosen


def _radius(poses: np.ndarray) -> np.ndarray:
    return np.sqrt(np.nanvar(poses, axis=-2).sum(axis=-1))


def main_people(tracks: list[Track]) -> list[Track]:
    """The tracks in order of importance: those seen longest first, but any that hardly move last.

    Trackers take chairs and posters for people, so a body that never moves is left out.
    """
    motions = [_motion(np.array(list(track.values()))) for track in tracks]
    if (most := max(motions, default=0)) <= STILL:
        return sorted(tracks, key=len, reverse=True)
    alive = [(m, t) for m, t in zip(motions, tracks, strict=True) if m > STILL or len(t) < 3]
    alive.sort(key=lambda one: len(one[1]) * min(1, 2 * one[0] / most), reverse=True)
    return [track for _, track in alive]


def _motion(poses: np.ndarray) -> float:
    """How far a joint strays on average, in units of the body's radius."""
    ever = np.isfinite(poses).all(axis=-1).any(axis=0)
    return float(np.nanstd(poses[:, ever], axis=0).mean() / (_radius(poses).mean() or 1))


def side_by_side(people: Sequence[Track], length: int, shape: tuple[int, int]) -> np.ndarray:
    """(length, people × joints, d), with NaN where a person was not seen."""
    frames = np.full((length, len(people), *shape), np.nan, np.float32)
    for person, track in enumerate(people):
        for t, pose in track.items():
            frames[t, person] = pose
    return frames.reshape(length, len(people) * shape[0], shape[1])


def untangle(frames: np.ndarray, layout: Layout, trust_first: bool = False) -> np.ndarray:
    """Put two people back in their own columns, wherever the tracker exchanged them.

    An exchange is where each is far nearer to the other's last pose than to their own.
    A is whoever is called so in most of `frames` (T, n, d), or with `trust_first`, in the first.
    """
    if (order := layout.swapped()) is None:
        return frames
    both = np.concatenate(layout.people())
    # How far each joint moves, if the people are kept and if they are exchanged: (T − 1, 2, n, d)
    moves = frames[1:].take([both, np.take(order, both)], axis=1) - frames[:-1].take([both], axis=1)
    kept, exchanged = np.sqrt(np.einsum("...d,...d", moves, moves)).sum(axis=-1).T
    wrong = np.cumsum(np.append(False, exchanged < kept / 2)) % 2 == 1
    if not wrong.any():
        return frames
    if wrong.mean() > 0.5 and not trust_first:
        wrong = ~wrong
    return np.where(wrong[:, None, None], frames[:, order], frames)
