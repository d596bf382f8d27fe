"""Checks for the exercises. `cNN.check_<name>(f, rng)` raises an AssertionError with a hint.

Each check is run with several generators, so that no answer passes by fitting one input.
A check that keeps to NumPy and minigcn also runs in the website's pages, which have no SciPy.
"""

import contextlib
import importlib
import operator
import pkgutil
import re
import sys
import textwrap
import traceback

import numpy as np

SEEDS = 3
LIBRARY = re.compile(r"(numpy|math|minigcn)(\.[a-z]\w*)?")  # the modules that an answer may hold

if hasattr(sys.stdout, "reconfigure"):  # output that is redirected on Windows has no γ or ∂
    sys.stdout.reconfigure(errors="backslashreplace")


def check(number, *functions):
    """Try the functions of tutorial `number`, and print a line for each."""
    variables = sys._getframe(1).f_globals
    for f in functions:
        # A lambda has no name of its own, so look for the variable that holds it.
        names = (name for name, value in variables.items() if value is f and find(name))
        name = next(names, getattr(f, "__name__", repr(f)))
        report(name, *verdict(number, f, name))


def report(name, status, hint):
    print(textwrap.fill(f"{status:<7}{name}: {hint}", 96, subsequent_indent=" " * 7))


def verdict(number, f, name=None):
    """One of "ok", "to do", "wrong" and "error", and what to tell the learner."""
    if test := find(name or f.__name__):
        return attempt(test, f)
    return "error", f"tutorial {int(number)} has no exercise of this name"


def find(name):
    """The check of the exercise `name`, or None. No two exercises of the course share a name."""
    for module in pkgutil.iter_modules(__path__):
        # Read before importing, since another tutorial's checks may need another library.
        if f"def check_{name}(".encode() in pkgutil.get_data("checks", f"{module.name}.py"):
            return getattr(importlib.import_module(f"checks.{module.name}"), f"check_{name}", None)


def attempt(test, f, seeds=SEEDS):
    """The verdict of `test(f, rng)`."""
    try:
        with np.errstate(all="ignore"), libraries_kept():
            for seed in range(seeds):
                test(f, np.random.default_rng(seed))
    except NotImplementedError as error:
        calls = own_calls(f, error)
        if len(calls) > 1 and calls[-1].name != calls[0].name:
            return "to do", f"it calls `{calls[-1].name}`, which is not written yet"
        return "to do", "replace `raise NotImplementedError` with your code"
    except AssertionError as error:
        return "wrong", str(error).strip() or "an assertion failed"
    except (Exception, SystemExit) as error:
        lines = [call.line for call in own_calls(f, error) if call.line]
        return "error", describe(error) + (f", in `{lines[-1]}`" if lines else "")
    return "ok", "passed"


def own_calls(f, error):
    """The learner's own calls that led to `error`. In a notebook each cell counts as a file."""
    steps = traceback.walk_tb(error.__traceback__)
    own = (step for step in steps if step[0].f_globals is getattr(f, "__globals__", None))
    return traceback.StackSummary.extract(own)


@contextlib.contextmanager
def libraries_kept():
    """Undo and report a slip such as `np.log = np.log(x)`, which would break every later check."""
    modules = {name: vars(sys.modules[name]) for name in filter(LIBRARY.fullmatch, [*sys.modules])}
    before = {name: dict(members) for name, members in modules.items()}
    try:
        yield
    finally:
        changed = [
            (name, member)
            for name, members in before.items()
            if any(map(operator.is_not, members.values(), modules[name].values()))  # a quick look
            for member, value in members.items()
            if modules[name].get(member) is not value and not member.startswith("_")
        ]
        for name, member in changed:
            modules[name][member] = before[name][member]
        if changed:
            raise RuntimeError(f"it assigns to `{'.'.join(changed[0])}`: use a name of your own")


def describe(error):
    """What went wrong in a learner's code."""
    if isinstance(error, SystemExit):
        return f"it ends the program, with exit({'' if error.code is None else repr(error.code)})"
    return f"{type(error).__name__}: {error}"


def array(value, shape, what="the result"):
    """`value` as an array, if it has this shape and is finite."""
    assert value is not None, f"{what} is None: is `return` missing?"
    value = np.asarray(value, dtype=float)
    assert value.shape == tuple(shape), f"{what} has shape {value.shape}, not {tuple(shape)}"
    assert np.isfinite(value).all(), f"{what} holds NaN or infinity"
    return value


def close(a, b, tolerance=1e-6):
    """Whether two arrays have the same shape and, nearly, the same values."""
    return np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=tolerance, atol=tolerance)


def compare(got, expected, otherwise, mistakes=None, what="the result"):
    """Require `got` to be `expected`. If it is not, name the mistake only when it is recognised.

    `mistakes` maps a hint to the value which that mistake gives. An answer that matches none of
    them, and is not just a multiple or the transpose of the right one, is told `otherwise`.
    """
    got, expected = array(got, np.shape(expected), what), np.asarray(expected, dtype=float)
    if close(got, expected):
        return
    for hint, value in (mistakes or {}).items():
        assert not close(got, value), hint
    assert not close(got, -expected), f"{what} has the right size, but its sign is flipped"
    assert got.any(), f"{what} is zero everywhere"
    if np.count_nonzero(expected) > 1:
        factor = (got * expected).sum() / (expected**2).sum()
        assert not close(got, factor * expected), (
            f"{what} is {factor:.4g} times what it should be: look for a constant factor"
        )
    assert not (got.ndim > 1 and close(got, expected.mT)), f"{what} is transposed"
    raise AssertionError(otherwise)


def log_softmax(z, axis=-1):
    """The logarithm of the softmax along `axis`."""
    return z - np.logaddexp.reduce(z, axis=axis, keepdims=True)


def softmax(z, axis=-1):
    """exp z, divided by its sum along `axis`."""
    return np.exp(log_softmax(z, axis))


def random_graph(rng, n):
    """The adjacency matrix of a random tree, whose nodes differ in degree."""
    B = np.zeros((n, n))
    for i in range(1, n):
        j = rng.integers(i)
        B[i, j] = B[j, i] = 1
    return B


def numerical_gradient(f, x, step=1e-6):
    """∂f/∂x by central differences, so that a check can know a gradient without its formula."""
    gradient = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        nudge = np.zeros(x.shape)
        nudge[index] = step
        gradient[index] = (f(x + nudge) - f(x - nudge)) / (2 * step)
    return gradient
