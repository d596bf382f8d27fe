"""How time and memory grow with clips and with joints: python benchmarks/scale.py

Each size runs in its own process, on one thread: one epoch of `GCNClassifier.fit` on random
features, then prediction. Times are processor times. Memory is the process's peak, its input
included. Linux and macOS only.
"""

import resource
import subprocess
import sys
import time
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

import minigcn
from minigcn.cli.output import markdown
from minigcn.skeletons.clips import Clip, Dataset
from minigcn.skeletons.layouts import NTU

SIZES = ((282, 50), (2_820, 50), (56_000, 50), (282, 300), (2_820, 300))  # clips, joints
CLASSES, FEATURES, FRAMES = 60, 12, 16


def on_features(clips, joints, rng):
    X = rng.standard_normal((clips, joints, FEATURES), dtype=np.float32)
    y = np.arange(clips) % CLASSES
    minigcn.GCNClassifier(epochs=1).fit(X[:64], y[:64])  # so that imports are not timed
    model = minigcn.GCNClassifier(epochs=1)
    return lambda: model.fit(X, y), lambda: model.predict(X)


def on_clips(clips, joints, rng):
    """The whole pipeline, with its views and features, on NTU's skeleton."""
    frames = rng.standard_normal((clips, FRAMES, joints, 3), dtype=np.float32)
    listed = tuple(Clip(str(i), x, str(i % CLASSES)) for i, x in enumerate(frames))
    data, model = Dataset("synthetic", NTU, listed), minigcn.ActionModel(epochs=1)
    return lambda: model.fit(data), lambda: model.predict(data)


def on_frames(clips, joints, rng):
    """The deep network, on features that keep their frames."""
    X = rng.standard_normal((clips, joints, 9, FRAMES), dtype=np.float32)
    y = np.arange(clips) % CLASSES
    model = minigcn.GCNClassifier(recipe="deep", epochs=1).fit(X[:64], y[:64])
    return lambda: model.fit(X, y), lambda: model.predict(X)


def measure(kind, clips, joints):
    warnings.simplefilter("ignore", minigcn.DataWarning)  # random data has nothing to learn
    setup = {"features": on_features, "clips": on_clips, "frames": on_frames}[kind]
    for work in setup(clips, joints, np.random.default_rng(0)):
        start = time.process_time()
        with threadpool_limits(1):
            work()
        print(f"{time.process_time() - start:.3g}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(round(peak / (2**20 if sys.platform == "darwin" else 2**10)))


def main():
    if len(sys.argv) == 4:
        return measure(sys.argv[1], *map(int, sys.argv[2:]))
    rows = [("input", "clips", "joints", "one epoch (s)", "predict (s)", "peak (MB)")]
    cases = [("features", *size) for size in SIZES] + [("clips", *size) for size in SIZES[:3]]
    cases += [("frames", 431, 20), ("frames", 4_310, 20)]
    for case in cases:
        command = [sys.executable, __file__, *map(str, case)]
        rows.append((*case, *subprocess.check_output(command, text=True).split()))
    print(markdown(rows))


if __name__ == "__main__":
    main()
