"""Can a learned graph be read? The figures of docs/results.md.

python benchmarks/readability.py                    planted links, on synthetic data
python benchmarks/readability.py TRAIN TEST         whether `explain` agrees between seeds
"""

import argparse
from dataclasses import replace
from itertools import combinations

import numpy as np

import minigcn
from minigcn.experiments.controls import CONTROLS
from minigcn.skeletons.layouts import SBU
from minigcn.skeletons.synthetic import make_pairs


def planted(seeds):
    """Each seed draws its own four pairs, 4,000 samples to train on, and 1,000 to test."""
    scores, found = {name: [] for name in ("learned", *CONTROLS)}, 0
    for seed in range(seeds):
        pairs = np.sort(np.random.default_rng(seed).permutation(30)[:8].reshape(4, 2)).tolist()
        X, y = make_pairs(pairs, samples=5000, seed=seed)
        for name, settings in ({"learned": {}} | CONTROLS).items():
            model = minigcn.GCNClassifier(
                recipe="readable", seed=seed, adjacency=SBU.adjacency(), **settings
            ).fit(X[:4000], y[:4000])
            scores[name].append(100 * model.score(X[4000:], y[4000:]))
            if name == "learned":
                (A,) = model.operators_
                largest = np.argsort(-np.triu(A + A.T, 1), axis=None)[:4]
                found += sorted(list(divmod(int(at), 30)) for at in largest) == sorted(pairs)
    for name, values in scores.items():
        print(f"{name:9} {np.mean(values):.1f} ± {np.std(values, ddof=1):.1f}")
    print(f"The four largest links are the planted ones in {found} of {seeds} seeds.")


def agreement(train, test, recipe, seeds):
    """The correlation of class × joint tables, between seeds and with shuffled-label models."""

    def table(data, seed):
        found = minigcn.explain(minigcn.ActionModel(recipe=recipe, seed=seed).fit(data), test)
        return [value for row in found.joints.values() for value in row.values()]

    def shuffled(seed):
        labels = np.random.default_rng(seed).permutation([clip.label for clip in train.clips])
        pairs = zip(train.clips, labels.tolist(), strict=True)
        return replace(train, clips=tuple(replace(clip, label=label) for clip, label in pairs))

    real, control = [table(train, seed) for seed in range(seeds)], table(shuffled(0), 0)
    for name, pairs in (
        ("between seeds", combinations(real, 2)),
        ("with a model trained on shuffled labels", ((one, control) for one in real)),
    ):
        r = [np.corrcoef(a, b)[0, 1] for a, b in pairs]
        print(f"{recipe}, {name}: {np.mean(r):.2f} (from {min(r):.2f} to {max(r):.2f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", metavar="TRAIN TEST")
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--seeds", type=int, help="default: 20 for planted links, and otherwise 3")
    args = parser.parse_args()
    if args.data:
        agreement(*map(minigcn.read_dataset, args.data), args.recipe, args.seeds or 3)
    else:
        planted(args.seeds or 20)


if __name__ == "__main__":
    main()
