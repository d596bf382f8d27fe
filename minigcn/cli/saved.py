"""The commands that use a saved model: predict, score, segment and explain."""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.actions import explanations
from minigcn.actions.model import ActionModel
from minigcn.actions.segments import Span, Timeline, window_for
from minigcn.cli import links, options
from minigcn.cli.output import (
    Output,
    accuracy_text,
    add_out,
    columns,
    count,
    inputs,
    out_folder,
    paragraphs,
    percent,
    prose,
)
from minigcn.errors import InputError, note
from minigcn.experiments.statistics import accuracies, confusion
from minigcn.experiments.sweep import result_on
from minigcn.files import as_json, require_free, write_text
from minigcn.saving import load_model
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.readers import match_joints
from minigcn.skeletons.synthetic import LINKS, make_interactions, make_linked_clips
from minigcn.skeletons.windows import cut, stretches
from minigcn.tables import write_csv

MOST_COLUMNS = 30  # classes in a confusion matrix that still fits a terminal
SEGMENT_FILES = ("segments.csv", "segments.json", "probabilities.csv", "timeline.png")
REPEATS = {
    "graph": "correlation of the graph's weights",
    "joints": "correlation of the classes' numbers for joints",
    "links": "share of the classes' links found again",
}


def _model_file(text: str) -> Path:
    return Path(text, "model.npz") if Path(text).is_dir() else Path(text)


def _add_model(parser: argparse.ArgumentParser, paths: str, how_many: str = "+") -> None:
    parser.add_argument("model", type=_model_file, metavar="MODEL", help="model.npz, or its folder")
    parser.add_argument("paths", nargs=how_many, metavar="DATA", help=paths)
    options.add_device(parser)
    options.add_reading(parser)


def _model(args: argparse.Namespace) -> ActionModel:
    for path in map(_model_file, args.paths):
        if options.is_model(path) and not options.is_model(args.model):
            raise InputError(f"the model comes first, and then the clips: {path} is a model")
    model = load_model(args.model, args.device)
    if not isinstance(model, ActionModel):
        kind = type(model).__name__
        raise InputError(
            f"{args.model} holds a {kind}, and this command takes a model of clips, as `minigcn "
            f"train` writes. In Python, minigcn.load_model gives you the {kind}"
        )
    return model


def _clips(args: argparse.Namespace, model: ActionModel, window: int = 0) -> Dataset:
    """The clips at the paths given, on the model's joints. With none, fresh synthetic ones."""
    window = window or model.recipe.window
    if args.paths:
        more = {"people": args.people or len(model.layout.people()), "row_labels": bool(window)}
        for name in ("third", "min_confidence"):  # the model applies the others after reading
            more[name] = args.given.get(name, model.conventions_.get(name))
        data = options.read(args, *args.paths, **more)
    else:
        data = make_linked_clips(1) if set(model.classes) <= set(LINKS) else make_interactions(1)
        note(f"No DATA was given, so these clips are {data.name}.")
    return options.noted(match_joints(data, model.layout), window)


def add_predict(parser: argparse.ArgumentParser) -> None:
    _add_model(parser, "files or folders of clips")
    add_out(parser, "also write every probability to this CSV file", "FILE")


def predict(args: argparse.Namespace) -> Output:
    """Label new clips with a saved model."""
    if args.out:
        require_free([args.out], args.overwrite, inputs(args))
    model = _model(args)
    data, classes = _clips(args, model), model.classes
    novelties = model.novelty(data).tolist() if model.familiar else [None] * len(data.clips)
    answers = zip(data.clips, model.predict_proba(data), novelties, model.doubts(data), strict=True)

    report, rows = [], [("clip", "label", "most probable", "")]
    table = [["clip", "label", *classes, "doubt"]]
    for clip, p, novelty, doubt in answers:
        ranked = (-p).argsort(kind="stable")
        label, probabilities = classes[ranked[0]], dict(zip(classes, p.tolist(), strict=True))
        record = {"clip": clip.name, "label": label, "probabilities": probabilities, "doubt": doubt}
        report.append(record | {"novelty": novelty, "unfamiliar": (novelty or 0) > 1})
        top = ", ".join(f"{classes[i]} {percent(p[i])}" for i in ranked[:3])
        rows.append((clip.name, label, top, doubt and f"({doubt})"))
        table.append([clip.name, label, *p.tolist(), doubt])
    if args.out:
        write_csv(args.out, table)
    return report, columns(rows)


