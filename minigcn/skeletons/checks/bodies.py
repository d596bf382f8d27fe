"""Bodies in other units, or with another axis pointing up."""

import re
from collections.abc import Iterator

import numpy as np

from minigcn.settings import FeatureSettings
from minigcn.skeletons.checks.naming import named
from minigcn.skeletons.checks.profile import Profile, lacks_a_part, postures, uprightness
from minigcn.skeletons.clips import Dataset

SIZE_GAP = 2.0  # a body that is this many times the size of the next smaller one is in other units
SIZE_MARGIN = 1.6  # a new body that is outside the training sizes by this factor is in other units
_UP = "Say which axis points up, as in --up=z or --up=-y (in Python, up=)."


def on_bodies(data: Dataset, settings: FeatureSettings, profile: Profile | None) -> Iterator[str]:
    """Compare the clips with the `profile` of the training clips or, with none, with each other."""
    poses, sizes = postures(data)
    # A clip that lacks a part cannot be compared with whole bodies, as one hand is smaller than
    # two. Its pose and size become NaN, which makes every comparison below false.
    partial = lacks_a_part(data)
    if partial.all() and profile is None:  # clips that all lack a part compare with each other
        partial[:] = False
    poses[partial] = np.nan
    if settings.normalisation == "face-off":  # the other normalisations remove the units
        sizes[partial & (sizes < (profile.sizes[2] if profile else np.inf))] = np.nan
        yield from _other_units(data, sizes, profile) if profile else _mixed_units(data, sizes)
    if _needs_vertical(settings) and profile:
        yield from _other_axis(data, poses, profile)
    elif _needs_vertical(settings):
        yield from _mixed_axes(data, poses)
        yield from _not_y_up(data, poses)


def _mixed_units(data: Dataset, sizes: np.ndarray) -> Iterator[str]:
    ordered = np.sort(sizes[sizes > 0])
    if len(gaps := ordered[1:] / ordered[:-1]) and gaps.max() > SIZE_GAP:
        large, small = sizes > ordered[gaps.argmax()], sizes <= ordered[gaps.argmax()]
        ratio = np.median(sizes[large]) / np.median(sizes[small & (sizes > 0)])
        odd, word = (large, "larger") if large.sum() <= small.sum() else (small, "smaller")
        yield (
            f"The skeletons are about {_rounded(ratio)} times {word} than the rest in "
            f"{named(data, odd)}. If their units differ, convert them, or "
            "--set normalisation=procrustes, which ignores size."
        )


def _other_units(data: Dataset, sizes: np.ndarray, profile: Profile) -> Iterator[str]:
    least, usual, most = profile.sizes
    for odd in (sizes < least / SIZE_MARGIN, sizes > most * SIZE_MARGIN):
        if odd.any() and usual:
            yield (
                f"The skeletons are about {_rounded(np.median(sizes[odd]) / usual)} times the size "
                f"of the training ones in {named(data, odd)}, so their labels cannot be trusted. "
                "Convert the units, or train with --set normalisation=procrustes."
            )


def _needs_vertical(settings: FeatureSettings) -> bool:
    turned = settings.normalisation == "procrustes" and settings.rotation == "full"
    return not (turned or settings.normalisation == "similarity")


def _other_axis(data: Dataset, poses: np.ndarray, profile: Profile) -> Iterator[str]:
    """Clips more tilted than any in training, or a set in which nearly all are tilted."""
    upright, (least, usual) = uprightness(poses, np.array(profile.heights)), profile.uprightness
    odd = upright < min(0.5, least - 0.3)
    if usual > 0.9 and len(poses) >= 10 and np.mean(upright < 0.5) > 0.9:
        odd = upright < 0.5
    if odd.any():
        how = "upside down" if np.median(upright[odd]) < -0.5 else "on their side"
        yield (
            f"Beside the training ones, the skeletons are {how} in {named(data, odd)}: another "
            f"axis may point up. {_UP} If they are seen from above, train with "
            "--set normalisation=procrustes."
        )


def _mixed_axes(data: Dataset, poses: np.ndarray) -> Iterator[str]:
    """Clips on their side or upside down, in a class whose other clips all stand one way."""
    upright = uprightness(poses, np.nanmedian(poses[..., 1], axis=0))
    labels, odd = np.array([str(clip.label) for clip in data.clips]), upright < 0.3
    for label in set(labels[odd]):
        own = labels == label
        odd[own] &= np.mean(upright[own] > 0.9) >= 0.5 and np.mean(upright[~odd] > 0.9) > 0.9
    if odd.any():
        yield (
            f"The skeletons are on their side or upside down, unlike the rest of their class, in "
            f"{named(data, odd)}. If another axis points up in those, convert them."
        )


def _not_y_up(data: Dataset, poses: np.ndarray) -> Iterator[str]:
    """Training turns 3D clips about y, which is right only if y is the vertical."""
    top, bottom = (
        [bool(re.search(f"(^|_)({names})$", joint)) for joint in data.layout.joints]
        for names in ("head|nose|neck", "foot|ankle")
    )
    if poses.shape[-1] == 3 and any(top) and any(bottom):
        along = np.abs(poses[:, top].mean(axis=1) - poses[:, bottom].mean(axis=1)).argmax(axis=1)
        along[np.isnan(poses[:, 0, 0])] = 1
        for axis in (0, 2):
            if np.mean(along == axis) > 0.9:
                yield (
                    f"From foot to head, the skeletons lie along {'xyz'[axis]} in "
                    f"{named(data, along == axis)}, but y is taken for the vertical. {_UP}"
                )


def _rounded(ratio: float) -> str:
    return f"{float(f'{ratio:.2g}'):,g}"
