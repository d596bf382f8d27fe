"""The assignment's stages and their checks. Each check raises an AssertionError with a hint.

Forward passes are compared with minigcn, and backward passes with finite differences.
"""

import copy
import functools
import sys
from pathlib import Path

import numpy as np
import reference
from loading import load  # noqa: F401

import minigcn
from minigcn import nn

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "exercises"))
from checks import array, attempt, close, compare, log_softmax, numerical_gradient, report, softmax  # noqa: F401

DISAGREE = "finite differences disagree"


def call(f, *arguments):
    """Call a student's function on copies, which it must leave as they are."""
    given = copy.deepcopy(arguments)
    result = f(*given)
    try:
        np.testing.assert_equal(given, arguments)
    except AssertionError:
        raise AssertionError("it changes an argument: `-=` and the like work in place") from None
    return result


def several(result, *names):
    assert isinstance(result, tuple | list) and len(result) == len(names), (
        f"return {len(names)} things, in this order: {', '.join(names)}"
    )
    return result


def draw(rng, *shapes):
    return (rng.normal(size=shape) for shape in shapes)


def convolve(A, X, W, b=None):
    return nn.GraphConv(nn.Fixed(A), W, b).forward(X.transpose(1, 2, 0))[0].transpose(2, 0, 1)


def check_conv_forward(f, rng):
    K = rng.integers(2, 4)
    A, X, W, b = draw(rng, (K, 5, 5), (6, 5, 4), (K, 4, 7), 7)
    mistakes = {
        "the bias is missing": convolve(A, X, W),
        "the bias is added K times, and should be added once": convolve(A, X, W, K * b),
        "A is transposed: A[k, i, j] is what node i takes from node j": convolve(A.mT, X, W, b),
        "only the first matrix is used: add up all K terms": convolve(A[:1], X, W[:1], b),
        "the ReLU belongs to the next stage": np.maximum(convolve(A, X, W, b), 0),
    }
    hint = "Y differs from the equation. `A[k] @ X @ W[k]` is one term, for every sample at once"
    compare(call(f, A, X, W, b), convolve(A, X, W, b), hint, mistakes, "Y")


def check_conv_backward(f, rng):
    K = rng.integers(2, 4)
    dY, A, X, W = draw(rng, (3, 5, 6), (K, 5, 5), (3, 5, 4), (K, 4, 6))
    dA, dW, db = several(call(f, dY, A, X, W), "dA", "dW", "db")

    def filters_gradient(A):
        return numerical_gradient(lambda W: (dY * convolve(A, X, W)).sum(), W)

    for name, got, expected, hint, mistakes in (
        ("dA", dA, numerical_gradient(lambda A: (dY * convolve(A, X, W)).sum(), A),
         "Aₖ is the left factor of Aₖ (X Wₖ)", {}),
        ("dW", dW, filters_gradient(A), "Wₖ is the right factor of (Aₖ X) Wₖ",
         {"dW is right only for a symmetric A: transpose all of Aₖ X": filters_gradient(A.mT)}),
        ("db", db, numerical_gradient(lambda b: (dY * convolve(A, X, W, b)).sum(), np.zeros(6)),
         "b is added at every node of every sample", {}),
    ):  # fmt: skip
        mistakes[f"{name} is a mean over the samples: whatever is reused, sums"] = expected / 3
        compare(got, expected, f"{DISAGREE} on {name}: {hint}", mistakes, name)


def read_out(Y, V, a, relu=True):
    layers = {"relu": nn.ReLU()} if relu else {}
    readout = nn.Sequential(**layers, flatten=nn.Flatten(), dense=nn.Dense(V, a))
    return readout.forward(Y.transpose(1, 2, 0))[0].T


def check_readout_forward(f, rng):
    Y, V, a = draw(rng, (6, 5, 2), (10, 3), 3)
    mistakes = {
        "the ReLU is missing": read_out(Y, V, a, relu=False),
        "the bias is missing": read_out(Y, V, 0 * a),
        "each row of H should hold node 0's filters, then node 1's": read_out(Y.mT, V, a),
    }
    hint = "S differs from the equation: apply ReLU, reshape, multiply by V, and add a"
    compare(call(f, Y, V, a), read_out(Y, V, a), hint, mistakes, "S")


