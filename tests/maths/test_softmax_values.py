import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from minigcn.softmax import exp_or_zero, softmax


def test_softmax_normalises_the_given_axis():
    z = np.log([[1.0, 3.0], [4.0, 1.0]])
    assert_allclose(softmax(z, axis=0)[0], [[0.2, 0.75], [0.8, 0.25]])
    assert_allclose(softmax(z, axis=1)[0], [[0.25, 0.75], [0.8, 0.2]])
    assert_allclose(softmax(z, axis=1)[1], np.log([[0.25, 0.75], [0.8, 0.2]]))


def test_each_row_is_shifted_by_its_own_largest_entry():
    p, _ = softmax(np.array([[1e4, 1e4], [-1e4, -1e4]]), axis=1)
    assert p.tolist() == [[0.5, 0.5], [0.5, 0.5]]


def test_the_log_stays_exact_where_the_probability_underflows():
    p, log_p = softmax(np.array([1e4, -1e4]), axis=0)
    assert p.tolist() == [1, 0]
    assert log_p.tolist() == [0, -2e4]


@pytest.mark.parametrize(
    "dtype, kept, flushed", [(np.float32, -31.8, -31.9), (np.float64, -72.0, -72.1)]
)
def test_exp_is_flushed_to_zero_below_epsilon_squared(dtype, kept, flushed):
    e = exp_or_zero(np.array([0, kept, flushed, -np.inf], dtype))
    assert e.dtype == dtype
    assert_allclose(e, [1, np.exp(kept), 0, 0], rtol=1e-5)


def test_epsilon_squared_itself_is_flushed():
    assert exp_or_zero(np.array(2 * math.log(np.finfo(np.float64).eps))) == 0


def test_exp_never_underflows():
    with np.errstate(under="raise"):
        assert exp_or_zero(np.float32([-100, -1e8])).tolist() == [0, 0]
