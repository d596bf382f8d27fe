"""The API reference: a page for each public module, with every name in its `__all__`."""

import dataclasses
import importlib
import inspect
import math
import pkgutil
import re

import minigcn
from website import definitions

FIRST = ("nn", "constraints", "training", "graphs")  # the other modules follow, by the alphabet
# The public functions take and return these, although no public module need export them.
ALSO = (
    "minigcn.models.recipes.Recipe",
    "minigcn.skeletons.clips.Dataset",
    "minigcn.skeletons.clips.Clip",
    "minigcn.skeletons.layouts.Layout",
)


def public_modules():
    """minigcn, and each module or package directly inside it that has an `__all__`."""
    names = [module.name for module in pkgutil.iter_modules(minigcn.__path__)]
    names = dict.fromkeys([*FIRST, *(name for name in names if name not in ("cli", "__main__"))])
    modules = (importlib.import_module(f"minigcn.{name}") for name in names)
    return [minigcn, *(module for module in modules if "__all__" in vars(module))]


def addresses():
    """The address of each entry, by its full name and by each shorter one that means no other."""
    found, meanings = {}, {}
    for module in public_modules():
        for member in module.__all__:
            if inspect.ismodule(thing := getattr(module, member)):
                continue
            full = f"{module.__name__}.{member}"
            for name in (full, full.removeprefix("minigcn."), member):
                found.setdefault(name, f"api/{module.__name__}.html#{full}")
                meanings.setdefault(name, set()).add(id(thing))
    return {name: address for name, address in found.items() if len(meanings[name]) == 1}


def address(code, addresses):
    """Where the reference describes `code`, such as `nn.Dense`, `Graph.batch` or `fit(…)`.

    A plain word such as `split` may be a command or an argument, so it has no address.
    """
    if not (found := re.fullmatch(r"([\w.]+)(\(.*)?", code)) or re.fullmatch("[a-z]+", code):
        return None
    owner = re.sub(r"([A-Z]\w*)\.\w+$", r"\1", found[1])  # a method leads to its class
    return addresses.get(owner)


def pages(link=lambda path, line: f"{path}#L-{line}"):
    """The text of each page, by its file name. `link` gives the address of a line of source."""
    found, seen = {}, set()

    def entry(name, thing, anchor=None):
        if not (inspect.isclass(thing) or inspect.isfunction(thing)):
            return f".. py:data:: {name}\n   :value: {thing!r}"
        lines = [f".. auto{'class' if inspect.isclass(thing) else 'function'}:: {name}"]
        if inspect.isclass(thing):
            lines.append(":members:")
            foreign = (b.__name__ for b in thing.__mro__ if not b.__module__.startswith("minigcn"))
            lines.append(f":inherited-members: {', '.join(foreign)}")  # from all bases but these
            if thing in seen:  # Sphinx allows a class one place in its index
                lines[0] = f'.. raw:: html\n\n   <span id="{anchor}"></span>\n\n{lines[0]}'
                lines.append(":no-index:")
            seen.add(thing)
            lines += settings_table(thing)
        if place := definitions.of_object(thing):
            lines += ["", f"`Read its source <{link(*place)}>`__"]
        return "\n   ".join(lines)

    for module in public_modules():
        name = module.__name__
        members = {member: getattr(module, member) for member in module.__all__}
        members = {
            member: thing for member, thing in members.items() if not inspect.ismodule(thing)
        }
        index = " ".join(f"`{member} <#{name}.{member}>`__" for member in members)
        blocks = [f".. automodule:: {name}", ".. rst-class:: names", index]
        blocks += [entry(member, thing, f"{name}.{member}") for member, thing in members.items()]
        found[f"api/{name}.rst"] = page(name, *blocks)
    others = [thing for thing in map(pkgutil.resolve_name, ALSO) if thing not in seen]
    found["api/other.rst"] = page(
        "Recipes, data and other classes",
        "The public functions take and return these. Import each from the module that is shown.",
        *(entry(f"{thing.__module__}.{thing.__name__}", thing) for thing in others),
    )
    return found


def page(title, *blocks):
    return "\n\n".join([f"{title}\n{'=' * len(title)}", *blocks]) + "\n"


def settings_of(cls):
    """The fields that describe themselves, as those of minigcn/settings.py do."""
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    return [field for field in fields if field.metadata.get("doc")]


def settings_table(cls):
    """The lines of a table with each setting's default and meaning, and the values it may take."""
    rows = []
    for field in settings_of(cls):
        meaning = field.metadata["doc"].replace("|", r"\|").replace("*", r"\*")
        if choices := field.metadata.get("choices"):
            meaning += f" One of {', '.join(f'``{choice!r}``' for choice in choices)}."
        if "range" in field.metadata:
            low, high = field.metadata["range"]
            meaning += f" At least {low:g}." if high == math.inf else f" From {low:g} to {high:g}."
        rows.append((f"``{field.name}``", f"``{field.default!r}``", meaning))
    if not rows:
        return []
    lines = ["", ".. list-table::", "   :header-rows: 1", ""]
    for name, default, meaning in [("setting", "default", "meaning"), *rows]:
        lines += [f"   * - {name}", f"     - {default}", f"     - {meaning}"]
    return lines
