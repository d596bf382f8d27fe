"""Making clips right for a model. docs/recordings.md lists what is corrected and what is refused.

A classifier answers whatever it is given, often at 100%. So clips go through `examine` before they
are learned, and through `conformed` before they are labelled. Where the right reading is clear,
those apply it, with a note. Where none is, they refuse the set, or leave one odd clip its doubt.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, TypeVar

import numpy as np

from minigcn.errors import InputError, brief, note, some
from minigcn.settings import FeatureSettings
from minigcn.skeletons.clips import Clip, Dataset, named, require_labels, respelled
from minigcn.skeletons.descriptors import describe
from minigcn.skeletons.missing import unpadded, with_origins
from minigcn.skeletons.profile import (
    FEWEST,
    MANY,
    Profile,
    bodies,
    lacks_a_part,
    profile_of,
    upward,
)
from minigcn.skeletons.readers import read_as
from minigcn.skeletons.tracking import untangle
from minigcn.skeletons.windows import cut, for_windows, pace

SUITED = ("views", "mirrored", "duration", "rotation")  # the settings that `examine` may change
TILTED = "lying down or upside down"
SAMPLE = 50  # at most so many clips or windows show which way round a set is
# The ways to write a position that leave y as it is. In 3D, four turns and their mirror images.
WAYS_ROUND = {
    2: ("x, y", "-x, y"),
    3: ("x, y, z", "-x, y, -z", "z, y, -x", "-z, y, x")
    + ("-x, y, z", "x, y, -z", "z, y, x", "-z, y, -x"),
}

S = TypeVar("S", bound=FeatureSettings)


def examine(data: Dataset, settings: S) -> tuple[Dataset, S, Profile]:
    """Training clips (or their windows) corrected, settings that suit them, and their profile."""
    data = _mended(data, settings.window)
    require_labels(data, window=settings.window)
    if _needs_vertical(settings) and "up" not in data.given:
        data = _stood_up(data)
    if settings.normalisation == "face-off":  # the other normalisations remove the units
        data = _in_one_unit(data)
    profile = profile_of(data, settings.window)
    _note_mistyped(data)
    if profile.stands and (tilted := is_tilted(data, settings, profile)).any():
        note(f"Learned as they are, {TILTED} unlike the others: {named(data, tilted)}.")
    lacking, labels = lacks_a_part(data), np.array([str(clip.label) for clip in data.clips])
    if any(lacking[labels == label].mean() >= 0.25 for label in set(labels[lacking])):
        # The absence may be what defines the class, and a swap or a mirror would undo it.
        settings = replace(settings, views="none", mirrored=0.0)
    data = cut(data, settings.window) if settings.window else data
    settings = _suited(data, settings, profile)
    return _timed(data, settings, profile), settings, profile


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
    if settings.normalisation == "face-off":
        data = _converted(data, profile.unit_factors(data))
    return data if window else _timed(data, settings, profile)


def conversion(first: Dataset, settings: FeatureSettings, profile: Profile, up: Any) -> np.ndarray:
    """(d, d): the matrix that does to later frames what `conformed` does to the `first` ones."""
    axes = np.eye(first.clips[0].frames.shape[-1], dtype="f4")
    if up:  # the axes themselves are turned, as if they were the joints of a clip
        axes = read_as(replace(first, clips=(Clip("", axes[None]),)), {"up": up}).clips[0].frames[0]
        first = replace(read_as(first, {"up": up}), given=("up",))
    _same_way_up(first, settings, profile)
    if settings.normalisation != "face-off":
        return axes
    # A single pose may be a crouch, so it must be farther off to count as other units.
    factors = replace(profile, spread=profile.spread + 0.1).unit_factors(first)
    _converted(first, factors)
    return axes * float(factors[0])


def as_remembered(data: Dataset, conventions: dict[str, Any]) -> Dataset:
    """New clips, read again with those of a model's `conventions` that they lack."""
    read = read_as(data, conventions)
    if new := [message for message in read.notes if message not in data.notes]:
        note(" ".join(new))
    return read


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
    clips = tuple(replace(clip, frames=untangle(clip.frames, data.layout)) for clip in data.clips)
    return replace(data, clips=clips)


def _timed(data: Dataset, settings: FeatureSettings, profile: Profile) -> Dataset:
    """At the profile's frame rate, if a clip's length is a feature. Nothing else depends on it."""
    steps = np.array([pace(clip.rate, profile.rate) for clip in data.clips])
    if not settings.duration or all(steps == 1):
        return data
    note(f"Resampled to {profile.rate:.3g} frames a second: {named(data, steps != 1)}.")
    clips = [
        replace(clip.part(np.arange(0, len(clip.frames) - 0.01, step).astype(int)), rate=None)
        for clip, step in zip(data.clips, steps, strict=True)
    ]
    return replace(data, clips=tuple(clips))


