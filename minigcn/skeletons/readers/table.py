"""CSV with named columns and one row a frame: a table of many clips, or a file for each."""

from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from minigcn.errors import InputError
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import Layout
from minigcn.skeletons.readers.columns import count_coordinates, find_columns
from minigcn.skeletons.readers.limits import check_size
from minigcn.skeletons.readers.numbers import Coordinates, count_numbers, frame_number
from minigcn.skeletons.readers.text import Rows, check_width, read_rows, some, tidy

_HINT = "; rows of different clips need different names in a `clip` column"


@dataclass
class _Track:
    """The rows of one clip, which may lie anywhere in the table."""

    line: int  # of the first
    tags: dict[str, str]  # label and group
    rows: dict[int, int] = field(default_factory=dict)  # by frame number


def read_table(path: Path) -> Dataset:
    """Without a `clip` column, the file is one clip and is named after the file."""
    with path.open("rb") as file:
        delimiter, rows = read_rows(file, path, count_coordinates, enough=2)
        line, header = _find_header(rows, path)
        columns = find_columns(header, f"{path}, line {line}")
        width = max(i for i, cell in enumerate(header, 1) if cell.strip())
        values = Coordinates(path, [header[i].strip() for i in columns.coordinates], delimiter)
        tracks: dict[str, _Track] = {}
        for line, cells in rows:
            if cells == header:  # tables joined end to end
                continue
            where = f"{path}, line {line}"
            check_width(cells, width, where)
            tags = {key: tidy(cells[i]) for key, i in columns.fields.items()}
            name = tags.pop("clip", tidy(path.stem))
            if not name:
                raise InputError(f"{where}: the clip's name is empty; give it in every row")
            frame = frame_number(tags.pop("frame"), where) if "frame" in tags else line
            track = tracks.setdefault(name, _Track(line, tags))
            for key, tag in tags.items():
                if tag != track.tags[key]:
                    raise InputError(
                        f"{where}: clip {name} has {key} {tag!r} here, but "
                        f"{track.tags[key]!r} on line {track.line}{_HINT}"
                    )
            if frame in track.rows:
                raise InputError(
                    f"{where}: frame {frame} of clip {name} is already on line "
                    f"{values.lines[track.rows[frame]]}{_HINT}"
                )
            check_size(where, clips=len(tracks), frames=len(track.rows) + 1)
            track.rows[frame] = len(values.lines)
            values.append(line, [cells[i] for i in columns.coordinates])

    n = len(columns.joints)
    poses = values.finish().reshape(-1, n, len(columns.coordinates) // n)
    clips = [] if tracks else [Clip(tidy(path.stem), poses)]  # with no rows, it is left out by name
    for name, track in tracks.items():
        frames = poses[[track.rows[frame] for frame in sorted(track.rows)]]
        label, group = (track.tags.get(key) or None for key in ("label", "group"))
        clips.append(Clip(name, frames, label, group))
    notes = (f"Columns ignored: {some(columns.ignored)}.",) if columns.ignored else ()
    return Dataset(tidy(path.stem), Layout(columns.joints), tuple(clips), notes=notes)


def _find_header(rows: Rows, path: Path) -> tuple[int, list[str]]:
    """The first row that names coordinates. Titles may come before it, but data may not."""
    line, cells = 0, [""]
    for line, cells in islice(rows, 20):
        if count_coordinates(cells) >= 2:
            return line, cells
        if count_numbers(cells) >= 4:
            break
    if line == 0:
        raise InputError(f"{path}: the file is empty")
    raise InputError(
        f"{path}, line {line}: no header so far names coordinates, such as nose_x, nose_y or "
        "x1, y1, separated by commas, semicolons or tabs"
    )
