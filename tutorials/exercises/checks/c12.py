"""Checks for the exercises on your own recordings."""

import operator
from types import SimpleNamespace

import numpy as np

from checks import array, close
from minigcn.constraints import Stochastic


def check_from_tracker(f, rng):
    points = np.array([[[10, 20, 0.9], [30, 40, 0.2], [50, 60, 0.5]]])
    given = points.copy()
    got = f(given, 0.5)
    assert np.shape(got) == (1, 3, 2), f"the result has shape {np.shape(got)}, not (1, 3, 2)"
    assert np.array_equal(given, points), "you changed `points`: a slice is a view, not a copy"
    assert close(got[0, 0], [10, -20]), "keep x as it is, and negate y so that it points up"
    assert np.isnan(got[0, 1]).all(), "both coordinates of an unsure joint must be NaN"
    assert close(got[0, 2], [50, -60]), "a joint exactly at the threshold is not below it"
    points, threshold = rng.uniform(size=(8, 4, 3)), rng.uniform(0.1, 0.9)
    lost = np.isnan(f(points.copy(), threshold))
    assert np.array_equal(lost[..., 0], points[..., 2] < threshold), "use the given threshold"


def check_mirrored(f, rng):
    order = rng.permutation(3)
    joints = [["right_hand", "head", "left_hand"][i] for i in order]
    frames = np.array([[[-1.0, 2], [0.5, 3], [4, 5]]])[:, order]

    def mirror(label):
        given = frames.copy()
        result = f(given, list(joints), label)
        assert isinstance(result, tuple) and len(result) == 2, "return the frames and the label"
        assert np.array_equal(given, frames), "you changed `frames` itself: work on a copy"
        return result

    got = array(mirror("clap")[0], frames.shape, "the frames")[:, np.argsort(order)]
    assert close(got[0, 1], [-0.5, 3]), "the head keeps its place in the list: negate its x alone"
    assert close(got[0, [0, 2]], [[-4, 5], [1, 2]]), "the left hand's path becomes the right hand's"
    for label, new in [("clap", "clap"), ("raise left", "raise right"), ("right jab", "left jab")]:
        assert mirror(label)[1] == new, (
            f"{label!r} should become {new!r}, not {mirror(label)[1]!r}. "
            "Beware that a second replace can undo the first"
        )


class _Elsewhere:
    """An array on a pretend device. It has a shape and arithmetic, and NumPy cannot read it."""

    def __init__(self, values):
        self._values, self.shape, self.ndim = values, values.shape, values.ndim

    def __array__(self, *args, **kwargs):
        raise AssertionError("a NumPy function was given an array of another device: use xp")

    def __getitem__(self, index):
        return _Elsewhere(self._values[index])


def _lifted(function):
    def lifted(*args, **kwargs):
        args = [x._values if isinstance(x, _Elsewhere) else x for x in args]
        return _Elsewhere(np.asarray(function(*args, **kwargs)))

    return lifted


for _name in ("add", "sub", "mul", "truediv", "neg"):
    setattr(_Elsewhere, f"__{_name}__", _lifted(getattr(operator, _name)))
_Elsewhere.max, _Elsewhere.sum = _lifted(np.max), _lifted(np.sum)
_XP = SimpleNamespace(max=_lifted(np.max), exp=_lifted(np.exp), sum=_lifted(np.sum))


def check_portable_stc(f, rng):
    A_hat = rng.normal(size=(3, 3, 3))

    def right(x):
        got = f(_Elsewhere(x.copy()), _XP)
        assert isinstance(got, _Elsewhere), "return an array of the same kind as the input"
        return close(got._values, Stochastic().forward(x)[0])

    assert right(A_hat), "columns must be a softmax: they run down axis 1, and need keepdims"
    assert right(1e4 * A_hat), "it overflows: subtract each column's largest entry first"
