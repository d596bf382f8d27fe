"""The flags that several commands share, and what they stand for."""

import argparse
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from minigcn.actions.model import ActionModel
from minigcn.arrays import to_device
from minigcn.cli.output import count, note
from minigcn.constraints.composition import CONSTRAINTS
from minigcn.errors import InputError
from minigcn.experiments.folds import fold_numbers
from minigcn.files import writable_folder
from minigcn.models.operators import OPERATORS
from minigcn.models.recipes import CHOICES, RECIPES, Recipe, make_recipe, usual_recipe
from minigcn.saving import load_model
from minigcn.skeletons.clips import Dataset, require_labels
from minigcn.skeletons.layouts import NAMED, Layout
from minigcn.skeletons.readers import Conventions, match_joints, read_dataset
from minigcn.skeletons.synthetic import LINKS, make_interactions, make_linked_clips
from minigcn.skeletons.windows import for_windows

FRAMES_AS_CLIPS = (
    "With --window, each frame counts as a test clip. Neighbouring frames are nearly copies, so "
    "the intervals are too narrow: trust only a difference that is large beside the seeds' spread."
)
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


def model_file(text: str) -> Path:
    return Path(text, "model.npz") if Path(text).is_dir() else Path(text)


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=model_file, metavar="MODEL", help="model.npz, or its folder")
    add_device(parser)
    add_reading(parser)


