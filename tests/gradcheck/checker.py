"""How often is the checker's verdict wrong? Correct layers, and the same with one bug each.

    python tests/gradcheck/checker.py [--pairs 1000] [--first-seed 0] [--corpus layers] [--json]

A pair is one correct case and one with a bug. The bug is one of its kind's own, or a slip in the
finished gradient. A bug that changes nothing at the drawn x is drawn again, since the layer is then
right at x. That is decided by comparing the two backward passes, and not by the checker.
"""

import argparse
import json
import sys
import time
from collections import Counter
from itertools import count

import numpy as np
from checker_corpus.composite import COMPOSITE
from checker_corpus.constraints import CONSTRAINTS
from checker_corpus.layers import LAYERS
from checker_corpus.parts import Draw
from checker_corpus.piecewise import PIECEWISE

from minigcn import check_gradients
from minigcn.gradcheck.probe import leaves, mapped
from minigcn.testing import check_constraint

CORPORA = {"layers": LAYERS | PIECEWISE | COMPOSITE, "constraints": CONSTRAINTS}
SLIPS = {"sign": -1.0, "half": 0.5, "1% everywhere": 1.01, "0.1% in one entry": 1.001}
VISIBLE = 1e-4  # a bug counts if it changes a gradient by this share of its largest entry


class Slipped:
    """A layer with one gradient multiplied by a factor, all over or in its largest entry."""

    def __init__(self, layer, slip, which):
        self.layer, self.slip, self.which, self.params = layer, slip, which, layer.params

    def forward(self, x):
        return self.layer.forward(x)

    def backward(self, dy, cache):
        both = self.layer.backward(dy, cache)
        names = [name for name, g in leaves(both, "").items() if g is not None]

        def slipped(name, g):
            if name != names[self.which % len(names)]:
                return g
            where = abs(g) == abs(g).max() if "one entry" in self.slip else True
            return np.where(where, SLIPS[self.slip] * g, g)

        return mapped(both, "", slipped)


def gradients(layer, x, factor=1.0):
    """Every array that backward returns at x, in float64, for a fixed random dy times a factor."""
    rng = np.random.default_rng(0)
    x = mapped(x, "", lambda _, a: a.astype(float) if a.dtype.kind == "f" else a)
    y, cache = layer.forward(x)
    dy = mapped(y, "", lambda _, a: factor * rng.normal(size=np.shape(a)))
    return [g / factor for g in leaves(layer.backward(dy, cache), "").values() if g is not None]


def differ(right, wrong, x):
    """Whether a bug changes any gradient. Halving one that is only rounding error is no change."""
    again = [gradients(right, x, factor) for factor in (1.1, 1.3, 1.7)]
    return any(
        np.max(abs(a - b)) > max(VISIBLE * np.max(abs(a)), 10 * np.max(abs(a - np.array(same))))
        for a, b, *same in zip(gradients(right, x), gradients(wrong, x), *again, strict=True)
    )


def layer_pair(make, bugs, seed):
    """A correct layer, the same with a bug, their input, and the bug's name."""
    for attempt in count():
        rng = np.random.default_rng([seed, attempt, 1])
        (right, x), bug = make(Draw([seed, attempt]), None), str(rng.choice(bugs))
        wrong = make(Draw([seed, attempt]), bug)[0]
        if rng.random() < 0.4:
            wrong = Slipped(right, bug := str(rng.choice(list(SLIPS))), rng.integers(60))
        if differ(right, wrong, x):
            # The correct case is always the first draw, so that none is passed over.
            return make(Draw([seed, 0]), None), (wrong, x), bug


def layer_verdict(layer, x):
    report = check_gradients(layer, x)
    return "passed" if report.ok else "failed" if report.failed else "cannot tell", str(report)


def constraint_verdict(constraint, seed):
    try:
        check_constraint(constraint, shapes=[(2, 3)], seed=seed)
    except AssertionError as error:
        return "cannot tell" if "could be compared" in str(error) else "failed", str(error)
    return "passed", ""


def run(corpus, seeds):
    """The verdicts counted, and a record of each case whose verdict was not the right one."""
    counts, others, kinds = {"correct": Counter(), "buggy": Counter()}, [], CORPORA[corpus]
    for seed in seeds:
        name = list(kinds)[seed % len(kinds)]
        make, bugs = kinds[name]
        if corpus == "constraints":
            bug = str(np.random.default_rng(seed).choice(bugs))
            found = [constraint_verdict(make(Draw(seed), b), seed) for b in (None, bug)]
        else:
            *cases, bug = layer_pair(make, bugs, seed)
            found = [layer_verdict(*case) for case in cases]
        for truth, due, (verdict, report) in zip(counts, ("passed", "failed"), found, strict=True):
            counts[truth][verdict] += 1
            if verdict != due:
                case = {"seed": seed, "kind": name, "bug": bug if truth == "buggy" else None}
                others.append(case | {"verdict": verdict, "report": report})
    return counts, others


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--corpus", choices=CORPORA, default="layers")
    parser.add_argument("--pairs", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--json", action="store_true")
    args, start = parser.parse_args(), time.process_time()
    counts, others = run(args.corpus, range(args.first_seed, args.first_seed + args.pairs))
    result = {
        "pairs": args.pairs,
        "false_alarms": counts["correct"]["failed"],
        "misses": counts["buggy"]["passed"],
        "cannot_tell_correct": counts["correct"]["cannot tell"],
        "cannot_tell_buggy": counts["buggy"]["cannot tell"],
        "processor_seconds": round(time.process_time() - start, 1),
    }
    if args.json:
        json.dump(result | {"cases": others}, sys.stdout)
        return
    for case in others:
        print(f"seed {case['seed']}, {case['kind']}, {case['bug'] or 'correct'}: {case['verdict']}")
    for name, value in result.items():
        print(f"{name.replace('_', ' '):22}{value}")


if __name__ == "__main__":
    main()
