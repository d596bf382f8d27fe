"""Check your assignment, stage by stage. Once all of it passes, it trains a model.

python tutorials/assignment/check.py [FILE] [--stage N] [--plot CURVE.png]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import reference
import stages


def finale(defined, plot):
    """Train with the student's code alone, and show the result beside minigcn's."""
    arguments, theirs, their_losses = reference.experiment()
    params, losses = stages.call(defined["train"], *arguments)
    (X, labels), how = reference.clips()[1], (arguments[3], arguments[4][-1])
    yours = np.mean(defined["scores"](params, X, *how).argmax(axis=1) == labels)
    ours = np.mean(reference.scores(theirs, X, *how).argmax(axis=1) == labels)

    print(f"\nYour code trained the paper's model on {len(arguments[1])} synthetic clips.")
    print(f"{'step':>6}{'your loss':>14}{'minigcn':>14}")
    for step in (0, *range(9, len(losses), 10)):
        print(f"{step + 1:6}{losses[step]:14.8f}{their_losses[step]:14.8f}")
    print(f"The two curves differ by at most {abs(np.subtract(losses, their_losses)).max():.0e}.")
    print(
        f"On {len(X)} clips of other people, yours gets {yours:.1%} right and minigcn {ours:.1%}."
    )
    if plot:
        from matplotlib.figure import Figure

        from minigcn import plots

        figure, steps = Figure(figsize=(6, 3.4), layout="constrained"), range(1, len(losses) + 1)
        ax = figure.subplots()
        ax.plot(steps, their_losses, color="0.8", lw=6, label="minigcn")
        ax.plot(steps, losses, color=plots.COLOURS[0], label="your code")
        ax.set(xlabel="step", ylabel="training loss")
        ax.legend(frameon=False)
        print("Wrote", plots.save(figure, plot))


def check(defined, only=None, plot=None):
    """Check the stage numbered `only`, or check all and then train. Returns whether all passed."""
    for number, stage in enumerate(stages.STAGES, start=1):
        if only in (None, number):
            print(f"Stage {number}: {stage}")
            found = stages.verdicts(defined, stage)
            for name, verdict in found.items():
                stages.report(name, *verdict)
            if any(status != "ok" for status, _ in found.values()):
                return False  # later stages build on this one, so their hints would mislead
    if only is None:
        finale(defined, plot)
    return True


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    numbers = range(1, len(stages.STAGES) + 1)
    parser.add_argument("file", nargs="?", default=Path(__file__).with_name("my_gcn.py"))
    parser.add_argument("--stage", type=int, choices=numbers, metavar="N", help="check only this")
    parser.add_argument("--plot", metavar="CURVE.png", help="draw your loss curve on minigcn's")
    options = parser.parse_args(arguments)
    try:
        defined = stages.load(options.file)
    except ValueError as error:
        parser.error(f"cannot load {options.file}: {error}")

    for line in defined["__skipped__"]:
        print(f"Skipped {line}", file=sys.stderr)
    try:
        return 0 if check(defined, options.stage, options.plot) else 1
    except OSError as error:
        parser.error(f"cannot write {options.plot}: {error.strerror}")


if __name__ == "__main__":
    sys.exit(main())
