"""Making clips right for a model. docs/recordings.md lists what is corrected and what is refused.

A classifier answers whatever it is given, often at 100%. So clips go through `examine` before they
are learned, and through `conformed` before they are labelled. Where the right reading is clear,
those apply it, with a note. Where none is, they refuse the set, or leave one odd clip its doubt.
"""

import re
from collections import Counter
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, TypeVar

import numpy as np

from minigcn.errors import InputError, brief, note, some
from minigcn.settings import FeatureSettings
from minigcn.skeletons.clips import Clip, Dataset, named, require_labels, respelled
from minigcn.skeletons.descriptors import describe
from minigcn.skeletons.layouts import numbered
from minigcn.skeletons.missing import unpadded, with_origins
from minigcn.skeletons.profile import FEWEST, Profile, axis_name, measure, profile_of, unit_factors
from minigcn.skeletons.readers import read_as
from minigcn.skeletons.tracking import untangle
from minigcn.skeletons.windows import apart, cut, for_windows, pace

SUITED = ("views", "mirrored", "duration", "rotation")  # the settings that `examine` may change
MANY = 10  # so many odd clips are no accident
TILTED = "lying down or upside down"
LONG = "far longer than in training (for several actions, use segment)"

S = TypeVar("S", bound=FeatureSettings)


def examine(data: Dataset, settings: S) -> tuple[Dataset, S, Profile]:
    """Training clips, corrected. With a window, those that come back are the windows.

    Also returns the settings that suit their classes, and the profile for `conformed`.
    """
    data = _mended(data, settings.window)
    require_labels(data, window=settings.window)
    if _needs_vertical(settings) and "up" not in data.given:
        data = _stood_up(data)
    if settings.normalisation == "face-off":  # the other normalisations remove the units
        data = _in_one_unit(data)
    profile = profile_of(data, settings.window)
    _note_mistyped(data)
    _note_fallen(data, settings, profile)
    lacking, labels = measure(data).partial, np.array([str(clip.label) for clip in data.clips])
    if any(lacking[labels == label].mean() >= 0.25 for label in set(labels[lacking])):
        # The absence may be what defines the class, and a swap or a mirror would undo it.
        settings = replace(settings, views="none", mirrored=0.0)
    data = cut(data, settings.window) if settings.window else data
    settings = _suited(data, settings, profile)
    return _timed(data, settings, profile), settings, profile


def as_remembered(data: Dataset, conventions: dict[str, Any], dimensions: int) -> Dataset:
    """New clips, read with a model's `conventions`. The way up is left to `conformed`."""
    wanted = {key: value for key, value in conventions.items() if key != "up" and value}
    if data.clips[0].confidence is None and wanted.get("third") != "confidence":
        wanted.pop("min_confidence", None)
    data = _read_as(data, wanted)
    if (d := data.clips[0].frames.shape[-1]) != dimensions:
        hint = 'a confidence, give third="confidence"' if d == 3 else 'there, give third="z"'
        raise InputError(
            f"{data.name} is {d}D, but the model was trained on {dimensions}D. If a third value "
            f"is {hint}"
        )
    return data


def conformed(
    data: Dataset,
    settings: FeatureSettings,
    profile: Profile,
    window: int = 0,
    up: Any = None,
    template: np.ndarray | None = None,
) -> Dataset:
    """New clips, made like the training clips, in whose files the axis `up` pointed up.

    With a `window` they are recordings to be segmented, and without one each is a single action.
    """
    data = _same_way_up(data, settings, profile, up, template)
    data = _mended(with_origins(data, profile.origins), window)
    data = _converted(data, _factors(data, settings, profile), "the training clips")
    return data if window else _timed(data, settings, profile)


def conversion(first: Dataset, settings: FeatureSettings, profile: Profile, up: Any) -> np.ndarray:
    """(d, d): the matrix that does to later frames what `conformed` does to the `first` ones."""
    frames, axes = first.clips[0].frames, np.eye(first.clips[0].frames.shape[-1], dtype="f4")
    if up:
        unturned = Dataset(first.name, numbered(len(axes)), (Clip("", axes[None]),))
        axes = read_as(unturned, {"up": up}).clips[0].frames[0]
    first = replace(_with_frames(first, [frames @ axes]), given=("up",) * bool(up))
    _same_way_up(first, settings, profile, None, None)
    # A single pose may be a crouch, so it must be farther off to count as other units.
    factors = _factors(first, settings, replace(profile, spread=profile.spread + 0.1))
    _converted(first, factors, "the training clips")
    return axes * float(factors[0])


def doubts_about(data: Dataset, settings: FeatureSettings, profile: Profile) -> dict[str, Any]:
    """For each doubt that can remain after `conformed`, which of the clips (clips,) it is about."""
    lengths = np.array([len(clip.frames) / pace(clip.rate, profile.rate) for clip in data.clips])
    return {TILTED: is_tilted(data, settings, profile), LONG: lengths > 2 * profile.longest}


