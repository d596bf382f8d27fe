"""Names for parts. Objects come first, and a name is a shortcut to a function that makes one."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from minigcn.arrays import is_array
from minigcn.errors import InputError
from minigcn.layer import Layer

Maker = Callable[..., Any]

# What users have registered, by kind and then by name. A sweep hands this on to its workers.
REGISTERED: dict[str, dict[str, Maker]] = {"constraint": {}, "operator": {}, "network": {}}


class Table:
    """The names of one kind of part: ours, then the user's."""

    def __init__(self, kind: str, built_in: Mapping[str, Maker]) -> None:
        self.kind, self.built_in = kind, built_in

    def __iter__(self) -> Iterator[str]:
        return iter([*self.built_in, *REGISTERED[self.kind]])

    def register(self, name: str, make: Maker) -> None:
        """A user's name may be registered again, as happens when a notebook's cell is rerun."""
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]*", name)):
            raise InputError(
                f"a {self.kind}'s name holds only letters, digits, _, . and -: {name!r}"
            )
        if name.lower() in self.built_in:
            raise InputError(f"{name!r} is a built-in {self.kind}: choose another name")
        if not is_maker(make):
            raise InputError(
                f"register a class, or a function that makes the {self.kind}, and not {make!r}"
            )
        REGISTERED[self.kind][name.lower()] = make

    def maker(self, name: str) -> Maker:
        make = self.built_in.get(name) or REGISTERED[self.kind].get(name)
        if make is None:
            raise InputError(f"{self.kind} must be one of {', '.join(self)}. {self.advice(name)}")
        return make

    def advice(self, name: str) -> str:
        return (
            f"If {name!r} is your own, call minigcn.register_{self.kind}({name!r}, …) first, "
            "or give the file that does so to --plugin"
        )

    def make(self, part: Any, *arguments: Any) -> Layer:
        """The layer that a name, a class or a function stands for. A layer stands for itself."""
        part = self.maker(part) if isinstance(part, str) else part
        layer = part(*arguments) if is_maker(part) else part
        for member in ("forward", "backward", "params"):
            if not hasattr(layer, member):
                raise InputError(
                    f"the {self.kind} needs params, forward and backward, "
                    f"but {type(layer).__name__} has no {member}"
                )
        if not (isinstance(layer.params, Mapping) and all(map(is_array, layer.params.values()))):
            raise InputError(
                f"{type(layer).__name__}.params must be a dict of arrays, so that training can "
                'change them in place: for one number, write {"t": np.array(1.0)}'
            )
        return layer


def is_maker(part: Any) -> bool:
    """Whether this is a class or a function, as opposed to a finished layer."""
    return isinstance(part, type) or (callable(part) and not hasattr(part, "forward"))
