"""The comparison of methods in docs/results.md: every fold, the default recipe, paired seeds.

python benchmarks/compare.py DATA --jobs 2 --out runs/methods
"""

import argparse
from pathlib import Path

import minigcn
from minigcn.cli.output import markdown
from minigcn.experiments.folds import fold_numbers
from minigcn.experiments.statistics import correct_by_seed, paired_difference, summarise
from minigcn.experiments.sweep import Run, sweep
from minigcn.models.recipes import make_recipe

METHODS = {
    "learned, `orth+stc`": {},
    "learned, `none`": {"constraint": "none"},
    "learned, `orth+stc`, I − Aₖ": {"differential": True},
    "`orth+stc`, Â frozen at its random start": {"operator_rate": 0},
    "LPM, `orth+stc`": {"operator": "lpm"},
    "HPM, `orth+stc`": {"operator": "hpm"},
    "HPM, `none`": {"operator": "hpm", "constraint": "none"},
    "GCNConv": {"operator": "gcn"},
    "SGC, two hops": {"operator": "sgc", "K": 2},
    "ChebyNet, K = 4": {"operator": "cheb"},
    "ARMA, two stacks": {"operator": "arma", "K": 2},
    "identity (no graph)": {"operator": "identity"},
    "linear": {"operator": "linear"},
    "MLP": {"operator": "mlp"},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", type=Path, help="keep the runs here, and resume from them")
    args = parser.parse_args()

    data = minigcn.read_dataset(args.data)
    rows = [("method", "accuracy", "class-averaged", "parameters", "first row − this", "verdict")]
    first = None
    for name, settings in METHODS.items():
        recipe = make_recipe(**settings)
        runs = [Run(recipe, f, seed) for seed in range(args.seeds) for f in fold_numbers(data)]
        results = sweep(data, runs, args.jobs, args.out, progress=True)
        s, correct = summarise(results, data.classes), correct_by_seed(results)
        if first is None:
            first, against = correct, ("", "")
        else:
            difference = paired_difference(first, correct)
            against = difference, difference.verdict
        accuracy = f"{100 * s['accuracy']:.1f} ± {100 * s['std']:.1f}"
        by_class = f"{100 * s['class_averaged_accuracy']:.1f}"
        rows.append((name, accuracy, by_class, f"{s['parameters']:,}", *against))
    print(markdown(rows))


if __name__ == "__main__":
    main()
