"""The `minigcn` command. Results go to stdout; progress, notes and errors go to stderr.

A command is two functions. One adds its arguments to a parser. The other does the work, and
returns the result twice: as a value for --json, and as text.
"""

import argparse
import io
import os
import re
import runpy
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import cache
from inspect import getmodule
from pathlib import Path
from typing import Any

from minigcn import __version__
from minigcn.cli import connect, experiments, forecast, gradcheck, saved, train
from minigcn.cli.options import SETTINGS
from minigcn.errors import InputError
from minigcn.files import as_json

__all__ = ["main"]

COMMANDS: dict[str, tuple[Callable, Callable]] = {
    "train": (train.add_arguments, train.run),
    "evaluate": (experiments.add_evaluate, experiments.evaluate),
    "compare": (experiments.add_compare, experiments.compare),
    "ablate": (experiments.add_ablate, experiments.ablate),
    "predict": (saved.add_predict, saved.predict),
    "segment": (saved.add_segment, saved.segment),
    "score": (saved.add_score, saved.score),
    "explain": (saved.add_explain, saved.explain),
    "connect": (connect.add_arguments, connect.run),
    "forecast": (forecast.add_arguments, forecast.run),
    "teacher": (experiments.add_teacher, experiments.teacher),
    "gradcheck": (gradcheck.add_arguments, gradcheck.run),
}

# A keyword and its value, as in up="z", missing=-1, header=True or label=…, but not in a path.
KEYWORD = re.compile(
    r"""(?<![\w/'"-])(?<!--set )(\w+)=("[^"]*"|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|True|False|…|N)"""
    r"(?![\w/]|\.\w)"
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0, 1 for a failed gradient check, or 2 for bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console that lacks γ must not lose a result
        sys.stdout.reconfigure(errors="backslashreplace")
    args = _parser().parse_args(argv)
    try:
        status = _run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as in `minigcn predict … | head -1`
        for stream in (sys.stdout, sys.stderr):  # or Python would fail to flush them as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return 141
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="minigcn", description="Graph convolutional networks that learn their graph."
    )
    parser.add_argument("--version", action="version", version=f"minigcn {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (add_arguments, run) in COMMANDS.items():
        about = run.__doc__ or getmodule(run).__doc__
        command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        command.register("action", None, _Once)  # what a flag does if it names no other action
        add_arguments(command)
        command.add_argument("--json", action="store_true", help="print one JSON value")
        command.add_argument("--plugin", action="append", default=[], type=Path, metavar="FILE.py",
            help="run this file first, so that it can register names")  # fmt: skip
        flags = {flag: action for action in command._actions for flag in action.option_strings}
        command.set_defaults(run=run, given={}, as_flags=_flag_writer(flags))
    return parser


class _Once(argparse.Action):
    """Keep a flag's value. Given a second one, argparse would drop the first without a word."""

    def __call__(self, parser: Any, args: Any, value: Any, flag: str | None = None) -> None:
        if (first := args.given.setdefault(self.dest, value)) != value:
            parser.error(f"{flag} takes one value, but was given {first} and {value}")
        setattr(args, self.dest, value)


def _flag_writer(flags: dict[str, argparse.Action]) -> Callable[[str], str]:
    """A function that rewrites the keywords in a message of the library's as these flags."""

    def as_flag(found: re.Match) -> str:
        name, value = found[1], found[2]
        value = value.strip('"') if re.fullmatch(r'"[\w+.,-]+"', value) else value
        flag = f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"
        if value == "False" and f"--no-{flag[2:]}" in flags:
            return f"--no-{flag[2:]}"
        if flag in flags and flags[flag].nargs == 0:
            return f"no {flag}" if value == "False" else flag
        if flag in flags:
            return flag if value == "…" else f"{flag}{' ' if len(name) == 1 else '='}{value}"
        return f"--set {name}={value}" if "--set" in flags and name in SETTINGS else found[0]

    return lambda message: KEYWORD.sub(as_flag, message)


def _run(args: argparse.Namespace) -> int:
    @cache  # so each line is said once
    def say(line: str) -> None:
        print(args.as_flags(line), file=sys.stderr)

    try:
        with warnings.catch_warnings(action="always", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: say(str(message))
            for plugin in args.plugin:
                _run_plugin(plugin)
            value, text = args.run(args)
        print(as_json(value) if args.json else text)
    except BrokenPipeError:
        raise
    except (InputError, MemoryError, OSError) as error:
        say(f"minigcn: {'out of memory. ' * isinstance(error, MemoryError)}{error}")
        return 2
    except KeyboardInterrupt:
        say("\n" * sys.stderr.isatty() + "minigcn: interrupted")
        return 130
    return 1 if args.run is gradcheck.run and not value["ok"] else 0


def _run_plugin(path: Path) -> None:
    """Run the user's file as if it were imported. It can import the files beside it."""
    if not path.is_file():
        raise InputError(f"--plugin {path}: no such file")
    sys.path.append(str(path.resolve().parent))
    try:
        with redirect_stdout(sys.stderr):  # stdout is for the command's result
            runpy.run_path(str(path))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"--plugin {where}: {type(error).__name__}: {error}") from error
