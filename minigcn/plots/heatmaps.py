"""Matrices as labelled heat maps."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import cast

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import Locator

from minigcn.errors import InputError
from minigcn.plots.style import DIVERGING, SEQUENTIAL, grid, shorten, tidy

MOST_NAMES = 40  # on one axis; beyond that, only every second, third... row is named
MOST_NUMBERS = 10  # rows or columns whose cells have room for their values


def matrix(
    ax: Axes,
    M: np.ndarray,
    title: str = "",
    rows: Sequence[object] | None = None,
    columns: Sequence[object] | None = None,
    *,
    numbers: bool | None = None,
    limits: tuple[float, float] | None = None,
    xlabel: str = "",
    ylabel: str = "",
) -> AxesImage:
    """Draw one matrix as a heat map, and return the image, for a colour bar.

    Parameters
    ----------
    M : array_like of shape (rows, columns) or (rows,)
        A vector is drawn as a column.
    rows, columns : sequence, optional
        Their names. The default is their indices.
    numbers : bool, optional
        Whether to write each value in its cell. By default, that is done up to 10 × 10.
    limits : (float, float), optional
        The values at the ends of the colour scale. By default, zero is white and all values fit.
    """
    M = _as_matrix(M)
    low, high = limits or colour_limits(M)
    colours = DIVERGING if low < 0 else SEQUENTIAL
    image = ax.imshow(M, cmap=colours, vmin=low, vmax=high)
    tidy(ax, title, xlabel, ylabel)
    ax.tick_params(length=0)
    ax.spines[:].set(color="0.8", visible=True)

    size = 9 if max(M.shape) <= 16 else 7
    _label(ax.yaxis, rows, M.shape[0], size)
    _label(ax.xaxis, columns, M.shape[1], size)

    if numbers is None:
        numbers = max(M.shape) <= MOST_NUMBERS
    if numbers:
        size = 8 if max(M.shape) <= 7 else 6
        for (i, j), value in np.ndenumerate(M):
            dark = abs(value) > 0.6 * max(-low, high) and np.isfinite(value)
            ink = "white" if dark else "0.6" if value == 0 else "black"
            ax.text(j, i, _number(value), color=ink, fontsize=size, ha="center", va="center")
    return image


def matrices(
    named: Mapping[str, np.ndarray],
    rows: Sequence[object] | None = None,
    columns: Sequence[object] | None = None,
    *,
    numbers: bool | None = None,
    same_scale: bool = False,
    xlabel: str = "",
    ylabel: str = "",
) -> Figure:
    """Matrices or vectors side by side, each under its key in `named`.

    The names in `rows` and `columns` go on every axis of their length. With `same_scale`, all share
    one colour scale. The other arguments are those of `matrix`.
    """
    if not named:
        raise InputError("expected at least one matrix, got none")
    Ms = [_as_matrix(M) for M in named.values()]
    limits = colour_limits(np.concatenate([M.ravel() for M in Ms])) if same_scale else None
    # Each column of panels is as wide as its matrices need, so that all come out equally tall.
    down, across = grid(len(Ms))
    shapes = np.clip([M.shape[1] / M.shape[0] for M in Ms], 0.2, 3)
    widths = np.array([shapes[i::across].max() for i in range(across)])
    height = np.clip(0.45 * max(len(M) for M in Ms), 0.9, 3.2)
    inches = (
        height * widths.sum() + (0.9 + _room(rows)) * across,
        (height + 0.7 + _room(columns)) * down,
    )
    figure = plt.figure(figsize=inches, layout="constrained")
    cells = figure.add_gridspec(down, across, width_ratios=widths)
    for index, (title, M) in enumerate(zip(named, Ms, strict=True)):
        ax = figure.add_subplot(cells[index])
        image = matrix(
            ax,
            M,
            title,
            rows if rows is not None and len(rows) == M.shape[0] else None,
            columns if columns is not None and len(columns) == M.shape[1] else None,
            numbers=numbers,
            limits=limits,
            xlabel=xlabel,
            ylabel="" if index % across else ylabel,  # it would run into a colour bar
        )
        if not ax.texts:  # with no numbers in the cells, the colours need a key
            bar = figure.colorbar(image, ax.inset_axes((1.04, 0.1, 0.04, 0.8)))
            bar.ax.tick_params(labelsize=8)
    return figure


def colour_limits(values: np.ndarray) -> tuple[float, float]:
    """From 0 up, or symmetric about 0 if a value is negative: either way, zero is white."""
    finite = values[np.isfinite(values)]
    largest = float(abs(finite).max(initial=0)) or 1.0
    return -largest if (finite < 0).any() else 0.0, largest


def _as_matrix(M: np.ndarray) -> np.ndarray:
    M = np.asarray(M, dtype=float)
    if M.ndim not in (1, 2) or M.size == 0:
        raise InputError(f"expected a matrix or a vector with entries, got shape {M.shape}")
    return M.reshape(len(M), -1)


def _room(names: Sequence[object] | None) -> float:
    """About how many inches the longest name takes."""
    return 0 if names is None else 0.08 * max((len(shorten(name)) for name in names), default=0)


def _label(axis: Axis, names: Sequence[object] | None, count: int, size: int) -> None:
    """Put the names along one side of a heat map, or else as many indices as there is room for."""
    if names is None:
        axis.set_major_locator(_Indices(count))
        axis.set_major_formatter("{x:.0f}")
        axis.set_tick_params(labelsize=9)
        return
    if len(names) != count:
        raise InputError(f"expected {count} names, got {len(names)}")
    places = range(0, count, math.ceil(count / MOST_NAMES))
    shown = [shorten(names[i]) for i in places]
    upright = isinstance(axis, XAxis) and max(map(len, shown)) > 2
    axis.set_ticks(places, shown, fontsize=size, rotation=90 * upright, parse_math=False)


class _Indices(Locator):
    """Every index, or every 2nd, 5th, 10th…, chosen when the size of the axes is known."""

    def __init__(self, count: int) -> None:
        self.count = count

    def __call__(self) -> list[int]:
        if self.count == 1:  # a vector has no columns to tell apart
            return []
        axis = cast(Axis, self.axis)
        box, across = axis.axes.bbox, isinstance(axis, XAxis)
        points = (box.width if across else box.height) * 72 / axis.axes.figure.dpi
        needed = (5 + 6 * len(str(self.count - 1)) if across else 12) * self.count / max(points, 1)
        steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
        return list(range(0, self.count, next(step for step in steps if step >= needed)))


def _number(value: float) -> str:
    """Whole numbers in full, and others in about four characters."""
    if value.is_integer() and abs(value) < 1e5 or 10 <= abs(value) < 1e5:
        text = str(round(value))
    else:
        text = f"{value:.2f}" if 0.005 <= abs(value) < 10 else f"{value:.0e}".replace("e-0", "e-")
    return text.replace("-", "−")
