"""Recordings in a fixed format: arrays, .npz, SBU, NTU RGB+D and OpenPose. And their limits."""

import io
import json
import os
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from minigcn import tables
from minigcn.errors import InputError, some
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import BODY25, COCO18, NTU, SBU, Layout, numbered, two_people
from minigcn.skeletons.missing import is_seen
from minigcn.skeletons.readers.conventions import (
    ASSUMED,
    TAKEN_AS_MISSING,
    Conventions,
    noted,
)
from minigcn.skeletons.tracking import follow, main_people, side_by_side
from minigcn.tables import Table, as_text, read_bytes, reading, snake_case, tidy

OTHERWISE = "For any other format, load the arrays yourself and pass them to minigcn.from_arrays"
GRAPHS = (
    "minigcn.read_graphs reads graphs, for a NodeClassifier, a LinkPredictor or a GraphClassifier"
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


def frame_numbers(table: Table, column: int) -> np.ndarray:
    """(rows,) of int: a table's column that numbers the frames."""
    cells = table.cells[column]
    if cells.dtype.kind == "i":
        return cells.to_numpy()
    numbers = loose_numbers(table, column)
    for row in np.flatnonzero(~(abs(numbers) < 2**61) | (numbers != numbers.round()))[:1]:
        cell = table.text(column)[row][:40]
        raise table.error(row, f"the frame is {cell!r}, which is not a whole number")
    return numbers.astype(np.int64)


def refuse_repeats(table: Table, rows: Iterable[int], keys: Iterable[str], hint: str = "") -> None:
    """Refuse the first of `rows` whose key, such as "frame 7", came before."""
    first: dict[str, int] = {}
    for row, key in zip(rows, keys, strict=True):
        if first.setdefault(key, row) != row:
            raise table.error(row, f"{key} is already on line {table.lines[first[key]]}{hint}")


def loose_numbers(table: Table, column: int) -> np.ndarray:
    """(rows,): a table's column, with NaN for any cell that is not a number."""
    cells = table.cells[column]
    return np.array(list(map(tables.to_number, cells)) if cells.dtype == object else cells, float)


# Arrays, in memory or in a file


def read_arrays(
    clips: Iterable[Any], labels: Any, groups: Any, joints: Any, names: Sequence[str] = ()
) -> Dataset:
    """A clip's label may be a sequence, with one label for each frame."""
    arrays = [as_frames(frames, f"clips[{i}]") for i, frames in enumerate(clips)]
    if not arrays:
        raise InputError("from_arrays needs at least one clip")
    check_size("clips", clips=len(arrays), coordinates=sum(frames.size for frames in arrays))
    n, d = arrays[0].shape[1:]
    joints = _each(range(n) if joints is None else joints, n, "joints", "joint")
    joints = [snake_case(as_text(joint)) for joint in joints]
    names = names or [f"clips[{i}]" for i in range(len(arrays))]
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
    known = ("frames", "labels", "groups", "clips", "joints")
    with path.open("rb") as opened, np.lib.npyio.NpzFile(opened, allow_pickle=False) as file:
        if "format_version" in file:
            raise InputError(f"{path} is a saved model, which minigcn.load_model opens")
        if "frames" not in file:
            way = GRAPHS if {"edges", "edge_index", "adjacency"} & set(file) else OTHERWISE
            has = some(file.files) or "none"
            raise InputError(f"{path}: no array is called `frames`; the file has {has}. {way}")
        ignored = [key for key in file if key not in known]
        arrays = {key: _load(file, key, path) for key in known if key in file}
    frames, stem = arrays.pop("frames"), tidy(path.stem)
    if frames.ndim not in (3, 4) or frames.shape[-1] not in (2, 3) or not frames.size:
        raise InputError(f"{path}: `frames` is {frames.shape}, not (clips, frames, joints, 2 or 3)")
    frames = frames.reshape(-1, *frames.shape[-3:])  # three axes are one clip
    check_size(path, clips=(n := len(frames)), joints=frames.shape[2])
    texts = {"clips": [stem] if n == 1 else [f"{stem}[{i}]" for i in range(n)]}
    for key, values in arrays.items():
        count, where = frames.shape[2] if key == "joints" else n, f"{path}: `{key}`"
        if (values.shape or (1,)) not in (
            (count,),
            (count, 1),
        ) or values.dtype.kind not in "USfiub":
            found = f"{values.shape} of {values.dtype}"
            raise InputError(f"{where} is {found}, but `frames` needs ({count},) names or numbers")
        try:
            texts[key] = [as_text(value) for value in values.ravel().tolist()]
        except (UnicodeError, SystemError) as error:  # NumPy's error for an invalid character
            raise InputError(f"{where} holds text that is not Unicode") from error
    try:
        labels, groups, joints = map(texts.get, ("labels", "groups", "joints"))
        data = replace(read_arrays(frames, labels, groups, joints, texts["clips"]), name=stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    note = f"Arrays ignored: {some(ignored)}. Those read are {some(known)}."
    return noted(data, note) if ignored else data


def _load(file: Any, key: str, path: Path) -> np.ndarray:
    sizes = (entry.file_size for entry in file.zip.infolist() if entry.filename.startswith(key))
    check_size(path, coordinates=max(sizes) // 8)  # before it is unpacked
    try:
        return np.asarray(file[key])
    except (ValueError, SyntaxError, TokenError, TypeError, OverflowError) as error:
        cause = "is damaged or cut short"
        if "allow_pickle" in str(error):
            cause = "holds pickled objects, which are never loaded; save names with .astype(str)"
            cause += ", and pad clips to one length with NaN"
        raise InputError(f"{path}: `{key}` {cause}") from error


# SBU Kinect Interaction (Yun et al., CVPR Workshops 2012): <set>/<class>/<take>/skeleton_pos.txt

SBU_FILE, SBU_COLUMNS = "skeleton_pos.txt", 91  # the frame's number, and x, y, z of 30 joints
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


def read_sbu(path: Path) -> Dataset:
    """One skeleton_pos.txt. The folders above it give its set and its class."""
    return Dataset(tidy(path.stem), SBU, (_sbu_clip(path, Path(os.path.abspath(path)).parts),))


def read_sbu_zip(path: Path) -> Dataset | None:
    """Each skeleton_pos.txt in a zip, if any. It holds its set's folder, or is named after it."""
    clips, coordinates = [], 0
    with zipfile.ZipFile(path) as archive:
        for member in sorted(set(archive.namelist())):
            parts = PurePosixPath(member.replace("\\", "/")).parts
            if parts and parts[-1].lower() == SBU_FILE and not any(map(tables.is_hidden, parts)):
                with archive.open(member) as file:
                    clips.append(_sbu_clip(Path(f"{path}/{member}"), (path.stem, *parts), file))
                coordinates += clips[-1].frames.size
                check_size(path, clips=len(clips), coordinates=coordinates)
    return Dataset(tidy(path.stem), SBU, tuple(clips)) if clips else None


def _sbu_clip(path: Path, parts: tuple[str, ...], file: IO[bytes] | None = None) -> Clip:
    numbers, stored = _sbu_rows(path, read_bytes(path, file))
    check_size(path, frames=len(numbers))
    stored = stored.astype(np.float32).reshape(len(numbers), -1, 3)
    frames = ((stored - SBU_MIDDLE) * SBU_METRES).astype(np.float32)
    if len(parts) < 4 or not (label := SBU_CLASSES.get(parts[-3].zfill(2))):
        return Clip(tidy(str(path)), frames, numbers=numbers)
    group, number, take = map(tidy, parts[-4:-1])
    return Clip(f"{group}/{number}/{take}", frames, label, group, numbers=numbers)


def _sbu_rows(path: Path, text: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The frames' numbers (T,) in rising order, and their coordinates (T, 90)."""
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    # The files as they are published need only NumPy. Importing pandas takes longer than all 282.
    with suppress(ValueError):
        rows = np.loadtxt(io.BytesIO(text), delimiter=",", comments=None, ndmin=2)
        if rows.shape[1] == SBU_COLUMNS and abs(rows).max() <= LARGEST:
            numbers = rows[:, 0].astype(np.int64)
            if (numbers == rows[:, 0]).all() and (numbers[1:] > numbers[:-1]).all():
                return numbers, rows[:, 1:]
    table = tables.read_table(path, False, file=io.BytesIO(text))
    table = table.rows(
        [tables.count_numbers(row) > 0 for row in table.cells.astype(str).to_numpy()]
    )
    if table.cells.shape[1] != SBU_COLUMNS or table.cells.empty:
        raise InputError(f"{path}: no row has a frame number and {SBU_COLUMNS - 1} coordinates")
    numbers = frame_numbers(table, 0)
    refuse_repeats(table, range(len(numbers)), (f"frame {number}" for number in numbers))
    order = np.argsort(numbers)
    return numbers[order], table.numbers(range(1, SBU_COLUMNS), LARGEST)[order]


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
    lines = enumerate(read_bytes(path).decode().split("\n"), 1)
    rows, line = ((number, text.split()) for number, text in lines if text.strip()), 0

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

    def joint() -> list[float]:
        fields = take(12, "a joint's 12 fields")
        try:  # plain numbers need only `float`, which is far quicker than `to_number`
            point: list[Any] = [float(fields[0]), float(fields[1]), float(fields[2])]
        except ValueError:
            point = [tables.to_number(text) for text in fields[:3]]
        for i, value in enumerate(point):
            if value is None or abs(value) > LARGEST:
                fault = f"is {fields[i][:40]!r}, not a number" if value is None else _TOO_LARGE
                raise InputError(f"{path}, line {line}: {'xyz'[i]} {fault}")
        return point

    length, seen = count("frames"), []
    check_size(f"{path}, line {line}", frames=length)
    for _ in range(length):
        bodies = {}  # by id, which stays text, as it has too many digits for a float
        for _ in range(count("bodies")):
            if (who := take(10, "a body's 10 fields")[0]) in bodies:
                raise InputError(f"{path}, line {line}: this body is in the frame twice")
            if (joints := count("joints")) != 25:
                raise InputError(f"{path}, line {line}: a body has 25 joints, not {joints}")
            pose = np.array([joint() for _ in range(25)], np.float32)
            pose[~(shown := is_seen(pose))] = np.nan
            bodies[who] = pose if shown.any() else None
        seen.append([(who, pose) for who, pose in bodies.items() if pose is not None])
    take(0, f"the end of the file after {length} frames")

    tracks = main_people(follow(seen))
    frames = side_by_side(((tracks or [{}]) * 2)[:2], length, (25, 3))
    found = re.search(r"S\d{3}C\d{3}(?P<group>P\d{3})R\d{3}(?P<label>A\d{3})", path.stem.upper())
    clip = Clip(tidy(path.stem), frames, *found.group("label", "group") if found else ())
    notes = ("Where a clip has over two bodies, the two that move and stay longest are kept.",)
    return Dataset(clip.name, NTU, (clip,), notes=notes if len(tracks) > 2 else ())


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

    tracks, notes, sizes, coordinates = {}, [], set[int](), 0
    whole = {}  # each pose with its confidences, by the id of the array that is followed
    for key, paths in videos.items():
        check_size(key[0], frames=max(paths) - min(paths) + 1)
        frames: list[list[Any]] = []
        for t in range(min(paths), max(paths) + 1):
            frames.append([])
            for person in _people(paths[t]) if t in paths else []:
                if len(sizes := sizes | {len(person)}) > 1:
                    raise InputError(f"{paths[t]}: the people so far have {sorted(sizes)} joints")
                unsure = person[:, 2] < conventions.threshold
                notes += [TAKEN_AS_MISSING] * (conventions.min_confidence is None and any(unsure))
                person[unsure] = np.nan  # a wild point would mislead `follow`
                if not np.isnan(pose := person[:, :2]).all():
                    frames[-1].append((None, pose))
                    whole[id(pose)] = person
        coordinates += 4 * len(frames) * max(sizes, default=0)
        check_size(folder, coordinates=coordinates)
        followed = main_people(follow(frames))
        tracks[key] = [{t: whole[id(p)] for t, p in one.items()} for one in followed], len(frames)

    if not any(followed for followed, _ in tracks.values()):
        raise InputError(
            f"{files[0]}: this and the other files show no body in `pose_keypoints_2d`. Hand and "
            f"face keypoints are not read. {OTHERWISE}"
        )
    (n,) = sizes
    notes += [ASSUMED[n]] if n in ASSUMED else []
    if cameras := any(camera for *_, camera in videos):
        notes.append("Each camera gives a clip, and the clips of one video form a group.")
    crowding = Counter(parent for parent, _ in {key[:2] for key in videos})  # videos in each folder
    pair = any(len(t) > PASSING * length for found, length in tracks.values() for t in found[1:2])
    count, clips = conventions.people or 1 + pair, []
    for (parent, video, camera), (followed, length) in tracks.items():
        if len(followed) > count:
            notes.append(f"More people were seen than the {count} kept: those that move and stay.")
        kept = (followed[:count] or [{}]) * 2  # a lone person is both A and B
        above = [tidy(part) for part in parent.relative_to(folder).parts]
        name = "/".join([*above, tidy(video)]).strip("/") or tidy(folder.resolve().name)
        own_folder = len(above) > 1 and crowding[parent] == 1
        label = above[-2] if own_folder else above[-1] if above else None
        name, group = (f"{name}_camera{camera}", name) if cameras else (name, None)
        start, poses = (
            min(videos[parent, video, camera]),
            side_by_side(kept[:count], length, (n, 3)),
        )
        clip = Clip(name, poses[..., :2], label, group, confidence=poses[..., 2])
        clips.append(replace(clip, start=start, numbers=start + np.arange(length)))
    layout = {25: BODY25, 18: COCO18}.get(n, numbered(n))
    layout = replace(two_people(layout) if count == 2 else layout, assumed=n in ASSUMED)
    return noted(Dataset(tidy(folder.resolve().name), layout, tuple(clips)), *notes)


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
