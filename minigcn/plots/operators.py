"""A model's graph, as heat maps and as arrows, and what each class depends on.

The operators A have shape (K, n, n), and A[k, i, j] is what joint i takes from joint j.
"""

import math
from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from minigcn.errors import InputError
from minigcn.plots.heatmaps import colour_limits, matrix
from minigcn.plots.poses import check_pose, draw_skeleton, square_stage, view
from minigcn.plots.style import BLUE, GREY, ORANGE, explain_figure, grid, panels, shorten
from minigcn.skeletons.layouts import Layout

Joints = Mapping[str, Mapping[str, float]]
MOST_PANELS = 60
FAINT = 0.2  # a link under this share of its class's strongest is not drawn
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def operator_heatmaps(A: np.ndarray, joints: Sequence[str], tied: bool = True) -> Figure:
    """A heat map of each matrix in A, all on one colour scale.

    `tied` says that row i belongs to joint i, as it does with a self term. Otherwise the
    rows are numbered.
    """
    A = _as_operators(A, len(joints))
    side = float(np.clip(0.115 * len(joints), 2.6, 4.6))
    figure, axes = panels(len(A), (side, side + 0.25), margin=(2.6, 1.3))
    rows, columns = grid(len(A))
    second_person = [i for i, joint in enumerate(joints) if str(joint).startswith("b_")]
    to = joints if tied else None
    for k, ax in enumerate(axes):
        numbers = len(joints) <= 6
        image = matrix(ax, A[k], _name(k), to, joints, numbers=numbers, limits=colour_limits(A))
        ax.tick_params(labelleft=k % columns == 0, labelbottom=k // columns == rows - 1)
        if second_person and second_person[0] > 0:
            ax.axhline(second_person[0] - 0.5, color=GREY, lw=0.6 * tied)
            ax.axvline(second_person[0] - 0.5, color=GREY, lw=0.6)
    figure.supxlabel("from joint j", fontsize=10)
    figure.supylabel("to joint i" if tied else "to row i, which belongs to no joint", fontsize=10)
    figure.colorbar(image, ax=axes, shrink=0.9, aspect=25, pad=0.02, label="weight Aᵢⱼ")
    return figure


def operator_edges(A: np.ndarray, pose: np.ndarray, layout: Layout, top: int = 12) -> Figure:
    """The `top` strongest entries of each matrix, as arrows from j to i on a pose (n, 2 or 3)."""
    A = _as_operators(A, len(layout.joints))
    check_pose(pose, layout)
    if top < 1:
        raise InputError(f"expected top >= 1, got {top}")
    A = np.where(np.isfinite(A), A, 0)
    points, largest = view(pose), abs(A).max()
    names = [shorten(joint, 18) for joint in layout.joints]
    figure, axes = panels(len(A), (3.1, 3.8), margin=(0, 0.4))
    for k, ax in enumerate(axes):
        draw_skeleton(ax, pose, layout, colour="0.7")
        order = np.argsort(-abs(A[k]), axis=None, kind="stable")[:top]
        edges = [divmod(int(at), len(points)) for at in order if A[k].flat[at] != 0]
        for i, j in reversed(edges):  # the strongest goes on top
            arrow(ax, points[j], points[i], A[k, i, j] / largest)
        strongest = [f"{names[j]} → {names[i]}  {A[k, i, j]:.2g}" for i, j in edges[:3]]
        square_stage(ax, points, _name(k), "\n".join(strongest))
    key = "Strongest edges: thicker is stronger, and a ring is a self-loop"
    key += "; orange is negative" if (A < 0).any() else ""
    explain_figure(figure, key)
    return figure


def gathered_together(A: np.ndarray, pose: np.ndarray, layout: Layout, top: int = 12) -> Figure:
    """The `top` pairs of joints that the same rows gather: the largest entries of Σₖ Aₖᵀ Aₖ.

    Shuffling the rows does not change that sum, so it can be read where the rows cannot.
    """
    A = _as_operators(A, len(layout.joints))
    together, points = np.triu((A.mT @ A).sum(axis=0), 1), view(pose)
    figure, (ax,) = panels(1, (4.6, 4.2), margin=(0, 0.7))
    draw_skeleton(ax, pose, layout, colour="0.7")
    for at in np.argsort(-abs(together), axis=None, kind="stable")[:top]:
        if strength := together.flat[at]:
            i, j = divmod(int(at), len(points))
            arrow(ax, points[i], points[j], strength / abs(together).max(), style="-")
    why = "The rows of these matrices belong to no joint,\nso no arrow can say where a signal goes."
    square_stage(ax, points, "Joints that are gathered into the same rows", why)
    return figure


def arrow(
    ax: Axes, start: np.ndarray, end: np.ndarray, strength: float, style: str = "-|>"
) -> None:
    """An edge with a strength from -1 to 1. It curves, so that i → j does not hide j → i."""
    colour, width = BLUE if strength > 0 else ORANGE, 0.5 + 1.7 * abs(strength)
    if np.array_equal(start, end):
        ax.plot(*start, "o", ms=9, mfc="none", mec=colour, mew=width, alpha=0.85, zorder=3)
    else:
        patch = FancyArrowPatch(tuple(start), tuple(end), arrowstyle=style, mutation_scale=9)
        patch.set(connectionstyle="arc3,rad=0.2", color=colour, lw=width, alpha=0.85, zorder=3)
        ax.add_patch(patch)


def _as_operators(A: np.ndarray, n: int) -> np.ndarray:
    A = np.asarray(A, dtype=float)
    if A.shape[1:] != (n, n) or A.size == 0:
        raise InputError(f"expected operators of shape (K, {n}, {n}), got {A.shape}")
    return A


def _name(k: int) -> str:
    return f"A{k + 1}".translate(_SUBSCRIPTS)


def dependence(
    joints: Joints,
    links: Mapping[str, Sequence[tuple[str, str, float]]],
    poses: Mapping[str, np.ndarray],
    layout: Layout,
    note: str = "",
) -> Figure:
    """A panel for each class: a disc on each joint that it needs, and an arrow along each link.

    `joints` and `links` are those of an `Explanation`, and `poses` has a pose for each class.
    A `note` replaces the sentence about the arrows, for a model that has no links.
    """
    labels = list(joints)[:MOST_PANELS]
    rows = math.ceil(len(labels) / (4 if len(labels) <= 12 else 7))
    across = math.ceil(len(labels) / rows)
    size = max(2.5 * across, 6), 2.9 * rows + 0.5 + 0.4 * bool(note)
    figure = plt.figure(figsize=size, layout="constrained")
    for at, label in enumerate(labels, 1):
        ax, points = figure.add_subplot(rows, across, at), view(poses[label])
        draw_skeleton(ax, poses[label], layout, colour="0.6")
        loss = np.maximum([joints[label][joint] for joint in layout.joints], 0)
        area = 260 * loss / (loss.max() or 1)
        ax.scatter(points[:, 0], points[:, 1], s=area, color=ORANGE, alpha=0.55, lw=0, zorder=2.8)
        caption = shorten(layout.joints[loss.argmax()], 18)
        if links[label] and (strongest := links[label][0])[2] > 0:
            caption = f"{shorten(strongest[1], 16)} → {shorten(strongest[0], 16)}"
            for to, source, value in links[label]:
                if value > FAINT * strongest[2]:
                    ends = (points[layout.joints.index(joint)] for joint in (source, to))
                    arrow(ax, next(ends), next(ends), value / strongest[2])
        square_stage(ax, points, shorten(label), caption)
    key = "The larger a disc, the more its class loses when that joint is removed. "
    key += note or "Arrows show the same for links, and each caption names the strongest."
    if len(labels) < len(joints):
        key += f" These are the first {len(labels)} of {len(joints)} classes."
    explain_figure(figure, key)
    return figure


def joint_table(joints: Joints) -> Figure:
    """An `Explanation`'s number for each class and joint, as a heat map."""
    table = np.array([list(row.values()) for row in joints.values()])
    size = np.clip(0.22 * np.array(table.shape[::-1]), 1.5, 9) + (2.8, 1.6)
    figure, ax = plt.subplots(figsize=size, layout="compressed")
    image = matrix(ax, table, "", list(joints), list(next(iter(joints.values()))))
    figure.colorbar(image, shrink=0.8, label="fall in the class's lead")
    return figure
