"""What each class depends on, drawn on the skeleton and as a table."""

import math
from collections.abc import Mapping, Sequence
from textwrap import fill

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from minigcn.plots.heatmaps import matrix
from minigcn.plots.operators import arrow
from minigcn.plots.poses import draw_skeleton, square_stage, view
from minigcn.plots.style import ORANGE, shorten
from minigcn.skeletons.layouts import Layout

Joints = Mapping[str, Mapping[str, float]]
MOST_PANELS = 60
FAINT = 0.2  # a link under this share of its class's strongest is not drawn


def dependence(
    joints: Joints,
    links: Mapping[str, Sequence[tuple[str, str, float]]],
    poses: Mapping[str, np.ndarray],
    layout: Layout,
    note: str = "",
) -> Figure:
    """A panel for each class: a disc on each joint that it needs, and an arrow along each link.

    Parameters
    ----------
    joints, links : dict
        Those of an `Explanation`, from `minigcn.explain`.
    poses : dict of str to ndarray of shape (n, 2 or 3)
        A pose for each class.
    layout : Layout
    note : str, default ""
        Replaces the sentence about the arrows, for a model that has no links.

    Examples
    --------
    >>> arm, pose = Layout(("elbow", "hand"), ((0, 1),)), np.eye(2)
    >>> joints, links = {"wave": {"elbow": 0.1, "hand": 2}}, {"wave": [("hand", "elbow", 1.5)]}
    >>> dependence(joints, links, {"wave": pose}, arm).axes[0].get_xlabel()
    'elbow → hand'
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
        square_stage(ax, points, caption)
        ax.set_title(shorten(label), fontsize=11, parse_math=False)
    key = "The larger a disc, the more its class loses when that joint is removed. "
    key += note or "Arrows show the same for links, and each caption names the strongest."
    if len(labels) < len(joints):
        key += f" These are the first {len(labels)} of {len(joints)} classes."
    figure.suptitle(fill(key, int(15 * size[0])), fontsize=9, color="0.3")
    return figure


def joint_table(joints: Joints) -> Figure:
    """The class × joint table as a heat map.

    Parameters
    ----------
    joints : dict
        That of an `Explanation`: a number for each class, and within that for each joint.

    Examples
    --------
    >>> joint_table({"wave": {"elbow": 0.1, "hand": 2}}).axes[0].images[0].get_size()
    (1, 2)
    """
    table = np.array([list(row.values()) for row in joints.values()])
    size = np.clip(0.22 * np.array(table.shape[::-1]), 1.5, 9) + (2.8, 1.6)
    figure, ax = plt.subplots(figsize=size, layout="compressed")
    image = matrix(ax, table, "", list(joints), list(next(iter(joints.values()))))
    figure.colorbar(image, shrink=0.8, label="fall in the class's lead")
    return figure
