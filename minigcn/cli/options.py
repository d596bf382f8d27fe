"""The flags that several commands share, and what they stand for."""

import argparse
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from minigcn.arrays import to_device
from minigcn.cli.output import count
from minigcn.constraints.composition import CONSTRAINTS
from minigcn.errors import InputError, note
from minigcn.experiments import folds
from minigcn.experiments.folds import Split
from minigcn.models.operators import OPERATORS
from minigcn.models.recipes import CHOICES, RECIPES, Recipe, make_recipe, usual_recipe
from minigcn.skeletons.clips import Dataset, require_labels
from minigcn.skeletons.layouts import NAMED
from minigcn.skeletons.readers import Conventions, read_dataset
from minigcn.skeletons.synthetic import make_interactions, make_linked_clips
from minigcn.skeletons.windows import for_windows

SETTINGS = {
    field.name: type(field.default) for field in fields(Recipe) if field.default is not None
}


def whole(low: int, high: int) -> Callable[[str], int]:
    """An argparse type for a whole number in a range."""

    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"expected {low} to {high}, got {text}")
        return int(text)

    return number


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="cuda needs CuPy")


def add_reading(parser: argparse.ArgumentParser) -> None:
    """None has a default, so that a model can supply what it remembers from its training."""
    add = parser.add_argument_group("what the files do not say").add_argument
    add("--missing", type=float, metavar="CODE", help='the number that stands for "missing"')
    add("--min-confidence", type=float, metavar="C", help="a joint with less is missing")
    add("--third", choices=("z", "confidence"), help="what a joint's third value is")
    add("--up", metavar="AXIS", help="the axis that points up, as in --up=z or --up=-y")
    add("--people", type=int, choices=(1, 2), help="how many to keep from OpenPose's files")
    add("--label", metavar="COLUMN", help="the column of a table that holds the labels")
    add("--group", metavar="COLUMN", help="the column that says who performed each clip")
    add("--names", metavar="PATTERN",
        help="where a clip's path has its group or label, as in '{label}/{group}_*'")  # fmt: skip


def read(args: argparse.Namespace, *paths: str | Path, **more: Any) -> Dataset:
    """Read clips as the flags say. With --window, each row may have its own label."""
    for path in filter(is_model, map(Path, paths)):
        raise InputError(
            f"{path} holds a saved model, and clips are needed here. The commands predict, score, "
            "segment and explain take a model, as their first argument"
        )
    flags = {one.name: getattr(args, one.name, None) for one in fields(Conventions)}
    flags["row_labels"] = bool(getattr(args, "window", 0))
    return read_dataset(*paths, **{k: v for k, v in (flags | more).items() if v is not None})


def is_model(path: Path) -> bool:
    """Whether `save_model` wrote this file."""
    with suppress(OSError, BadZipFile), ZipFile(path) as archive:
        return "format_version.npy" in archive.namelist()
    return False


def noted(data: Dataset, window: int | None) -> Dataset:
    """The clips as a model with this window will take them, once their notes are printed."""
    data = for_windows(data, window) if window else data
    note(*data.notes)
    return data


def add_constraints(parser: Any, help: str) -> None:
    """--constraint as a list. Its names are separated by commas, or each has its own flag."""

    def names(text: str) -> list[str]:
        return [name.strip() for name in text.split(",") if name.strip()]

    parser.add_argument("--constraint", dest="constraints", type=names, action="extend",
        default=[], metavar="A,B,C", help=help)  # fmt: skip