def add_score(parser: argparse.ArgumentParser) -> None:
    _add_model(parser, "files or folders of labelled clips")
    add_out(parser, "write confusion.png here")


def score(args: argparse.Namespace) -> Output:
    """Measure a saved model's accuracy on labelled clips: in all, by class and by recording."""
    with out_folder(args, ["confusion.png"]) as out:
        model = _model(args)
        given, window = _clips(args, model), model.recipe.window
        data = model.unseen(given)
        classes = sorted({*model.classes, *data.classes})
        result = result_on(data, model, classes)
        counts = confusion([result])
        if out:
            from minigcn import plots

            plots.save(plots.confusion_matrix(counts, classes), out / "confusion.png")

    sizes = [len(clip.frames) if window else 1 for clip in data.clips]
    correct = np.split(result.correct, np.cumsum(sizes)[:-1])
    recordings = dict(zip((clip.name for clip in data.clips), correct, strict=True))
    report = accuracies(counts, classes) | {"data": data.name}
    report["n_left_out"] = len(given.clips) - len(data.clips)
    report["per_recording"] = {name: float(right.mean()) for name, right in recordings.items()}
    parts = [accuracy_text(report, data.name, window)]
    if len(classes) <= MOST_COLUMNS:
        rows = [(i + 1, classes[i], *(n or "." for n in row)) for i, row in enumerate(counts)]
        parts.append(columns([("", "true \\ predicted", *range(1, len(classes) + 1)), *rows]))
    if window:
        each = [(name, f"{x.sum()}/{len(x)}", percent(x.mean())) for name, x in recordings.items()]
        parts.append(columns([("recording", "frames", "accuracy"), *each]))
    return report, paragraphs(*parts)


def add_segment(parser: argparse.ArgumentParser) -> None:
    _add_model(parser, "files or folders of recordings")
    add = parser.add_argument
    add("--window", type=int, metavar="N", help="frames to see at once (default: as in training)")
    add("--probabilities", action="store_true", help="print every frame's, in place of the spans")
    add_out(parser, f"write {', '.join(SEGMENT_FILES)} here")


def segment(args: argparse.Namespace) -> Output:
    """Turn long recordings into labelled spans."""
    with out_folder(args, SEGMENT_FILES) as out:
        model = _model(args)
        window = window_for(model, args.window)
        timelines = model.timelines(_clips(args, model, window), window)
        numbered = any(one.clip.numbers is not None for one in timelines)
        numbers = ("start_frame", "end_frame") if numbered else ()
        spans = [
            asdict(span) | {key: getattr(span, key) for key in numbers}
            for one in timelines
            for span in one.spans
        ]
        if out:
            write_csv(out / "segments.csv", _table(spans))
            write_text(out / "segments.json", as_json(spans, indent=1))
            write_csv(out / "probabilities.csv", _table(_frames(timelines, model, numbered)))
            _draw_timelines(timelines, out / "timeline.png")
    report = list(_frames(timelines, model, numbered)) if args.probabilities else spans
    rows = [[f"{x:.3f}" if isinstance(x, float) else x for x in row] for row in _table(report)]
    return report, columns(rows)


def _frames(timelines: list[Timeline], model: ActionModel, numbered: bool) -> Iterator[dict]:
    """A record for each frame that is in a span."""
    classes = model.classes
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


