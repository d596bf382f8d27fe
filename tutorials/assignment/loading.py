"""Runs a student's file, with only the imports that the assignment allows."""

import __future__

import ast
import builtins
import importlib.util
import linecache
import sys
import types
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "exercises"))
from checks import describe

ALLOWED = {"numpy", "matplotlib", "mpl_toolkits", "tqdm", *sys.stdlib_module_names}


class Refused(ImportError):
    """The student's code asked for a library that could do the assignment for them."""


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
    """Run a student's file, and return what it defines. ValueError says why that failed.

    A statement that fails, such as a forgotten experiment, is skipped and listed in "__skipped__".
    """
    try:
        text = source_of(path)
        statements = ast.parse(text, Path(path).name).body
    except (OSError, SyntaxError, ValueError) as error:
        raise ValueError(describe(error)) from error
    linecache.checkcache(str(path))
    defined, skipped = namespace(), []
    defined |= {"__file__": str(path), "__skipped__": skipped}
    for statement in statements:
        try:
            # Each statement is compiled alone, so `from __future__` would not reach the next one.
            flags = __future__.annotations.compiler_flag
            exec(compile(ast.Module([statement], []), str(path), "exec", flags), defined)
        except Refused as error:
            raise ValueError(f"line {statement.lineno}: {error}") from error
        except (Exception, SystemExit) as error:
            skipped.append(f"line {statement.lineno}: {describe(error)}")
    if skipped and not any(isinstance(value, types.FunctionType) for value in defined.values()):
        raise ValueError(skipped[0])
    return defined