def _mended(data: Dataset, window: int) -> Dataset:
    """Without padding or long absences, and with each of two people in their own place."""
    if window:
        data = for_windows(data, window)
    else:
        clips = tuple(clip if clip.row_labels else unpadded(clip) for clip in data.clips)
        if any(padded := [a is not b for a, b in zip(clips, data.clips, strict=True)]):
            note(f"Frames that repeat as padding were cut from {named(data, padded)}.")
        data = replace(data, clips=clips)
    if window == 1:  # the rows are separate poses, so nobody can be followed from one to the next
        return data
    return _with_frames(data, [untangle(clip.frames, data.layout) for clip in data.clips])


def _timed(data: Dataset, settings: FeatureSettings, profile: Profile) -> Dataset:
    """At the profile's frame rate, if a clip's length is a feature. Nothing else depends on it."""
    paces = [pace(clip.rate, profile.rate) if settings.duration else 1 for clip in data.clips]
    if not any(other := [one != 1 for one in paces]):
        return data
    note(f"Resampled to {profile.rate:.3g} frames a second: {named(data, other)}.")
    clips = [
        replace(clip.part(np.arange(0, len(clip.frames) - 0.01, step).astype(int)), rate=None)
        for clip, step in zip(data.clips, paces, strict=True)
    ]
    return replace(data, clips=tuple(clips))


def _with_frames(data: Dataset, frames: list[np.ndarray]) -> Dataset:
    pairs = zip(data.clips, frames, strict=True)
    return replace(
        data, clips=tuple(c if x is c.frames else replace(c, frames=x) for c, x in pairs)
    )


def _read_as(data: Dataset, conventions: dict[str, Any]) -> Dataset:
    read = read_as(data, conventions)
    if new := [message for message in read.notes if message not in data.notes]:
        note(" ".join(new))
    return read


# Units


def _factors(data: Dataset, settings: FeatureSettings, profile: Profile) -> np.ndarray:
    size = profile.size if settings.normalisation == "face-off" else 0
    return unit_factors(measure(data), size, profile.spread, profile.partial)


def _in_one_unit(data: Dataset) -> Dataset:
    """Training clips, in the units that most of them have."""
    bodies = measure(data)
    partial = bool(bodies.partial.mean() > 0.5)
    logs = np.log(bodies.sizes[(bodies.partial == partial) & (bodies.sizes > 0)])
    if not len(logs):
        return data
    # Up to half of the clips may be in other units, so the size and spread are from the rest.
    middle = np.quantile(logs, 0.5, method="lower")
    near = logs[abs(logs - middle) <= np.quantile(abs(logs - middle), 0.5, method="lower")]
    spread = 0.1 + 2.5 * near.std()  # the middle half of a normal law has 0.4 of its deviation
    factors = unit_factors(bodies, np.exp(near.mean()), spread, partial)
    labels = np.array([str(clip.label) for clip in data.clips])
    for factor in set(factors[abs(np.log(factors)) < np.log(8)]) - {1}:
        if not set(labels[factors == factor]) & set(labels[factors != factor]):
            factors[factors == factor] = 1  # these have their own classes, and size may define them
    return _converted(data, factors, "the other clips")


def _converted(data: Dataset, factors: np.ndarray, like: str) -> Dataset:
    for factor in sorted(set(factors) - {1}):
        how = f"multiplied by {factor:,.4g}" if factor > 1 else f"divided by {1 / factor:,.4g}"
        note(f"To match the units of {like}, {named(data, factors == factor)} were {how}.")
    pairs = zip(data.clips, factors.tolist(), strict=True)
    return _with_frames(data, [c.frames if f == 1 else c.frames * f for c, f in pairs])


# The way up


def _needs_vertical(settings: FeatureSettings) -> bool:
    turned = settings.normalisation == "procrustes" and settings.rotation == "full"
    return not (turned or settings.normalisation == "similarity")


def _stood_up(data: Dataset) -> Dataset:
    """Training turns 3D clips about y. If nearly all bodies lie along x or z, that axis is up."""
    top, bottom = (
        np.array([bool(re.search(f"(^|_)({names})$", joint)) for joint in data.layout.joints])
        for names in ("head|nose|neck", "foot|ankle")
    )
    if data.clips[0].frames.shape[-1] == 2 or not (top.any() and bottom.any()):
        return data
    upward = measure(data).upward(top / top.sum() - bottom / bottom.sum()).mean(axis=1)
    (up, count), *_ = Counter(map(axis_name, upward)).most_common()
    if "y" in up or count <= 0.9 * len(upward):
        return data
    note(
        f'From foot to head, the bodies lie along {up}, so they are read with up="{up}". '
        'If they really are lying down, give up="y".'
    )
    return read_as(data, {"up": up})


