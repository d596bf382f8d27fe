"""What a file does not say about itself: how to take its numbers, its labels, joints and bones."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.errors import InputError, brief, some
from minigcn.settings import Settings, choice, number
from minigcn.skeletons.clips import Clip, Dataset, plainly
from minigcn.skeletons.layouts import BODY25, BODY25B, COCO18, NAMED, Layout, numbered, two_people
from minigcn.skeletons.missing import fill_missing, is_seen
from minigcn.tables import read_bytes, snake_case

UNSURE = 0.1  # a joint with a lower confidence is missing, unless the user gives a threshold
OF_POSITIONS = ("third", "missing", "min_confidence", "up")  # those that a model remembers


@dataclass(frozen=True)
class Conventions(Settings):
    """The keywords of `read_dataset`, which describes them. None means that one was not given."""

    missing: float | None = None
    min_confidence: float | None = number(None, 0)
    third: str | None = choice(None, "z", "confidence")
    up: str | None = choice(None, "y", "-y", "z", "-z", "x", "-x")
    people: int | None = choice(None, 1, 2)
    row_labels: bool | None = choice(None, False, True)
    names: str | None = None
    label: str | None = None
    group: str | None = None

    @property
    def threshold(self) -> float:
        """The confidence below which a joint is missing."""
        return UNSURE if self.min_confidence is None else self.min_confidence

    def apply(self, data: Dataset) -> Dataset:
        """The first half, for each path: NaN for what is missing, and the tags of `names`."""
        given = {key: getattr(self, key) for key in OF_POSITIONS if getattr(self, key) is not None}
        data = _blanked(replace(data, conventions=given, given=tuple(given)))
        if self.min_confidence and all(clip.confidence is None for clip in data.clips):
            data = noted(data, "No confidences are given, so min_confidence=… changes nothing.")
        if self.group and not any(clip.group for clip in data.clips):
            raise InputError(f'{data.name}: no table here has groups in group="{self.group}"')
        return _tagged(data, self.names) if self.names else data

    def finish(self, data: Dataset) -> Dataset:
        """The second half, for the whole set: one spelling, no gaps, and y as the vertical."""
        data = fill_missing(_with_one_spelling(data))
        if self.third is None and _third_is_confidence(data):
            why = 'The third value of each joint behaves like a confidence. If not, give third="z".'
            data = read_as(noted(data, why), {"third": "confidence"})
        ungrouped = [clip.name for clip in data.clips if clip.group is None]
        if 0 < len(ungrouped) < len(data.clips):
            data = noted(data, f"Clips that have no group, though others do: {some(ungrouped)}.")
        return _upright(data, self.up or "y")


def noted(data: Dataset, *notes: str) -> Dataset:
    """The dataset with these notes too, each of them once."""
    return replace(data, notes=tuple(dict.fromkeys((*data.notes, *notes))))


def read_as(data: Dataset, remembered: Mapping[str, Any]) -> Dataset:
    """Apply a model's `Dataset.conventions` to clips that are already read, if they lack them."""
    third = "z" if data.clips[0].frames.shape[-1] == 3 else "confidence"
    now = {"third": third, "up": "y"} | data.conventions
    wanted = {k: v for k, v in remembered.items() if v != now.get(k) and k not in data.given}
    if "up" in data.conventions:  # the clips are turned only once
        wanted.pop("up", None)
    if wanted.get("third") == "z":
        raise InputError(f'{data.name}: the model needs 3D joints. If these are, give third="z"')
    if not wanted:
        return data
    keywords = ", ".join(f"{key}={json.dumps(value)}" for key, value in wanted.items())
    data = noted(replace(data, conventions=data.conventions | wanted), f"Read with {keywords}.")
    if wanted.keys() - {"up"}:  # what was filled in is filled in again, from what is left
        clips = []
        for clip in data.clips:
            seen = True if clip.seen is None else clip.seen[..., None]
            clips.append(replace(clip, frames=np.where(seen, clip.frames, np.nan), seen=None))
        notes = tuple(note for note in data.notes if not note.startswith("Missing positions"))
        data = fill_missing(_blanked(replace(data, clips=tuple(clips), notes=notes)))
    return _upright(data, wanted.get("up", "y"))