def check_readout_backward(f, rng):
    dS, Y, V, a = draw(rng, (6, 3), (6, 5, 2), (10, 3), 3)
    dY, dV, da = several(call(f, dS, Y, V), "dY", "dV", "da")

    def gradients(relu):
        return (
            numerical_gradient(lambda Y: (dS * read_out(Y, V, a, relu)).sum(), Y),
            numerical_gradient(lambda V: (dS * read_out(Y, V, a, relu)).sum(), V),
            numerical_gradient(lambda a: (dS * read_out(Y, V, a, relu)).sum(), a),
        )

    right, linear = gradients(relu=True), gradients(relu=False)
    gate = {"ReLU is a gate: dY must be zero wherever Y is negative": linear[0]}
    compare(dY, right[0], f"{DISAGREE} on dY: find dH, and undo the reshape", gate, "dY")
    before = {"V multiplies H, which is Y after the ReLU": linear[1]}
    compare(dV, right[1], f"{DISAGREE} on dV: use the rule for a product", before, "dV")
    compare(da, right[2], f"{DISAGREE} on da: every sample uses a", what="da")


def check_log_softmax(f, rng):
    z = rng.normal(size=(3, 3, 3))
    for axis in range(3):
        expected = log_softmax(z, axis)
        mistakes = {"that is the softmax itself, and not its logarithm": np.exp(expected)}
        hint = f"wrong for axis={axis}. Does every max and sum use `axis` and `keepdims=True`?"
        compare(call(f, z, axis), expected, hint, mistakes)
    assert close(call(f, 5000 * z, 1), log_softmax(5000 * z, 1)), (
        "right for small z, but not for large. Subtract the largest z along the axis, and take "
        "the logarithm of the sum alone"
    )


def cross_entropy(S, labels):
    return nn.SoftmaxCrossEntropy(np.eye(S.shape[1])[:, labels]).forward(S.T)[0]


def check_loss_forward(f, rng):
    S, labels = rng.normal(size=(6, 4)), rng.integers(4, size=6)
    E = cross_entropy(S, labels)
    mistakes = {"that is the sum over the samples: take the mean": 6 * E}
    hint = "E is the mean of −log p, where p is each row's softmax at its label"
    compare(call(f, S, labels), E, hint, mistakes, "E")
    assert close(call(f, 5000 * S, labels), cross_entropy(5000 * S, labels)), (
        "right for small scores, but not for large: use your log_softmax"
    )


def check_loss_backward(f, rng):
    S, labels = rng.normal(size=(6, 4)), rng.integers(4, size=6)
    dS = numerical_gradient(lambda S: cross_entropy(S, labels), S)
    mistakes = {"E is a mean over the samples, so divide by N": 6 * dS}
    hint = f"{DISAGREE}. Compare what was predicted with what was true"
    compare(call(f, S, labels), dS, hint, mistakes, "dS")


def constrained(name, A_hat, gamma):
    return minigcn.make_constraint(name, gamma).forward(A_hat)[0]


CONSTRAINTS = ("sym", "stc", "orth", "orth+stc")
AXES = ("across the matrices", "down the columns", "along the rows")
RIGHT_AXIS = {"stc": "in a stack, a column runs down axis 1", "orth": "the K matrices are axis 0"}


def lookalikes(name, gamma):
    """What a student may have written in place of a constraint: pairs of a hint and Â ↦ A."""
    if name == "sym":
        yield "`.T` reverses all three axes: `.mT` transposes each matrix", lambda x: (x + x.T) / 2
    elif name == "orth+stc":
        for other, hint in {
            "orth": "that is crispmax alone: the columns must sum to 1 as well",
            "orth+rows": f"that works {AXES[2]}: {RIGHT_AXIS['stc']}",
            "stc+orth": "the two steps are in the wrong order: crispmax comes first",
        }.items():
            yield hint, functools.partial(constrained, other, gamma=gamma)
        for axis in (1, 2):
            hint = f"your crispmax works {AXES[axis]}: {RIGHT_AXIS['orth']}"
            yield hint, lambda x, axis=axis: softmax(log_softmax(gamma * x, axis), 1)
    else:
        for axis in (0, 2) if name == "stc" else (1, 2):
            for scale in (1, gamma):  # the axis is the fault to name, whether or not γ is right
                hint = f"that works {AXES[axis]}: {RIGHT_AXIS[name]}"
                yield hint, lambda x, axis=axis, scale=scale: softmax(scale * x, axis)
    if name == "stc":
        yield "stc has no use for γ: only crispmax has", lambda x: softmax(gamma * x, 1)


def compare_with_lookalikes(got, expected, wrong, otherwise, mistakes, what):
    """`compare`, where `wrong` holds more pairs of a hint and a value, and hints may repeat."""
    got = array(got, expected.shape, what)
    if not close(got, expected):
        for hint, value in wrong:
            assert not close(got, value), hint
    compare(got, expected, otherwise, mistakes, what)


