"""Does reading take time in proportion to the data? Run: python benchmarks/reading.py

Reads synthetic tables the size of Florence 3D (4,016 rows of 15 joints) and ten times that.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from minigcn.skeletons.readers import read_dataset

ROWS, JOINTS, FRAMES_A_CLIP = 4016, 15, 19


def write_table(path: Path, rows: int, missing: float, european: bool) -> None:
    """Random millimetres, with a fraction `missing` of the cells empty."""
    rng = np.random.default_rng(0)
    names = [f"joint_{j}_{axis}" for j in range(JOINTS) for axis in "xyz"]
    lines = [",".join(["clip", "label", "group", "frame", *names])]
    for row, values in enumerate(rng.normal(0, 1000, (rows, len(names)))):
        clip, frame = divmod(row, FRAMES_A_CLIP)
        empty = rng.random(len(names)) < missing
        cells = ["" if gap else f"{value:.2f}" for value, gap in zip(values, empty, strict=True)]
        lines.append(f"v{clip},action{clip % 9},actor{clip % 10},{frame}," + ",".join(cells))
    text = "\n".join(lines)
    path.write_text(text.replace(",", ";").replace(".", ",") if european else text, "utf-8")


def seconds(path: Path, repeats: int = 5) -> float:
    """The least processor time that reading took."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        read_dataset(path)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    print(f"| synthetic table | {ROWS:,} rows | {10 * ROWS:,} rows | ratio |")
    print("| --- | --- | --- | --- |")
    cases = [("plain", 0, False), ("decimal commas", 0, True), ("2% of cells empty", 0.02, False)]
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        for name, missing, european in cases:
            write_table(small, ROWS, missing, european)
            write_table(large, 10 * ROWS, missing, european)
            one, ten = seconds(small), seconds(large)
            print(f"| {name} | {one:.3f} s | {ten:.3f} s | {ten / one:.1f} |")


if __name__ == "__main__":
    main()
