"""Turn long recordings into labelled spans."""

import argparse
from dataclasses import asdict, astuple
from itertools import groupby
from pathlib import Path
from typing import Any

from minigcn.actions.segments import Span
from minigcn.cli import options
from minigcn.cli.tables import columns
from minigcn.errors import InputError
from minigcn.files import as_json, writable_folder, write_text
from minigcn.skeletons.clips import Dataset
from minigcn.tables.writing import write_csv

HEADER = ("clip", "start", "end", "label")
FILES = ("segments.csv", "segments.json", "timeline.png")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_model(parser)
    add("paths", nargs="+", metavar="PATH", help="files or folders of recordings")
    add("--window", type=int, metavar="N", help="frames to see at once (default: as in training)")
    add("--out", type=Path, metavar="DIR", help=f"write {', '.join(FILES)} here")
    add("--overwrite", action="store_true", help="replace those files if they exist")


def run(args: argparse.Namespace) -> tuple[list[dict[str, Any]], str]:
    for name in FILES if args.out and not args.overwrite else ():
        if (args.out / name).exists():
            raise InputError(f"{args.out / name} exists: use another --out, or --overwrite")
    model = options.saved_model(args)
    out = args.out and writable_folder(args.out)
    data = options.clips_for(model, args, row_labels=True)
    spans = model.segment(data, args.window)
    report, rows = [asdict(span) for span in spans], [HEADER, *map(astuple, spans)]
    if out:
        write_csv(out / "segments.csv", rows)
        write_text(out / "segments.json", as_json(report, indent=1))
        _draw(spans, data, out / "timeline.png")
        options.note(f"Wrote {', '.join(FILES)} to {out}")
    return report, columns(rows)


def _draw(spans: list[Span], data: Dataset, path: Path) -> None:
    from minigcn.plots import save
    from minigcn.plots.timeline import MOST_CLIPS, timeline

    truth = []
    for clip in data.clips:
        end = clip.start
        for label, rows in groupby(clip.row_labels or ()):
            start, end = end, end + len(list(rows))
            truth += [Span(clip.name, start, end, label)] * bool(label)
    if len(data.clips) > MOST_CLIPS:
        options.note(f"The timeline shows the first {MOST_CLIPS} of {len(data.clips):,} clips.")
    save(timeline(spans, truth), path)
