"""Import paths of earlier releases, which keep working. Nothing in the package uses them."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_loader
from types import ModuleType
from typing import Any

# An old path, and the present one. "module" is a whole module, and "module:name" is one name in it.
MOVED = {
    "cli.tables:write_csv": "tables.writing",
    "constraints.composition:make_constraint": "constraints.names",
    "constraints.composition:step_names": "constraints.names",
    "experiments.actions": "actions.model",
    "experiments.classifier": "models.classifier",
    "experiments.networks": "models.networks",
    "experiments.recipes": "models.recipes",
    "experiments.saving": "saving",
    "experiments.training": "training.trainer",
    "models.actions": "actions.model",
    "models.checks": "experiments.checks",
    "models.explanations": "actions.explanations",
    "models.novelty": "actions.novelty",
    "models.saving": "saving",
    "models.segments": "actions.segments",
    "models.settings": "settings",
    "skeletons.readers.files": "tables.opening",
    "skeletons.readers.limits": "tables.limits",
    "skeletons.readers.numbers": "tables.numbers",
    "skeletons.readers.text": "tables.text",
    "training.loop:Trainer": "training.trainer",
    "training.loop:backpropagate": "training.trainer",
    "training.settings": "settings",
}


def moved_from(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for a module or a package, which finds the names that have left it."""
    old = module.removeprefix("minigcn.")

    def find(name: str) -> Any:
        if f"{old}:{name}" in MOVED:
            return getattr(import_module(f"minigcn.{MOVED[f'{old}:{name}']}"), name)
        if f"{old}.{name}" in MOVED:
            return import_module(f"{module}.{name}")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


class _Finder:
    """Python asks this for a module that it has found no file for."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        moved = name.startswith("minigcn.") and name.removeprefix("minigcn.") in MOVED
        return spec_from_loader(name, self) if moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        present = MOVED[module.__name__.removeprefix("minigcn.")]
        sys.modules[module.__name__] = import_module(f"minigcn.{present}")


def install() -> None:
    """Make the old module paths importable."""
    sys.meta_path.append(_Finder())
