"""How fast are features made and long recordings segmented, and in how much memory?

python benchmarks/segment.py [--beside FOLDER]

FOLDER is another checkout of minigcn, which is then measured too. The data are synthetic: one hand
of 21 joints at 30 frames a second. Speed does not depend on what a model has learned, so each
trains for one epoch. Times are of the processor, on one thread.
"""

import argparse
import os
import subprocess
import sys
import time
import timeit
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_limits
from timing import cpu

import minigcn
from minigcn.models.recipes import RECIPES

RATE, WINDOW, JOINTS, CLASSES, CLIPS = 30, 48, 21, 14, 1000
HEADER = (
    *("checkout", "recipe", f"features of {CLIPS} clips (ms)", "× real time"),
    *("fed frame by frame", "MB for 20 s", "for 100 s"),
)


def recording(seconds):
    """A hand that sways and trembles, with another label every second."""
    rng, t = np.random.default_rng(0), np.arange(seconds * RATE)
    hand = np.random.default_rng(1).normal(size=(JOINTS, 3))
    frames = hand + np.sin(t / 10)[:, None, None] + rng.normal(0, 0.05, (len(t), JOINTS, 3))
    return minigcn.from_arrays([frames], [t // RATE % CLASSES])


def timed(work, repeats=5):
    """The seconds that each of several calls takes."""
    return np.array(timeit.repeat(work, timer=time.process_time, repeat=repeats, number=1))


def spread(values):
    return f"{np.median(values):.0f} ({min(values):.0f} to {max(values):.0f})"


def peak_megabytes(model, seconds):
    data = recording(seconds)
    tracemalloc.start()
    model.segment(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.1f}"


def measure(recipe):
    model = minigcn.ActionModel(recipe=recipe, window=WINDOW, epochs=1).fit(recording(CLASSES))
    minute, live = recording(60), minigcn.Segmenter(model)
    frames = minute.clips[0].frames
    clips = minigcn.from_arrays([frames[t : t + 20 + t % 40] for t in range(CLIPS)])
    return (
        spread(1000 * timed(lambda: model.describe(clips))),
        spread(60 / timed(lambda: model.segment(minute))),
        spread(5 / timed(lambda: [live.feed(pose) for pose in frames[: 5 * RATE]])),
        peak_megabytes(model, 20),
        peak_megabytes(model, 100),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--beside", metavar="FOLDER", help="another checkout to measure")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.beside and not os.path.isdir(os.path.join(args.beside, "minigcn")):
        parser.error(f"{args.beside} holds no minigcn/")
    if not args.child:
        print(f"{cpu()}\n\n| {' | '.join(HEADER)} |\n{'| --- ' * len(HEADER)}|")
    with threadpool_limits(1):
        for recipe in filter(RECIPES.get, ("window", "default", "deep")):
            cells = "other" if args.child else "this", recipe, *measure(recipe)
            print(f"| {' | '.join(cells)} |", flush=True)
    if args.beside:
        env = os.environ | {"PYTHONPATH": args.beside}
        subprocess.run([sys.executable, __file__, "--child"], env=env, check=True)


if __name__ == "__main__":
    main()