def _blanked(data: Dataset) -> Dataset:
    """With NaN wherever its conventions say that a joint is missing."""
    third, missing, least = map(data.conventions.get, ("third", "missing", "min_confidence"))
    clips = []
    for clip in data.clips:
        if third == "confidence" and clip.frames.shape[-1] == 3:
            clip = replace(clip, frames=clip.frames[..., :2].copy(), confidence=clip.frames[..., 2])
        if missing is not None:
            coded = clip.frames == np.float32(missing)
            clip = replace(clip, frames=np.where(coded, np.nan, clip.frames))
        if (sure := clip.confidence) is not None:
            unsure = sure < (UNSURE if least is None else least)
            if least is None:
                # MediaPipe's is always 0 for a hand, and a nose_v below 0 is a velocity.
                unsure &= (sure > 0).any(axis=0) & ~(sure < 0).any()
            if least is None and is_seen(clip.frames[unsure]).any():
                taken = f"Positions with a confidence below {UNSURE} are taken as missing."
                data = noted(data, f"{taken} For another threshold, give min_confidence=….")
            clip = replace(clip, frames=np.where(unsure[..., None], np.nan, clip.frames))
        clips.append(clip)
    return replace(data, clips=tuple(clips))


def _upright(data: Dataset, up: str) -> Dataset:
    """A quarter turn from x or z, or a flip from −y, as between an image and a graph."""
    if up == "y":
        return data
    axis, sign, clips = "xyz".index(up[-1]), -1 if "-" in up else 1, []
    for clip in data.clips:
        if axis == clip.frames.shape[-1]:
            raise InputError(f"{data.name}: z cannot point up, because the joints are 2D")
        turned = clip.frames.copy()
        turned[..., axis] = -sign * clip.frames[..., 1]
        turned[..., 1] = sign * clip.frames[..., axis]
        clips.append(replace(clip, frames=turned))
    return replace(data, clips=tuple(clips))


def _third_is_confidence(data: Dataset) -> bool:
    """A z from 0 to 1 is a confidence if it is tiny beside x and y, or jumps while they glide."""
    clips = [clip.frames for clip in data.clips]
    if clips[0].shape[-1] == 2 or data.clips[0].confidence is not None:
        return False
    if not all(0 <= frames[..., 2].min() <= frames[..., 2].max() <= 1 for frames in clips):
        return False
    poses = np.concatenate([frames[:200] for frames in clips[:200]])
    steps = np.concatenate([abs(np.diff(frames[:200], axis=0)) for frames in clips[:200]])
    if not np.ptp(z := poses[..., 2]):
        return False
    jumps = steps.size and steps[..., 2].mean() > 4 * steps[..., :2].mean()
    if jumps or poses[..., :2].std(axis=1).mean() > 10:
        return True
    if np.median(z) > 0.75 and z.max() > 0.97:
        raise InputError(
            f"{data.name}: the third value of each joint is just below 1, as a confidence is. "
            'Say what it is, with third="confidence" or third="z"'
        )
    return False


# Labels and groups


def _tagged(data: Dataset, names: str) -> Dataset:
    """With the label and the group that a pattern like "{label}/{group}_*" finds in each name."""
    pieces = re.split(r"(\{.*?\}|\*)", re.sub(r"\.(csv|tsv|npz|xlsx)(\.gz)?$", "", names))
    fields = sorted(piece for piece in pieces if piece.startswith("{"))
    if fields not in (["{group}"], ["{label}"], ["{group}", "{label}"]):
        raise InputError(f'names="{names}" needs {{group}}, {{label}} or one of each')
    special = {"{label}": "(?P<label>[^/]+?)", "{group}": "(?P<group>[^/]+?)", "*": ".*?"}
    pattern, clips = "".join(special.get(piece) or re.escape(piece) for piece in pieces), []
    for clip in data.clips:
        if not (found := re.fullmatch(pattern, clip.name)):
            raise InputError(f'the clip {clip.name!r} does not fit names="{names}"')
        tags: dict[str, Any] = found.groupdict()
        clips.append(replace(clip, **(tags | {"label": None} if clip.row_labels else tags)))
    if "{group}" in names:
        groups = sorted({str(clip.group) for clip in clips})
        data = noted(data, f"Groups found in the names ({len(groups):,}): {some(groups)}.")
    return replace(data, clips=tuple(clips))


