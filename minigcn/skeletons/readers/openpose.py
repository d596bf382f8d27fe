"""OpenPose's --write_json: a file for each frame, whose `people` come in no fixed order.

A person's `pose_keypoints_2d` is x, y and a confidence for each joint, with 0 for one not found.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from minigcn.errors import InputError
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import BODY25, COCO18, numbered, two_people
from minigcn.skeletons.readers.columns import OTHERWISE
from minigcn.skeletons.readers.conventions import Conventions
from minigcn.skeletons.readers.joints import ASSUMED
from minigcn.skeletons.tracking import follow, main_people, side_by_side
from minigcn.tables.limits import OUT_OF_RANGE, check_size, first_out_of_range
from minigcn.tables.opening import reading
from minigcn.tables.text import tidy

# With several cameras, the first writes …_keypoints.json, and the next …_keypoints_1.json.
FRAME_FILE = re.compile(
    r"(?P<video>.*?)[-_. ]?(?P<frame>\d+)(_keypoints(_(?P<camera>\d+))?)?\.json", re.IGNORECASE
)
PASSING = 0.2  # a second person seen in less than this share of the frames is not kept


def read_openpose(files: Sequence[Path], folder: Path, conventions: Conventions) -> Dataset:
    """A clip for each video and camera. One in <label>/ or <label>/<video>/ has that label."""
    videos: dict[tuple[Path, str, int], dict[int, Path]] = {}
    for path in files:
        video, frame, camera = path.stem, 0, 0
        if found := FRAME_FILE.fullmatch(path.name):
            video, frame, camera = found["video"], int(found["frame"]), int(found["camera"] or 0)
        paths = videos.setdefault((path.parent, video, camera), {})
        if (twin := paths.setdefault(frame, path)) != path:
            raise InputError(f"{path}: frame {frame} is also in {twin}; keep one copy")

    tracks, notes, sizes, coordinates = {}, dict[str, None](), set[int](), 0
    for key, paths in videos.items():
        check_size(key[0], frames=max(paths) - min(paths) + 1)
        frames = []
        for t in range(min(paths), max(paths) + 1):
            people = _people(paths[t]) if t in paths else []
            for person in people:
                notes |= dict.fromkeys(conventions.blank_unsure(person[:, :2], person[:, 2]))
                sizes.add(len(person))
            if len(sizes) > 1:
                raise InputError(f"{paths[t]}: the people so far have {sorted(sizes)} joints")
            frames.append([(None, p[:, :2]) for p in people if np.isfinite(p[:, 0]).any()])
        coordinates += 4 * len(frames) * max(sizes, default=0)
        check_size(folder, coordinates=coordinates)
        tracks[key] = main_people(follow(frames)), len(frames)

    if not any(followed for followed, _ in tracks.values()):
        _refuse_hands(files)
    n = max(sizes, default=len(BODY25.joints))
    person_layout = {25: BODY25, 18: COCO18}.get(n, numbered(n))
    if n in ASSUMED:
        notes[ASSUMED[n]] = None
    if cameras := any(camera for *_, camera in videos):
        notes["Each camera gives a clip, and the clips of one video form a group."] = None
    crowding = Counter(parent for parent, _ in {key[:2] for key in videos})  # videos in each folder
    pair = any(len(t) > PASSING * length for found, length in tracks.values() for t in found[1:2])
    count, clips = conventions.people or 1 + pair, []
    for (parent, video, camera), (followed, length) in tracks.items():
        if len(followed) > count:
            notes[f"More people were seen than the {count} kept: those that move and stay."] = None
        kept = (followed[:count] or [{}]) * 2  # a lone person is both A and B
        above = [tidy(part) for part in parent.relative_to(folder).parts]
        name = "/".join([*above, tidy(video)]).strip("/") or tidy(folder.resolve().name)
        own_folder = len(above) > 1 and crowding[parent] == 1
        label = above[-2] if own_folder else above[-1] if above else None
        start = min(videos[parent, video, camera])
        name, group = (f"{name}_camera{camera}", name) if cameras else (name, None)
        poses, numbers = side_by_side(kept[:count], length, (n, 2)), start + np.arange(length)
        clips.append(Clip(name, poses, label, group, start=start, numbers=numbers))
    layout = two_people(person_layout) if count == 2 else person_layout
    layout = replace(layout, assumed=n in ASSUMED)
    return Dataset(tidy(folder.resolve().name), layout, tuple(clips), notes=tuple(notes))


def _people(path: Path) -> list[np.ndarray]:
    """Each person's (joints, 3), with NaN for the joints that were not found."""
    with reading(path):
        check_size(path, characters=path.stat().st_size)
        content = json.loads(path.read_bytes())
    try:
        lists = [person.get("pose_keypoints_2d") for person in content["people"]]
        if None in lists and not all(map(_other_parts, content["people"])):
            raise KeyError("pose_keypoints_2d")
        people = [np.array(values, dtype=float).reshape(-1, 3) for values in lists if values]
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{path}: JSON is read only as OpenPose writes it, with `people` who each have "
            f"`pose_keypoints_2d` in threes. {OTHERWISE}"
        ) from error
    for person in people:
        check_size(path, joints=len(person))
        if first_out_of_range(person):
            raise InputError(f"{path}: a keypoint {OUT_OF_RANGE}")
        person[(person[:, 2] == 0) | np.isnan(person).any(axis=1)] = np.nan
    return people


def _other_parts(person: dict) -> list[str]:
    """Which of the hands and the face OpenPose found."""
    keys = {"hand_left": "hand", "hand_right": "hand", "face": "face"}
    found = [(part, person.get(f"{key}_keypoints_2d")) for key, part in keys.items()]
    return [part for part, values in found if isinstance(values, list) and any(values)]


def _refuse_hands(files: Sequence[Path]) -> None:
    """No body was found. Say so if the files hold hands or faces instead."""
    for path in files:
        with reading(path):
            people = json.loads(path.read_bytes())["people"]
        if parts := sorted({part for person in people for part in _other_parts(person)}):
            raise InputError(
                f"{path}: has only {' and '.join(parts)} keypoints, and only the body's "
                f"`pose_keypoints_2d` is read. Run OpenPose with the body too. {OTHERWISE}"
            )
