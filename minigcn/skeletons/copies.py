"""Finding one recording on both sides of a split, where it would flatter the score.

A clip is a copy of another if they share frames exactly, as a repeat or an excerpt does, even with
other axes. It is a near copy if they are as long and differ only by units, smoothing or rounding.
Positions are compared as they were recorded: nobody repeats an action on the very same spot.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minigcn.errors import InputError, note
from minigcn.skeletons.clips import Clip, Dataset, named
from minigcn.skeletons.missing import unpadded

FEWEST_NUMBERS = 12  # so many equal coordinates are no accident
SHARED = 0.2  # a copy has at least this share of its frames from other clips
# A near copy is off by less than this share of how far the clip moves. In five public sets, two
# performances were never closer than 0.12, and a median filter usually changed a clip by 0.05.
NEAR = 0.1


def families(clips: Sequence[Clip]) -> np.ndarray:
    """(clips,): a number that a clip shares with its copies, their copies, and no other clip."""
    pairs = np.array([*_sharing(clips), *_near(clips)], dtype=int)
    if not len(pairs):
        return np.arange(len(clips))
    from scipy.sparse import coo_array, csgraph  # slow to import, and most sets do without it

    joins = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(clips), len(clips)))
    return csgraph.connected_components(joins, directed=False)[1]


def without_copies(test: Dataset, train: Dataset) -> Dataset:
    """The test clips, less the copies of training clips. Both sets are on the same joints."""
    family, n = families([*train.clips, *test.clips]), len(train.clips)
    return left_out(test, np.isin(family[n:], family[:n]))


def left_out(test: Dataset, copied: np.ndarray) -> Dataset:
    """The test clips that are not `copied` (clips,) from training, with a note of the others."""
    if copied.all():
        raise InputError(
            f"{test.name}: every clip is a training clip or a copy of one, so a score would "
            "flatter the model. Test on clips that it has not seen"
        )
    if copied.any():
        note(f"Left out of the score, as training clips or copies of them: {named(test, copied)}.")
    return replace(test, clips=tuple(compress(test.clips, ~copied)))


def digests(data: Dataset) -> np.ndarray:
    """(clips,): a 64-bit hash by which a clip is known again, and from which it cannot be rebuilt.

    It is of the sorted magnitudes of what the tracker saw, which no change of axes alters.
    """
    hashes = []
    for clip in map(unpadded, data.clips):
        values = clip.frames if clip.seen is None else clip.frames[clip.seen]
        ordered = np.sort(abs(values), axis=None).astype("<f4")
        hashes.append(hashlib.sha256(ordered.tobytes()).digest()[:8])
    return np.frombuffer(b"".join(hashes), "<i8")


def _sharing(clips: Sequence[Clip]) -> Iterator[tuple[int, int]]:
    """Pairs of a clip and an earlier one from which it has frames, if either is much shared."""
    # Each frame is reduced to one whole number, its key: a sum of its coordinates' bits, with
    # random weights. Equal frames have equal keys, and other frames almost never do. The
    # coordinates lose their signs and are sorted first, so a mirror image has the same key too.
    # A joint or two can be at the same pixels by chance, so their key is of a run of frames.
    size = clips[0].frames[0].size
    run = math.ceil(FEWEST_NUMBERS / size)
    weights = np.random.default_rng(0).integers(2**63, size=run * size, dtype="u8")
    first_seen_in: dict[int, int] = {}
    for i, clip in enumerate(clips):
        numbers = abs(clip.frames).astype("f4").ravel()
        runs = sliding_window_view(numbers, min(run * size, len(numbers)))[::size]
        keys = np.sort(runs).view("u4") @ weights[: runs.shape[1]]
        sources = Counter(first_seen_in.setdefault(key, i) for key in keys.tolist())
        del sources[i]
        is_copy = sources.total() >= SHARED * len(keys)
        for j, count in sources.items():
            if is_copy or count >= SHARED * len(clips[j].frames):
                yield i, j


def _near(clips: Sequence[Clip]) -> Iterator[tuple[int, int]]:
    """Each clip is compared with one earlier clip: of those as long, the nearest in mean pose."""
    lengths = np.array([len(clip.frames) for clip in clips])
    scales = np.array([abs(clip.frames).mean(dtype=float) or 1 for clip in clips])
    means = np.array([clip.frames.mean(axis=0).ravel() for clip in clips]) / scales[:, None]
    for length in np.unique(lengths):
        peers = np.flatnonzero(lengths == length)
        poses = means[peers] - means[peers[0]]
        squares, places = np.vecdot(poses, poses), np.arange(len(peers))
        for block in np.array_split(places[1:], 1 + len(peers) // 200):
            apart = squares - 2 * poses[block] @ poses.T  # ‖a − b‖², less the ‖a‖² of each row
            apart[block[:, None] <= places] = np.inf
            for i, j in zip(peers[block], peers[apart.argmin(axis=1)], strict=True):
                a, b = clips[i].frames, clips[j].frames
                if not 0.5 < (ratio := scales[i] / scales[j]) < 2:  # it may be in other units
                    b = b * ratio
                if abs(a - b).mean() < NEAR * abs(a - a.mean(axis=0)).mean():
                    yield i, j
