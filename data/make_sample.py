"""Write the synthetic sample in SBU's layout: python data/make_sample.py"""

from pathlib import Path

import numpy as np

from minigcn.skeletons.readers.formats import SBU_METRES, SBU_MIDDLE
from minigcn.skeletons.synthetic import make_interactions


def write_sample(folder: Path) -> None:
    """Three pairs, one take of each class. The seed differs from the built-in set's."""
    for clip in make_interactions(seed=1, pairs=3, takes=1).clips:
        coordinates = (clip.frames / SBU_METRES + SBU_MIDDLE).reshape(len(clip.frames), -1)
        rows = np.column_stack([np.arange(len(coordinates)) + 1, coordinates])
        path = folder / clip.name / "skeleton_pos.txt"  # a clip is named <set>/<class>/<take>
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, rows.round(3) + 0.0, fmt="%g", delimiter=",")  # adding 0 turns -0 into 0


if __name__ == "__main__":
    write_sample(Path(__file__).with_name("sample"))
