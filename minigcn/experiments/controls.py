"""Comparing models: a learned graph with its three controls, or one constraint with others."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from minigcn.errors import InputError
from minigcn.experiments.statistics import (
    Difference,
    correct_by_seed,
    failed_seeds,
    paired_difference,
    summarise,
    without,
)
from minigcn.experiments.sweep import Result, Run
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
    """The recipe, as "learned", and each control. Every other setting is the same in all four."""
    handcrafted = recipe.operator in set(OPERATORS.built_in) - {"learned", "lpm"}
    if handcrafted or recipe.operator_rate == 0 or recipe.network not in list(NETWORKS.built_in):
        raise InputError(
            "a comparison needs one of our networks and a graph that is learned: use the operator "
            "learned, lpm or your own, with an operator_rate above 0"
        )
    return {"learned": recipe} | {name: make_recipe(recipe, **s) for name, s in CONTROLS.items()}


def compare(
    recipes: Mapping[str, Recipe], results: Mapping[Run, Result], classes: Sequence[str]
) -> tuple[dict[str, dict[str, Any]], dict[str, Difference]]:
    """Each recipe's summary, and the first one's lead over each of the others.

    A lead is over the seeds with which neither diverged, and is left out if there are none.
    """
    first, *others = recipes
    own = {
        name: {run: result for run, result in results.items() if run.recipe == recipe}
        for name, recipe in recipes.items()
    }
    methods, leads = {name: summarise(runs, classes) for name, runs in own.items()}, {}
    for name in others:
        failed = failed_seeds(own[first], own[name])
        ours, theirs = (correct_by_seed(without(failed, own[x])) for x in (first, name))
        if theirs.size:
            lead = leads[name] = paired_difference(ours, theirs)
            methods[name]["lead"] = asdict(lead) | {"verdict": lead.verdict}
    return methods, leads


def verdict(leads: Mapping[str, Difference], recipe: Recipe) -> str:
    """What the leads of the model with this recipe amount to, in plain words."""

    def those(kind: str) -> str:
        names = [_IN_WORDS.get(name, name) for name, lead in leads.items() if lead.verdict == kind]
        return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

    of_controls = leads.keys() <= CONTROLS.keys()
    idea = "learning the graph" if of_controls else f"the constraint {recipe.constraint}"
    claim = "helps" if of_controls else "is best"
    better, level, worse = those("better"), those("within noise"), those("worse")
    if not (level or worse):
        return f"{idea.capitalize()} {claim} here: it beats {better} by more than noise."
    sentences = [f"These runs do not show that {idea} {claim}."]
    if better:
        sentences.append(f"It beats {better}.")
    if level:
        sentences.append(f"It cannot be told apart from {level}: a small gain or loss would hide.")
    if worse:
        sentences.append(f"It loses to {worse}.")
    if recipe.readout == "flatten":
        sentences.append(
            "This readout gives each joint its own weights, so it can do a graph's work itself. "
            'Try recipe="pooled" or recipe="deep".'
        )
    return " ".join(sentences)
