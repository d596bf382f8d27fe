"""Does learning the graph help? Train the same model without that, in three ways, and compare."""

from collections.abc import Mapping
from typing import Any

from minigcn.errors import InputError
from minigcn.experiments.statistics import Difference
from minigcn.models.networks import NETWORKS
from minigcn.models.operators import OPERATORS
from minigcn.models.recipes import Recipe, make_recipe

CONTROLS: dict[str, dict[str, Any]] = {
    "frozen": {"operator_rate": 0},  # Â stays at its random start
    "skeleton": {"operator": "hpm", "constraint": "none"},  # powers of the walk along the bones
    "no graph": {"operator": "identity", "differential": False},  # each joint alone
}
_IN_WORDS = {"frozen": "a frozen random graph", "skeleton": "the skeleton", "no graph": "no graph"}


def with_controls(recipe: Recipe) -> dict[str, Recipe]:
    """The recipe, as "learned", and each control. Every other setting is the same in all four.

    Parameters
    ----------
    recipe : Recipe
        One of our networks, with a graph that is learned.

    Examples
    --------
    >>> recipes = with_controls(make_recipe())
    >>> {name: recipe.operator for name, recipe in recipes.items()}
    {'learned': 'learned', 'frozen': 'learned', 'skeleton': 'hpm', 'no graph': 'identity'}
    """
    handcrafted = recipe.operator in set(OPERATORS.built_in) - {"learned", "lpm"}
    if handcrafted or recipe.operator_rate == 0 or recipe.network not in list(NETWORKS.built_in):
        raise InputError(
            "a comparison needs one of our networks and a graph that is learned: use the operator "
            "learned, lpm or your own, with an operator_rate above 0"
        )
    return {"learned": recipe} | {name: make_recipe(recipe, **s) for name, s in CONTROLS.items()}


def verdict(leads: Mapping[str, Difference], recipe: Recipe) -> str:
    """What the learned graph's leads over its controls amount to, in plain words.

    Parameters
    ----------
    leads : dict of str to Difference
        For each of `CONTROLS` that was run, the learned graph's accuracy less the control's.
    recipe : Recipe
        The learned model's.

    Examples
    --------
    >>> verdict({"no graph": Difference(0.2, 0.1, 0.3)}, make_recipe())
    'Learning the graph helps here: it beats no graph by more than noise.'
    """

    def those(kind: str) -> str:
        names = [_IN_WORDS[name] for name, lead in leads.items() if lead.verdict == kind]
        return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

    better, level, worse = those("better"), those("within noise"), those("worse")
    if not (level or worse):
        return f"Learning the graph helps here: it beats {better} by more than noise."
    sentences = ["These runs do not show that learning the graph helps."]
    if better:
        sentences.append(f"It beats {better}.")
    if level:
        sentences.append(f"It cannot be told apart from {level}: a small gain or loss would hide.")
    if worse:
        sentences.append(f"It loses to {worse}.")
    if recipe.readout == "flatten":
        sentences.append(
            "This readout gives each joint its own weights, so it can do a graph's work itself. "
            "Try --recipe pooled or --recipe deep."
        )
    return " ".join(sentences)