def add_reading(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("what the files do not say").add_argument
    add("--missing", type=float, metavar="CODE", help='the number that stands for "missing"')
    add("--min-confidence", type=float, default=0.0, metavar="C", help="less means missing")
    add("--third", choices=("z", "confidence"), default="z", help="what a joint's third value is")
    add(
        "--up", default="y", metavar="AXIS", help="the axis that points up, as in --up=z or --up=-y"
    )
    add("--people", type=int, choices=(1, 2), help="how many to keep from OpenPose's files")
    add("--names", metavar="PATTERN",
        help="where a clip's path has its group or label, as in '{label}/{group}_*'")  # fmt: skip


def read(args: argparse.Namespace, *paths: str, **more: Any) -> Dataset:
    """Read as the flags say. With --window, each row may have its own label."""
    flags: dict[str, Any] = {one.name: getattr(args, one.name, None) for one in fields(Conventions)}
    flags["row_labels"] = bool(getattr(args, "window", 0))
    return read_dataset(*paths, **flags | more)


def saved_model(args: argparse.Namespace) -> ActionModel:
    model = load_model(args.model, args.device)
    if not isinstance(model, ActionModel):
        raise InputError(
            f"{args.model} holds a {type(model).__name__}, which does not take clips: "
            "open it from Python, with minigcn.load_model"
        )
    return model


def add_training(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="?", metavar="DATA", help="a file or folder (default: the synthetic set)")
    add("--bones", help=f"{', '.join(NAMED)}, or a file of joint-name pairs")
    add("--seed", type=whole(0, 2**63), default=0, metavar="N", help="the (first) seed (default 0)")
    add_device(parser)
    add_reading(parser)
    add = parser.add_argument_group("model").add_argument
    add("--recipe", choices=RECIPES,
        help="the settings to start from (default: default, or window with --window)")  # fmt: skip
    add("--operator", metavar="NAME", help=f"where the Aₖ come from: {', '.join(OPERATORS)}")
    add("--constraint", metavar="NAME", help=f"{', '.join(CONSTRAINTS)}, or several joined "
        "by + in forward order (default orth+stc)")  # fmt: skip
    add("-K", type=int, metavar="N", help="the number of matrices (default 4)")
    add("--differential", action="store_true", default=None, help="use I − Aₖ in place of Aₖ")
    add("--epochs", type=int, metavar="N", help="passes over the training clips")
    add(
        "--window", type=int, metavar="N", help="learn a label on every row, from N frames round it"
    )
    add("--backward", choices=CHOICES["backward"], help="jacobian builds and multiplies each J")
    add("--set", action="append", default=[], metavar="NAME=VALUE",
        help="any other setting of the recipe, such as filters=32 or views=none")  # fmt: skip


def add_sweep(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--seeds", type=whole(1, 1000), default=3, metavar="N", help="how many seeds (default 3)")
    add("--jobs", type=whole(-1, 1024), default=1, metavar="N",
        help="runs at once; -1 or 0 for one on each core (default 1)")  # fmt: skip
    add("--out", type=Path, metavar="DIR", help="keep the results here, and resume from them")


def add_test(parser: argparse.ArgumentParser, fold_help: str) -> Any:
    """Add the ways to choose test clips, and return their group: only one of them may be used."""
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--fold", type=int, metavar="N", help=fold_help)
    which.add_argument(
        "--test", metavar="TEST", help="train on all of DATA, and test on these clips"
    )
    return which


def sweep_settings(args: argparse.Namespace) -> dict[str, Any]:
    folder = writable_folder(args.out / "runs") if args.out else None
    return {"jobs": args.jobs or -1, "folder": folder, "progress": True, "plugins": args.plugin}


def seeds(args: argparse.Namespace) -> range:
    return range(args.seed, args.seed + args.seeds)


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
    for name, value in dict(map(setting, args.set)).items():
        if name in settings:
            raise InputError(f"--set {name}: that setting has a flag of its own")
        settings[name] = value
    to_device(np.zeros(1), args.device)
    args.recipe = args.recipe or usual_recipe(settings | overrides)
    return make_recipe(args.recipe, **settings | overrides)


def dataset(args: argparse.Namespace) -> Dataset:
    if args.data is None and args.bones:
        raise InputError("--bones needs DATA: the synthetic set has its own")
    if args.data is None:
        data = make_linked_clips() if args.recipe == "readable" else make_interactions()
    else:
        data = read(args, args.data, bones=args.bones)
    clips, joints = count(len(data.clips), "clip"), count(len(data.layout.joints), "joint")
    note(f"{data.name}: {clips}, {len(data.classes)} classes, {joints}")
    return _noted(data, args.window)


def datasets(args: argparse.Namespace) -> tuple[Dataset, Dataset | None]:
    """DATA, and the set given to --test. One that cannot be scored is refused before training."""
    if args.test and args.data is None:
        raise InputError("--test needs DATA to train on")
    data = dataset(args)
    if not args.test:
        return data, None
    test = match_joints(_read_for(data.layout, args, args.test), data.layout)
    require_labels(test, "scoring")
    if (d := test.clips[0].frames.shape[-1]) != data.clips[0].frames.shape[-1]:
        raise InputError(f"{args.test} is {d}D, and {args.data} is not")
    return data, _noted(test, args.window)


def folds(args: argparse.Namespace, data: Dataset) -> list[int]:
    """The folds to test on. With a test set of its own, there is only fold 0."""
    return [0] if args.test else fold_numbers(data) if args.fold is None else [args.fold]


def clips_for(model: ActionModel, args: argparse.Namespace, window: int = 0) -> Dataset:
    """The clips at the paths given, on the model's joints. With none, fresh synthetic ones."""
    if args.paths:
        data = _read_for(
            model.layout, args, *args.paths, row_labels=bool(window or model.recipe.window)
        )
    else:
        data = make_linked_clips(1) if set(model.classes) <= set(LINKS) else make_interactions(1)
        note(f"No DATA was given, so these clips are {data.name}.")
    data = match_joints(data, model.layout)
    return _noted(data, window or model.recipe.window)


def _read_for(layout: Layout, args: argparse.Namespace, *paths: str, **more: Any) -> Dataset:
    """From OpenPose's files, keep as many people as `layout` has."""
    return read(args, *paths, people=args.people or len(layout.people()), **more)


def _noted(data: Dataset, window: int | None) -> Dataset:
    """The clips as a model with this window will take them, once their notes are printed."""
    data = for_windows(data, window) if window else data
    note(*data.notes)
    return data
