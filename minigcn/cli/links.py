"""Printing and writing a graph's links, for `connect`, `explain` and `forecast`."""

from pathlib import Path

from minigcn.cli.output import columns
from minigcn.errors import brief
from minigcn.models.links import Links
from minigcn.skeletons.clips import Dataset
from minigcn.tables import write_csv

FILES = ("edges.csv", "graph.graphml", "graph.png", "learned_bones.txt")
SHOWN = 30


def link_table(links: Links, shown: int = SHOWN) -> str:
    """The strongest links, with their stability or their delay."""
    rows = [links.columns]
    for edge in links.edges[:shown]:
        ends = brief(edge["from"], 40), brief(edge["to"], 40)
        last = f"{edge['delay']:3}" if links.directed else f"{edge['stability']:4.0%}"
        rows.append((*ends, f"{edge['weight']: .2f}", last))
    rest = len(links.edges) - shown
    return columns(rows) + f"\n… and {rest:,} weaker links, which --out writes too" * (rest > 0)


def write_links(links: Links, out: Path, data: Dataset | None) -> None:
    """Write `FILES`. The last is for recordings only."""
    from minigcn.plots import link_graph, save
    from minigcn.plots.poses import mean_pose

    links.save(out)
    save(link_graph(links, mean_pose(data) if data else None), out / "graph.png")
    if data and (bones := [(edge["from"], edge["to"]) for edge in links.tree()]):
        write_csv(out / FILES[-1], [("from", "to"), *bones])
