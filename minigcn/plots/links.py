"""A graph's named links, drawn on a pose, or laid out so that linked nodes lie close together."""

from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from minigcn.models.links import Links
from minigcn.plots.poses import draw_skeleton, view
from minigcn.plots.style import BLUE, ORANGE, shorten
from minigcn.skeletons.layouts import Layout

MOST_NAMES = 120  # with more nodes than this, none is named
LINKS_A_NODE = 2  # more would hide the nodes


def link_graph(links: Links, pose: np.ndarray | None = None) -> Figure:
    """The strongest links, up to two for each node. One that most refits miss is dashed.

    Directed links are arrows, from the node that leads to the one that follows.

    Parameters
    ----------
    links : Links
        From `minigcn.links_of`, or the `links` of what `minigcn.connect` returns.
    pose : ndarray of shape (n, 2 or 3), optional
        Where the nodes are, such as a skeleton's joints or the places of weather stations.
    """
    n, index = len(links.names), {name: i for i, name in enumerate(links.names)}
    edges = links.edges[: LINKS_A_NODE * n][::-1]  # the strongest goes on top
    pairs = np.array([(index[e["from"]], index[e["to"]]) for e in edges], int).reshape(-1, 2)
    weights = np.array([edge["weight"] for edge in edges])
    sizes = np.abs(weights) / np.abs(weights).max(initial=1e-30)

    side = 6 if pose is not None else np.clip(1.4 * n**0.5, 5, 14)
    figure, ax = plt.subplots(figsize=(side, side))
    if pose is not None:
        points, layout = view(pose), Layout(tuple(map(str, links.names)))
        draw_skeleton(ax, pose, layout, colour="0.3", names=n <= MOST_NAMES / 2)
    else:
        points = _spread(n, pairs, sizes)
        ax.scatter(points[:, 0], points[:, 1], s=16, color="0.3", zorder=2.5)
        for name, point in zip(links.names if n <= MOST_NAMES else (), points, strict=False):
            text = ax.annotate(shorten(name), point, (0, 5), textcoords="offset points")
            text.set(ha="center", fontsize=8, parse_math=False)
            text.set_bbox({"facecolor": "white", "alpha": 0.7, "lw": 0, "pad": 0.5})
        ax.set_axis_off()
    shaky = [edge.get("stability") is not None and edge["stability"] < 0.5 for edge in edges]
    # Arrows bend, so that those of two nodes that lead each other lie apart.
    arrows = {"arrowstyle": "-|>", "connectionstyle": "arc3,rad=0.12", "shrinkB": 4}
    style: dict[str, Any] = arrows if links.directed else {"arrowstyle": "-"}
    for ends, weight, size, is_shaky in zip(points[pairs], weights, sizes, shaky, strict=True):
        line = FancyArrowPatch(*ends, mutation_scale=12, zorder=2, **style)
        line.set(color=BLUE if weight > 0 else ORANGE, alpha=0.3 + 0.7 * size)
        line.set(lw=0.4 + (2 if links.directed else 3.6) * size, ls="--" if is_shaky else "-")
        ax.add_artist(line).set_clip_on(False)  # an arc may bend out of the nodes' own frame
    key = f"The {len(edges)} strongest of " * (len(edges) < len(links.edges))
    key += f"{len(links.edges)} link{'s' * (len(links.edges) > 1)}: thicker is stronger"
    key += ",\nand orange is negative" * bool((weights < 0).any())
    key += ".\nMost refits miss a dashed link" * any(shaky)
    title = f"{key}.\n" * bool(edges) + fill(links.note, 70)
    ax.set_title(title.strip(), fontsize=9, color="0.3", parse_math=False)
    return figure


def _spread(n: int, pairs: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(n, 2): places whose distances are nearly those along the links, a strong one being short."""
    from scipy.sparse.csgraph import shortest_path

    lengths = np.zeros((n, n))
    lengths[*pairs.T] = 2 - sizes
    D = shortest_path(lengths, directed=False)
    D[np.isinf(D)] = D[np.isfinite(D)].max() + 2  # parts that no link joins
    # Classical scaling gives a start. Then each node moves to where the others would have it.
    centre = np.eye(n) - 1 / n
    points = np.linalg.eigh(-centre @ D**2 @ centre)[1][:, -2:] * D.max()
    points = points + np.random.default_rng(0).normal(0, 0.01, (n, 2))
    trust = (1 - np.eye(n)) / (D + np.eye(n)) ** 2
    for _ in range(150):
        apart = points[:, None] - points
        wanted = points + D[..., None] * apart / (np.linalg.norm(apart, axis=2)[..., None] + 1e-9)
        means = np.einsum("ij,ijd->id", trust, wanted) / (trust.sum(axis=1)[:, None] + 1e-9)
        points = (points + means) / 2
    return points
