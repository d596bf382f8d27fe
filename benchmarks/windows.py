"""How well do recipes label long recordings? This chose the `window` recipe.

python benchmarks/windows.py --data FOLDER [--test] [--seeds 3] [RECIPE[,NAME=VALUE...] ...]

FOLDER holds the sets that docs/development.md describes. SFINGE3D has real recordings of a hand,
and those of whole bodies are spliced from real clips. Without --test, only training recordings are
used, and a quarter of them, or of their performers, is held out.
"""

import argparse
import os
import time
import warnings
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
from spliced import splice

import minigcn
from minigcn.cli.options import setting

# Each set's window is about as long as its usual action. The flag says whether people rest.
SPLICED = {"utd_mhad": (64, True), "nwucla": (32, True), "florence3d": (20, False)}
SETS = ("sfinge3d", *SPLICED)


def held_out(data, every):
    """The recordings of all but every few groups, and those of the others."""
    groups = sorted({clip.group or clip.name for clip in data.clips})[every - 1 :: every]
    return [
        replace(data, clips=tuple(c for c in data.clips if ((c.group or c.name) in groups) == out))
        for out in (False, True)
    ]


def recordings(folder, name, test):
    """Recordings to train on, others to score on, and the window."""
    if name == "sfinge3d":
        window, paths = 48, (folder / name / f"{part}.csv" for part in ("train", "test"))
        parts = [minigcn.read_dataset(path, row_labels=True) for path in paths]
    elif name == "florence3d":
        window, rest = SPLICED[name]
        parts = held_out(splice(minigcn.read_dataset(folder / f"{name}.csv"), rest), 3)
    else:
        window, rest = SPLICED[name]
        paths = (folder / name / f"{part}.npz" for part in ("train", "test"))
        first, second = map(minigcn.read_dataset, paths)
        parts = splice(first, rest), splice(second, rest, classes=first.classes)
    return *(parts if test else held_out(parts[0], 4)), window


def scores(truth, said):
    """Frames right, their mean over classes, and spans found for each true one."""
    spans = [sum(len(list(groupby(one))) for one in labels) for labels in (said, truth)]
    truth, said = np.concatenate(truth), np.concatenate(said)
    recalls = [np.mean(said[truth == label] == label) for label in np.unique(truth)]
    return 100 * np.mean(said == truth), 100 * np.mean(recalls), spans[0] / spans[1]


def one_run(train, test, window, candidate, seed):
    recipe, *changes = candidate.split(",")
    settings = {"window": window} | dict(map(setting, changes))
    began = time.process_time()
    model = minigcn.ActionModel(recipe=recipe, seed=seed, **settings).fit(train)
    seconds, found = time.process_time() - began, model.timelines(test)
    return *scores([x.clip.frame_labels for x in found], [x.labels for x in found]), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("candidates", nargs="*", default=["window", "default"])
    parser.add_argument("--data", type=Path, default=os.environ.get("MINIGCN_DATA"))
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--test", action="store_true", help="score on the test recordings")
    args = parser.parse_args()
    if not args.data:
        parser.error("give --data FOLDER, or set MINIGCN_DATA")
    warnings.simplefilter("ignore", minigcn.DataWarning)
    print("| set | recipe | frames % | over classes % | spans for each true one | training (s) |")
    print("| --- " * 6 + "|")
    for name in args.sets:
        task = recordings(args.data, name, args.test)
        for candidate in args.candidates:
            runs = np.array([one_run(*task, candidate, seed) for seed in range(args.seeds)])
            frames, classes, spans, seconds = zip(runs.mean(0), runs.std(0), strict=True)
            cells = ["{:.1f} ± {:.1f}".format(*x) for x in (frames, classes)]
            cells += [f"{spans[0]:.2f}", f"{seconds[0]:.0f}"]
            print(f"| {name} | {candidate} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
