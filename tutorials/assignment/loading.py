"""Runs a student's file, with only the imports that the assignment allows.

check.py, grade.py and the website's pages all load a file here, so that their verdicts agree.
"""

import __future__

import ast
import builtins
import contextlib
import importlib.util
import linecache
import re
import sys
import time
import types
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "exercises"))
from checks import describe, libraries_kept

ALLOWED = {"numpy", "matplotlib", "mpl_toolkits", "tqdm", *sys.stdlib_module_names}
ANNOTATIONS = __future__.annotations.compiler_flag
LONGEST = 5  # seconds that a statement outside the functions may take
CLOCK = time.monotonic if sys.platform == "emscripten" else time.process_time  # in a page or not
# Where a statement may begin: at the left margin, or with a new stage or cell.
START = re.compile(r"(?m)^(?!(?:else|elif|except|finally)\b)(?=[^\s#)\]}]|# Stage|# %%)")


class Refused(ImportError):
    """The student's code asked for a library that could do the assignment for them."""


class Endless(BaseException):
    """A statement has run for too long. A student's `except Exception` does not catch this."""


def guarded_import(name, *arguments, **keywords):
    if name.split(".")[0] not in ALLOWED:
        raise Refused(f"it may import only numpy, matplotlib, tqdm and Python's own, not {name}")
    return __import__(name, *arguments, **keywords)


def namespace():
    """An empty module for the student's code. An import is judged only when its line runs."""
    module = sys.modules["my_gcn"] = types.ModuleType("my_gcn")  # a dataclass looks for it there
    module.__builtins__ = vars(builtins) | {"__import__": guarded_import}
    return vars(module)


def source_of(path):
    """A file's text, as Python itself would read it."""
    try:
        return importlib.util.decode_source(Path(path).read_bytes())
    except (SyntaxError, UnicodeDecodeError) as error:
        raise ValueError("Python cannot read its characters: save it as UTF-8") from error


def load(path):
    """Run a student's file, and return what it defines. ValueError says why that failed."""
    try:
        text = source_of(path)
    except OSError as error:
        raise ValueError(describe(error)) from error
    defined = namespace()
    defined["__file__"] = str(path)
    run(text, str(path), defined)
    skipped = defined["__skipped__"]
    if skipped and not any(isinstance(value, types.FunctionType) for value in defined.values()):
        raise ValueError(skipped[0])
    return defined


def run(text, file, defined, tell=lambda line: None):
    """Run `text` in the namespace `defined`, and `tell` the number of each line as it runs.

    A statement that is half written, fails or never ends, such as a forgotten experiment, is
    skipped and listed in "__skipped__". So it costs only the functions that need it.
    """
    linecache.cache[file] = (len(text), None, text.splitlines(True), file)  # for tracebacks
    skipped = defined["__skipped__"] = []
    for statement in statements(text):
        if isinstance(statement, SyntaxError):
            skipped.append(f"line {statement.lineno}: {type(statement).__name__}: {statement.msg}")
            continue
        try:
            # Each statement is compiled alone, so `from __future__` would not reach the next one.
            code = compile(ast.Module([statement], []), file, "exec", ANNOTATIONS)
            with libraries_kept(), watched(file, deadline(tell)):
                exec(code, defined)
        except Refused as error:
            raise ValueError(f"line {statement.lineno}: {error}") from error
        except Endless as error:
            skipped.append(f"line {statement.lineno}: {error}")
        except (Exception, SystemExit) as error:
            skipped.append(f"line {statement.lineno}: {describe(error)}")


def statements(text):
    """The top-level statements, with its SyntaxError in place of any that cannot be parsed."""
    with contextlib.suppress(SyntaxError):
        return ast.parse(text).body
    found, pieces, lines_above = [], START.split(text), 0
    while pieces:
        errors = []
        for count in range(1, len(pieces) + 1):  # a decorator, say, needs the next piece too
            try:
                found += ast.parse("\n" * lines_above + "".join(pieces[:count])).body
                break
            except SyntaxError as error:
                errors.append(error)
        else:
            count = 1
            found.append(errors[0])
        lines_above += "".join(pieces[:count]).count("\n")
        del pieces[:count]
    return found


def deadline(tell):
    """A function for `watched`, which ends the code once it has run for too long."""
    end = CLOCK() + LONGEST

    def at(line):
        tell(line)
        if CLOCK() > end:
            raise Endless(f"still running after {LONGEST} seconds, at line {line}")

    return at


@contextlib.contextmanager
def watched(file, at):
    """Inside the block, call `at(number)` before each line of `file` that runs."""

    def trace(frame, event, argument):
        if frame.f_code.co_filename != file:
            return None
        if sys.version_info < (3, 12):  # there, `while True: pass` never starts a new line
            frame.f_trace_opcodes = True
        if event in ("line", "opcode") and frame.f_lineno:
            at(frame.f_lineno)
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield
    finally:
        sys.settrace(before)
