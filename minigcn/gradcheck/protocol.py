"""The mistakes that need no finite difference to find: crashes, shapes, keys, NaN, side effects."""

import re
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj

from minigcn.arrays import to_numpy
from minigcn.gradcheck.probe import Broken, Probe, WithLoss, leaves, size_of
from minigcn.layer import layers_in

OURS = r"minigcn\.(nn|constraints|graphs|models)\."  # these layers draw only in `draw_noise`
RANDOM = (
    "the layer is not deterministic, since equal calls gave different outputs. Draw its random "
    "numbers, such as a dropout mask, in a method `draw_noise(rng)`, which training calls once a "
    "step, and let forward only use them. Running averages must not change in forward either"
)


def attempt(what: str, call: Callable[..., Any], *args: Any) -> Any:
    """Call the learner's code. If it raises, say what, and on which line."""
    try:
        return call(*args)
    except Broken:
        raise
    except Exception as error:
        line = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(line.filename).name}, line {line.lineno}"
        raise Broken(f"{what} raised {type(error).__name__}: {error} ({where})") from error


def check_protocol(probe: Probe) -> list[str]:
    """Start the probe, or raise `Broken`. Return remarks on what is allowed but worth knowing."""
    cache = _check_forward(probe)
    first = _check_backward(probe, cache)
    if not _same(first, _check_backward(probe, cache)):
        raise Broken(
            "two calls of backward with one cache gave different gradients: "
            "it changes its cache, accumulates gradients, or is not deterministic"
        )
    probe.output_or_nan({name: v + 0.1 * size_of(v) for name, v in probe.point.items()})
    if not _same(first, _check_backward(probe, cache)):
        return [
            "another forward pass changes what backward returns: keep what it needs in the "
            "cache and not on self, or the layer cannot be used twice in one network"
        ]
    return []


def _check_forward(probe: Probe) -> Any:
    x = probe.fresh_input()
    y, cache = _pair(attempt("forward", probe.layer.forward, x), "forward", "(y, cache)")
    first = {name: _numbers(part, name) for name, part in probe.parts_of(y).items()}
    if not first:
        raise Broken("y holds no array of floating-point numbers, so it has no gradient")
    given = leaves(x, probe.input)
    for name in probe.inputs:
        if not np.array_equal(to_numpy(given.get(name)), probe.point[name]):
            raise Broken(f"forward changed its {name} in place: write x = x + …, not x += …")
    _check_params_unchanged(probe, "forward")
    attempt("a second call of forward", probe.start)
    if not _same(first, {name: to_numpy(a) for name, a in probe.parts_of(probe.form).items()}):
        raise Broken(RANDOM)
    return cache


def require_deterministic(probe: Probe, passed: bool) -> None:
    """Dropout at 1% may show in one call of a hundred. Look hardest before blaming a gradient."""
    inside = [x for x in layers_in(probe.layer) if not isinstance(x, WithLoss)]
    if all(re.match(OURS, type(x).__module__) for x in inside):
        return
    probe.restore()
    x, dy = probe.fresh_input(), probe.split(probe.dy)

    def results() -> dict[str, np.ndarray]:
        y, cache = probe.layer.forward(x)
        found = {} if passed else probe.claims(*probe.layer.backward(dy, cache))
        return found | {"": probe.joined(y)}

    first = results()
    if not all(_same(first, results()) for _ in range(500 if passed else 1500)):
        raise Broken(RANDOM)


def _check_backward(probe: Probe, cache: Any) -> dict[str, np.ndarray]:
    dy = probe.split(probe.dy)
    returned = attempt("backward", probe.layer.backward, dy, cache)
    dx, grads = _pair(returned, "backward", "(dx, grads)")
    if not np.array_equal(probe.joined(dy), probe.dy):
        raise Broken("backward changed dy in place: write dy = dy * …, not dy *= …")
    _check_params_unchanged(probe, "backward")
    if not isinstance(grads, Mapping):
        raise Broken(f"grads must be a dict keyed like params, got {type(grads).__name__}")
    keys = [f"is missing the key {name!r}" for name in probe.first_name if name not in grads]
    keys += [f"has the extra key {name!r}" for name in grads if name not in probe.first_name]
    if keys:
        raise Broken(f"grads {' and '.join(keys)}: it must be keyed like params")

    claims = {f"grads[{name!r}]": (g, probe.first_name[name]) for name, g in grads.items()}
    claims |= {"dx" + k.removeprefix(probe.input): (g, k) for k, g in probe.by_input(dx).items()}
    if not claims:
        raise Broken("dx is None and there are no parameters, so backward computes nothing")
    return {label: _numbers(g, label, probe.point[k].shape) for label, (g, k) in claims.items()}


def _check_params_unchanged(probe: Probe, call: str) -> None:
    for name, p in probe.layer.params.items():
        if not np.array_equal(to_numpy(p), probe.point[probe.first_name[name]]):
            raise Broken(f"{call} changed params[{name!r}]: only an optimiser may do that")


def _pair(returned: Any, call: str, expected: str) -> Any:
    if not (isinstance(returned, tuple | list) and len(returned) == 2):
        raise Broken(f"{call} must return the pair {expected}, got {type(returned).__name__}")
    return returned


def _numbers(array: Any, label: str, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """A host copy of an array that must be real, finite and of this shape."""
    if not (is_array_api_obj(array) or isinstance(array, int | float)):
        raise Broken(f"{label} must be an array, got {type(array).__name__}")
    values = np.array(to_numpy(array))
    if values.dtype.kind not in "biuf":
        raise Broken(f"{label} must hold real numbers, got {values.dtype}")
    if shape is not None and values.shape != shape:
        hint = ""
        if sorted(values.shape) == sorted(shape):
            hint = ": is it transposed?"
        elif values.size > np.prod(shape):
            hint = ": is a sum over the batch, or over a broadcast axis, missing?"
        raise Broken(f"{label} has the wrong shape, {values.shape} and not {shape}{hint}")
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise Broken(f"{label} is NaN or infinite in {bad} of {values.size} entries")
    return values


def _same(a: dict[str, np.ndarray], b: dict[str, np.ndarray]) -> bool:
    """Equal, but for the last digits: a GPU may add in a different order each time."""
    return a.keys() == b.keys() and all(
        a[key].tobytes() == b[key].tobytes()
        or a[key].shape == b[key].shape
        and np.allclose(a[key], b[key], rtol=0, atol=1e-13 * np.max(np.abs(a[key]), initial=0))
        for key in a
    )
