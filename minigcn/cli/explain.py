"""Say which joints and links each class depends on, by removing them."""

import argparse
from dataclasses import asdict
from pathlib import Path
from textwrap import fill
from typing import Any

from minigcn.actions.explanations import Explanation, explain
from minigcn.cli import options
from minigcn.cli.tables import columns
from minigcn.files import writable_folder
from minigcn.skeletons import checks
from minigcn.skeletons.clips import Dataset
from minigcn.skeletons.windows import cut


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    add = parser.add_argument
    add("paths", nargs="*", metavar="DATA", help="files or folders (default: the synthetic set)")
    add("--out", type=Path, metavar="DIR", help="draw it on the skeleton, and write that here")


def run(args: argparse.Namespace) -> tuple[dict[str, Any], str]:
    model = options.saved_model(args)
    data = options.clips_for(model, args)
    out = args.out and writable_folder(args.out)
    checks.warn(checks.on_labels(data, model.classes))
    data = cut(data, model.window) if model.window else data
    found = explain(model, data)
    if out:
        _draw(found, data, out)

    rows = [("class", "joints", "links" * (not found.note))]
    for label, joints in found.joints.items():
        first = sorted(joints, key=lambda joint: -joints[joint])[:3]
        links = (f"{source} → {to} {loss:.2f}" for to, source, loss in found.links[label][:2])
        rows.append((label, ", ".join(f"{j} {joints[j]:.2f}" for j in first), ", ".join(links)))
    about = (
        "A class's lead is how much more the model believes in it for its own clips than for the "
        "others, in log-probability. Each number is how far it falls when that joint or "
        "link is removed."
    )
    parts = [fill(about, 100), columns(rows), fill(found.note, 100)]
    return asdict(found), "\n\n".join(filter(None, parts))


def _draw(found: Explanation, data: Dataset, out: Path) -> None:
    from minigcn.plots import save
    from minigcn.plots.explanations import dependence, joint_table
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
    options.note(f"Wrote explanation.png and joints.png to {out}")
