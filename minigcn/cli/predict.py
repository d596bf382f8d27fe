"""Label new clips with a saved model."""

import argparse
from pathlib import Path
from typing import Any

from minigcn.cli import options
from minigcn.cli.output import columns, percent
from minigcn.errors import InputError
from minigcn.tables.writing import write_csv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_model(parser)
    add("paths", nargs="+", metavar="PATH", help="files or folders of clips")
    add("--out", type=Path, metavar="FILE", help="also write every probability to this CSV file")
    add("--overwrite", action="store_true", help="replace FILE if it exists")


def run(args: argparse.Namespace) -> tuple[list[dict[str, Any]], str]:
    if args.out and args.out.exists() and not args.overwrite:
        raise InputError(f"{args.out} exists: use another --out, or --overwrite")
    if args.model.suffix != ".npz" and Path(args.paths[-1]).name == "model.npz":
        raise InputError("the model comes first: minigcn predict MODEL PATH...")
    model = options.saved_model(args)
    data = options.clips_for(model, args)

    classes = model.classes
    report, rows, table = [], [("clip", "label", "most probable")], [["clip", "label", *classes]]
    novelties = model.novelty(data).tolist() if model.familiar else [None] * len(data.clips)
    for clip, p, novelty in zip(data.clips, model.predict_proba(data), novelties, strict=True):
        ranked = (-p).argsort(kind="stable")
        label, probabilities = classes[ranked[0]], dict(zip(classes, p.tolist(), strict=True))
        report.append({"clip": clip.name, "label": label, "probabilities": probabilities})
        report[-1] |= {"novelty": novelty, "unfamiliar": novelty is not None and novelty > 1}
        top = ", ".join(f"{classes[i]} {percent(p[i])}" for i in ranked[:3])
        rows.append(
            (clip.name, label, top + "  (unlike any training clip)" * report[-1]["unfamiliar"])
        )
        table.append([clip.name, label, *p.tolist()])
    if args.out:
        write_csv(args.out, table)
    return report, columns(rows)
