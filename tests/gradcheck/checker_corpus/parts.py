"""What every kind of layer in the corpus is made from."""

import numpy as np


class Made:
    """A layer from forward(p, x) and backward(p, x, dy), where p is `params`."""

    def __init__(self, forward, backward, **params):
        self.f, self.df, self.params = forward, backward, params

    def forward(self, x):
        return self.f(self.params, x), x

    def backward(self, dy, x):
        return self.df(self.params, x, dy)


def plain(f, df):
    """A layer with no parameters, from f(x) and df(x, dy)."""
    return Made(lambda p, x: f(x), lambda p, x, dy: (df(x, dy), {}))


def with_bugs(table, *bugs):
    """Enter a function (draw, bug) → (layer, x) in a table, with the names of its bugs."""

    def enter(make):
        table[make.__name__] = make, bugs
        return make

    return enter


class Draw:
    """Arrays in one dtype, which is float32 half of the time."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.dtype = self.rng.choice([np.float32, np.float64])

    def sizes(self, count):
        return self.rng.integers(2, 6, count).tolist()

    def scale(self, low, high):
        """Between 10^low and 10^high."""
        return float(10 ** self.rng.uniform(low, high))

    def weights(self, *shape):
        return np.asarray(self.rng.normal(size=shape), self.dtype)

    def __call__(self, *shape, scale=1.0):
        """An input. Half of them have ties: they are rounded, rectified, all ones or all zeros."""
        x = self.rng.normal(size=shape)
        forms = [x, x.round(), x.clip(0), np.ones(shape), np.zeros(shape)]
        form = self.rng.choice(5, p=[0.5, 0.2, 0.2, 0.05, 0.05])
        return np.asarray(scale * forms[form], self.dtype)


def softmax(z, axis):
    e = np.exp(z - z.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def through_softmax(y, dy, axis):
    return y * (dy - (y * dy).sum(axis, keepdims=True))


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def added_at(index, values, like, overwrite=False):
    """Zeros like `like`, with the values added at the index. Overwriting loses repeats."""
    total = np.zeros_like(like)
    (np.ndarray.__setitem__ if overwrite else np.add.at)(total, index, values)
    return total
