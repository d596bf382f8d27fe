"""Small synthetic recordings in each format, and ways to compare what was read."""

import numpy as np
import pytest

from minigcn.errors import InputError
from minigcn.skeletons.readers import read_dataset

TABLE = """\
clip,label,group,frame,head_x,head_y,left_hand_x,left_hand_y
one,wave,g1,0,1.5,2.5,-3.25,4
one,wave,g1,1,5.5,6.5,7.25,8
two,café,g2,0,9.5,10.5,11.25,1200.125
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def contents(dataset):
    """The joints and the clips, in a form that == compares."""
    clips = [(clip.name, clip.label, clip.group, clip.frames.tolist()) for clip in dataset.clips]
    return dataset.layout, clips


def refusal(*paths, **options):
    """The message with which reading is refused."""
    with pytest.raises(InputError) as caught:
        read_dataset(*paths, **options)
    return str(caught.value)


def pose_table(columns, rows=1):
    """One clip whose cells count up from 1."""
    cells = np.arange(1, rows * len(columns) + 1).reshape(rows, -1)
    return "\n".join(",".join(map(str, row)) for row in [columns, *cells]) + "\n"


def sbu_image(seed=0):
    return np.random.default_rng(seed).uniform(0.25, 3, (3, 30, 3)).round(4)


def sbu_text(seed=0):
    rows = enumerate(sbu_image(seed).reshape(3, 90), 55)
    return "".join(",".join(map(str, [frame, *row])) + "\n" for frame, row in rows)


def ntu_text(frames):
    """`frames` is a list of {body id: x}. Joint j of the body is at (x, j, 3)."""
    lines = [str(len(frames))]
    for bodies in frames:
        lines.append(str(len(bodies)))
        for body, x in bodies.items():
            lines += [f"{body} 0 1 1 1 1 0 0.02 0.05 2", "25"]
            lines += [f"{x} {j} 3 270 190 1030 510 0 0 0 0 2" for j in range(25)]
    return "\n".join(lines) + "\n"
