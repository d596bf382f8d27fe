"""Checks for the exercises. `cNN.check_<name>(f)` raises an AssertionError that holds a hint."""

import importlib
import textwrap
import traceback

import numpy as np


def check(number, *functions):
    """Try the functions of tutorial `number`, and print a line for each."""
    for f in functions:
        status, hint = verdict(number, f)
        print(textwrap.fill(f"{status:<7}{f.__name__}: {hint}", 96, subsequent_indent=" " * 7))


def verdict(number, f):
    """One of "ok", "to do", "wrong" and "error", and what to tell the learner."""
    checks = importlib.import_module(f"checks.c{int(number):02}")
    test = getattr(checks, f"check_{f.__name__}", None)
    if test is None:
        return "error", f"tutorial {int(number)} has no exercise of this name"
    try:
        with np.errstate(all="ignore"):
            test(f)
    except NotImplementedError:
        return "to do", "replace `raise NotImplementedError` with your code"
    except AssertionError as error:
        return "wrong", str(error).strip() or "an assertion failed"
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame.line for frame in frames if frame.name == f.__name__ and frame.line]
        return "error", f"{type(error).__name__}: {error}" + (f", in `{own[-1]}`" if own else "")
    return "ok", "passed"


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


def numerical_gradient(f, x, step=1e-6):
    """∂f/∂x by central differences, so that a check can know a gradient without its formula."""
    gradient = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        nudge = np.zeros(x.shape)
        nudge[index] = step
        gradient[index] = (f(x + nudge) - f(x - nudge)) / (2 * step)
    return gradient