# Units


def _in_one_unit(data: Dataset) -> Dataset:
    """Training clips, in the units that most of them have."""
    profile, sizes = profile_of(data), bodies(data)[1]
    if not profile.size:
        return data
    # Up to half of the clips may be in other units, so only the half nearest the median is used.
    logs = np.log(sizes[profile.comparable(data) & (sizes > 0)])
    away = abs(logs - np.quantile(logs, 0.5, method="lower"))
    near = logs[away <= np.quantile(away, 0.5, method="lower")]
    spread = 0.1 + 2.5 * near.std()  # the middle half of a normal law has 0.4 of its deviation
    factors = replace(profile, size=np.exp(near.mean()), spread=spread).unit_factors(data)
    labels = np.array([str(clip.label) for clip in data.clips])
    for factor in set(factors[abs(np.log(factors)) < np.log(8)]) - {1}:
        if not set(labels[factors == factor]) & set(labels[factors != factor]):
            factors[factors == factor] = 1  # these have their own classes, and size may define them
    return _converted(data, factors, "the other clips")


def _converted(data: Dataset, factors: np.ndarray, like: str = "the training clips") -> Dataset:
    """Each clip times its factor, with a note."""
    for factor in sorted(set(factors) - {1}):
        how = f"multiplied by {factor:,.4g}" if factor > 1 else f"divided by {1 / factor:,.4g}"
        note(f"To match the units of {like}, {named(data, factors == factor)} were {how}.")
    pairs = zip(data.clips, factors.tolist(), strict=True)
    clips = tuple(clip if f == 1 else replace(clip, frames=clip.frames * f) for clip, f in pairs)
    return replace(data, clips=clips)


# The way up


def _turns_freely(settings: FeatureSettings) -> bool:
    return settings.normalisation == "procrustes" and settings.rotation == "full"


def _needs_vertical(settings: FeatureSettings) -> bool:
    return not (_turns_freely(settings) or settings.normalisation == "similarity")


def _axis_name(direction: np.ndarray) -> str:
    """The axis that a direction (d,) is nearest to, as `up=` writes it: "z", or "-y"."""
    axis = int(abs(direction).argmax())
    return ("-" if direction[axis] < 0 else "") + "xyz"[axis]


def _stood_up(data: Dataset) -> Dataset:
    """Training turns 3D clips about y. If nearly all bodies lie along x or z, that axis is up."""
    top = np.array([bool(re.search("(^|_)(head|nose|neck)$", j)) for j in data.layout.joints])
    bottom = np.array([bool(re.search("(^|_)(foot|ankle)$", j)) for j in data.layout.joints])
    if data.clips[0].frames.shape[-1] == 2 or not (top.any() and bottom.any()):
        return data
    directions = upward(bodies(data)[0], top / top.sum() - bottom / bottom.sum()).mean(axis=1)
    axes = np.array([_axis_name(direction) for direction in directions])
    up, count = Counter(axes.tolist()).most_common()[0]
    # A class may lie down. But if most classes are done both ways, the files differ in their axes.
    odd = (axes != up) & (abs(directions).max(axis=1) > 0.9)
    labels = np.array([str(clip.label) for clip in data.clips])
    both = set(labels[odd]) & set(labels[axes == up])
    if odd.sum() >= MANY and len(both) > len(set(labels)) / 2:
        raise InputError(
            f"{data.name}: from foot to head, most bodies lie along {up}, but not those of "
            f"{named(data, odd)}. Turn those like the others. If they really are lying down, "
            f'give up="{up}"'
        )
    if "y" in up or count <= 0.9 * len(directions):
        return data
    note(
        f'From foot to head, the bodies lie along {up}, so they are read with up="{up}". '
        'If they really are lying down, give up="y".'
    )
    return read_as(data, {"up": up})


def is_tilted(data: Dataset, settings: FeatureSettings, profile: Profile) -> np.ndarray:
    """(clips,): whether each is more tilted than any in training, where that matters."""
    tilted = profile.upright(data) < profile.tilted
    return tilted & profile.comparable(data) & _needs_vertical(settings)


