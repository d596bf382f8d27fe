"""Recordings in a fixed format: arrays, .npz, SBU, NTU RGB+D and OpenPose. And their limits."""

import json
import os
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np

from minigcn.errors import InputError, some
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import BODY25, COCO18, NTU, SBU, Layout, numbered, two_people
from minigcn.skeletons.missing import is_seen
from minigcn.skeletons.readers.conventions import ASSUMED, Conventions, noted
from minigcn.skeletons.tracking import Track, follow, main_people, side_by_side
from minigcn.tables import as_text, is_hidden, read_bytes, reading, snake_case, tidy

OTHERWISE = (
    "`minigcn connect` and `minigcn forecast` take a table of measurements. minigcn.read_graphs "
    "reads graphs, for a NodeClassifier, a LinkPredictor or a GraphClassifier. For recordings in "
    "any other format, load the arrays yourself and pass them to minigcn.from_arrays"
)

LIMITS = {
    "joints": 2_000,  # MediaPipe Holistic has 543
    "frames": 1_000_000,  # in one clip: nine hours at 30 a second
    "clips": 1_000_000,  # NTU RGB+D 120 has 114,480
    "coordinates": 4_000_000_000,  # 16 GB as float32
}
LARGEST = 1e9  # coordinate: a thousand kilometres in millimetres
_TOO_LARGE = f"is infinite or beyond ±{LARGEST:.0e}; mark a missing value as NaN"


def check_size(where: object, **counts: int) -> None:
    """Refuse any count that is past its limit: `check_size(path, joints=30)`."""
    for what, count in counts.items():
        if count > LIMITS[what]:
            raise InputError(f"{where}: {count:,} {what} is past the limit of {LIMITS[what]:,}")


def _lines(path: Path, file: IO[bytes] | None = None) -> list[tuple[int, str]]:
    """The number and the text of each line that is not blank."""
    lines = enumerate(read_bytes(path, file).decode().split("\n"), 1)
    return [(line, text) for line, text in lines if text.strip()]


def _numbers(fields: list[str], path: Path, line: int) -> list[float]:
    try:
        values = list(map(float, fields))
    except ValueError as error:
        raise InputError(f"{path}, line {line}: {error}") from None
    if max(map(abs, values)) > LARGEST:
        raise InputError(f"{path}, line {line}: a number {_TOO_LARGE}")
    return values


def followed(poses: np.ndarray, unsure: np.ndarray, frames: Any, main: bool = False) -> list[dict]:
    """For each body, its row in each frame. Row r shows somebody's `poses[r]` in `frames[r]`.

    A wild point would mislead `follow`, so the joints that are `unsure` (rows, n) are hidden from
    it. With `main`, the bodies are those of `main_people`, in its order.
    """
    sightings: list[list] = [[] for _ in range(max(frames) + 1)]
    row_of = {}  # `follow` hands back the very arrays that it was given
    for row, pose in enumerate(np.where(unsure[..., None], np.nan, poses)):
        if is_seen(pose).any():
            sightings[frames[row]].append((None, pose))
            row_of[id(pose)] = row
    tracks = main_people(follow(sightings)) if main else follow(sightings)
    return [{t: row_of[id(pose)] for t, pose in track.items()} for track in tracks]


# Arrays, in memory or in a file


def read_arrays(clips: Any, labels: Any, groups: Any, joints: Any, names: Any = None) -> Dataset:
    """A clip's label may be a sequence, with one label for each frame."""
    arrays = [as_frames(frames, f"clips[{i}]") for i, frames in enumerate(clips)]
    if not arrays:
        raise InputError("from_arrays needs at least one clip")
    check_size("clips", clips=len(arrays), coordinates=sum(frames.size for frames in arrays))
    n, d = arrays[0].shape[1:]
    joints = _each(range(n) if joints is None else joints, n, "joints", "joint")
    joints = [snake_case(as_text(joint)) for joint in joints]
    names = _each(names or [f"clips[{i}]" for i in range(len(arrays))], len(arrays), "clips")
    for key, given in (("clips", names), ("joints", joints)):
        if wrong := [name for name, uses in Counter(given).items() if uses > 1 or not name]:
            raise InputError(f"`{key}` has an empty or repeated name, {wrong[0]!r}")
    labels, groups = _each(labels, len(arrays), "labels"), _each(groups, len(arrays), "groups")

    found = []
    for i, (frames, label, group) in enumerate(zip(arrays, labels, groups, strict=True)):
        if frames.shape[1:] != (n, d):
            raise InputError(f"clips[{i}] is {frames.shape}, but clips[0] is (frames, {n}, {d})")
        rows = None
        if np.ndim(label):
            rows = tuple(map(as_text, _each(label, len(frames), f"labels[{i}]", "frame")))
        label = None if rows else as_text(label) or None
        found.append(Clip(names[i], frames, label, as_text(group) or None, row_labels=rows))
    return Dataset("arrays", Layout(tuple(joints)), tuple(found))


