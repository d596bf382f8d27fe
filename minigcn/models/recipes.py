"""A recipe is every setting of a model: its network's, its training's and its features'."""

import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import Field, dataclass, fields, replace
from numbers import Integral
from types import SimpleNamespace
from typing import Any, Self

from minigcn.constraints.composition import (
    CONSTRAINTS,
    as_composition,
    require_maskable,
    step_names,
)
from minigcn.errors import InputError
from minigcn.models.estimator import Estimator
from minigcn.models.networks import NETWORKS
from minigcn.models.operators import CONSTRAINED, ON_A_GRAPH, OPERATORS, SOURCELESS
from minigcn.settings import (
    FeatureSettings,
    ModelSettings,
    NetworkSettings,
    choice,
    declarations,
    device_choice,
    documented,
    number,
    part,
)


@dataclass(frozen=True)
class Recipe(FeatureSettings, ModelSettings):
    """Every setting of a model, checked as it is made. docs/results.md explains the defaults.

    Parameters
    ----------
    {parameters}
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


documented(Recipe, declarations(Recipe()))
OF_FEATURES = [one.name for one in fields(FeatureSettings)]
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
# For long recordings, in which rest fills most frames. docs/actions.md has its results.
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
    settings = _implied_by(settings.get("operator", "learned")) | settings
    return replace(name if isinstance(name, Recipe) else RECIPES[name], **settings)


def _implied_by(operator: Any) -> dict[str, Any]:
    """The settings that switch off what this operator cannot use."""
    implied: dict[str, Any] = {} if operator == "learned" else {"prior": "none"}
    implied |= {} if operator in CONSTRAINED else {"constraint": "none"}
    return implied | ({"self_term": False} if operator in SOURCELESS else {})


def is_built_in(recipe: Recipe) -> bool:
    """Whether the recipe uses our own names, and nothing of the user's."""
    return (
        all(isinstance(name, str) for name in (recipe.constraint, recipe.operator, recipe.network))
        and all(step in CONSTRAINTS.built_in for step in step_names(recipe.constraint))
        and recipe.operator in OPERATORS.built_in
        and recipe.network in NETWORKS.built_in
    )


def settings_of(recipe: str, leave_out: Collection[str] = ()) -> dict[str, Field]:
    """The declarations of an estimator whose defaults are those of this recipe."""
    doc = "The settings to start from. Any of the others that you give overrides it."
    return {"recipe": part(recipe, doc, "str or Recipe")} | declarations(RECIPES[recipe], leave_out)


class FromRecipe(Estimator):
    """An estimator whose settings, unless they are given, are those of its `recipe`."""

    adjacency: Any = part(
        None,
        "A known graph B (nodes, nodes), where B[i, j] is what i takes from j. The handcrafted "
        "operators are made from it, and `prior` says how the learned operator uses it.",
        "array or SciPy matrix",
    )
    patience: int | None = number(
        None, 1, doc="Stop after this many epochs without a lower validation loss.", whole=True
    )
    scaling: str = choice(
        "auto", "shared", "features", "each",
        doc="Divide X by one shared deviation, one for each feature, or one for each feature of "
        'each node. "auto" shares one, unless they lie so far apart that the units must differ.',
    )  # fmt: skip
    device: str = device_choice()
    recipe_: Recipe

    @property
    def recipe(self) -> Recipe:
        """Every setting of the next `fit`. Those of the last one are in `recipe_`."""
        return self._next_recipe()

    @recipe.setter
    def recipe(self, recipe: str | Recipe) -> None:
        self.set_params(recipe=recipe)

    def _next_recipe(self) -> Recipe:
        given = {k: v for k, v in self._given().items() if k in Recipe.__dataclass_fields__}
        return make_recipe(self._first_recipe(), **given)

    def _first_recipe(self) -> Any:
        return self._given().get("recipe") or self._declared["recipe"].default

    def _defaults(self) -> dict[str, Any]:
        defaults, first = super()._defaults(), self._first_recipe()
        recipe = RECIPES.get(first) if isinstance(first, str) else first
        theirs = getattr(recipe, "__dict__", {}) | _implied_by(
            vars(self).get("operator") or "learned"
        )
        return {name: theirs.get(name, default) for name, default in defaults.items()}

    def _check(self, settings: SimpleNamespace) -> None:
        recipe = self._next_recipe()
        vars(settings).update({k: v for k, v in vars(recipe).items() if k in self._declared})
        if recipe.prior == "support":
            require_maskable(recipe.constraint)

    def set_params(self, **settings: Any) -> Self:
        """Change settings for the next `fit`, which is where a bad value is refused."""
        super().set_params(**settings)
        with suppress(InputError):
            self._warn_of_unused(self._next_recipe())
        return self

    def _warn_of_unused(self, recipe: Recipe) -> None:
        unused, defaults = {}, self._defaults()
        if recipe.network not in list(NETWORKS.built_in):
            others = [one.name for one in fields(NetworkSettings) if one.name != "network"]
            unused["the network is your own"] = [*others, "adjacency"]
        else:
            if recipe.operator not in ON_A_GRAPH and recipe.prior == "none":
                why = 'a known graph needs prior="start", prior="support" or a handcrafted operator'
                unused[why] = ["adjacency"]
            if recipe.operator in [*OPERATORS.built_in.keys() - {"learned", "lpm"}]:
                unused["this operator has no learned graph"] = ["sparsity", "penalty"]
        given = self._given()
        changed = [k for k in given if given[k] is not None and repr(given[k]) != repr(defaults[k])]
        for why, names in unused.items():
            if ignored := [name for name in names if name in changed]:
                message = f"{why}, so these settings are ignored: {', '.join(ignored)}"
                warnings.warn(message, stacklevel=4)
