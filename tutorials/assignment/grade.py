"""Grade a folder of submissions, with one point for each stage that passes.

python tutorials/assignment/grade.py FOLDER [--csv GRADES.csv] [--seconds 60] [--json]

A submission is a .py file or a notebook in FOLDER, or a subfolder or .zip with my_gcn.py inside.
Grading runs the students' code with your own permissions.
"""

import argparse
import csv
import json
import sys
from pathlib import Path

import marking
import stages
import submissions

from minigcn.errors import InputError
from minigcn.files import written


def faults_of(paths, seconds):
    """For each stage, what is wrong with it, or "". `paths` is a list of one submission."""
    try:
        code = submissions.code_of(*paths)
    except ValueError as error:
        return [str(error)] * len(stages.STAGES)
    return marking.faults_in(code, seconds)


def as_text(text):
    """One printable line, which neither a terminal nor a spreadsheet will take for a command."""
    text = "".join(c if c.isprintable() else " " for c in text)[:300]
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--csv", type=Path, metavar="GRADES.csv", help="also write the table here")
    parser.add_argument("--seconds", type=float, default=60, help="processor time for each stage")
    parser.add_argument("--json", action="store_true", help="print the grades as JSON")
    options = parser.parse_args(arguments)
    everything = sorted(options.folder.iterdir()) if options.folder.is_dir() else []
    found = [path for path in everything if not submissions.is_hidden(path.name)]
    if not found:
        parser.error(f"{options.folder} is not a folder with submissions in it")
    if not 0 < options.seconds < 1e6:
        parser.error("--seconds must be above 0, and below a million")
    if options.csv and options.csv.exists():
        parser.error(f"{options.csv} exists: choose another name")

    for path in everything:
        if path not in found:
            print(f"{as_text(path.name)} is hidden, or the system's: not graded", file=sys.stderr)
    rows, grades, width = [], [], max(len(as_text(path.name)) for path in found)
    for path in found:
        name, faults = as_text(path.name), faults_of([path], options.seconds)
        points, by_stage = (
            [int(not f) for f in faults],
            dict(zip(stages.STAGES, faults, strict=True)),
        )
        first = next((f"{stage}: {fault}" for stage, fault in by_stage.items() if fault), "")
        first = as_text(faults[0] if len(set(faults)) == 1 else first)
        rows.append([name, sum(points), *points, first])
        grades.append({"submission": path.name, "points": sum(points), "faults": by_stage})
        line = f"{name:{width}}  {sum(points):2}/{len(points)}  {first}"
        print(line.rstrip(), flush=True, file=sys.stderr if options.json else sys.stdout)
    if options.json:
        print(json.dumps(grades))
    if options.csv:
        try:
            with (
                written(options.csv) as path,
                path.open("w", encoding="utf-8-sig", newline="") as f,
            ):
                header = ["submission", "points", *stages.STAGES, "first fault"]
                csv.writer(f).writerows([header, *rows])
        except InputError as error:
            parser.error(str(error))
    return 0


if __name__ == "__main__":
    sys.exit(main())