def check_constraint_forward(name, f, rng):
    A_hat, gamma = rng.normal(size=(3, 3, 3)), rng.uniform(1.5, 3)
    wrong = ((hint, other(A_hat)) for hint, other in lookalikes(name, gamma))
    mistakes = {"γ is missing": constrained(name, A_hat, 1.0)}
    if name == "sym":
        mistakes["that leaves Â as it is: `.mT` transposes each matrix of a stack"] = A_hat
    if name == "orth+stc":
        twice = constrained("stc", constrained("orth", A_hat, gamma), gamma)
        mistakes["stc's exp brings the lost edges back: give it the log of crispmax"] = twice
    hint, expected = (
        "A differs from the definition in the docstring",
        constrained(name, A_hat, gamma),
    )
    compare_with_lookalikes(call(f, A_hat, gamma), expected, wrong, hint, mistakes, "A")

    large = 1000 * rng.normal(size=(2, 4, 4))
    large[0, :, 0] -= 10_000  # the first matrix loses a whole column
    assert close(call(f, large, gamma), constrained(name, large, gamma)), (
        "right for a small Â, but not for a large one of another shape. If you get NaN, work in "
        "logarithms, with your log_softmax"
    )


def backward_mistakes(name, G, A, gamma, expected):
    """Slips in the backward pass of a constraint whose forward pass is right."""
    mistakes = {"the factor γ is missing": expected / gamma} if "orth" in name else {}
    if name == "sym":
        both = "Âᵢⱼ goes into both Aᵢⱼ and Aⱼᵢ, so its gradient comes from both"
        mistakes[f"that returns G as it is. {both}"] = G
        mistakes[f"that is only G's transpose. {both}"] = G.mT
        mistakes[f"that is one of two terms. {both}"] = G / 2
    if name in RIGHT_AXIS:
        axis, scale = (1, 1) if name == "stc" else (0, gamma)
        mistakes |= {
            "the factor A in front of the bracket is missing": expected / A,
            "each entry is in the softmax's denominator too": scale * A * G,
            "the mean of G must be weighted by A": scale * A * (G - G.mean(axis, keepdims=True)),
        }
        for other in {0, 1, 2} - {axis}:
            hint = f"your sum runs {AXES[other]}: {RIGHT_AXIS[name]}"
            mistakes[hint] = scale * A * (G - (G * A).sum(other, keepdims=True))
    if name == "stc" and len(A) == A.shape[1]:
        mistakes["the sums go to the wrong matrix: use keepdims"] = A * (G - (G * A).sum(1))
    return mistakes


def check_constraint_backward(name, f, rng):
    for shape in ((3, 3, 3), (2, 4, 4)):
        (G, A_hat), gamma = draw(rng, shape, shape), rng.uniform(1.5, 3)
        forward = functools.partial(constrained, name, gamma=gamma)

        def gradient(forward, G=G, A_hat=A_hat):
            return numerical_gradient(lambda x: (G * forward(x)).sum(), A_hat)

        got, expected = call(f, G, A_hat, gamma), gradient(forward)
        wrong = ((hint, gradient(other)) for hint, other in lookalikes(name, gamma))
        mistakes = backward_mistakes(name, G, forward(A_hat), gamma, expected)
        hint = f"{DISAGREE}. Follow the tutorial's derivation, one step at a time"
        compare_with_lookalikes(got, expected, wrong, hint, mistakes, "dÂ")

    # Training ends at γ = 600, where many entries of A round to zero. Here a whole column of the
    # first matrix does, and so does one entry of the second.
    gamma = 600.0
    A_hat = A_hat / gamma
    A_hat[0, :, 0] -= 1000
    A_hat[1, 0, 1] -= 1000
    constraint = minigcn.make_constraint(name, gamma)
    expected, _ = constraint.backward(G, constraint.forward(A_hat)[1])
    assert close(call(f, G, A_hat, gamma), expected, 1e-5), (
        "right for a small γ and Â, but not at γ = 600 with a large Â, where entries of a softmax "
        "round to zero. Never divide by them: cancel them on paper, or work in logarithms"
    )


def check_adam_step(f, rng):
    for t, size in ((1, 1.0), (4, 1.0), (4, 1e-8)):  # the tiny gradient shows where ε goes
        p, g, m, v = draw(rng, 5, 5, 5, 5)
        g, m, v, rate = size * g, size * m, (size * v) ** 2, rng.uniform(0.1, 0.5)
        adam = nn.Adam({"p": p.copy()})
        adam.m["p"], adam.v["p"], adam.t = m.copy(), v.copy(), t - 1
        adam.step({"p": g}, {"p": rate})
        new_p, new_m, new_v = adam.params["p"], adam.m["p"], adam.v["p"]

        got = several(call(f, p, g, m, v, t, rate), "p", "m", "v")
        plain = "return m and v as they are before the division by 1 − βᵗ"
        compare(got[1], new_m, "m should be 0.9 m + 0.1 g", {plain: new_m / (1 - 0.9**t)}, "m")
        compare(got[2], new_v, "v should be 0.999 v + 0.001 g²", what="v")
        mistakes = {
            "the step goes uphill: subtract it": 2 * p - new_p,
            "m and v must be divided by 1 − βᵗ": p - rate * new_m / (new_v**0.5 + 1e-8),
        }
        hint = "the step is rate · m̂ / (√v̂ + ε), with ε = 1e-8 outside the root"
        compare(got[0], new_p, f"m and v are right, but {hint}", mistakes, "p")


