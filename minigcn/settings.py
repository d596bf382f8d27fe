"""How a setting is declared, with its default, its limits and its meaning, and the usual ones."""

import math
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, Field, dataclass, field, fields
from inspect import cleandoc
from numbers import Integral, Real
from typing import Any

from minigcn.errors import InputError


def number(
    default: float | None, low: float, high: float = math.inf, doc: str = "", whole: bool = False
) -> Any:
    """A finite number from `low` to `high`, which is whole if its default is an int."""
    whole = whole or isinstance(default, int)
    return field(default=default, metadata={"range": (low, high), "whole": whole, "doc": doc})


def choice(*choices: Any, doc: str = "") -> Any:
    """One of `choices`. The first is the default."""
    return field(default=choices[0], metadata={"choices": choices, "doc": doc})


def part(default: Any, doc: str, kind: str = "name or layer") -> Any:
    """A value that is checked where it is used, such as a constraint's name or a layer."""
    return field(default=default, metadata={"kind": kind, "doc": doc})


def usual(name: str, default: Any, doc: str = "") -> Any:
    """One of the `ModelSettings` below, with another default and perhaps another description."""
    metadata = ModelSettings.__dataclass_fields__[name].metadata
    return field(default=default, metadata={**metadata, "doc": doc or metadata["doc"]})


def device_choice() -> Any:
    """The setting `device`."""
    return choice("cpu", "cuda", doc='With "cpu", data that are already on a GPU stay there.')


def valid(name: str, value: Any, declared: Field) -> Any:
    """`value` as a plain Python value, if its declaration allows it."""
    if value is None and declared.default is None:
        return None
    if choices := declared.metadata.get("choices"):
        if getattr(value, "ndim", 0) or value not in choices:
            raise InputError(f"{name} must be one of {', '.join(map(str, choices))}; got {value!r}")
        return choices[choices.index(value)]
    if "range" not in declared.metadata:
        return value
    (low, high), whole = declared.metadata["range"], declared.metadata["whole"]
    fits = isinstance(value, Integral if whole else Real) and low <= value <= high
    if not fits or value == math.inf:
        limits = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be a {'whole ' * whole}number {limits}, got {value!r}")
    return int(value) if whole else float(value)


def require_values(settings: Any, values: Mapping[str, Any]) -> None:
    """Refuse any of `values` that the class `settings` declares, and would not allow."""
    for one in fields(settings):
        if values.get(one.name) is not None:
            valid(one.name, values[one.name], one)


def declarations(settings: Any, leave_out: Collection[str] = ()) -> dict[str, Field]:
    """The declarations of a `Settings` object, with its own values as their defaults."""
    kept = (one for one in fields(settings) if one.name not in leave_out)
    return {x.name: field(default=getattr(settings, x.name), metadata=x.metadata) for x in kept}


def documented(kind: type, declared: Mapping[str, Field]) -> None:
    """Put an entry for each setting in place of "{parameters}" in a class's docstring."""
    entries = []
    for name, one in declared.items():
        what = one.metadata.get("kind") or ("int" if one.metadata.get("whole") else "float")
        if choices := one.metadata.get("choices"):
            what = "bool" if {*choices} == {False, True} else f"{{{', '.join(map(repr, choices))}}}"
        entries.append(f"{name} : {what}, default {one.default!r}\n    {one.metadata['doc']}")
    kind.__doc__ = cleandoc(kind.__doc__ or "").replace("{parameters}", "\n".join(entries))


@dataclass(frozen=True)
class Settings:
    """Checks its fields as it is made."""

    def __post_init__(self) -> None:
        for one in fields(self):
            object.__setattr__(self, one.name, valid(one.name, getattr(self, one.name), one))