def _note_fallen(data: Dataset, settings: FeatureSettings, profile: Profile) -> None:
    """Name the training clips that are never upright, in a class that mostly is."""
    labels = np.array([str(clip.label) for clip in data.clips])
    odd = measure(data).upward(profile.heights)[..., 1].max(axis=1) < 0.3
    odd &= np.isin(labels, [x for x in set(labels[odd]) if odd[labels == x].mean() < 0.5])
    if odd.any() and profile.stands and _needs_vertical(settings):
        note(f"Learned as they are, {TILTED} unlike the rest of their class: {named(data, odd)}.")


def is_tilted(data: Dataset, settings: FeatureSettings, profile: Profile) -> np.ndarray:
    """(clips,): whether each is more tilted than any in training, where that matters."""
    bodies = measure(data)
    tilted = bodies.upward(profile.heights)[..., 1].mean(axis=1) < profile.tilted
    return tilted & (bodies.partial == profile.partial) & _needs_vertical(settings)


def _same_way_up(
    data: Dataset, settings: FeatureSettings, profile: Profile, up: Any, template: np.ndarray | None
) -> Dataset:
    """New clips, turned as the training clips were. A set that still lies down is refused.

    Which axis is up can be seen. Whether the file is also a mirror image cannot, so the user says.
    """
    as_read, said = measure(data), "up" in data.given
    upward = as_read.upward(profile.heights)
    if up and not (profile.stands and np.median(upward[..., 1]) > 0.8):  # unless already upright
        data = _read_as(data, {"up": up})
    # Procrustes undoes any turn, but not a flip, such as that between an image's y and a graph's.
    matters = _needs_vertical(settings) or (profile.stands and _is_flipped(data, template))
    if not (matters and (alike := as_read.partial == profile.partial).any()):
        return data
    # Someone who falls is upright at first, so a clip is judged by its most upright pose. A hand
    # points every way at times, so it is judged by its mean.
    upright = (measure(data).upward(profile.heights) if up else upward)[alike, :, 1]
    best = upright.max(axis=1) if profile.stands else upright.mean(axis=1)
    many = len(best) >= MANY
    limit = 0.5 if many and profile.stands and not said else profile.tilted
    if np.mean(best < limit) > 0.9 and (many or not said):
        axis = f'"{axis_name(upward[alike].mean(axis=(0, 1)))}"'
        raise InputError(
            f"{data.name}: beside those in training, the bodies are {TILTED}. Say which axis "
            f"points up, with up={axis if profile.stands and not said else '…'}. For bodies seen "
            'from above, train with normalisation="procrustes"'
        )
    return data


def _is_flipped(data: Dataset, template: np.ndarray | None) -> bool:
    """Whether a set's poses P are mostly mirror images of the template T, so that det PᵀT < 0."""
    if template is None or len(data.clips) < MANY:
        return False
    poses = np.array([clip.frames.mean(axis=0) for clip in data.clips])
    return bool(np.mean(np.linalg.det(poses.mT @ template) < 0) > 0.7)


# Labels, and settings that would hide a difference between classes


def with_known_labels(data: Dataset, classes: list[str]) -> Dataset:
    """Test clips, with their labels spelled as in training. Refused if the model knows none."""
    data = respelled(data, classes)
    new = [label for label in data.classes if label not in classes]
    if new and len(new) == len(data.classes):
        raise InputError(
            f"{data.name}: none of its labels ({some(new, 5)}) is one of the model's classes "
            f"({some(classes, 5)}). Label the clips as in training"
        )
    if new:
        note(f"The model has never seen these labels, so it cannot get them right: {some(new)}.")
    return data


def _note_mistyped(data: Dataset) -> None:
    """Name a label that is spelled much like one five times as common. Digits are no spelling."""
    counts = Counter(label for clip in data.clips for label in clip.row_labels or [clip.label])
    words = {label: re.sub(r"\d", "", label) for label in data.classes}
    for label, word in words.items():
        common = [x for x in words if counts[x] >= 5 * counts[label] and words[x] != word]
        common = common if len(word) > 3 else []  # too short to tell, as "one" is from "none"
        for meant in get_close_matches(label, common, n=1, cutoff=0.75):
            note(
                f"The rare label {brief(label)!r} is learned as a class of its own. "
                f"If it is {brief(meant)!r} mistyped, correct it."
            )