def _draw_timelines(timelines: list[Timeline], path: Path) -> None:
    """The bars run along the file's own frame numbers, if every recording has them."""
    from minigcn.plots import save
    from minigcn.plots.timeline import MOST_CLIPS, timeline

    def in_frames(span: Any) -> Span:
        return Span(span.clip, span.start_frame, span.end_frame, span.label)

    numbered = all(one.clip.numbers is not None for one in timelines)
    spans, truth = [], []
    for one in timelines[:MOST_CLIPS]:
        spans += [in_frames(span) if numbered else span for span in one.spans]
        for part in stretches(one.clip, 0) if one.clip.row_labels else ():
            times = part.numbers if numbered and part.numbers is not None else part.frame_rows
            edges, end = [*times.tolist(), int(times[-1]) + 1], 0
            for label, run in groupby(part.frame_labels):
                start, end = end, end + len(list(run))
                truth += [Span(part.name, edges[start], edges[end], label)] if label else []
    if len(timelines) > MOST_CLIPS:
        note(f"The timeline shows the first {MOST_CLIPS} of {len(timelines):,} clips.")
    save(timeline(spans, truth, "frame" if numbered else "row of the recording"), path)


def add_explain(parser: argparse.ArgumentParser) -> None:
    _add_model(parser, "files or folders of clips (default: the synthetic set)", "*")
    parser.add_argument("--refits", type=options.whole(0, 1000), default=0, metavar="N",
        help="train on DATA from N other seeds, and say how well the links repeat")  # fmt: skip
    add_out(parser, "write figures, and the model's graph as edges")


def explain(args: argparse.Namespace) -> Output:
    """Say which joints and links each class depends on, by removing them."""
    with out_folder(args, ["explanation.png", "joints.png", *links.FILES]) as out:
        model = _model(args)
        data, window = _clips(args, model), model.recipe.window
        found = explanations.explain(model, data, refits=args.refits, progress=True)
        if out:
            _draw_explanation(found, cut(data, window) if window else data, out)

    rows = [("class", "joints", "" if found.note else "links")]
    for label, joints in found.joints.items():
        first = sorted(joints, key=lambda joint: -joints[joint])[:3]
        arrows = (f"{source} → {to} {loss:.2f}" for to, source, loss in found.links[label][:2])
        rows.append((label, ", ".join(f"{j} {joints[j]:.2f}" for j in first), ", ".join(arrows)))
    about = (
        f"A class's lead is how much more the model believes in it for its own "
        f"{'windows' if window else 'clips'} than for the others, in log-probability. Each number "
        "is how far it falls when that joint or link is removed."
    )
    parts = [prose(about), columns(rows), prose(found.note)]
    if found.repeats and found.graph.edges:
        parts.append(prose(f"The graph's strongest links. {found.graph.note}"))
        parts.append(links.link_table(found.graph, 10))
    if args.refits:
        each = [(f"  {REPEATS[k]}", f"{x:.2f}") for k, x in found.repeats.items() if x is not None]
        parts.append(columns([(f"Agreement with {count(args.refits, 'other seed')}", ""), *each]))
    else:
        parts.append("This is one seed's answer. To see how much of it repeats, add --refits 5.")
    report = asdict(found)
    graph = report.pop("graph")
    return report | {"edges": graph["edges"], "edges_note": graph["note"]}, paragraphs(*parts)


def _draw_explanation(found: explanations.Explanation, data: Dataset, out: Path) -> None:
    from minigcn.plots import save
    from minigcn.plots.operators import dependence, joint_table
    from minigcn.plots.poses import telling_pose

    poses = {}
    for label in found.joints:
        own = [clip for clip in data.clips if clip.label == label] or data.clips
        poses[label] = telling_pose(own, data.layout)
    figure = dependence(found.joints, found.links, poses, data.layout, found.note)
    save(figure, out / "explanation.png")
    save(joint_table(found.joints), out / "joints.png")
    if found.graph.edges:
        links.write_links(found.graph, out, data)
