"""How a warning names the clips that it is about."""

from collections.abc import Iterable
from itertools import compress

from minigcn.errors import some
from minigcn.skeletons.clips import Dataset


def named(data: Dataset, which: Iterable[object]) -> str:
    """Count the clips for which `which` is true, and name the first few."""
    names = [clip.name for clip in compress(data.clips, which)]
    return f"{len(names):,} of {len(data.clips):,} clips ({some(names, 5)})"
