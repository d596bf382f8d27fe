"""Turn long recordings into labelled spans."""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

from minigcn.actions.segments import Span, Timeline, window_for
from minigcn.cli import options
from minigcn.cli.output import columns
from minigcn.errors import InputError
from minigcn.files import as_json, writable_folder, write_text
from minigcn.skeletons.windows import stretches
from minigcn.tables.writing import write_csv

FILES = ("segments.csv", "segments.json", "probabilities.csv", "timeline.png")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    options.add_model(parser)
    add("paths", nargs="+", metavar="PATH", help="files or folders of recordings")
    add("--window", type=int, metavar="N", help="frames to see at once (default: as in training)")
    add("--probabilities", action="store_true", help="print every frame's, in place of the spans")
    add("--out", type=Path, metavar="DIR", help=f"write {', '.join(FILES)} here")
    add("--overwrite", action="store_true", help="replace those files if they exist")


def run(args: argparse.Namespace) -> tuple[list[dict[str, Any]], str]:
    for name in FILES if args.out and not args.overwrite else ():
        if (args.out / name).exists():
            raise InputError(f"{args.out / name} exists: use another --out, or --overwrite")
    model = options.saved_model(args)
    out, window = args.out and writable_folder(args.out), window_for(model, args.window)
    timelines = model.timelines(options.clips_for(model, args, window), window)
    numbered = any(one.clip.numbers is not None for one in timelines)
    numbers = ("start_frame", "end_frame") if numbered else ()
    report = [
        asdict(span) | {key: getattr(span, key) for key in numbers}
        for one in timelines
        for span in one.spans
    ]
    if out:
        write_csv(out / "segments.csv", _table(report))
        write_text(out / "segments.json", as_json(report, indent=1))
        write_csv(out / "probabilities.csv", _table(_frames(timelines, model.classes, numbered)))
        _draw(timelines, out / "timeline.png")
        options.note(f"Wrote {', '.join(FILES)} to {out}")
    if args.probabilities:
        report = list(_frames(timelines, model.classes, numbered))
    rows = [[f"{x:.3f}" if isinstance(x, float) else x for x in row] for row in _table(report)]
    return report, columns(rows)


def _frames(timelines: list[Timeline], classes: list[str], numbered: bool) -> Iterator[dict]:
    """A record for each frame that is in a span."""
    for one in timelines:
        clip = one.clip
        for t, row in enumerate(clip.frame_rows.tolist()):
            number = {"frame": None if clip.numbers is None else int(clip.numbers[t])}
            where = {"clip": clip.name, "row": row} | (number if numbered else {})
            probabilities = dict(zip(classes, one.probabilities[t].tolist(), strict=True))
            yield where | {"label": one.labels[t], "probabilities": probabilities}


def _table(records: Iterable[dict[str, Any]]) -> Iterator[list[object]]:
    """A header, and a row for each record, in which each probability has its own column."""
    for i, record in enumerate(records):
        cells = [item for item in record.items() if item[0] != "probabilities"]
        cells += record.get("probabilities", {}).items()
        if i == 0:
            yield [name for name, _ in cells]
        yield ["" if value is None else value for _, value in cells]


def _draw(timelines: list[Timeline], path: Path) -> None:
    """The bars run along the file's own frame numbers, if every recording has them."""
    from minigcn.plots import save
    from minigcn.plots.timeline import MOST_CLIPS, timeline

    numbered = all(one.clip.numbers is not None for one in timelines)
    spans, truth = [], []
    for one in timelines[:MOST_CLIPS]:
        spans += [_in_frames(span) if numbered else span for span in one.spans]
        for part in stretches(one.clip, 0) if one.clip.row_labels else ():
            times = part.numbers if numbered and part.numbers is not None else part.frame_rows
            edges, end = [*times.tolist(), int(times[-1]) + 1], 0
            for label, run in groupby(part.frame_labels):
                start, end = end, end + len(list(run))
                truth += [Span(part.name, edges[start], edges[end], label)] * bool(label)
    if len(timelines) > MOST_CLIPS:
        options.note(f"The timeline shows the first {MOST_CLIPS} of {len(timelines):,} clips.")
    save(timeline(spans, truth, "frame" if numbered else "row of the recording"), path)


def _in_frames(span: Any) -> Span:
    return Span(span.clip, span.start_frame, span.end_frame, span.label)
