"""Imports run one way, and importing the package is light."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import minigcn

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


def test_importing_the_package_loads_none_of_the_heavy_libraries():
    code = (
        "import sys, minigcn; print(*{'scipy', 'matplotlib', 'sklearn', 'pandas'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