@dataclass(frozen=True)
class NetworkSettings(Settings):
    """What a network is made of."""

    operator: Any = part("learned", "Where the matrices Aₖ come from.")
    constraint: Any = part("orth+stc", 'What maps the free Â to A. "none" leaves A free.')
    K: int = number(4, 1, 64, "The number of matrices in a convolution.")
    differential: bool = choice(False, True, doc="Use I − Aₖ in place of Aₖ.")
    filters: int = number(32, 1, 1024, "The features that a convolution gives each node.")
    layers: int = number(1, 1, 8, "The number of convolutions.")
    _: KW_ONLY
    network: Any = part("shallow", "The kind of network: shallow, deep, or your own.")
    readout: str = choice("flatten", "mean", "max", doc="How the nodes are put together.")
    self_term: bool = choice(False, True, doc="Add X W₀ to each convolution.")
    start_size: float = number(0.0, 0, 100, "Â's first deviation. 0 leaves it to the constraint.")
    prior: str = choice(
        "none", "start", "support", doc="Start from `adjacency`, or stay within it."
    )
    dropout: float = number(
        0.0, 0, 0.99, "The share of hidden features dropped in a training step."
    )
    shortcuts: bool = choice(True, False, doc="Add each later convolution's input to its output.")


@dataclass(frozen=True)
class TrainingSettings(Settings):
    """How a network is trained."""

    gamma: float = number(600.0, 1e-6, 1e6, "The γ of crispmax in the last epoch.")
    backward: str = choice("direct", "jacobian", doc="With jacobian, each J is built and applied.")
    optimiser: str = choice("adam", "sgd", "adamw", doc="The update rule.")
    schedule: str = choice("cosine", "adaptive", "constant", doc="How the rates change by epoch.")
    rate: float = number(0.01, 0, doc="The first learning rate of the weights and biases.")
    operator_rate: float = number(0.03, 0, doc="That of Â, in units of its starting size.")
    momentum: float = number(0.9, 0, 1, "The momentum of SGD.")
    weight_decay: float = number(0.003, 0, doc="How strongly the weights are pulled towards 0.")
    sam_radius: float = number(0.5, 0, doc="Take each gradient this far uphill. 0 turns that off.")
    epochs: int = number(144, 1, 10**7, "The number of passes over the training samples.")
    batch_size: int = number(64, 1, doc="The most samples in one step.")
    _: KW_ONLY
    smoothing: float = number(0.0, 0, 1, "The share of each label that is spread over all classes.")
    operator_decay: float = number(0.0, 0, doc="How strongly Â is pulled towards 0.")
    balanced: bool | str = choice(
        "auto", False, True, doc='Make every class count equally. "auto" does if one is rare.'
    )


@dataclass(frozen=True)
class ModelSettings(TrainingSettings, NetworkSettings):
    """A network, its training, and the penalties on its graph."""

    _: KW_ONLY
    sparsity: float = number(0.0, 0, doc="The strength of a penalty that makes A sparse.")
    penalty: Any = part(None, "A layer from A (K, n, n) to one number, which is added to the loss.")


@dataclass(frozen=True)
class FeatureSettings(Settings):
    """How a clip becomes the features of its joints. Only `ActionModel` reads these."""

    normalisation: str = choice("face-off", "similarity", "procrustes", doc="How a clip is placed.")
    chunks: int = number(6, 1, 64, "The number of equal parts that a clip's time is cut into.")
    spread: float = number(3.0, 0, 100, "The weight of how far a joint strays from its mean.")
    views: str = choice("swap", "none", "mirror", "swap+mirror", doc="Other ways to see each clip.")
    jitter: int = number(47, 0, 1000, "Jittered copies of the training set, which take turns.")
    mirrored: float = number(0.15, 0, 1, "The share of those copies that is mirrored.")
    _: KW_ONLY
    rotation: str = choice("full", "vertical", doc="How procrustes may turn a clip.")
    time: str = choice("chunks", "frames", doc="Time as more features, or as an axis of its own.")
    velocity: float = number(0.0, 0, 100, "The weight of each joint's velocity.")
    duration: bool = choice(False, True, doc="Add the clip's length as a feature.")
    window: int = number(0, 0, 10_000, "The frames that are seen at once. 0 is a whole clip.")
    hold: int = number(8, 1, 10_000, "The frames in the shortest span, up to a third of a window.")
    hop: int = number(1, 1, 10_000, "Label a window every so many frames, up to an eighth of it.")
