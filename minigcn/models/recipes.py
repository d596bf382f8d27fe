"""A recipe is every setting of a model: its network's, its training's and its features'."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

from minigcn.constraints.names import as_composition, step_names
from minigcn.errors import InputError
from minigcn.models.networks import NETWORKS
from minigcn.models.operators import CONSTRAINED, OPERATORS, SOURCELESS
from minigcn.settings import FeatureSettings, ModelSettings, described, documented


@documented(described(ModelSettings()), described(FeatureSettings()))
@dataclass(frozen=True)
class Recipe(FeatureSettings, ModelSettings):
    """Every setting of a model, checked as it is made. docs/results.md explains the defaults.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> Recipe(constraint="Sym + Orth", K=3).constraint
    'sym+orth'
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        for table in (OPERATORS, NETWORKS):
            if isinstance(name := getattr(self, table.kind), str):
                object.__setattr__(self, table.kind, name.lower())
                table.maker(name.lower())
        if isinstance(self.constraint, str | None):
            object.__setattr__(self, "constraint", "+".join(step_names(self.constraint)) or "none")
        constraint = as_composition(self.constraint)
        if constraint.steps and self.operator not in CONSTRAINED:
            raise InputError(
                f"operator {self.operator} takes no constraint: only {', '.join(CONSTRAINED)} do"
            )
        needs_source = self.differential or self.self_term or self.network == "deep"
        if needs_source and self.operator in SOURCELESS:
            raise InputError(
                f"operator {self.operator} has no differential, self-term or deep form"
            )
        if self.time == "frames" and self.network == "shallow":
            raise InputError(
                "the shallow network reads no frames: set time=chunks, or network=deep"
            )
        if self.prior != "none" and self.operator != "learned":
            raise InputError(f"only the learned operator takes a prior, and not {self.operator}")
        if isinstance(self.penalty, str):
            raise InputError(f"penalty must be a layer, such as nn.L1(0.01); got {self.penalty!r}")
        if constraint.compares_matrices and self.K == 1:
            raise InputError(
                f"constraint {self.constraint} needs K ≥ 2: it shares each edge among the K "
                "matrices, so with K = 1 every entry would be 1. Use stc, sym or none"
            )


CHOICES = {"operator": tuple(OPERATORS.built_in)} | {
    field.name: field.metadata["choices"] for field in fields(Recipe) if "choices" in field.metadata
}

RECIPES = {
    "default": Recipe(),
    # As near to the published set-up as is known. The rates, decay and normalisation are ours.
    "paper": Recipe(
        filters=8,
        optimiser="sgd",
        schedule="adaptive",
        rate=0.01,
        operator_rate=1.0,
        sam_radius=0.0,
        epochs=2700,
        batch_size=200,
        normalisation="procrustes",
        rotation="vertical",
        chunks=4,
        spread=0.0,
        views="none",
        jitter=0,
        mirrored=0.0,
    ),
    # One small layer, with a readout that leaves the graph some work to do.
    "pooled": Recipe(readout="max", filters=8, sam_radius=0.0, epochs=96),
    # One matrix whose row i belongs to node i, and features that keep each joint as it was seen.
    "readable": Recipe(
        constraint="rows",
        K=1,
        self_term=True,
        filters=16,
        start_size=0.1,
        operator_rate=0.3,
        sam_radius=0.0,
        epochs=20,
        chunks=4,
        spread=0.0,
        views="none",
        jitter=0,
    ),
    # For `GCNRegressor`. Each node keeps its own signal, and learns what to take from the others.
    "regression": Recipe(
        constraint="none",
        K=2,
        self_term=True,
        operator_rate=0.1,
        weight_decay=0.005,
        operator_decay=0.003,
        sam_radius=0.0,
        epochs=100,
    ),
    "deep": Recipe(
        network="deep",
        constraint="rows",
        K=2,
        self_term=True,
        layers=3,
        readout="mean",
        optimiser="adamw",
        operator_rate=0.1,
        weight_decay=0.2,
        sam_radius=0.0,
        smoothing=0.1,
        epochs=50,
        batch_size=16,
        normalisation="procrustes",
        time="frames",
        chunks=16,
        velocity=0.5,
        mirrored=0.1,
    ),
}
# For long recordings, in which rest fills most frames. docs/long_recordings.md has its results.
RECIPES["window"] = replace(
    RECIPES["deep"],
    epochs=12,
    batch_size=32,
    balanced=True,
    normalisation="face-off",
    hold=30,
    hop=10,
)


def usual_recipe(settings: Mapping[str, Any]) -> str:
    """The name of the recipe that a model of clips starts from, if only `settings` are given.

    A window of several frames gets "window", unless the settings ask for another kind of network.
    """
    window, given = settings.get("window"), settings.get
    deep = given("network") in (None, "deep") and given("time") in (None, "frames")
    moves = isinstance(window, Integral) and int(window) > 1
    return "window" if moves and deep and given("operator") not in SOURCELESS else "default"


def make_recipe(name: str | Recipe = "default", /, **settings: Any) -> Recipe:
    """A recipe with some settings changed.

    Parameters
    ----------
    name : Recipe, or the name of one in `RECIPES`, default "default"
    **settings
        Fields of `Recipe`. None changes nothing. A new operator drops whatever it cannot use of
        the recipe, such as a constraint.

    Examples
    --------
    >>> recipe = make_recipe("paper", operator="gcn")
    >>> recipe.epochs, recipe.constraint
    (2700, 'none')
    """
    if not isinstance(name, Recipe) and name not in list(RECIPES):
        raise InputError(f"recipe must be one of {', '.join(RECIPES)}; got {name!r}")
    known = [field.name for field in fields(Recipe)]
    if unknown := [key for key in settings if key not in known]:
        raise InputError(f"unknown setting {unknown[0]!r}: expected one of {', '.join(known)}")
    settings = {key: value for key, value in settings.items() if value is not None}
    if (operator := settings.get("operator", "learned")) != "learned":
        settings.setdefault("prior", "none")
    if operator not in CONSTRAINED:
        settings.setdefault("constraint", "none")
    if operator in SOURCELESS:
        settings.setdefault("self_term", False)
    return replace(name if isinstance(name, Recipe) else RECIPES[name], **settings)