def add_training(parser: argparse.ArgumentParser, several_constraints: bool = False) -> None:
    add = parser.add_argument
    add("data", nargs="?", metavar="DATA", help="a file or folder (default: the synthetic set)")
    add("--bones", help=f"{', '.join(NAMED)}, or a file of joint-name pairs")
    add("--seed", type=whole(0, 2**63), default=0, metavar="N", help="the (first) seed (default 0)")
    add_device(parser)
    add_reading(parser)
    model = parser.add_argument_group("model")
    add = model.add_argument
    add("--recipe", choices=RECIPES,
        help="the settings to start from (default: default, or window with --window)")  # fmt: skip
    add("--operator", metavar="NAME", help=f"where the Aₖ come from: {', '.join(OPERATORS)}")
    names = f"{', '.join(CONSTRAINTS)}, or several joined by + in forward order"
    if several_constraints:
        add_constraints(model, f"one or more of {names}")
    else:
        add("--constraint", metavar="NAME", help=f"{names} (default orth+stc)")
    add("-K", type=int, metavar="N", help="the number of matrices (default 4)")
    add("--differential", action="store_true", default=None, help="use I − Aₖ in place of Aₖ")
    add("--epochs", type=int, metavar="N", help="passes over the training clips")
    add("--window", type=int, metavar="N", help="learn each row's label from N frames")
    add("--backward", choices=CHOICES["backward"], help="jacobian builds and multiplies each J")
    add("--set", action="append", default=[], metavar="NAME=VALUE",
        help="any other setting of the recipe, such as filters=32 or views=none")  # fmt: skip


def add_test(parser: argparse.ArgumentParser, fold_help: str) -> Any:
    """Add the ways to choose test clips, and return their group: only one of them may be used."""
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--fold", type=int, metavar="N", help=fold_help)
    which.add_argument("--test", metavar="TEST", help="test on these clips, and train on DATA")
    return which


def setting(assignment: str) -> tuple[str, Any]:
    """Read "filters=32" as a name and a value of that setting's type."""
    name, _, text = assignment.partition("=")
    name = name.strip().replace("-", "_")
    convert: Any = SETTINGS.get(name, str)
    try:
        if convert is bool or (name == "balanced" and text.strip() != "auto"):
            convert = bool
            return name, bool(("false", "0", "true", "1").index(text.strip().lower()) // 2)
        return name, convert(text.strip())
    except ValueError as error:
        raise InputError(f"--set {name}: expected {convert.__name__}, got {text!r}") from error


def recipe(args: argparse.Namespace, **overrides: Any) -> Recipe:
    """The recipe that the flags describe. It also checks the device, before any slow work."""
    settings = {name: getattr(args, name) for name in SETTINGS if hasattr(args, name)}
    own_flags = {"constraint", *settings}
    for name, value in map(setting, args.set):
        if name in own_flags:
            raise InputError(f"--set {name}: that setting has a flag of its own")
        if settings.setdefault(name, value) != value:
            raise InputError(f"--set {name} takes one value, but got {settings[name]} and {value}")
    if "," in (settings.get("constraint") or ""):
        raise InputError("this command takes one constraint: `minigcn compare` takes a list")
    to_device(np.zeros(1), args.device)
    args.recipe = args.recipe or usual_recipe(settings | overrides)
    return make_recipe(args.recipe, **settings | overrides)


def dataset(args: argparse.Namespace) -> Dataset:
    """DATA, or a synthetic set."""
    if args.data is not None:
        data = read(args, args.data, bones=args.bones)
    elif args.test or args.bones:
        raise InputError(f"{'--test' if args.test else '--bones'} needs DATA to train on")
    else:
        data = make_linked_clips() if args.recipe == "readable" else make_interactions()
    clips, joints = count(len(data.clips), "clip"), count(len(data.layout.joints), "joint")
    note(f"{data.name}: {clips}, {len(data.classes)} classes, {joints}")
    return noted(data, args.window)


def splits(args: argparse.Namespace, data: Dataset, last_fold: bool = False) -> dict[int, Split]:
    """The training and test clips of --test or --fold. With neither, of every fold, or the last."""
    if args.test:
        test = read(args, args.test, people=args.people or len(data.layout.people()))
        require_labels(test, "scoring", args.window or 0)
        if (d := test.clips[0].frames.shape[-1]) != data.clips[0].frames.shape[-1]:
            raise InputError(f"{args.test} is {d}D, and {args.data} is not")
        return folds.splits(data, [], noted(test, args.window))
    numbers = folds.fold_numbers(data) if args.fold is None else [args.fold]
    try:
        return folds.splits(data, numbers[-1:] if last_fold else numbers)
    except InputError as error:
        way_out = f"{folds.NO_TEST}, with `minigcn train --all`"
        raise InputError(str(error).replace(folds.NO_TEST, way_out)) from error
