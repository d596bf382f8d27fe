"""Constraints for `check_constraint`. Most of the bugs are invisible where training starts."""

from functools import partial

import numpy as np

from checker_corpus.parts import Made, plain, sigmoid, softmax, through_softmax, with_bugs

CONSTRAINTS = {}
kind = partial(with_bugs, CONSTRAINTS)


@kind("no t", "t squared")
def squash(d, bug):
    def backward(p, A_hat, dA):
        dz = dA * (1 - np.tanh(p["t"] * A_hat) ** 2)
        return dz * p["t"] ** {"no t": 0, "t squared": 2}.get(bug, 1), {"t": np.sum(dz * A_hat)}

    return Made(lambda p, A_hat: np.tanh(p["t"] * A_hat), backward, t=np.ones((), d.dtype))


@kind("no exp", "no shift")
def shifted_gate(d, bug):
    def backward(p, A_hat, dA):
        gate = sigmoid(A_hat + (bug != "no shift") * p["b"])
        dz = dA * gate * (1 - gate) * (1 if bug == "no exp" else np.exp(p["s"]))
        return dz, {"b": dz.sum(), "s": np.sum(dA * gate) * np.exp(p["s"])}

    start = {name: np.zeros((), d.dtype) for name in "bs"}
    return Made(lambda p, A_hat: np.exp(p["s"]) * sigmoid(A_hat + p["b"]), backward, **start)


class Crispmax:
    params, anneals_gamma, compares_matrices, guarantees = {}, True, True, ("orthogonal",)

    def __init__(self, bug):
        self.gamma, self.bug = 1.0, bug

    def forward(self, A_hat):
        return (A := softmax(self.gamma * A_hat, 0)), A

    def backward(self, dA, A):
        gamma = {"no gamma": 1, "gamma is 2": 2}.get(self.bug, self.gamma)
        return gamma * through_softmax(A, dA, 0), {}


@kind("no gamma", "gamma is 2")
def crispmax(d, bug):
    return Crispmax(bug)


@kind("no mask", "one side")
def clipped(d, bug):
    limit = d.scale(-0.5, 2.5)

    def backward(A_hat, dA):
        return dA * {"no mask": 1, "one side": A_hat < limit}.get(bug, abs(A_hat) < limit)

    return plain(lambda A_hat: A_hat.clip(-limit, limit), backward)


@kind("no sign")
def soft_threshold(d, bug):
    def forward(p, A_hat):
        return np.sign(A_hat) * (abs(A_hat) - abs(p["t"])).clip(0)

    def backward(p, A_hat, dA):
        dA = dA * (abs(A_hat) > abs(p["t"]))
        return dA, {"t": -np.sum(dA * np.sign(A_hat)) * (1 if bug else np.sign(p["t"]))}

    return Made(forward, backward, t=np.array(d.scale(-2, 0), d.dtype))


@kind("not transposed")
def symmetric_maximum(d, bug):
    def backward(A_hat, dA):
        share = (A_hat > A_hat.mT) + 0.5 * (A_hat == A_hat.mT)
        return share * (dA + (dA if bug else dA.mT))

    layer = plain(lambda A_hat: np.maximum(A_hat, A_hat.mT), backward)
    layer.guarantees = ("symmetric",)
    return layer
