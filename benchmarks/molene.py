"""Predict the next hour's temperature at every weather station, beside the plain methods.

    python benchmarks/molene.py FOLDER [--seeds 5] [--json]

FOLDER holds temperature.csv and stations.csv. The hours are split in their order: the first 60%
train, the next 20% choose each method's settings, and the last 20% are scored once.
"""

import argparse
import json
from itertools import product
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minigcn import GCNRegressor

HOURS = 3  # how far back every method sees


def samples(folder):
    """X (hours, stations, HOURS) and y (hours, stations, 1), the change to the next hour."""
    measured = np.genfromtxt(folder / "temperature.csv", delimiter=",", skip_header=1)[:, 1:]
    known = measured.copy()
    known[0] = np.where(np.isnan(known[0]), np.nanmean(known[0]), known[0])
    for t in range(1, len(known)):  # a gap keeps the last reading, so nothing comes from the future
        known[t] = np.where(np.isnan(known[t]), known[t - 1], known[t])
    past = sliding_window_view(known[:-1], HOURS, axis=0)
    X = np.concatenate([past[..., -1:], np.diff(past)], axis=-1)  # now, and the last changes
    return X, measured[HOURS:, :, None] - past[..., -1:]  # a gap in y stays NaN, and is not scored


def nearest(folder, k=4):
    """The symmetric graph that joins each station to the k nearest."""
    places = np.genfromtxt(folder / "stations.csv", delimiter=",", skip_header=1)[:, 1:3]
    order = np.linalg.norm(places[:, None] - places, axis=2).argsort(axis=1)
    B = np.zeros(order.shape)
    np.put_along_axis(B, order[:, 1 : k + 1], 1, axis=1)
    return np.maximum(B, B.T)


def ridge(X, y, strength, alone):
    """One linear model for each station, on its own past or on every station's."""
    mean, deviation, models = X.mean(axis=0), X.std(axis=(0, 1)), []

    def inputs(X, i):
        Z = (X - mean) / deviation
        return Z[:, i] if alone else Z.reshape(len(Z), -1)

    for i in range(X.shape[1]):
        known = ~np.isnan(y[:, i, 0])
        Z, t = inputs(X[known], i), y[known, i, 0]
        C = Z - Z.mean(axis=0)
        w = np.linalg.solve(C.T @ C + strength * np.eye(C.shape[1]), C.T @ t)
        models.append((w, t.mean() - Z.mean(axis=0) @ w))
    return lambda X: np.stack([inputs(X, i) @ w + b for i, (w, b) in enumerate(models)], 1)[
        ..., None
    ]


def methods(folder):
    """By name: a function from (X, y, setting, seed) to a predictor, and the settings to try."""

    def network(**fixed):
        def train(X, y, setting, seed):
            model = GCNRegressor(seed=seed, scaling="features", **fixed, **setting)
            return model.fit(X.astype(np.float32), y).predict

        return train

    decays = [{"weight_decay": w} for w in (0.0002, 0.001, 0.005, 0.02, 0.08)]
    both = [a | {"operator_decay": b} for a, b in product(decays, (0.003, 0.03, 0.3, 3.0))]
    strengths = [{"strength": 2.0**power} for power in range(-6, 14)]
    return {
        "the same as this hour": (lambda *_: lambda X: 0, [{}]),
        "ridge, own station": (lambda X, y, s, _: ridge(X, y, **s, alone=True), strengths),
        "ridge, all stations": (lambda X, y, s, _: ridge(X, y, **s, alone=False), strengths),
        "no graph": (network(operator="identity"), decays),
        "frozen graph": (network(operator_rate=0), decays),
        "nearest stations": (network(operator="gcn", adjacency=nearest(folder)), decays),
        "learned graph, untuned": (network(), [{}]),
        "learned graph": (network(), both),
    }


def measure(folder, seeds, names=None):
    """By method: the setting that validation chose, and each seed's test error in °C."""
    X, y = samples(folder)
    train, validation, test = np.split(np.arange(len(X)), [len(X) * 3 // 5, len(X) * 4 // 5])

    def error(predict, hours):
        return float(np.nanmean((predict(X[hours]) - y[hours]) ** 2) ** 0.5)

    for name, (fit, settings) in methods(folder).items():
        if names is None or name in names:
            errors = [error(fit(X[train], y[train], s, 0), validation) for s in settings]
            best = settings[int(np.argmin(errors))]
            runs = [error(fit(X[train], y[train], best, seed), test) for seed in range(seeds)]
            yield name, {"setting": best, "validation": min(errors), "test": runs}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    results = measure(arguments.folder, arguments.seeds)
    if arguments.json:
        print(json.dumps(dict(results)))
    for name, r in results:
        test = f"{np.mean(r['test']):.3f} ± {np.std(r['test']):.3f}"
        print(
            f"{name:22} validation {r['validation']:.3f}  test {test}  {r['setting']}", flush=True
        )
