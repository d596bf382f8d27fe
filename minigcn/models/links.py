"""A graph as a list of named links, and the files that other programs read it from.

A matrix has two entries for each pair of nodes. A *link* is the pair, with the mean of the two.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from minigcn.files import written
from minigcn.tables.writing import write_csv

FAINT = 0.1  # a pair is no link if both of its nodes have one that is ten times as strong
COLUMNS = ("from", "to", "weight", "stability")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Links:
    """A graph's links by name. `minigcn.connect` and `minigcn.links_of` give one.

    Attributes
    ----------
    names : list
        Every node, whether or not it has a link.
    edges : list of dict
        One for each link, strongest first. Its "weight" is the mean of its two directions, and
        "to" is the node that takes more from the other. "stability" is the share of refits that
        have the link too, or None if there were no refits.
    note : str
        How to read the links, if there is more to say.
    """

    names: list[Any]
    edges: list[dict[str, Any]]
    note: str = ""

    def save(self, folder: str | Path) -> None:
        """Write edges.csv, and graph.graphml for NetworkX and Gephi, to `folder`."""
        rows = ([edge[key] for key in COLUMNS] for edge in self.edges)
        write_csv(Path(folder, "edges.csv"), [COLUMNS, *rows])
        with written(Path(folder, "graph.graphml")) as temporary:
            self._as_graphml().write(temporary, encoding="utf-8", xml_declaration=True)

    def tree(self) -> list[dict[str, Any]]:
        """The strongest links that close no loop, by Kruskal's algorithm."""
        part, kept = {name: name for name in self.names}, []
        for edge in self.edges:
            if (a := part[edge["from"]]) != (b := part[edge["to"]]):
                part = {name: a if its == b else its for name, its in part.items()}
                kept.append(edge)
        return kept

    def _as_graphml(self) -> ElementTree.ElementTree:
        add, ids = ElementTree.SubElement, {x: _NOT_XML.sub("\ufffd", str(x)) for x in self.names}
        root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
        for key in ("weight", "stability"):
            add(root, "key", {"id": key, "for": "edge", "attr.name": key, "attr.type": "double"})
        graph = add(root, "graph", edgedefault="undirected")
        for name in self.names:
            add(graph, "node", id=ids[name])
        for edge in self.edges:
            element = add(graph, "edge", source=ids[edge["from"]], target=ids[edge["to"]])
            for key in ("weight", "stability"):
                if edge[key] is not None:
                    add(element, "data", key=key).text = str(edge[key])
        ElementTree.indent(root)
        return ElementTree.ElementTree(root)


def pair_weights(A: np.ndarray) -> np.ndarray:
    """(n, n): each pair's mean of Aᵢⱼ and Aⱼᵢ, above the diagonal, and 0 elsewhere."""
    return np.triu(A + A.T, 1) / 2


def signs_of_links(A: np.ndarray, top: int | None = None) -> np.ndarray:
    """(n, n): ±1 at each of the `top` strongest pairs that is not faint, and 0 elsewhere."""
    W = pair_weights(A)
    ranked, strongest = np.sort(np.abs(W), axis=None)[::-1], np.abs(W + W.T).max(axis=1)
    first_left_out = ranked[top] if top is not None and top < len(ranked) else 0
    faint = FAINT * np.minimum.outer(strongest, strongest)
    return np.sign(W) * (np.abs(W) > np.maximum(faint, first_left_out))


def named_edges(
    A: np.ndarray, names: Sequence[Any], signs: np.ndarray, refits: Sequence[np.ndarray] = ()
) -> list[dict[str, Any]]:
    """The links of A that `signs` marks, strongest first. `refits` are other fits' signs.

    >>> A = np.array([[0, 0.2, 0], [1, 0, 0], [0, 0, 0]])
    >>> named_edges(A, "abc", signs_of_links(A), [signs_of_links(A), signs_of_links(-A)])
    [{'to': 'b', 'from': 'a', 'weight': 0.6, 'stability': 0.5}]
    """
    W, edges = pair_weights(A), []
    for i, j in sorted(np.argwhere(signs).tolist(), key=lambda pair: -abs(W[*pair])):
        to, source = (i, j) if abs(A[i, j]) >= abs(A[j, i]) else (j, i)
        again = [refit[i, j] == signs[i, j] for refit in refits]
        edge = {"to": names[to], "from": names[source], "weight": float(f"{W[i, j]:.6g}")}
        edges.append(edge | {"stability": float(np.mean(again)) if again else None})
    return edges
