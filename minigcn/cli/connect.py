"""Find which joints, or which columns of a table, belong together. No labels are needed."""

import argparse
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.actions.connections import connect, site_offsets, with_gaps_filled
from minigcn.cli import options
from minigcn.cli.links import FILES, link_table, write_links
from minigcn.cli.output import add_out, columns, out_folder, paragraphs, prose
from minigcn.errors import InputError, note
from minigcn.models.connect.study import Connections
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.missing import INTERPOLATED
from minigcn.skeletons.readers import is_recording
from minigcn.tables import write_csv
from minigcn.tables.measurements import FOR_GRAPHS, measurements

Learn = Callable[[Any], Connections]

FILLED = "filled.csv"
_GRAPH_FILE = re.compile(r".*_A\.txt|(edges|nodes)\.[ct]sv.*|.*\.edgelist", re.IGNORECASE)
RIVALS = {
    "graph": "the learned graph",
    "mean": "the node's mean",
    "neighbour": "its strongest single neighbour",
    "ridge": "ridge regression on all the others",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="recordings, or a table with a column for a node")
    add_out(parser, "write the edges, a picture and the filled table")
    add("--table", action="store_true", help="take each column for a node, even one like hip_x")
    add("--constraint", default="auto", metavar="NAME", help="rows, none, sym or stc (default: "
        "rows for recordings, and for a table the better of rows and none)")  # fmt: skip
    add("--refits", type=options.whole(1, 1000), default=20, metavar="N",
        help="resampled fits that measure each link's stability (default 20)")  # fmt: skip
    add("--seed", type=options.whole(0, 2**63), default=0, metavar="N", help="(default 0)")
    add("--bones", help="a layout such as coco17, to give numbered joints their names")
    options.add_reading(parser)
    add_table_options(parser)


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """The flags that settle how a table of measurements is read."""
    add = parser.add_argument_group("reading a table").add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row holds names")
    if "--missing" not in parser._option_string_actions:  # the flags for recordings have it too
        add("--missing", type=float, metavar="X", help="a number that stands for a gap")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--sites", metavar="COLUMN", help="the column that says which site a row is from")
    add("--no-sites", dest="sites", action="store_const", const=False, help="pool all the sites")
    add("--as-is", action="store_true", help="keep numbers that look like totals, codes or slips")


def table_options(args: argparse.Namespace) -> dict[str, Any]:
    """Those flags, as keywords of `measurements`."""
    return {key: vars(args)[key] for key in ("header", "missing", "decimal", "sites", "as_is")}


def run(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    if args.data.is_dir() and any(map(_GRAPH_FILE.fullmatch, os.listdir(args.data))):
        raise InputError(f"{args.data} looks like a folder of graphs. {FOR_GRAPHS}")
    with out_folder(args, [*FILES, FILLED]) as out:
        learn = partial(
            connect, refits=args.refits, constraint=args.constraint, seed=args.seed, progress=True
        )
        is_table = args.table or not (options.is_model(args.data) or is_recording(args.data))
        found = (_of_table if is_table else _of_recordings)(args, learn, out)
    report = {"edges": found.links.edges, "errors": found.errors, "nodes": found.links.names}
    report |= {"constraint": found.learner.constraint_, "validation": found.validation}
    notes = list(filter(None, (found.links.note, _verdict(found))))
    return report | {"notes": notes}, _text(found, args.refits)


def _of_table(args: argparse.Namespace, learn: Learn, out: Path | None) -> Connections:
    table = measurements(args.data, **table_options(args))
    sizes = *table.values.shape, np.isnan(table.values).sum()
    note("{}: {:,} rows, {} columns, {:,} gaps".format(args.data.name, *sizes))
    found = learn(table)
    if out:
        offsets = site_offsets(table)
        table.write_filled(out / FILLED, found.learner.fill(table.values - offsets) + offsets)
        write_links(found.links, out, None)
    return found


def _of_recordings(args: argparse.Namespace, learn: Learn, out: Path | None) -> Connections:
    data = options.read(args, args.data, bones=args.bones, row_labels=True)
    counts = len(data.clips), sum(len(c.frames) for c in data.clips), len(data.layout.joints)
    note("{}: {:,} clips, {:,} frames, {} joints".format(data.name, *counts))
    note(*(line for line in data.notes if not line.startswith(INTERPOLATED)))
    found = learn(data)
    if out:
        if any(clip.seen is not None and not clip.seen.all() for clip in data.clips):
            write_csv(out / FILLED, _as_rows(with_gaps_filled(data, found.learner)))
        write_links(found.links, out, data)
    return found


def _verdict(found: Connections) -> str:
    graph, ridge = found.errors["graph"], found.errors["ridge"]
    if not found.links.edges:
        return ""
    if graph >= found.errors["mean"]:
        return "The graph predicts new rows no better than the mean does, so doubt its links."
    if ridge >= graph:
        return ""
    lead = 1 - ridge / graph
    by = f"{lead:.0%}" if lead >= 0.01 else "less than 1%"
    return f"Ridge wins here, by {by}. It uses every pair of nodes, so it gives no sparse graph."


def _text(found: Connections, refits: int) -> str:
    choice = ""
    if len(found.validation) > 1:
        each = " and ".join(f"{name} {error:.3f}" for name, error in found.validation.items())
        choice = f"The constraint `{found.learner.constraint_}` won on validation rows: {each}."
    about = (
        "Each node is predicted from the others. A link's weight is the mean of its two "
        f"directions, and its stability is the share of {refits} refits on resampled data that "
        "find it again."
    )
    errors = [("Error on held-out rows, in deviations", "")]
    errors += [(f"  {RIVALS[name]}", f"{error:.3f}") for name, error in found.errors.items()]
    links = [prose(about), link_table(found.links)] if found.links.edges else []
    return paragraphs(*links, prose(found.links.note), columns(errors), choice, _verdict(found))


def _as_rows(data: Dataset) -> Iterator[list[object]]:
    """The clips as a table that `read_dataset` reads."""
    axes = "xyz"[: data.clips[0].frames.shape[-1]]
    coordinates = [f"{joint}_{axis}" for joint in data.layout.joints for axis in axes]
    yield ["clip", "frame", "label", "group", *coordinates]
    for clip in data.clips:
        numbers = clip.frame_rows if clip.numbers is None else clip.numbers
        for number, label, pose in zip(numbers, clip.frame_labels, clip.frames, strict=True):
            yield [clip.name, number, label, clip.group, *pose.ravel()]
