"""A nest is an array, or a tuple, named tuple, list, dict or dataclass of nests.

Whatever is none of those containers is a leaf. A leaf is named by the way to it, as Python would
write it: `input[0]`, `input['X']` or `input.weights`.
"""

import copy
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cached_property
from typing import Any

Nest = Any


def items(nest: Nest) -> dict[Any, Any] | None:
    """What a container holds, by key, field or position. None for a leaf."""
    if isinstance(nest, Mapping):
        return dict(nest)
    if isinstance(nest, tuple | list):
        return dict(zip(getattr(nest, "_fields", range(len(nest))), nest, strict=True))
    if is_dataclass(nest) and not isinstance(nest, type):
        return {field.name: getattr(nest, field.name) for field in fields(nest)}
    return None


def leaves(nest: Nest, name: str) -> dict[str, Any]:
    """Every leaf by its name, where `name` is that of the whole nest."""
    if (held := items(nest)) is None:
        return {name: nest}
    inner = (leaves(item, name + _step(nest, key)) for key, item in held.items())
    return {path: leaf for found in inner for path, leaf in found.items()}


def mapped(nest: Nest, name: str, change: Callable[[str, Any], Any]) -> Nest:
    """A nest of the same form, with `change(name, leaf)` in the place of each leaf."""
    if (held := items(nest)) is None:
        return change(name, nest)
    held = {key: mapped(item, name + _step(nest, key), change) for key, item in held.items()}
    if isinstance(nest, Mapping):
        return held
    if isinstance(nest, tuple | list):
        return getattr(nest, "_make", type(nest))(held.values())
    # A dataclass is filled in directly, since its constructor might refuse a gradient's values.
    twin = copy.copy(nest)
    for key in list(getattr(twin, "__dict__", ())):
        if isinstance(getattr(type(twin), key, None), cached_property):
            del vars(twin)[key]  # it was worked out from the old values
    for key, item in held.items():
        object.__setattr__(twin, key, item)
    return twin


def matched(nest: Nest, gradient: Nest, name: str) -> dict[str, Any]:
    """The gradient of each leaf that has one. A ValueError says where the two forms differ.

    A dict may stand in for a dataclass or a named tuple, and a tuple for any container.
    """
    held, given = items(nest), items(gradient)
    if gradient is None or held is None:
        return {} if gradient is None else {name: gradient}
    if given is None and is_dataclass(nest) and len(held) == 1:
        given = dict.fromkeys(held, gradient)  # as for a Graph, whose one field is its features
    if given is None:
        raise ValueError(f"{name} is a {type(nest).__name__}, got {type(gradient).__name__}")
    if type(gradient) in (tuple, list) and len(given) <= len(held):
        given = dict(zip(held, gradient, strict=False))
    if extra := [key for key in given if key not in held]:
        raise ValueError(f"there is no {name}{_step(nest, extra[0])}")
    inner = (matched(held[key], item, name + _step(nest, key)) for key, item in given.items())
    return {path: leaf for found in inner for path, leaf in found.items()}


def _step(nest: Nest, key: Any) -> str:
    return f".{key}" if isinstance(key, str) and not isinstance(nest, Mapping) else f"[{key!r}]"
