"""Imports run one way, old paths keep working, and every public name is documented."""

import ast
import importlib
import inspect
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import minigcn
from minigcn.aliases import MOVED

PACKAGE = Path(minigcn.__file__).parent
FILES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(PACKAGE.rglob("*.py"))
}

# A package may import those after it. The modules at the top level, such as `errors`, serve all.
ORDER = [
    "cli",
    "plots",
    "experiments",
    "saving",
    "actions",
    "skeletons",
    "models",
    "testing",
    "gradcheck",
    "training",
    "graphs",
    "nn",
    "constraints",
    "tables",
]


def imports(module):
    """Those inside a function or under TYPE_CHECKING count too."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] == "minigcn":
            base = node.module.removeprefix("minigcn")
            for alias in node.names:
                inner = f"{base}.{alias.name}"[1:]
                found.add(inner if inner in FILES else base[1:])
    return found - {"", module}


def test_no_module_is_in_a_circle_of_imports():
    TopologicalSorter({module: imports(module) for module in FILES}).prepare()  # or CycleError


def test_imports_run_one_way_and_the_models_know_nothing_of_skeletons():
    def rank(module):
        return ORDER.index(top) if (top := module.split(".")[0]) in ORDER else len(ORDER)

    pairs = [(a, b) for a in FILES if not a.startswith("__") for b in imports(a)]
    assert [(a, b) for a, b in pairs if rank(b) < rank(a)] == []


def test_importing_the_package_loads_neither_scipy_nor_matplotlib():
    code = "import sys, minigcn; print(*{'scipy', 'matplotlib', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize("old", MOVED)
def test_each_old_path_leads_to_the_present_one(old):
    module, _, name = old.partition(":")
    then, now = (importlib.import_module(f"minigcn.{path}") for path in (module, MOVED[old]))
    assert getattr(then, name) is getattr(now, name) if name else then is now


def test_every_import_in_a_released_manual_tutorial_or_benchmark_works():
    """The file lists them, with the released `__all__`s. Add to it, and never take a line out."""
    exec((Path(__file__).parent / "released_imports.txt").read_text(), {})


@pytest.mark.parametrize(
    "package", ["", ".nn", ".constraints", ".training", ".graphs", ".plots", ".testing"]
)
def test_every_public_name_has_a_docstring_with_its_arguments_and_an_example(package):
    module, lacking = importlib.import_module(f"minigcn{package}"), []
    for name in module.__all__:
        thing = getattr(module, name)
        if callable(thing) and not getattr(thing, "_is_protocol", False):
            doc = thing.__doc__ or ""
            is_error = isinstance(thing, type) and issubclass(thing, Exception)
            arguments = [] if is_error else inspect.signature(thing).parameters.values()
            missing = [a.name for a in arguments if a.name not in doc and a.kind != a.VAR_KEYWORD]
            if ">>>" not in doc or missing:
                lacking.append((name, missing))
    assert lacking == []
