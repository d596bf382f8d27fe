"""Say which joints and links each class depends on, by removing them."""

import argparse
from dataclasses import asdict
from pathlib import Path
from textwrap import fill
from typing import Any

from minigcn.actions.explanations import Explanation, explain
from minigcn.cli import options
from minigcn.cli.links import in_the_way, link_table, write_links
from minigcn.cli.output import columns
from minigcn.files import writable_folder
from minigcn.skeletons import checks
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.windows import cut

REPEATS = {
    "graph": "correlation of the graph's weights",
    "joints": "correlation of the classes' numbers for joints",
    "links": "share of the classes' links found again",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    add = parser.add_argument
    add("paths", nargs="*", metavar="DATA", help="files or folders (default: the synthetic set)")
    add("--out", type=Path, metavar="DIR", help="write figures, and the model's graph as edges")
    add("--refits", type=options.whole(0, 1000), default=0, metavar="N",
        help="train on DATA from N other seeds, and say how well the links repeat")  # fmt: skip


def run(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    model = options.saved_model(args)
    data = options.clips_for(model, args)
    out = args.out and writable_folder(args.out)
    checks.warn(checks.on_labels(data, model.classes))
    found = explain(model, data, refits=args.refits, progress=True)
    if out:
        _draw(found, cut(data, model.recipe.window) if model.recipe.window else data, out)

    rows = [("class", "joints", "links" * (not found.note))]
    for label, joints in found.joints.items():
        first = sorted(joints, key=lambda joint: -joints[joint])[:3]
        links = (f"{source} → {to} {loss:.2f}" for to, source, loss in found.links[label][:2])
        rows.append((label, ", ".join(f"{j} {joints[j]:.2f}" for j in first), ", ".join(links)))
    unit = "windows" if model.recipe.window else "clips"
    about = (
        f"A class's lead is how much more the model believes in it for its own {unit} than for the "
        "others, in log-probability. Each number is how far it falls when that joint or "
        "link is removed."
    )
    parts = [fill(about, 100), columns(rows), fill(found.note, 100)]
    if found.repeats and found.graph.edges:
        parts += [
            fill(f"The graph's strongest links. {found.graph.note}", 100),
            link_table(found.graph, 10),
        ]
    report = asdict(found)
    graph = report.pop("graph")
    report |= {"edges": graph["edges"], "edges_note": graph["note"]}
    return report, "\n\n".join(filter(None, [*parts, _repeats(found, args.refits)]))


def _repeats(found: Explanation, refits: int) -> str:
    if not refits:
        return "This is one seed's answer. To see how much of it repeats, add --refits 5."
    rows = [(f"Agreement with {refits} other {'seeds' if refits > 1 else 'seed'}", "")]
    for key, value in found.repeats.items():
        rows += [] if value is None else [(f"  {REPEATS[key]}", f"{value:.2f}")]
    return columns(rows)


def _draw(found: Explanation, data: Dataset, out: Path) -> None:
    from minigcn.plots import save
    from minigcn.plots.operators import dependence, joint_table
    from minigcn.plots.poses import telling_pose

    poses = {}
    for label in found.joints:
        own = [clip for clip in data.clips if clip.label == label] or data.clips
        poses[label] = telling_pose(own, data.layout)
    save(
        dependence(found.joints, found.links, poses, data.layout, found.note),
        out / "explanation.png",
    )
    save(joint_table(found.joints), out / "joints.png")
    if reason := in_the_way(out):
        options.note(f"The graph was not written. {reason}.")
    if found.graph.edges and not reason:
        write_links(found.graph, out, data, ["explanation.png", "joints.png"])
    else:
        options.note(f"Wrote explanation.png and joints.png to {out}")
