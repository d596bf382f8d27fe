"""`Forecaster` beside its controls, under each constraint, at ten times the rows, and its speed.

python benchmarks/forecast.py FOLDER [results] [constraints] [scale] [speed] [--seeds 5] [--json]

FOLDER holds los_loop/, molene/ and chickenpox.csv, as docs/development.md describes. With no part
named, all four run. `--figure FILE` draws the results. `scale` and `speed` need Linux or macOS.

`speed` runs `minigcn forecast` on Los-loop in a new process, on one core. For PyTorch, the training
loop is replaced by the one below. So it has the same reader, windows, start, batches and dropout,
and its errors must match minigcn's.
"""

import argparse
import contextlib
import io
import json
import math
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from timing import cpu, in_own_process, peak_megabytes

from minigcn import Forecaster, cli
from minigcn.cli.output import markdown
from minigcn.models import forecasts
from minigcn.models.series import in_order
from minigcn.tables.measurements import measurements

LOS, MOLENE = "los_loop/los_speed.csv", "molene/temperature.csv"
TASKS = {  # a file, and its horizon
    "Los-loop": (LOS, 3),
    "Molène, 1 hour": (MOLENE, 1),
    "Molène, 3 hours": (MOLENE, 3),
    "chickenpox": ("chickenpox.csv", 1),
    "random walks": (None, 3),
}
CONSTRAINTS = ("none", "rows", "stc", "sym", "orth", "sym+orth", "orth+stc", "orth+rows")


def results(folder, seeds):
    """Each method's test errors, one for each seed. A seed also draws its own random walks."""
    found, roads = {}, np.loadtxt(folder / "los_loop/los_adj.csv", delimiter=",")
    for task, (file, horizon) in TASKS.items():
        table, runs = file and measurements(folder / file), []
        for seed in range(seeds):
            X = table or np.random.default_rng(seed).normal(size=(1000, 20)).cumsum(axis=0)
            given = roads if file == LOS else None
            model = Forecaster(horizon=horizon, adjacency=given, seed=seed).fit(X)
            runs.append(model.errors_ | {"chosen": model.errors_[model.method_]})
            print(task, seed, model.method_, len(model.links_.edges), "links", file=sys.stderr)
            if file == LOS:
                pairs = [
                    [table.names.index(e[x]) for x in ("from", "to")] for e in model.links_.edges
                ]
                print("  on the road:", sum(roads[j, i] > 0 for j, i in pairs), file=sys.stderr)
        found[task] = {name: [run[name] for run in runs] for name in runs[0]}
    return found


def constraints(folder, seeds):
    """The learned graph's test errors. Each constraint gets the rate for Â that validates best."""
    found = {}
    for task, epochs in (("Los-loop", 12), ("Molène, 1 hour", 24)):  # their default epochs
        file, horizon = TASKS[task]
        table, model = measurements(folder / file), Forecaster(horizon=horizon, epochs=epochs)
        model.settings_, model.lags_, model.names_ = model._settings(), 12, table.names
        windows = model._split(in_order(table.values, table.times, None)[0])
        found[task] = {name: tuned(model, name, windows, seeds) for name in CONSTRAINTS}
    return found


def tuned(model, constraint, windows, seeds):
    """From the default rate, go up or down by factors of 3 until validation gets no better."""
    (train, validation, test), base = windows, forecasts.own_past(windows[0])

    def errors(power, seed):
        s = model._settings()
        s.constraint, s.seed, s.operator_rate = constraint, seed, s.operator_rate * 3.0**power
        method = forecasts.with_network(base, forecasts.LEARNED, s, train, validation)
        squares = method.squares(test) * test.scales.change[:, None, None] ** 2
        return method.error(validation), forecasts.root_mean(squares)

    tried, best = {0: errors(0, 0)}, 0
    while untried := [p for p in (best - 1, best + 1) if p not in tried and abs(p) < 5]:
        tried[untried[0]] = errors(untried[0], 0)
        best = min(tried, key=lambda power: tried[power][0])
    print(constraint, "at", f"{3.0**best:.2g} times the default rate", file=sys.stderr)
    return [tried[best][1], *(errors(best, seed)[1] for seed in range(1, seeds))]


def scale(folder, seeds):
    """Los-loop's week, and ten copies of it with noise added, which are good only for timing."""
    header, week = (folder / LOS).read_text().split("\n")[0], measurements(folder / LOS).values
    longer = np.tile(week, (10, 1)) + np.random.default_rng(0).normal(size=(10 * len(week), 207))
    with tempfile.TemporaryDirectory() as temporary:
        np.savetxt(
            path := Path(temporary, "long.csv"), longer, "%.2f", ",", header=header, comments=""
        )
        runs = {"2,016 rows": timed("minigcn", folder / LOS), "20,160 rows": timed("minigcn", path)}
    return {name: {key: [run[key]] for key in ("seconds", "MB")} for name, run in runs.items()}


def speed(folder, rounds):
    runs = [{x: timed(x, folder / LOS) for x in ("minigcn", "PyTorch")} for _ in range(rounds)]
    for name, error in runs[0]["minigcn"]["errors"].items():
        np.testing.assert_allclose(runs[0]["PyTorch"]["errors"][name], error, rtol=3e-3)
    keys = "seconds", "training", "MB"
    return {x: {key: [run[x][key] for run in runs] for key in keys} for x in runs[0]}


def timed(library, path):
    return json.loads(in_own_process(__file__, "--one", library, path))


