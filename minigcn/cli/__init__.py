"""The `minigcn` command. Results go to stdout; progress, notes and errors go to stderr."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from minigcn import __version__
from minigcn.cli import (
    ablate,
    compare,
    connect,
    evaluate,
    explain,
    gradcheck,
    predict,
    score,
    segment,
    teacher,
    train,
)
from minigcn.cli.options import note
from minigcn.cli.plugins import run_plugin
from minigcn.errors import InputError
from minigcn.files import as_json

__all__ = ["main"]

COMMANDS = (
    train, evaluate, compare, ablate, predict, segment, score, explain, connect, teacher, gradcheck,
)  # fmt: skip


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0, 1 for a failed gradient check, or 2 for bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console that lacks γ must not lose a result
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(
        prog="minigcn", description="Graph convolutional networks that learn their graph."
    )
    parser.add_argument("--version", action="version", version=f"minigcn {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print one JSON value")
        command.add_argument("--plugin", action="append", default=[], type=Path, metavar="FILE.py",
            help="run this file first, so that it can register names")  # fmt: skip
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)

    try:
        status = _run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as in `minigcn predict … | head -1`
        for stream in (sys.stdout, sys.stderr):  # or Python would fail to flush them as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return 141
    return status


def _run(args: argparse.Namespace) -> int:
    try:
        with _warnings_as_notes():
            for plugin in args.plugin:
                run_plugin(plugin)
            value, text = args.run(args)
        print(as_json(value) if args.json else text)
    except BrokenPipeError:
        raise
    except (InputError, MemoryError, OSError) as error:
        note(f"minigcn: {'out of memory. ' * isinstance(error, MemoryError)}{error}")
        return 2
    except KeyboardInterrupt:
        note("\n" * sys.stderr.isatty() + "minigcn: interrupted")
        return 130
    return 1 if args.run is gradcheck.run and not value["ok"] else 0


@contextmanager
def _warnings_as_notes() -> Iterator[None]:
    """Print each warning once, as a plain line with no file name or source code."""
    said: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            note(str(message))

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = show
        yield