def respellings(texts: Iterable[str | None], what: str) -> tuple[dict[Any, str], list[str]]:
    """For each rarer spelling of a label or a group, the commonest one. And a note, if any."""
    usual: dict[str, str] = {}
    counted = Counter(filter(None, texts)).most_common()
    meant = {text: usual.setdefault(plainly(text), text) for text, _ in counted}
    meant = {text: other for text, other in meant.items() if text != other}
    pairs = [f"{brief(text, 30)!r} as {brief(other, 30)!r}" for text, other in meant.items()]
    return meant, [f"Spellings of one {what} are joined: {some(pairs, 3)}."] if pairs else []


def _with_one_spelling(data: Dataset) -> Dataset:
    """Labels and groups that differ only as `plainly` describes become one."""
    every = (label for clip in data.clips for label in clip.row_labels or [clip.label])
    labels, notes = respellings(every, "label")
    groups, more = respellings((clip.group for clip in data.clips), "group")
    if not (labels or groups):
        return data
    clips = []
    for clip in data.clips:
        label, group = labels.get(clip.label, clip.label), groups.get(clip.group, clip.group)
        rows = clip.row_labels and tuple(labels.get(one, one) for one in clip.row_labels)
        clips.append(replace(clip, label=label, group=group, row_labels=rows))
    return noted(replace(data, clips=tuple(clips)), *notes, *more)


# Joints and bones


def _of_one_or_two(*people: Layout) -> set[tuple[str, ...]]:
    return {one.joints for person in people for one in (person, two_people(person))}


# These layouts have a standard order, so a joint's number is enough to tell which joint it is.
_STANDARD = _of_one_or_two(*NAMED.values())
# What OpenPose's files may hold. They give no names, so the number of joints is all that is known.
_FROM_OPENPOSE = _of_one_or_two(BODY25, BODY25B, COCO18, numbered(25), numbered(18))
ASSUMED = {
    25: "OpenPose's 25 joints were taken to be BODY_25's. If you ran BODY_25B, whose order "
    'differs, give bones="body25b".',
    18: "OpenPose's 18 joints were taken to be those of its COCO model.",
}


def _is_numbered(joints: Sequence[str]) -> bool:
    """Whether the names only count up from 0 or 1, as landmark_0, landmark_1, … do."""
    found = [re.fullmatch(r"(\D*)(\d{1,9})", joint) for joint in joints]
    if len({match and match[1] for match in found}) != 1:
        return False
    numbers = [int(match[2]) for match in found if match]
    return numbers in (list(range(len(joints))), list(range(1, len(joints) + 1)))


def match_joints(dataset: Dataset, layout: Layout) -> Dataset:
    """The same clips on `layout`. Joints are found by name, and any that are lacking are refused.

    Numbered joints are taken in order, if `layout` has as many and is numbered or a standard one.
    So are joints whose names were only assumed, if `layout` is another that OpenPose writes.
    """
    have, want = dataset.layout.joints, layout.joints
    if dataset.layout.assumed and len(have) == len(want) and want in _FROM_OPENPOSE:
        settled = () if layout.assumed else ASSUMED.values()
        notes = tuple(note for note in dataset.notes if note not in settled)
        return replace(dataset, layout=layout, notes=notes)
    if have == want or (
        len(have) == len(want) and _is_numbered(have) and (want in _STANDARD or _is_numbered(want))
    ):
        return dataset if dataset.layout is layout else replace(dataset, layout=layout)
    index = {joint: i for i, joint in enumerate(have)}
    if lacking := [joint for joint in want if joint not in index]:
        raise InputError(
            f"{dataset.name}: {len(lacking)} of the {len(want)} joints needed are missing: "
            f"{some(lacking, 60)}. It has {len(have)}: {some(have)}"
        )
    order = [index.pop(joint) for joint in want]
    dataset = replace(
        dataset, layout=layout, clips=tuple(c.on_joints(order) for c in dataset.clips)
    )
    return noted(dataset, f"Joints ignored: {some(list(index))}.") if index else dataset


