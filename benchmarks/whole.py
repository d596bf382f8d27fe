"""From starting the process to the test accuracy, in minigcn, PyTorch and JAX.

python benchmarks/whole.py [--data FOLDER] [--rounds 3] [--json]

FOLDER holds sbu/ and utd_mhad/, as docs/development.md describes. Without it, the synthetic set
stands in for SBU, and the deep model is not run. Linux and macOS only.

Every run is `minigcn train` in a new process, on one core. For a peer, the training loop is
replaced by that in peers.py. So a peer has the same reader, features, first weights and
batches, and it compiles nothing in order to predict. Its losses must match minigcn's.
JAX runs twice: as on its first day, and with what it compiled before in its cache on disk.
"""

import argparse
import compileall
import contextlib
import importlib
import io
import json
import os
import sys
import tempfile
import time
from pathlib import Path

LIBRARIES = {"minigcn": "minigcn", "torch": "PyTorch", "jax": "JAX", "jax_cached": "JAX, cached"}
COLUMNS = ("total", "import", "compile", "training", "other")


def one_run(library, arguments):
    """This is the new process. It prints its times, accuracy and memory."""
    started = float(os.environ["STARTED"])
    import numpy as np

    import minigcn.cli
    from minigcn.models import gcn
    from minigcn.training.descent import SETTINGS, Descent
    from minigcn.training.loop import Modes

    if library != "minigcn":
        import peers

        # PyTorch loads its compiler when the first optimiser is made, which counts as importing.
        importlib.import_module("torch._dynamo" if library == "torch" else "jax.numpy")
    found, our_fit = {"import": time.time() - started, "compile": 0.0}, gcn.fit

    def their_fit(network, batches, loss, *, seed, **settings):
        given = {name: settings[name] for name in SETTINGS}
        descent, rng = Descent(network, **given), np.random.default_rng(seed)

        def epochs():
            for epoch in range(descent.epochs):
                descent.begin_epoch()
                yield batches(epoch, rng)
                descent.end_epoch(0.0)

        train = peers.fit_pytorch if library == "torch" else peers.fit_jax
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

    gcn.fit = timed_fit
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert minigcn.cli.main(["train", *arguments, "--json"]) == 0
    found["total"] = time.time() - started
    found["other"] = found["total"] - found["import"] - found["compile"] - found["training"]
    found["peak_mb"] = importlib.import_module("timing").peak_megabytes()  # after the clock stops
    print(json.dumps(found | {"accuracy": json.loads(printed.getvalue())["accuracy"]}))


def in_new_process(library, arguments, cache):
    from timing import in_own_process

    kept = {"JAX_COMPILATION_CACHE_DIR": cache, "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    variables = kept if library == "jax_cached" else {}
    return json.loads(in_own_process(__file__, "--child", library, *arguments, **variables))


def measure(task, arguments, rounds, cache):
    """The libraries take turns. Round r uses seed r. Times are those of the median run."""
    runs = {library: [] for library in LIBRARIES}
    in_new_process("jax_cached", arguments, cache)  # this fills the cache
    for seed in range(rounds):
        for library, done in runs.items():
            print(f"{task}: {LIBRARIES[library]}, seed {seed}", file=sys.stderr)
            done.append(in_new_process(library, [*arguments, "--seed", seed], cache))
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


def table(report):
    from minigcn.cli.output import markdown

    lines = [("task", "library", *COLUMNS, "range", "×", "accuracy", "peak MB")]
    for row in report["rows"]:
        for library, name in LIBRARIES.items():
            run, ratio = row[library], row.get(f"speedup_{library}", 1)
            seconds = [*(f"{run[x]:.2f}" for x in COLUMNS), "{:.2f}–{:.2f}".format(*run["range"])]
            cells = *seconds, f"{ratio:.2f}", f"{run['accuracy']:.1%}", f"{run['peak_mb']:.0f}"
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
        deep = [utd / "train.npz", "--test", utd / "test.npz", "--recipe", "deep"]
        tasks["UTD-MHAD, deep"] = deep
        if not (tasks := {task: flags for task, flags in tasks.items() if flags[0].exists()}):
            parser.error(f"{args.data} holds neither sbu/ nor utd_mhad/train.npz")

    from timing import blas, cpu

    import minigcn

    compileall.compile_dir(minigcn.__path__[0], quiet=2)  # as pip did for the peers
    with tempfile.TemporaryDirectory() as cache:
        for library in ("minigcn", "torch"):  # so that their files are in the disk's cache too
            in_new_process(library, ["--epochs", 1], cache)
        rows = [measure(task, flags, args.rounds, cache) for task, flags in tasks.items()]
    report = {key: value for key, value in rows[0].items() if key not in LIBRARIES}
    report |= {"cpu": cpu(), "blas": blas(), "rows": rows}
    print(json.dumps(report) if args.json else table(report))


if __name__ == "__main__":
    main()