def tiny_problems(rng):
    for constraint in CONSTRAINTS:
        params = reference.random_params(rng, K=2, n=3, s=4, filters=2, classes=3)
        yield params, rng.normal(size=(5, 3, 4)), rng.integers(3, size=5), constraint


def check_scores(f, rng):
    for params, X, _, constraint in tiny_problems(rng):
        gamma = rng.uniform(1.5, 3)
        expected = reference.scores(params, X, constraint, gamma)
        mistakes = {"Â must go through the constraint": reference.scores(params, X, "none", gamma)}
        hint = f"S is wrong for {constraint}. Do the earlier stages pass?"
        compare(call(f, params, X, constraint, gamma), expected, hint, mistakes, "S")


def check_loss_and_gradients(f, rng):
    for params, X, labels, constraint in tiny_problems(rng):
        gamma = rng.uniform(1.5, 3)

        def loss(changed, params=params, X=X, labels=labels, how=(constraint, gamma)):
            return cross_entropy(reference.scores(params | changed, X, *how), labels)

        E, grads = several(call(f, params, X, labels, constraint, gamma), "E", "grads")
        compare(E, loss({}), f"E is wrong for {constraint}. Do the earlier stages pass?", what="E")
        assert isinstance(grads, dict) and grads.keys() == params.keys(), (
            f"grads should be a dict with the keys {', '.join(params)}"
        )
        for name in ("a", "V", "b", "W", "A_hat"):  # backward, so the first fault is the cause
            expected = numerical_gradient(lambda x, name=name: loss({name: x}), params[name])
            hint = f"with {constraint}, the backward pass first goes wrong at {name}"
            hint += ". Did dA go back through the constraint?" * (name == "A_hat")
            compare(grads[name], expected, hint, what=f"the gradient of {name}")


def require_the_same_run(f, arguments, trained, losses):
    params, curve = several(call(f, *arguments), "params", "losses")
    curve = array(curve, (len(losses),), "losses")
    apart = np.flatnonzero(~np.isclose(curve, losses, rtol=1e-6, atol=1e-9))
    hints = (
        "Record each loss before its step, with that step's γ",
        "Do m and v start at zero, and t at 1? Is every parameter updated?",
        "Are m and v kept from step to step, and does t count up?",
    )
    assert not apart.size, (
        f"with {arguments[3]}, your loss before step {apart[0] + 1} is {curve[apart[0]]:.6f}, and "
        f"minigcn's is {losses[apart[0]]:.6f}. {hints[min(apart[0], 2)]}"
    )
    assert isinstance(params, dict) and params.keys() == trained.keys(), "return params as a dict"
    for name, value in trained.items():
        assert close(params[name], value, 1e-4), f"the losses agree, but the last {name} does not"


def check_train(f, rng):
    for params, X, labels, constraint in tiny_problems(rng):
        rate = rng.uniform(0.01, 0.05)
        trained, losses, gammas = reference.train(params, X, labels, constraint, 3.0, 5, rate)
        require_the_same_run(f, (params, X, labels, constraint, gammas, rate), trained, losses)
    require_the_same_run(f, *reference.experiment())


def constraint_stage(name):
    prefix = name.replace("+", "_")
    return {
        f"{prefix}_forward": functools.partial(check_constraint_forward, name),
        f"{prefix}_backward": functools.partial(check_constraint_backward, name),
    }


def named(*checks):
    return {check.__name__.removeprefix("check_"): check for check in checks}


STAGES = {
    "convolution": named(check_conv_forward, check_conv_backward),
    "readout": named(check_readout_forward, check_readout_backward),
    "loss": named(check_log_softmax, check_loss_forward, check_loss_backward),
    **{name: constraint_stage(name) for name in CONSTRAINTS},
    "optimiser": named(check_adam_step),
    "model": named(check_scores, check_loss_and_gradients),
    "training": named(check_train),
}


def verdicts(defined, stage):
    """For each function of a stage: "ok", "to do", "wrong" or "error", and a hint."""
    skipped = "".join(f". Skipped {line}" for line in defined.get("__skipped__", ()))
    return {
        name: attempt(check, defined[name], seeds=2)
        if callable(defined.get(name))
        else ("error", f"the file has no function of this name{skipped}")
        for name, check in STAGES[stage].items()
    }
