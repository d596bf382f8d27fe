"""Find which joints, or which columns of a table, belong together. No labels are needed."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from minigcn.actions.connections import connect, with_gaps_filled
from minigcn.cli import options
from minigcn.cli.links import FILES, in_the_way, link_table, write_links
from minigcn.cli.output import columns
from minigcn.errors import InputError
from minigcn.files import writable_folder
from minigcn.models.connect.learner import require_few_nodes
from minigcn.models.connect.study import Connections
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.missing import INTERPOLATED
from minigcn.skeletons.readers import is_recording
from minigcn.tables.plain import read_plain
from minigcn.tables.writing import write_csv

FILLED = "filled.csv"
RIVALS = {
    "graph": "the learned graph",
    "mean": "the node's mean",
    "neighbour": "its strongest single neighbour",
    "ridge": "ridge regression on all the others",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="recordings, or a table with a column for a node")
    add("--out", type=Path, metavar="DIR", help="write the edges, a picture and the filled table")
    add(
        "--table", action="store_true", help="each column is a node, even if it is named like hip_x"
    )
    add("--constraint", default="auto", metavar="NAME", help="rows, none, sym or stc (default: "
        "rows for recordings, and for a table the better of rows and none)")  # fmt: skip
    add("--refits", type=options.whole(1, 1000), default=20, metavar="N",
        help="resampled fits that measure each link's stability (default 20)")  # fmt: skip
    add("--seed", type=options.whole(0, 2**63), default=0, metavar="N", help="(default 0)")
    add("--bones", help="a layout such as coco17, to give numbered joints their names")
    options.add_reading(parser)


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
    out = args.out and _folder(args.out, args.data)
    learn = partial(
        connect, refits=args.refits, constraint=args.constraint, seed=args.seed, progress=True
    )
    if not args.table and is_recording(args.data):
        data = options.read(args, args.data, bones=args.bones, row_labels=True)
        counts = len(data.clips), sum(len(c.frames) for c in data.clips), len(data.layout.joints)
        options.note("{}: {:,} clips, {:,} frames, {} joints".format(data.name, *counts))
        options.note(*(note for note in data.notes if not note.startswith(INTERPOLATED)))
        found = learn(data)
        if out:
            has_gaps = any(clip.seen is not None and not clip.seen.all() for clip in data.clips)
            (out / FILLED).unlink(missing_ok=True)
            if has_gaps:
                write_csv(out / FILLED, _as_rows(with_gaps_filled(data, found.learner)))
            write_links(found.links, out, data, [FILLED] * has_gaps)
    else:
        few = partial(require_few_nodes, where=args.data, what="columns")
        table = read_plain(args.data, args.missing, few)
        sizes = *table.values.shape, np.isnan(table.values).sum()
        options.note("{}: {:,} rows, {} columns, {:,} gaps".format(args.data.name, *sizes))
        options.note(*table.notes)
        found = learn(table.values, table.names)
        if out:
            table.write_filled(out / FILLED, found.learner.fill(table.values))
            write_links(found.links, out, None, [FILLED])

    report = {"edges": found.links.edges, "errors": found.errors, "nodes": found.links.names}
    report |= {"constraint": found.learner.constraint_, "validation": found.validation}
    notes = [note for note in (found.links.note, _verdict(found)) if note]
    return report | {"notes": notes}, _text(found, args.refits)


def _folder(out: Path, data: Path) -> Path:
    """A folder where the results can neither replace the data nor be read as more of it."""
    outputs = [(out / name).resolve() for name in (FILLED, *FILES)]
    if any(path.is_relative_to(data.resolve()) for path in outputs):
        raise InputError(f"the results would be written over or among {data}: use another --out")
    if reason := in_the_way(out):
        raise InputError(reason)
    return writable_folder(out)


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
    parts = [fill(about, 100), link_table(found.links)] if found.links.edges else []
    parts += [fill(found.links.note, 100), columns(errors), choice, _verdict(found)]
    return "\n\n".join(filter(None, parts))


def _as_rows(data: Dataset) -> Iterator[list[object]]:
    """The clips as a table that `read_dataset` reads."""
    axes = "xyz"[: data.clips[0].frames.shape[-1]]
    yield [
        "clip",
        "frame",
        "label",
        "group",
        *(f"{j}_{a}" for j in data.layout.joints for a in axes),
    ]
    for clip in data.clips:
        numbers = clip.frame_rows if clip.numbers is None else clip.numbers
        for number, label, pose in zip(numbers, clip.frame_labels, clip.frames, strict=True):
            yield [clip.name, number, label, clip.group, *pose.ravel()]
