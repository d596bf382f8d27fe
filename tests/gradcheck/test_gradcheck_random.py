"""Right in both directions, on seeded random layers: no false alarm, and no small error missed."""

import numpy as np
import pytest

from minigcn import check_gradients, make_constraint, nn

CONSTRAINTS = ["none", "sym", "stc", "orth", "sym+orth", "orth+stc", "stc+orth", "stc+sym"]


def random_case(seed):
    """A correct layer and an input, in either dtype, at any scale, often with ties and kinks."""
    rng = np.random.default_rng(seed)
    dtype = rng.choice([np.float32, np.float64])
    K, n, s, C, batch = rng.integers([2, 1, 1, 1, 1], [4, 4, 3, 3, 4])

    def draw(*shape, scale=1.0):
        values = rng.normal(size=shape)
        return (scale * (np.round(values) if rng.random() < 0.2 else values)).astype(dtype)

    any_scale = 10 ** rng.uniform(-12, 12)
    gamma = 10 ** rng.uniform(-1, 6)
    name = rng.choice(CONSTRAINTS)
    constraint = make_constraint(name, min(gamma, 3) if name == "stc+orth" else gamma)
    A_hat = draw(K, n, n, scale=1 / gamma if "orth" in name and name != "stc+orth" else 1)
    conv = nn.GraphConv(nn.Learned(A_hat, constraint), draw(K, s, C), draw(C))
    targets = np.eye(3, dtype=dtype)[:, rng.integers(3, size=batch)]
    match seed % 25:
        case 0 | 1 | 2:
            x = draw(4, batch, scale=any_scale)
            return nn.ReLU(), np.append(x, abs(x).max() + any_scale)  # one entry is alive
        case 3 | 4 | 5:
            return nn.Tanh(), draw(3, batch, scale=10 ** rng.uniform(-12, 0.3))
        case 6 | 7 | 8:
            W = draw(s, C, scale=10 ** rng.uniform(-6, 6))
            return nn.Dense(W, draw(C)), draw(s, batch, scale=any_scale)
        case 9 | 10 | 11:
            return nn.SoftmaxCrossEntropy(targets), draw(3, batch) + 10 ** rng.uniform(0, 4)
        case 12 | 13:
            return nn.Powers(K), draw(1, n, n, scale=10 ** rng.uniform(-3, 1))
        case 14 | 15:
            return conv, draw(n, s, batch, scale=10 ** rng.uniform(-2, 6))
        case 16:
            readout, loss = nn.Dense(draw(n * C, 3), draw(3)), nn.SoftmaxCrossEntropy(targets)
            layers = dict(conv=conv, relu=nn.ReLU(), flatten=nn.Flatten(), readout=readout)
            return nn.Sequential(**layers, loss=loss), draw(n, s, batch)
    return constraint, A_hat


class OneEntryOff:
    """A correct layer, but for one entry of one gradient."""

    def __init__(self, layer, name, entry, factor):
        self.layer, self.name, self.entry, self.factor = layer, name, entry, factor
        self.params = layer.params

    def forward(self, x):
        return self.layer.forward(x)

    def backward(self, dy, cache):
        dx, grads = self.layer.backward(dy, cache)
        both = {"input": dx, **grads}
        both[self.name] = both[self.name].copy()
        both[self.name][self.entry] *= self.factor
        return both.pop("input"), both


def test_no_false_alarm_on_our_own_layers_at_extreme_scales():
    inconclusive = []
    for seed in range(250):
        report = check_gradients(*random_case(seed))
        assert not str(report).startswith("FAILED"), f"seed {seed}\n{report}"
        if not report.ok:
            inconclusive.append(seed)
    # Only a tiny network may be inconclusive, when all of its ReLUs are dead.
    for seed in inconclusive:
        network, x = random_case(seed)
        assert isinstance(network, nn.Sequential), seed
        assert not network.forward(x)[1]["relu"].any()


@pytest.mark.parametrize("name", ["input", "conv.A_hat", "conv.W", "readout.W"])
@pytest.mark.usefixtures("not_random")
def test_a_tenth_of_a_percent_in_one_entry_of_thousands_is_found_behind_a_relu(name, rng):
    source = nn.Learned(rng.normal(size=(4, 20, 20)), make_constraint("orth+stc", 2.0))
    network = nn.Sequential(
        conv=nn.GraphConv(source, rng.normal(size=(4, 8, 8)) / 3, np.zeros(8)),
        relu=nn.ReLU(),
        flatten=nn.Flatten(),
        readout=nn.Dense(rng.normal(size=(160, 6)) / 10, np.zeros(6)),
    )
    x, loss = rng.normal(size=(20, 8, 5)), nn.SoftmaxCrossEntropy(np.eye(6)[:, :5])
    logits, cache = network.forward(x)
    dx, grads = network.backward(loss.backward(1.0, loss.forward(logits)[1])[0], cache)
    sizes = abs({"input": dx, **grads}[name])
    median = np.unravel_index(np.argsort(sizes, axis=None)[sizes.size // 2], sizes.shape)

    report = check_gradients(OneEntryOff(network, name, median, 1.001), x, loss=loss)

    assert [key for key, row in report.rows.items() if row.status != "ok"] == [name]
    assert report.rows[name].worst_entry == median
    assert "one entry is wrong" in report.rows[name].note