def merge(name: str, parts: Sequence[Dataset]) -> Dataset:
    """All the clips, on the joints of the part that has fewest. Each part is named by its path."""
    base = min(parts, key=lambda part: (len(part.layout.joints), not part.layout.bones))
    parts = [match_joints(part, base.layout) for part in parts]
    uses = Counter(clip.name for part in parts for clip in part.clips)
    clips: list[Clip] = []
    for part in parts:
        here, there = (one.clips[0].frames.shape[-1] for one in (part, base))
        if here != there:
            raise InputError(f"{part.name}: the joints are {here}D, but {there}D in {base.name}")
        for clip in part.clips:
            unique = uses[clip.name] == 1
            clips.append(clip if unique else replace(clip, name=f"{part.name}:{clip.name}"))
    merged = replace(base, name=name, clips=tuple(clips), notes=())
    return noted(merged, *(note for part in parts for note in part.notes))


def add_bones(dataset: Dataset, bones: str | Path | None) -> Dataset:
    """The dataset on a named layout, of one person or two, or with the bones in a file."""
    if not bones:
        return dataset
    joints = dataset.layout.joints
    if person := NAMED.get(re.sub("[-_ ]", "", str(bones).lower())):
        n = len(person.joints)
        if _is_numbered(joints) and len(joints) not in (n, 2 * n):
            raise InputError(
                f"{dataset.name}: {len(joints)} numbered joints do not fit {bones}, which has "
                f"{n}, or {2 * n} for two people"
            )
        pair = len(joints) == 2 * n if _is_numbered(joints) else dataset.layout.swapped()
        return match_joints(dataset, two_people(person) if pair else person)
    if not Path(bones).exists():
        raise InputError(f"{bones}: the bones are neither a file nor {', '.join(NAMED)}")

    edges = set()
    for line, names in _listed_bones(Path(bones)):
        if len(names) != 2 or names[0] == names[1]:
            raise InputError(f"{bones}, line {line}: a bone is two different joints: a, b")
        if unknown := [name for name in names if name not in joints]:
            cause = f"no joint is called {unknown[0]!r}; the data has {some(joints, 60)}"
            raise InputError(f"{bones}, line {line}: {cause}")
        i, j = sorted(map(joints.index, names))
        edges.add((i, j))
    if not edges:
        raise InputError(f"{bones}: lists no bones")
    return replace(dataset, layout=Layout(joints, tuple(sorted(edges))))


def _listed_bones(path: Path) -> list[tuple[int, list[str]]]:
    """Each line's number and its names. A # starts a comment, and a header picks two columns."""
    rows: list[tuple[int, list[str]]] = []
    columns, headers = None, (("from", "to"), ("source", "target"), ("parent", "child"))
    for line, text in enumerate(read_bytes(path).decode().split("\n"), 1):
        text = text.partition("#")[0].strip(" ")
        cells = re.split("[,;\t]", text) if re.search("[,;\t]", text) else text.split()
        names = [snake_case(cell) for cell in cells]
        header = next((pair for pair in headers if set(pair) <= set(names)), None)
        if header and columns is None:  # the rows above the header were only titles
            rows, columns = [], [names.index(name) for name in header]
        elif any(names) and not header:
            kept = (name for i, name in enumerate(names) if columns is None or i in columns)
            rows.append((line, [name for name in kept if name]))
    return rows