def as_frames(values: Any, name: str) -> np.ndarray:
    """A checked float32 copy, of (frames, joints, 2 or 3)."""
    try:
        frames = np.asarray(values)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not an array of (frames, joints, 2 or 3): {error}") from error
    if frames.ndim != 3 or frames.shape[-1] not in (2, 3) or not frames.shape[1]:
        raise InputError(
            f"{name} is {frames.shape}, not (frames, joints, 2 or 3). One clip goes in a list too"
        )
    if frames.dtype.kind not in "fiu":
        raise InputError(f"{name} holds {frames.dtype}, not real numbers")
    check_size(name, frames=len(frames), joints=frames.shape[1], coordinates=frames.size)
    if (wrong := abs(frames) > np.float32(LARGEST)).any():
        raise InputError(f"{name}{np.argwhere(wrong)[0].tolist()} {_TOO_LARGE}")
    return frames.astype(np.float32)


def _each(values: Any, count: int, name: str, what: str = "clip") -> list[Any]:
    if values is None:
        return [None] * count
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != count:
        raise InputError(f"`{name}` needs one entry for each {what}, which makes {count:,}")
    return list(values)


def read_npz(path: Path) -> Dataset:
    """`frames` (clips, frames, joints, 2 or 3), and perhaps the other `known` arrays."""
    known, stem = ("frames", "labels", "groups", "joints", "clips"), tidy(path.stem)
    with path.open("rb") as opened, np.lib.npyio.NpzFile(opened, allow_pickle=False) as file:
        if "format_version" in file:
            raise InputError(f"{path} is a saved model, which minigcn.load_model opens")
        if "frames" not in file:
            has = some(file.files) or "none"
            raise InputError(
                f"{path}: no array is called `frames`; the file has {has}. {OTHERWISE}"
            )
        frames, labels, groups, joints, names = (_load(file, key, path) for key in known)
        ignored = [key for key in file if key not in known]
    if frames.ndim not in (3, 4) or frames.shape[-1] not in (2, 3) or not frames.size:
        raise InputError(f"{path}: `frames` is {frames.shape}, not (clips, frames, joints, 2 or 3)")
    frames = frames.reshape(-1, *frames.shape[-3:])  # three axes are one clip
    check_size(path, clips=(n := len(frames)))
    names = names or ([stem] if n == 1 else [f"{stem}[{i}]" for i in range(n)])
    try:
        data = replace(read_arrays(frames, labels, groups, joints, names), name=stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    note = f"Arrays ignored: {some(ignored)}. Those read are {some(known)}."
    return noted(data, note) if ignored else data


def _load(file: Any, key: str, path: Path) -> Any:
    """`frames` as an array, and any other as a list of texts, or None if it is not there."""
    if key not in file:
        return None
    sizes = (entry.file_size for entry in file.zip.infolist() if entry.filename.startswith(key))
    check_size(path, coordinates=max(sizes) // 8)  # before it is unpacked
    try:
        values = np.asarray(file[key])
        texts = None if key == "frames" else [as_text(value) for value in values.ravel().tolist()]
    except Exception as error:  # NumPy has half a dozen errors for a damaged array
        cause = "is damaged, cut short or too large, or holds text that is not Unicode"
        if "allow_pickle" in str(error):
            cause = "holds pickled objects, which are never loaded; save names with .astype(str)"
            cause += ", and pad clips to one length with NaN"
        raise InputError(f"{path}: `{key}` {cause}") from error
    if texts and values.shape[1:] not in ((), (1,)):
        raise InputError(f"{path}: `{key}` is {values.shape}, not a list of names or numbers")
    return values if texts is None else texts


# SBU Kinect Interaction (Yun et al., CVPR Workshops 2012): <set>/<class>/<take>/skeleton_pos.txt

SBU_CLASSES = {
    "01": "approaching", "02": "departing", "03": "kicking", "04": "pushing",
    "05": "shaking hands", "06": "hugging", "07": "exchanging", "08": "punching",
}  # fmt: skip
# The test sets of the five official folds. They separate pairs of people, not people.
SBU_FOLDS = (
    ("s01s02", "s03s04", "s05s02", "s06s04"),
    ("s02s03", "s02s07", "s03s05", "s05s03"),
    ("s01s03", "s01s07", "s07s01", "s07s03"),
    ("s02s01", "s02s06", "s03s02", "s03s06"),
    ("s04s02", "s04s03", "s04s06", "s06s02", "s06s03"),
)
# Metres from the camera, with y up, are (stored − SBU_MIDDLE) × SBU_METRES. The set's authors give
# (1.28 − 2.56 x, 0.96 − 1.92 y, 1.28 z). Our x points as the files' does.
SBU_MIDDLE, SBU_METRES = np.array([0.5, 0.5, 0]), np.array([2.56, -1.92, 1.28])


def read_sbu(path: Path, parts: Sequence[str] = (), file: IO[bytes] | None = None) -> Dataset:
    """One skeleton_pos.txt, as published. The `parts` of its path give its set and its class."""
    rows: list[list[float]] = []
    for line, text in _lines(path, file):
        if len(fields := text.replace(";", ",").split(",")) != 91:
            raise InputError(
                f"{path}, line {line}: expected 91 cells, found {len(fields)}. As in SBU's own "
                "files, write a frame's number and 90 coordinates, with commas and decimal points"
            )
        row = _numbers(fields, path, line)
        if row[0] % 1 or (rows and row[0] <= rows[-1][0]):
            raise InputError(f"{path}, line {line}: the frames need whole numbers, in rising order")
        rows.append(row)
    if not rows:
        raise InputError(f"{path}: the file is empty")
    check_size(path, frames=len(rows))
    table = np.array(rows)
    stored = table[:, 1:].astype(np.float32).reshape(-1, 30, 3)
    frames = ((stored - SBU_MIDDLE) * SBU_METRES).astype(np.float32)
    clip = Clip(tidy(str(path)), frames, numbers=table[:, 0].astype(np.int64))
    parts = parts or Path(os.path.abspath(path)).parts
    if len(parts) >= 4 and (label := SBU_CLASSES.get(parts[-3].zfill(2))):
        group, number, take = map(tidy, parts[-4:-1])
        clip = replace(clip, name=f"{group}/{number}/{take}", label=label, group=group)
    return Dataset(tidy(path.stem), SBU, (clip,))


def read_sbu_zip(path: Path) -> Dataset | None:
    """Each skeleton_pos.txt in a zip, if any. It holds its set's folder, or is named after it."""
    clips: list[Clip] = []
    with zipfile.ZipFile(path) as archive:
        for member in sorted(set(archive.namelist())):
            parts = PurePosixPath(member.replace("\\", "/")).parts
            if member.lower().endswith("skeleton_pos.txt") and not any(map(is_hidden, parts)):
                with archive.open(member) as file:
                    clips += read_sbu(Path(f"{path}/{member}"), (path.stem, *parts), file).clips
    return Dataset(tidy(path.stem), SBU, tuple(clips)) if clips else None


def with_sbu_folds(dataset: Dataset) -> Dataset:
    """If every clip is from one of SBU's sets, add the name and the folds, and count the clips."""
    fold_of = {group: i for i, fold in enumerate(SBU_FOLDS) for group in fold}
    folds = [fold_of.get(clip.group or "", -1) for clip in dataset.clips]
    if dataset.layout != SBU or -1 in folds:
        return dataset
    sizes, official = tuple(map(folds.count, range(5))), (55, 52, 56, 54, 65)
    if sizes != official and len(folds) > 1:  # whoever reads one clip expects no more
        state = "is incomplete" if len(folds) < sum(official) else "is not the official one"
        dataset = noted(
            dataset,
            f"This copy of SBU {state}: {len(folds)} clips of {sum(official)}, with {sizes} in "
            f"the folds instead of {official}. Results do not compare with published ones.",
        )
    return replace(dataset, name="SBU", official_folds=SBU_FOLDS)


# NTU RGB+D (Shahroudy et al., CVPR 2016)


def read_ntu(path: Path) -> Dataset:
    """A .skeleton file. It always gives two people: the two main bodies, or a lone body twice.

    The first line is the number of frames. A frame is its number of bodies, and each body is a line
    of 10 fields with its id first, its number of joints, and 25 lines of 12 with x y z first.
    """
    rows, line = ((number, text.split()) for number, text in _lines(path)), 0

    def take(width: int, what: str) -> list[str]:
        nonlocal line
        line, fields = next(rows, (line + 1, []))
        if len(fields) != width:
            found = f"{len(fields)} fields" if fields else "the end of the file"
            raise InputError(f"{path}, line {line}: expected {what}, found {found}")
        return fields

    def count(what: str) -> int:
        (text,) = take(1, f"the number of {what}")
        if not (text.isdecimal() and len(text) < 20):
            raise InputError(f"{path}, line {line}: {text[:40]!r} is not a number of {what}")
        return int(text)

    length, seen = count("frames"), []
    check_size(f"{path}, line {line}", frames=length)
    for _ in range(length):
        bodies = {}  # by id, which stays text, as it has too many digits for a float
        for _ in range(count("bodies")):
            if (who := take(10, "a body's 10 fields")[0]) in bodies:
                raise InputError(f"{path}, line {line}: this body is in the frame twice")
            if (joints := count("joints")) != 25:
                raise InputError(f"{path}, line {line}: a body has 25 joints, not {joints}")
            points = [_numbers(take(12, "a joint's 12 fields")[:3], path, line) for _ in range(25)]
            bodies[who] = pose = np.array(points, np.float32)
            pose[~is_seen(pose)] = np.nan
        seen.append([(who, pose) for who, pose in bodies.items() if not np.isnan(pose).all()])
    take(0, f"the end of the file after {length} frames")

    tracks = main_people(follow(seen))
    frames = _side_by_side(tracks, 2, length, 25)
    found = re.search(r"S\d{3}C\d{3}(?P<group>P\d{3})R\d{3}(?P<label>A\d{3})", path.stem.upper())
    clip = Clip(tidy(path.stem), frames, *found.group("label", "group") if found else ())
    notes = ("Where a clip has over two bodies, the two that move and stay longest are kept.",)
    return Dataset(clip.name, NTU, (clip,), notes=notes if len(tracks) > 2 else ())


def _side_by_side(tracks: list[Track], people: int, length: int, joints: int) -> np.ndarray:
    """(length, people × joints, 3): the first one or two tracks. A lone body is both A and B."""
    twice = 2 * (tracks or [{}])
    return side_by_side(twice[:people], length, (joints, 3))


# OpenPose's --write_json: a file for each frame, whose `people` come in no fixed order

# With several cameras, the first writes …_keypoints.json, and the next …_keypoints_1.json.
FRAME_FILE = r"(?i)(?P<video>.*?)[-_. ]?(?P<frame>\d+)(_keypoints(_(?P<camera>\d+))?)?\.json"
PASSING = 0.2  # a second person seen in less than this share of the frames is not kept


def read_openpose(files: Sequence[Path], folder: Path, conventions: Conventions) -> Dataset:
    """A clip for each video and camera. One in <label>/ or <label>/<video>/ has that label."""
    videos: dict[tuple[Path, str, int], dict[int, Path]] = {}
    for path in files:
        video, frame, camera = path.stem, 0, 0
        if found := re.fullmatch(FRAME_FILE, path.name):
            video, frame, camera = found["video"], int(found["frame"]), int(found["camera"] or 0)
        paths = videos.setdefault((path.parent, video, camera), {})
        if (twin := paths.setdefault(frame, path)) != path:
            raise InputError(f"{path}: frame {frame} is also in {twin}; keep one copy")

    tracks = {key: _tracks(paths, conventions.threshold) for key, paths in videos.items()}
    lengths = {key: max(paths) - min(paths) + 1 for key, paths in videos.items()}
    sizes = {len(pose) for found in tracks.values() for track in found for pose in track.values()}
    if not sizes:
        raise InputError(
            f"{files[0]}: this and the other files show no body in `pose_keypoints_2d`. Hand and "
            f"face keypoints are not read. {OTHERWISE}"
        )
    if len(sizes) > 1:
        raise InputError(f"{folder}: the videos differ in their number of joints: {sorted(sizes)}")
    (n,) = sizes
    stays = [len(second) > PASSING * lengths[key] for key in videos for second in tracks[key][1:2]]
    people = conventions.people or (2 if any(stays) else 1)
    check_size(folder, coordinates=sum(lengths.values()) * people * n * 2)
    notes = [ASSUMED[n]] if n in ASSUMED else []
    if cameras := any(camera for *_, camera in videos):
        notes.append("Each camera gives a clip, and the clips of one video form a group.")
    if any(len(found) > people for found in tracks.values()):
        notes.append(f"More people were seen than the {people} kept: those that move and stay.")

    videos_in = Counter(parent for parent, _ in {key[:2] for key in videos})
    clips, title = [], tidy(folder.resolve().name)
    for key, paths in videos.items():
        parent, video, camera = key
        above = [tidy(part) for part in parent.relative_to(folder).parts]
        name = "/".join([*above, tidy(video)]).strip("/") or title
        if len(above) > 1 and videos_in[parent] == 1:  # the video has a folder of its own
            above.pop()
        poses = _side_by_side(tracks[key], people, lengths[key], n)
        numbers = min(paths) + np.arange(lengths[key])
        clip = Clip(name, poses[..., :2], above[-1] if above else None, confidence=poses[..., 2])
        clip = replace(clip, start=min(paths), numbers=numbers)
        clips.append(replace(clip, name=f"{name}_camera{camera}", group=name) if cameras else clip)
    layout = {25: BODY25, 18: COCO18}.get(n, numbered(n))
    layout = replace(two_people(layout) if people == 2 else layout, assumed=n in ASSUMED)
    return Dataset(title, layout, tuple(clips), notes=tuple(notes))


def _tracks(paths: dict[int, Path], threshold: float) -> list[Track]:
    """The main people of one video, whose `paths` are by frame number."""
    first = min(paths)
    check_size(paths[first].parent, frames=max(paths) - first + 1)
    frames, people = [], []
    for number, path in paths.items():
        for person in _people(path):
            frames.append(number - first)
            people.append(person)
            if len(person) != len(people[0]):
                raise InputError(f"{path}: a body has {len(person)} joints, not {len(people[0])}")
    if not people:
        return []
    rows = np.array(people)
    bodies = followed(rows[..., :2], rows[..., 2] < threshold, frames, main=True)
    return [{t: rows[row] for t, row in body.items()} for body in bodies]


def _people(path: Path) -> list[np.ndarray]:
    """Each person's x, y and confidence (joints, 3), with NaN for a joint that was not found."""
    with reading(path):
        content = json.loads(read_bytes(path))
    try:
        lists = [person.get("pose_keypoints_2d") for person in content["people"]]
        people = [np.array(values, dtype=float).reshape(-1, 3) for values in lists if values]
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"{path}: JSON is read only as OpenPose writes it, with `people` who each have "
            f"`pose_keypoints_2d` in threes. {OTHERWISE}"
        ) from error
    for person in people:
        check_size(path, joints=len(person))
        if (abs(person) > LARGEST).any():
            raise InputError(f"{path}: a keypoint {_TOO_LARGE}")
        person[(person[:, 2] == 0) | np.isnan(person).any(axis=1)] = np.nan
    return people
