"""Finding one recording on both sides of a split, where it would flatter the score.

A clip is a copy of another if they share frames exactly, as a repeat or an excerpt does. It is a
near copy if they are as long and differ only as smoothing or rounding would make them differ.
Positions are compared as they were recorded: nobody repeats an action on the very same spot.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from minigcn.errors import InputError, note
from minigcn.skeletons.clips import Clip, Dataset, named
from minigcn.skeletons.missing import unpadded

SHARED = 0.2  # a copy has at least this share of its frames from the other side
# A near copy is off by less than this share of how far the clip moves. In five public sets, two
# performances were never closer than 0.12, and a median filter usually changed a clip by 0.05.
NEAR = 0.1


def families(clips: Sequence[Clip]) -> np.ndarray:
    """(clips,): a number that a clip shares with its copies, their copies, and no other clip."""
    from scipy.sparse import coo_array, csgraph

    family = np.arange(len(clips))
    while found := find_copies(clips, family):  # each round joins families that share a copy
        pairs = family[[*found]], family[[*found.values()]]
        joins = coo_array((np.ones(len(found)), pairs), shape=(len(clips),) * 2)
        family = csgraph.connected_components(joins, directed=False)[1][family]
    return family


def without_copies(test: Dataset, train: Dataset) -> Dataset:
    """The test clips, less the copies of training clips. Both sets are on the same joints."""
    clips, n = (*test.clips, *train.clips), len(test.clips)
    return left_out(test, np.isin(range(n), [*find_copies(clips, np.arange(len(clips)) >= n)]))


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


def find_copies(clips: Sequence[Clip], sides: np.ndarray) -> dict[int, int]:
    """For each clip that has a copy on another of the `sides` (clips,), the index of that copy."""
    return dict(sorted((dict(_near(clips, sides)) | dict(_sharing(clips, sides))).items()))


def _sharing(clips: Sequence[Clip], sides: np.ndarray) -> Iterator[tuple[int, int]]:
    """The clips whose frames recur exactly on another side, each with a clip that has them."""
    # Each frame is reduced to one whole number, its key: a sum of its coordinates' bits, with
    # random weights. Equal frames have equal keys, and other frames almost never do.
    weights = np.random.default_rng(0).integers(2**63, size=clips[0].frames[0].size, dtype="u8")
    bits = (np.ascontiguousarray(clip.frames, "f4").view("u4") for clip in clips)
    keys = np.concatenate([one.reshape(len(one), -1) @ weights for one in bits])
    lengths = np.array([len(clip.frames) for clip in clips])
    owners = np.repeat(np.arange(len(clips)), lengths)

    order = np.lexsort((sides[owners], keys))  # equal frames together, and by side within those
    keys, owners = keys[order], owners[order]
    # If a frame is on several sides, the first or the last clip that has it is on another side.
    first = owners[np.searchsorted(keys, keys, "left")]
    last = owners[np.searchsorted(keys, keys, "right") - 1]
    other = np.where(sides[first] != sides[owners], first, last)
    shared = sides[other] != sides[owners]
    counts = np.bincount(owners[shared], minlength=len(clips))
    shared &= (counts >= SHARED * lengths)[owners]
    return zip(owners[shared].tolist(), other[shared].tolist(), strict=True)


def _near(clips: Sequence[Clip], sides: np.ndarray) -> Iterator[tuple[int, int]]:
    """A clip is compared in full with just one: of those as long, the nearest in mean pose."""
    lengths = np.array([len(clip.frames) for clip in clips])
    means = np.array([clip.frames.mean(axis=0, dtype=float).ravel() for clip in clips])
    means -= means.mean(axis=0)
    for length in np.unique(lengths):
        peers = np.flatnonzero(lengths == length)
        others = means[peers]
        squares = np.vecdot(others, others)
        for block in np.array_split(peers, 1 + len(peers) // 200):
            apart = squares - 2 * means[block] @ others.T  # ‖a − b‖², less the ‖a‖² of each row
            apart[sides[block, None] == sides[peers]] = np.inf
            for i, j in zip(block.tolist(), peers[apart.argmin(axis=1)].tolist(), strict=True):
                if sides[i] != sides[j] and _is_near(clips[i].frames, clips[j].frames):
                    yield i, j


def _is_near(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(np.abs(a - b).mean() < NEAR * np.abs(a - a.mean(axis=0)).mean())
