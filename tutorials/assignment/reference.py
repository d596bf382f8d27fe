"""The assignment's model, built from minigcn's layers, for the student's to be compared with."""

from functools import cache

import numpy as np

import minigcn
from minigcn import nn
from minigcn.models.networks import Network
from minigcn.models.recipes import make_recipe
from minigcn.settings import TrainingSettings
from minigcn.skeletons.descriptors import describe
from minigcn.training.trainer import Trainer

NAMES = {"A_hat": "conv.A_hat", "W": "conv.W", "b": "conv.b", "V": "readout.W", "a": "readout.b"}


def random_params(rng, K, n, s, filters, classes):
    return {
        "A_hat": rng.normal(size=(K, n, n)),
        "W": rng.normal(size=(K, s, filters)) / (K * s) ** 0.5,
        "b": 0.1 * rng.normal(size=filters),
        "V": rng.normal(size=(n * filters, classes)) / (n * filters) ** 0.5,
        "a": 0.1 * rng.normal(size=classes),
    }


def network(params, constraint, gamma):
    """minigcn's network, holding a copy of `params`."""
    p = {name: value.copy() for name, value in params.items()}
    source = nn.Learned(p["A_hat"], minigcn.make_constraint(constraint, gamma), size=1.0)
    return Network(
        conv=nn.GraphConv(source, p["W"], p["b"]),
        relu=nn.ReLU(),
        flatten=nn.Flatten(),
        readout=nn.Dense(p["V"], p["a"]),
    )


def scores(params, X, constraint, gamma):
    return network(params, constraint, gamma).forward(X.transpose(1, 2, 0))[0].T


def train(params, X, labels, constraint, last_gamma, steps, rate):
    """Train with minigcn's own loop. Returns the parameters, the losses, and each step's γ."""
    plain = {"schedule": "constant", "weight_decay": 0, "sam_radius": 0, "batch_size": len(X)}
    settings = TrainingSettings(last_gamma, rate=rate, operator_rate=rate, epochs=steps, **plain)
    model, targets = network(params, constraint, last_gamma), np.eye(len(params["a"]))[labels]
    records = list(Trainer(model, settings).epochs([X], targets, np.random.default_rng(0)))
    trained = {name: model.params[theirs] for name, theirs in NAMES.items()}
    return trained, [r["loss"] for r in records], [r["gamma"] for r in records]


@cache
def clips():
    """Synthetic clips as (X, labels) to train on, and (X, labels) of other people to test on."""
    data = minigcn.make_interactions(seed=0, pairs=15)
    X = describe(data, make_recipe(views="none"))[0, :, 0].astype(float)
    labels = np.array([data.classes.index(clip.label) for clip in data.clips])
    cut = 2 * len(X) // 3
    X -= X[:cut].mean(axis=0)
    X /= X[:cut].std()
    return (X[:cut], labels[:cut]), (X[cut:], labels[cut:])


@cache
def experiment():
    """The last stage's run: the arguments for a student's `train`, and minigcn's results."""
    (X, labels), _ = clips()
    start = random_params(np.random.default_rng(0), 2, *X.shape[1:], filters=8, classes=8)
    start["A_hat"] *= 0.02  # γ multiplies it, so it starts small
    trained, losses, gammas = train(start, X, labels, "orth+stc", 20.0, steps=60, rate=0.01)
    return (start, X, labels, "orth+stc", gammas, 0.01), trained, losses
