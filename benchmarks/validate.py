"""Score settings on validation clips, so that no test set has a say in choosing them.

    python benchmarks/validate.py SBU "" filters=32 "chunks=6,operator_rate=0.03"
    python benchmarks/validate.py UTD/train.npz "" velocity=0 --recipe deep --folds 2

Each argument after DATA changes the recipe; "" is the recipe as it is. On SBU, fold 5 is set aside,
and each of folds 1 to 4 validates a model trained on the other three. On any other set, all folds
are used, so give it the training side only. The loss tells settings apart better than accuracy
does on so few clips.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import minigcn
from minigcn.cli.options import setting
from minigcn.experiments.folds import fold_numbers
from minigcn.experiments.statistics import summarise
from minigcn.experiments.sweep import Run, sweep
from minigcn.models.recipes import make_recipe


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("changes", nargs="+")
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--bones")
    parser.add_argument("--folds", type=int, help="deal the groups into this many folds")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, help="keep the runs here, and resume from them")
    args = parser.parse_args()

    data = minigcn.read_dataset(args.data, bones=args.bones)
    if data.name == "SBU":
        data = replace(minigcn.split(data, 5)[0], official_folds=data.official_folds[:4])
    if args.folds:
        groups = sorted({clip.group for clip in data.clips})
        dealt = tuple(tuple(groups[first :: args.folds]) for first in range(args.folds))
        data = replace(data, official_folds=dealt)
    for change in args.changes:
        recipe = make_recipe(args.recipe, **dict(map(setting, filter(None, change.split(",")))))
        runs = [Run(recipe, f, seed) for seed in range(args.seeds) for f in fold_numbers(data)]
        try:
            results = sweep(data, runs, args.jobs, args.out)
        except minigcn.InputError as error:
            print(f"{change:50} {error}", flush=True)
            continue
        right = [
            p[t] for r in results.values() for p, t in zip(r.probabilities, r.truth, strict=True)
        ]
        loss, s = -np.log(np.maximum(right, 1e-12)).mean(), summarise(results, data.classes)
        print(
            f"{change:50} {s['accuracy']:.1%} ± {100 * s['std']:.1f}  loss {loss:.3f}", flush=True
        )


if __name__ == "__main__":
    main()
