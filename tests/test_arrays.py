"""NumPy's shortcut to the array API gives what array-api-compat gives."""

import subprocess
import sys

import array_api_compat.numpy as standard
import numpy as np
import pytest

from minigcn.arrays import namespace

CALLS = [
    ("sum", (), {}),
    ("sum", (), {"axis": (0, 2), "keepdims": True}),
    ("max", (), {}),
    ("max", (), {"axis": -1}),
    ("reshape", ((-1, 4),), {"copy": True}),
    ("permute_dims", ((2, 0, 1),), {}),
    ("astype", (np.float64,), {"copy": False}),
    ("mean", (), {"axis": 1}),
    ("argsort", (), {"descending": True}),
]


@pytest.mark.parametrize("dtype", ["float32", "bool"])
@pytest.mark.parametrize(("name", "args", "keywords"), CALLS)
def test_a_function_gives_the_standard_result(name, args, keywords, dtype, rng):
    x = rng.integers(3, size=(2, 3, 4)).astype(dtype)
    ours, theirs = (getattr(xp, name)(x, *args, **keywords) for xp in (namespace(x), standard))
    np.testing.assert_array_equal(ours, theirs, strict=True)


def test_training_does_not_load_the_slow_wrappers():
    code = (
        "import sys, minigcn; data = minigcn.make_interactions(pairs=1);"
        "minigcn.ActionModel(epochs=1).fit(data).predict(data);"
        "assert 'array_api_compat.numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