def one_run(library, path):
    """This is the new process. Its seconds are the processor's, since the process began."""
    train, spent = forecasts.fit, []
    if library == "PyTorch":
        import torch  # here, so that it does not count as training

        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        train = torch_fit

    def clocked(*arguments, **settings):
        start, history = time.process_time(), train(*arguments, **settings)
        spent.append(time.process_time() - start)
        return history

    forecasts.fit = clocked
    with contextlib.redirect_stdout(io.StringIO()) as report:
        assert cli.main(["forecast", path, "--json"]) == 0
    costs = {"seconds": time.process_time(), "training": sum(spent), "MB": peak_megabytes()}
    print(json.dumps(costs | {"errors": json.loads(report.getvalue())["errors"]}))


def torch_fit(network, batches, loss, *, epochs, seed, descent, validation, progress):
    """`training.fit` for this model. The tensors share their memory with the network's arrays.

    All the nodes' filters are one product, nothing is multiplied by I, and Adam is fused.
    """
    import torch

    P = {name: torch.from_numpy(p).requires_grad_() for name, p in network.params.items()}
    groups = [
        {"params": [P[name]], "lr": rate, "weight_decay": descent.decays.get(name, 0)}
        for name, rate in descent.rates.items()
    ]
    adam = torch.optim.Adam(groups, fused=True)
    cosine = torch.optim.lr_scheduler.LambdaLR(
        adam, lambda epoch: (1 + math.cos(math.pi * epoch / descent.epochs)) / 2
    )
    conv, dropout = network.layers["conv"], network.layers["dropout"]
    (n, _), (C, H) = P["readout.B"].shape, P["readout.V"].shape
    fixed = getattr(getattr(getattr(conv, "operators", None), "source", None), "A", None)
    diagonal, rng, errors = -1e30 * torch.eye(n), np.random.default_rng(seed), []
    for epoch in range(epochs):
        for X, Y in batches(epoch, rng):
            dropout.draw_noise(rng)
            Z = torch.from_numpy(dropout.forward(X)[0]).mT.contiguous()  # (n, batch, lags)
            if "conv.A_hat" in P or fixed is not None:
                A = (
                    (P["conv.A_hat"] + diagonal).softmax(2)
                    if fixed is None
                    else torch.tensor(fixed)
                )
                Z = torch.cat([Z, *(A.view(-1, n) @ Z.view(n, -1)).view(2, *Z.shape)], dim=2)
            W, b = P["conv.W"].view(-1, H + C), P["conv.b"]
            hidden = (Z @ W[:, H:]).add_((P["readout.B"] + b[H:])[:, None]).relu_()
            y = hidden @ P["readout.V"] + torch.nn.functional.linear(Z, W[:, :H].T, b[:H])
            huber = torch.nn.functional.huber_loss(y, torch.from_numpy(Y).mT, **loss.keywords)
            adam.zero_grad()
            (2 * huber).backward()
            adam.step()
        dropout.draw_noise(None)
        cosine.step()
        errors.append(validation() if validation else -epoch)
        if errors[-1] == min(errors):
            best = {name: p.copy() for name, p in network.params.items()}
    for name, p in network.params.items():
        p[...] = best[name]
    return {"validation": errors}


def as_table(found):
    """Means, with the deviation over seeds or rounds where there is any."""

    def cell(x):
        spread = f" ± {np.std(x, ddof=1):.3f}" if x and np.ptp(x) > 1e-5 else ""
        return f"{np.mean(x):.3f}{spread}" if x else ""

    names = dict.fromkeys(name for column in found.values() for name in column)
    rows = [[name, *(cell(column.get(name)) for column in found.values())] for name in names]
    return markdown([["", *found], *rows])


def draw(found, path):
    from minigcn.plots.style import BLUE, GREY, panels, save, tidy

    tasks = {"Los-loop": "miles an hour", "Molène, 1 hour": "°C", "chickenpox": "scaled cases"}
    figure, axes = panels(3, (3.5, 2.6))
    for ax, (task, unit) in zip(axes, tasks.items(), strict=True):
        errors = {name: np.mean(x) for name, x in found[task].items() if name != "chosen"}
        colours = [BLUE if name == forecasts.LEARNED else GREY for name in errors]
        ax.scatter(errors.values(), errors.keys(), color=colours, zorder=2)
        for name, error in errors.items():
            ax.annotate(f"{error:.3f}", (error, name), (6, -3), textcoords="offset points", size=8)
        ax.set_xlim(right=max(errors.values()) + 0.3 * np.ptp([*errors.values()]))
        ax.locator_params(axis="x", nbins=4)
        ax.invert_yaxis()
        tidy(ax, task, f"test error, {unit}")
    save(figure, path)


def main():
    parts = {part.__name__: part for part in (results, constraints, scale, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--seeds", type=int, default=5, help="seeds, or rounds of the race")
    parser.add_argument("--figure", type=Path)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    found = {name: parts[name](args.folder, args.seeds) for name in args.parts or parts}
    if args.figure:
        draw(found["results"], args.figure)
    text, more = "\n\n".join(map(as_table, found.values())), {"cpu": cpu()}
    if "speed" in found:
        ours, theirs = (np.median(one["seconds"]) for one in found["speed"].values())
        more["speedup_torch"] = theirs / ours
        text += f"\n\nminigcn is {theirs / ours:.2f} times as fast as PyTorch, on {cpu()}."
    print(json.dumps(found | more) if args.json else text)


if __name__ == "__main__":
    one_run(*sys.argv[2:]) if sys.argv[1:2] == ["--one"] else main()
