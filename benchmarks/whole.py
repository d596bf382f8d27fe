"""From starting the process to the test accuracy, in minigcn, PyTorch and JAX.

python benchmarks/whole.py [--data FOLDER] [--rounds 3] [--json]

FOLDER holds sbu/ and utd_mhad/, as docs/development.md describes. Without it, the synthetic set
stands in for SBU, and the deep model is not run. Linux and macOS only.

Every run is `minigcn train` in a new process, on one core. For a peer, the training loop is
replaced by that in whole_peers.py. So a peer has the same reader, features, first weights and
batches, and it compiles nothing in order to predict. Its losses must match minigcn's.
"""

import argparse
import ast
import compileall
import contextlib
import importlib
import io
import json
import os
import resource
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

LIBRARIES = {"minigcn": "minigcn", "torch": "PyTorch", "jax": "JAX"}
COLUMNS = ("total", "import", "compile", "training", "other")


def one_run(library, arguments):
    """This is the new process. It prints its times, accuracy and memory."""
    started = float(os.environ["STARTED"])
    import numpy as np
    from minigcn.training.modes import Modes

    import minigcn.cli
    from minigcn.training.descent import SETTINGS, Descent

    if library != "minigcn":
        import whole_peers

        # PyTorch loads its compiler when the first optimiser is made, which counts as importing.
        importlib.import_module({"torch": "torch._dynamo", "jax": "jax.numpy"}[library])
    found, our_fit = {"import": time.time() - started, "compile": 0.0}, minigcn.training.fit

    def their_fit(network, batches, loss, *, seed, **settings):
        given = {name: settings[name] for name in ("epochs", *SETTINGS)}
        descent, rng = Descent(network, **given), np.random.default_rng(seed)

        def epochs():
            for epoch in range(descent.epochs):
                descent.begin_epoch()
                yield batches(epoch, rng)
                descent.end_epoch(0.0)

        train = whole_peers.pytorch if library == "torch" else whole_peers.jitted_jax
        decay = {name: given["weight_decay"] * name.endswith(".W") for name in network.params}
        trained, losses, found["compile"] = train(network.params, descent, epochs(), decay)
        for name, p in network.params.items():
            p[...] = trained[name]
        Modes(network, batches, rng).settle()
        return {"loss": np.mean(losses, axis=1).tolist(), "gamma": [descent.gamma]}

    def timed_fit(*args, **settings):
        began = time.time()
        history = (our_fit if library == "minigcn" else their_fit)(*args, **settings)
        found["training"] = time.time() - began - found["compile"]
        found["first_loss"], found["last_loss"] = history["loss"][0], history["loss"][-1]
        return history

    minigcn.training.fit = timed_fit
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert minigcn.cli.main(["train", *arguments, "--json"]) == 0
    found["total"] = time.time() - started
    found["other"] = found["total"] - found["import"] - found["compile"] - found["training"]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    found["peak_mb"] = peak / 1e6 * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps(found | {"accuracy": json.loads(printed.getvalue())["accuracy"]}))