def _same_way_up(
    data: Dataset, settings: FeatureSettings, profile: Profile, up: Any = None, template: Any = None
) -> Dataset:
    """New clips, turned as the training clips were. A set that still lies down is refused."""
    as_read = now = upward(bodies(data)[0], profile.heights)
    if up and not (profile.stands and np.median(as_read[..., 1]) > 0.8):  # unless already upright
        data = as_remembered(data, {"up": up})
        now = upward(bodies(data)[0], profile.heights)
    # Procrustes undoes any turn, but not a flip, such as that between an image's y and a graph's.
    matters = _needs_vertical(settings) or (profile.stands and _is_flipped(data, template))
    alike, said = profile.comparable(data), "up" in data.given
    many = alike.sum() >= MANY
    if not (matters and alike.any()) or (said and not many):
        return data
    # Someone who falls is upright at first, so a clip is judged by its most upright pose. A hand
    # points every way at times, so it is judged by its mean.
    upright = now[alike, :, 1].max(axis=1) if profile.stands else now[alike, :, 1].mean(axis=1)
    clear = profile.stands and not said
    if np.mean(upright < (0.5 if clear and many else profile.tilted)) > 0.9:
        axis = f'"{_axis_name(as_read[alike].mean(axis=(0, 1)))}"' if clear else "…"
        raise InputError(
            f"{data.name}: beside those in training, the bodies are {TILTED}. Say which axis "
            f"points up, with up={axis}. For bodies seen from above, train with "
            'normalisation="procrustes"'
        )
    if clear and (never := upright < profile.tilted).sum() >= max(MANY, len(never) / 4):
        alike[alike] = never
        raise InputError(
            f"{data.name}: {named(data, alike)} are {TILTED}, unlike the others. Give those "
            f'separately, with up=…. If they really are so, give up="{up or "y"}"'
        )
    return data


def _is_flipped(data: Dataset, template: np.ndarray | None) -> bool:
    """Whether a set's poses P are mostly mirror images of the template T, so that det PᵀT < 0."""
    if template is None or len(data.clips) < MANY:
        return False
    poses = np.array([clip.frames.mean(axis=0) for clip in data.clips])
    return bool(np.mean(np.linalg.det(poses.mT @ template) < 0) > 0.7)


# The way round


def same_way_round(
    data: Dataset, settings: FeatureSettings, window: int, novelty: Callable[[list], np.ndarray]
) -> Dataset:
    """New clips, turned about y or mirrored, if that makes many far more like the training clips.

    `novelty` says how far each of some arrays (frames, joints, d) is from those. Only a body with
    two sides shows its way round: a hand that swipes left is the image of one that swipes right.
    """
    if not data.layout.mirrored():
        return data
    pieces = [_pieces(clip.frames, window) for clip in data.clips]
    sample = _few([piece for own in pieces for piece in own])
    if len(sample) < MANY:
        return data

    def gains(arrays: list, ways: Sequence[str]) -> np.ndarray:
        """(ways, arrays): how far the logarithm of the novelty falls below the first way's."""
        logs = np.log(novelty([_with_axes(x, way) for way in ways for x in arrays]) + 0.01)
        return (logs[: len(arrays)] - logs.reshape(len(ways), -1)).round(3)

    ways = WAYS_ROUND[d := sample[0].shape[-1]]
    tried = gains(sample, ways)
    # Some normalisations make several ways the same. The rounding lets the first of those win.
    best = int(tried.clip(0).mean(axis=1).round(2).argmax())
    way, gain = ways[best], tried[best]
    # A few clips can gain by chance. So can one class: in five public sets, by up to 0.24.
    most = gain.mean() > 0.2 + 0.5 / len(gain) ** 0.5
    if not most and np.sum(gain > 0.6) < max(FEWEST, len(gain) / 5):
        return data
    # Files may differ, so a clip goes with the majority unless it clearly prefers the other way.
    turned = [gains(own, [ways[0], way])[1].mean() > (-0.3 if most else 0.3) for own in pieces]
    if not any(turned):
        return data
    is_mirror = np.linalg.det(_with_axes(np.eye(d), way)) < 0
    if is_mirror and not (settings.mirrored or "mirror" in settings.views):
        raise InputError(
            f"{data.name}: {named(data, turned)} are mirror images of the training clips, and this "
            f"model tells left from right. If an axis is reversed, write each position as ({way}). "
            "If the joints' names have left for right, exchange those"
        )
    how = "mirror images" if is_mirror else "facing another way than in training"
    note(f"Read as ({way}), since they are {how}: {named(data, turned)}.")
    pairs = zip(data.clips, turned, strict=True)
    clips = (replace(x, frames=_with_axes(x.frames, way)) if turn else x for x, turn in pairs)
    return replace(data, clips=tuple(clips))


def _pieces(frames: np.ndarray, window: int) -> list[np.ndarray]:
    """The whole clip, or with a `window`, some windows from all along the recording."""
    size = window or len(frames)
    return [frames[start : start + size] for start in _few(range(0, len(frames), size))]