def _suited(data: Dataset, settings: S, profile: Profile) -> S:
    """The settings, less any under which two of these classes would be the same.

    Each of a few clips finds the clip of another group that is most like it. If one class's mirror
    images are found among another class, mirroring teaches the wrong label, and so with a swap.
    If two classes are found in each other, the features discard whatever tells them apart.
    """
    sample = replace(data, clips=_sample(data, settings.window))
    found = _neighbours(sample, settings) if len(sample.classes) > 1 else {}
    if found:
        settings = _keeping_differences(sample, settings, profile, found["same"])

    words = (label.lower().replace("_", " ") for label in data.classes)
    sideless = Counter(re.sub(r"left|right|\b[lr]\b", "|", label) for label in words)
    sided = any("|" in label and count > 1 for label, count in sideless.items())
    mirrors = "mirror" in settings.views or (settings.jitter and settings.mirrored)
    if mirrors and data.layout.mirrored() and (sided or _exchanges(found, "mirror")):
        note("Some classes differ only by left and right, so no clip is mirrored in training.")
        views = "swap" if "swap" in settings.views else "none"
        settings = replace(settings, mirrored=0.0, views=views)
    if "swap" in settings.views and _exchanges(found, "swap"):
        note("Some classes differ only by who acts, so the two people are never exchanged.")
        settings = replace(settings, views="mirror" if "mirror" in settings.views else "none")
    return settings


def _sample(data: Dataset, window: int) -> tuple[Clip, ...]:
    """Up to 16 clips of each class that has enough, and about 1,000 in all."""
    by_class: dict[Any, list[Clip]] = {}
    for i in apart(data, window):
        by_class.setdefault(data.clips[i].label, []).append(data.clips[i])
    most = min(16, max(FEWEST, 1000 // len(by_class)))
    enough = (clips for clips in by_class.values() if len(clips) >= FEWEST)
    return tuple(clip for clips in enough for clip in clips[:: max(1, len(clips) // most)][:most])


def _neighbours(data: Dataset, settings: FeatureSettings) -> dict[str, np.ndarray]:
    """For each view, (classes, classes): the share of class c's clips that are most like a d.

    A view counts only if it is about as near to that neighbour as ordinary clips are to theirs.
    """
    kept = {name: getattr(settings, name) for name in ("normalisation", "rotation", "duration")}
    X = describe(data, FeatureSettings(views="swap+mirror", **kept))[0]
    X = (X - X.mean(axis=(0, 1))).reshape(*X.shape[:2], -1)  # (clips, views, numbers)
    kinds = ["same"] + ["mirror"] * bool(data.layout.mirrored())
    kinds += ["swap"] * bool(data.layout.swapped())
    labels = np.searchsorted(data.classes, [str(clip.label) for clip in data.clips])
    groups = np.array([clip.group or clip.name for clip in data.clips])
    own = groups[:, None] == groups if len(set(groups)) > 1 else np.eye(len(X), dtype=bool)
    found, clips = {}, X[:, 0]
    for kind, seen in zip(kinds, X.swapaxes(0, 1), strict=False):
        squares = np.vecdot(seen, seen)[:, None] - 2 * seen @ clips.T + np.vecdot(clips, clips)
        squares[own] = np.inf
        if kind == "same":
            reach = 2 * np.quantile(squares.min(axis=1), 0.9) + 1e-4 * np.vecdot(X, X).mean()
        found[kind] = shares = np.zeros((len(data.classes),) * 2)
        np.add.at(shares, (labels, labels[squares.argmin(axis=1)]), squares.min(axis=1) <= reach)
        shares /= np.bincount(labels)[:, None]
    return found


def _exchanges(found: dict[str, np.ndarray], kind: str) -> bool:
    """Whether this view takes most of a class into another, and most of that one back."""
    gained = found[kind] - found["same"] if kind in found else np.zeros((1, 1))
    return bool((np.minimum(gained, gained.T) > 0.6).any())


def _keeping_differences(data: Dataset, settings: S, profile: Profile, shares: np.ndarray) -> S:
    """Keep a clip's length, or its tilt, where that alone separates two classes."""
    labels = np.array([clip.label for clip in data.clips])
    lengths = np.log([len(clip.frames) / pace(clip.rate, profile.rate) for clip in data.clips])
    clues: list[tuple] = [] if settings.duration else [("speed", lengths, {"duration": True})]
    if settings.normalisation == "procrustes" and settings.rotation == "full":
        bodies = measure(data)  # each clip's tilt is measured from the first clip's way up
        tilts = bodies.upward(bodies.poses[0, ..., 1].mean(axis=0))[..., 1].mean(axis=1)
        clues.append(("how upright the body is", tilts, {"rotation": "vertical"}))
    for what, values, change in clues:
        least, most = (
            np.array([extreme(values[labels == label]) for label in data.classes])
            for extreme in (np.min, np.max)
        )
        if len(pairs := np.argwhere((shares + shares.T > 0.3) & (least[:, None] > most + 0.2))):
            ((name, value),), pair = change.items(), some([data.classes[c] for c in pairs[0]])
            note(f"Two classes ({pair}) differ only by {what}, so {name} is set to {value}.")
            settings = replace(settings, **change)
    return settings