def in_new_process(library, arguments):
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
    env = os.environ | dict.fromkeys(names, "1") | {"JAX_PLATFORMS": "cpu"}
    pin = None
    if hasattr(os, "sched_setaffinity"):  # JAX sizes its thread pool by the cores that it may use
        pin = partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))])
    command = [sys.executable, __file__, "--child", library, *map(str, arguments)]
    env["STARTED"] = repr(time.time())
    done = subprocess.run(command, env=env, preexec_fn=pin, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def measure(task, arguments, rounds):
    """The libraries take turns. Round r uses seed r. Times are those of the median run."""
    runs = {library: [] for library in LIBRARIES}
    for seed in range(rounds):
        for library, done in runs.items():
            print(f"{task}: {LIBRARIES[library]}, seed {seed}", file=sys.stderr)
            done.append(in_new_process(library, [*arguments, "--seed", seed]))
            for loss, tolerance in (("first_loss", 0.03), ("last_loss", 0.15)):
                error = abs(done[-1][loss] / runs["minigcn"][-1][loss] - 1)
                assert error < tolerance, f"{library}'s {loss} differs by {error:.1%}"
    row = {"task": task}
    for library, done in runs.items():
        ranked = sorted(done, key=lambda run: run["total"])
        row[library] = ranked[len(ranked) // 2] | {
            "range": [ranked[0]["total"], ranked[-1]["total"]],
            "accuracy": sum(run["accuracy"] for run in done) / rounds,
        }
        if library != "minigcn":
            row[f"speedup_{library}"] = row[library]["total"] / row["minigcn"]["total"]
    return row


def install_megabytes(library):
    """The files of a package, and of all the packages that it needs."""
    from importlib.metadata import distribution

    from packaging.requirements import Requirement

    waiting, seen, files = [library], set(), set()
    if library == "minigcn":  # this checkout, which need not be installed
        root = Path(__file__).parents[1]
        setup = ast.walk(ast.parse((root / "setup.py").read_text("utf-8")))
        (listed,) = (x.value for x in setup if getattr(x, "arg", "") == "install_requires")
        waiting = [Requirement(needed).name for needed in ast.literal_eval(listed)]
        files = set((root / "minigcn").rglob("*"))
    while waiting:
        if (package := distribution(waiting.pop())).name not in seen:
            seen.add(package.name)
            files |= {Path(file.locate()) for file in package.files or ()}
            for needed in map(Requirement, package.requires or ()):
                if not needed.marker or needed.marker.evaluate({"extra": ""}):
                    waiting.append(needed.name)
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6


def table(report):
    from minigcn.cli.output import markdown

    lines = [("task", "library", *COLUMNS, "range", "×", "accuracy", "peak MB", "install MB")]
    for row in report["rows"]:
        for library, name in LIBRARIES.items():
            run, ratio = row[library], row.get(f"speedup_{library}", 1)
            seconds = [*(f"{run[x]:.2f}" for x in COLUMNS), "{:.2f}–{:.2f}".format(*run["range"])]
            sizes = [f"{x:.0f}" for x in (run["peak_mb"], report["install_mb"][library])]
            cells = *seconds, f"{ratio:.2f}", f"{run['accuracy']:.1%}", *sizes
            lines.append((row["task"], name, *cells))
    title = "Seconds; × is how much sooner minigcn has the answer."
    return f"{title}\n{report['cpu']}; BLAS: {report['blas']}\n{markdown(lines)}"


def main():
    if sys.argv[1:2] == ["--child"]:
        return one_run(sys.argv[2], sys.argv[3:])
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, default=os.environ.get("MINIGCN_DATA"))
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    tasks = {"synthetic, fold 5": ["--fold", 5]}
    if args.data:
        sbu, utd = args.data / "sbu", args.data / "utd_mhad"
        tasks = {"SBU, fold 5": [sbu, "--fold", 5]}
        tasks["UTD-MHAD, deep"] = [
            utd / "train.npz",
            "--test",
            utd / "test.npz",
            "--recipe",
            "deep",
        ]
        if not (tasks := {task: flags for task, flags in tasks.items() if flags[0].exists()}):
            parser.error(f"{args.data} holds neither sbu/ nor utd_mhad/train.npz")

    from timing import blas, cpu

    import minigcn

    compileall.compile_dir(minigcn.__path__[0], quiet=2)  # as pip did for the peers
    for library in LIBRARIES:  # so that every library's files are in the disk cache
        in_new_process(library, ["--epochs", 1])
    rows = [measure(task, arguments, args.rounds) for task, arguments in tasks.items()]
    report = {key: value for key, value in rows[0].items() if key not in LIBRARIES}
    report |= {"cpu": cpu(), "blas": blas(), "rows": rows}
    report["install_mb"] = {library: install_megabytes(library) for library in LIBRARIES}
    print(json.dumps(report) if args.json else table(report))


if __name__ == "__main__":
    main()