def _few(items: Sequence[Any]) -> Any:
    return items[:: 1 + len(items) // SAMPLE]


def _with_axes(frames: np.ndarray, way: str) -> np.ndarray:
    """Every position (…, d), written in a way such as "-z, y, x"."""
    axes = way.split(", ")
    signs = np.array([-1 if "-" in axis else 1 for axis in axes], frames.dtype)
    return frames[..., ["xyz".index(axis[-1]) for axis in axes]] * signs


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
        # A word of three letters is too short to tell, as "one" is from "none".
        if len(word) > 3 and (meant := get_close_matches(label, common, n=1, cutoff=0.75)):
            note(
                f"The rare label {brief(label)!r} is learned as a class of its own. "
                f"If it is {brief(meant[0])!r} mistyped, correct it."
            )


def _suited(data: Dataset, settings: S, profile: Profile) -> S:
    """The settings, less any under which two of these classes would be the same."""
    by_class = [[clip for clip in data.clips if clip.label == label] for label in data.classes]
    some_of_each = (clips[:: 1 + len(clips) // 40] for clips in by_class if len(clips) >= FEWEST)
    classes = [replace(data, clips=tuple(clips)) for clips in some_of_each]
    same, mirrored, swapped = _alike(classes, settings)

    def differ_only_in(value: Callable[[Dataset], np.ndarray]) -> bool:
        values = [value(own) for own in classes]
        return any(values[c].min() > values[d].max() + 0.2 for c, d in np.argwhere(same))

    if not settings.duration and differ_only_in(lambda own: np.log(profile.lengths(own))):
        note("Some classes differ only by speed, so duration is set to True.")
        settings = replace(settings, duration=True)
    heights = bodies(replace(data, clips=data.clips[:1]))[0][0, ..., 1].mean(axis=0)
    like_the_first = replace(profile, heights=heights)  # a mean of lying and standing is neither
    if _turns_freely(settings) and differ_only_in(like_the_first.upright):
        note('Some classes differ only by how upright the body is, so rotation is "vertical".')
        settings = replace(settings, rotation="vertical")
    mirrors = "mirror" in settings.views or (settings.jitter and settings.mirrored)
    if mirrors and data.layout.mirrored() and (mirrored.any() or _name_sides(data.classes)):
        note("Some classes differ only by left and right, so no clip is mirrored in training.")
        views = "swap" if "swap" in settings.views else "none"
        settings = replace(settings, mirrored=0.0, views=views)
    if "swap" in settings.views and swapped.any():
        note("Some classes differ only by who acts, so the two people are never exchanged.")
        settings = replace(settings, views="mirror" if "mirror" in settings.views else "none")
    return settings


def _alike(classes: list[Dataset], settings: FeatureSettings) -> np.ndarray:
    """(3, classes, classes): whether class c looks like class d as it is, mirrored, and swapped.

    It does if their mean features are no farther apart than two clips of one class are. A mirror
    or a swap must also take away two thirds of the squared distance between those means.
    """
    if len(classes) < 2:
        return np.zeros((3, 0, 0), dtype=bool)
    data = replace(classes[0], clips=tuple(clip for own in classes for clip in own.clips))
    kept = {name: getattr(settings, name) for name in ("normalisation", "rotation", "duration")}
    X = describe(data, FeatureSettings(views="swap+mirror", **kept))[0]
    # X lacks any view that the joints' names do not allow. The clip as it is then stands for it.
    mirror = 1 if data.layout.mirrored() else 0
    swap = 1 + mirror if data.layout.swapped() else 0
    X = X[:, [0, mirror, swap]].reshape(len(X), 3, -1)
    by_class = np.split(X, np.cumsum([len(own.clips) for own in classes[:-1]]))
    means = np.array([own.mean(axis=0) for own in by_class])  # (classes, 3, numbers)
    variances = np.array([own[:, 0].var(axis=0).sum() for own in by_class])
    apart = np.stack([((means - other) ** 2).sum(axis=-1).T for other in means[:, 0]], axis=-1)
    alike = apart <= variances[:, None] + variances
    alike[1:] &= apart[1:] < apart[0] / 3
    return alike


def _name_sides(labels: list[str]) -> bool:
    """Whether two labels are the same but for "left" and "right", or "L" and "R"."""
    words = (label.lower().replace("_", " ") for label in labels)
    sideless = Counter(re.sub(r"left|right|\b[lr]\b", "|", label) for label in words)
    return any("|" in label and count > 1 for label, count in sideless.items())
