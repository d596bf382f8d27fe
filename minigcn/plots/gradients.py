"""Three views of a gradient check. Each takes the arguments of `check_gradients`."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minigcn.errors import InputError
from minigcn.gradcheck.check import open_probe
from minigcn.gradcheck.differences import (
    EPS,
    Differences,
    complex_step,
    hand_jacobian,
    numeric_jacobian,
)
from minigcn.gradcheck.probe import Broken, Function, Nest, Probe
from minigcn.layer import Layer
from minigcn.plots.heatmaps import colour_limits, matrix
from minigcn.plots.style import COLOURS, GREY, panels

LARGEST_JACOBIAN = 1000  # the most rows, and the most columns, that are drawn


def step_errors(
    layer: Layer | Function,
    x: Nest = None,
    *,
    loss: Layer | None = None,
    gradient: Function | None = None,
    wrt: str | None = None,
) -> Figure:
    """How far finite differences are from the hand gradient, by step size, in one direction.

    A right gradient draws a V: rounding on the left, curvature on the right. A wrong one draws a
    level floor.

    Parameters
    ----------
    layer, x, loss, gradient
        As in `check_gradients`.
    wrt : str, optional
        A row of its report. The default is the first that has a gradient.
    """
    with _variable(layer, x, loss, gradient, wrt) as (probe, name):
        differences, v, claim = _direction(probe, name)
        steps = differences.size * np.logspace(-14, 0, 57)
        ahead, back = np.array([[differences.change(t * h * v) for h in steps] for t in (1, -1)])
        exact = complex_step(differences, v)
    estimates = {
        "one-sided difference": ahead / steps,
        "central difference": (ahead - back) / (2 * steps),
    }
    if exact is not None:
        estimates["complex step, tiny h"] = np.full(steps.shape, exact)
    scale = abs(claim if exact is None else exact) or 1.0
    figure, ax = _log_axes(f"Error against step size: {name}", "error, relative to the derivative")
    for (label, values), colour in zip(estimates.items(), COLOURS, strict=False):
        errors = np.maximum(abs(values - claim) / scale, EPS / 2)  # a log axis has no zero
        ax.plot(steps, errors, "--" if "complex" in label else ".-", color=colour, label=label)
    ax.set_ylim(EPS / 10, 10)  # fixed limits, so that a wrong gradient's level line looks high
    ax.legend(fontsize=9)
    return figure


def taylor_remainders(
    layer: Layer | Function,
    x: Nest = None,
    *,
    loss: Layer | None = None,
    gradient: Function | None = None,
    wrt: str | None = None,
) -> Figure:
    """E(x + h v) − E(x) falls as h. Less the hand gradient's share, it must fall as h².

    Parameters
    ----------
    layer, x, loss, gradient
        As in `check_gradients`.
    wrt : str, optional
        A row of the report, such as "W" or "input[0]". By default, the first with a gradient.
    """
    with _variable(layer, x, loss, gradient, wrt) as (probe, name):
        differences, v, claim = _direction(probe, name)
        steps = differences.size * np.logspace(-9, -1, 25)
        changes = np.array([differences.change(h * v) for h in steps])
    noise = differences.noise or EPS
    change, remainder = np.maximum(np.abs([changes, changes - steps * claim]), noise / 100)
    figure, ax = _log_axes(f"Taylor test: {name}", "size")
    ax.plot(steps, change, ".-", color=COLOURS[0], label="E(x + hv) − E(x)")
    ax.plot(steps, remainder, ".-", color=COLOURS[1], label="E(x + hv) − E(x) − h ⟨hand, v⟩")
    ax.axhspan(noise / 200, 3 * noise, color="0.92", label="rounding", zorder=0)
    for power, style, meaning in ((1, ":", "wrong"), (2, "--", "right")):
        guide = remainder[-4] * (steps / steps[-4]) ** power
        ax.plot(steps, guide, style, color=GREY, label=f"slope {power}: {meaning}", zorder=1)
    ax.set_ylim(bottom=noise / 200)
    figure.legend(fontsize=9, loc="outside lower center", ncols=2, frameon=False)
    return figure


def jacobians(
    layer: Layer | Function,
    x: Nest = None,
    *,
    loss: Layer | None = None,
    gradient: Function | None = None,
    wrt: str | None = None,
) -> Figure:
    """The Jacobian that backward implies, the numerical one, and their difference.

    Rows are entries of the variable. Columns are entries of the output, whose parts are laid end to
    end if it has several. There may be at most 1,000 of each.

    Parameters
    ----------
    layer, x, loss, gradient
        As in `check_gradients`.
    wrt : str, optional
        A row of the report, such as "W" or "input[0]". By default, the first with a gradient.
    """
    with _variable(layer, x, loss, gradient, wrt) as (probe, name):
        rows, columns = probe.point[name].size, probe.y.size
        if max(rows, columns) > LARGEST_JACOBIAN:
            raise InputError(
                f"the Jacobian of {name} is {rows} × {columns}, too large to draw: "
                f"use at most {LARGEST_JACOBIAN} inputs and outputs"
            )
        hand, numeric = hand_jacobian(probe, name), numeric_jacobian(probe, name)
    limits = colour_limits(np.concatenate([hand, numeric]))
    # The difference has its own scale, but one on which mere rounding stays white.
    error = float(np.nanmax(abs(hand - numeric), initial=0))
    reach = max(error, 1e-6 * limits[1])
    figure, axes = panels(3, (3.6, 3.0))
    drawn = (
        ("by hand", hand, limits),
        ("numerical", numeric, limits),
        (f"difference, at most {error:.1g}", hand - numeric, (-reach, reach)),
    )
    for ax, (title, J, ends) in zip(axes, drawn, strict=True):
        image = matrix(ax, J, title, numbers=False, limits=ends, xlabel="entry of the output")
        ax.set_aspect("auto")
        figure.colorbar(image, shrink=0.8).ax.tick_params(labelsize=8)
    axes[0].set_ylabel(f"entry of {name}", parse_math=False)
    return figure


@contextmanager
def _variable(
    layer: Layer | Function,
    x: Nest,
    loss: Layer | None,
    gradient: Function | None,
    wrt: str | None,
) -> Iterator[tuple[Probe, str]]:
    try:
        with open_probe(layer, x, loss, gradient) as (probe, _):
            names = list(probe.gradients(probe.dy))
            wrt = wrt and probe.first_name.get(wrt, wrt)
            if wrt is not None and wrt not in names:
                raise InputError(f"wrt must be one of {', '.join(names)}; got {wrt!r}")
            yield probe, names[0] if wrt is None else wrt
    except Broken as error:
        raise InputError(f"nothing to plot: {error}") from error


def _direction(probe: Probe, name: str) -> tuple[Differences, np.ndarray, float]:
    """A random direction v, and the derivative that the hand gradient claims along it."""
    v = probe.draw(probe.point[name].shape)
    return Differences(probe, name), v, float(np.vdot(probe.gradients(probe.dy)[name], v))


def _log_axes(title: str, ylabel: str) -> tuple[Figure, Axes]:
    figure, (ax,) = panels(1, (5.4, 4.2))
    ax.set(xscale="log", yscale="log", xlabel="step h", ylabel=ylabel)
    ax.set_title(title, fontsize=11, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92")
    return figure, ax
