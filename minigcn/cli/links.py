"""Printing and writing a graph's links, for `connect` and `explain`."""

from collections.abc import Sequence
from pathlib import Path

from minigcn.cli.options import note
from minigcn.cli.output import columns
from minigcn.errors import brief
from minigcn.models.links import COLUMNS, Links
from minigcn.skeletons.clips import Dataset
from minigcn.tables.writing import write_csv

FILES = ("edges.csv", "graph.graphml", "graph.png", "learned_bones.txt")
SHOWN = 30


def link_table(links: Links, shown: int = SHOWN) -> str:
    """The strongest links, with their stability."""
    rows = [COLUMNS]
    for edge in links.edges[:shown]:
        ends = brief(edge["from"], 40), brief(edge["to"], 40)
        rows.append((*ends, f"{edge['weight']: .2f}", f"{edge['stability']:4.0%}"))
    rest = len(links.edges) - shown
    return columns(rows) + f"\n… and {rest:,} weaker links, which --out writes too" * (rest > 0)


def in_the_way(out: Path) -> str:
    """Why the graph cannot go to `out`, if so. People call their own graphs edges.csv too."""
    path = out / FILES[0]
    if path.is_file():
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            if file.readline(100).strip() != ",".join(COLUMNS):
                return f"{path} is not a result of ours, and would be lost: use another --out"
    return ""


def write_links(links: Links, out: Path, data: Dataset | None, others: Sequence[str]) -> None:
    """Write `FILES`. The last is for recordings only. `others` were written there too."""
    from minigcn.plots import link_graph, save
    from minigcn.plots.poses import mean_pose

    links.save(out)
    save(link_graph(links, mean_pose(data) if data else None), out / "graph.png")
    bones = [(edge["from"], edge["to"]) for edge in links.tree()] if data else []
    (out / FILES[-1]).unlink(missing_ok=True)
    if bones:
        write_csv(out / FILES[-1], [("from", "to"), *bones])
    note(f"Wrote {', '.join([*FILES[: 3 + bool(bones)], *others])} to {out}")
