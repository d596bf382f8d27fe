"""What every estimator shares: scikit-learn's conventions, without needing that library."""

import sys
import warnings
from collections.abc import Mapping
from functools import cache
from inspect import signature
from typing import Any, Self

import numpy as np

from minigcn.errors import DataWarning, InputError, NotFittedError

About = dict[str, Any]  # what JSON can hold
Stored = Mapping[str, np.ndarray]


class Estimator:
    """Its parameters are attributes, named as in its constructor, and only `fit` reads them.

    What `fit` learns goes in attributes that end in an underscore, one of which is `network_`.
    Predictions and saved files read only those, so changing a parameter affects only the next fit.
    """

    @classmethod
    def _parameter_names(cls) -> list[str]:
        return [p.name for p in signature(cls).parameters.values() if p.kind != p.VAR_KEYWORD]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, by name. scikit-learn makes a clone from them. `deep` has no effect."""
        return {name: vars(self)[name] for name in self._parameter_names()}

    def set_params(self, **parameters: Any) -> Self:
        """Change parameters for the next `fit`, which is where a bad value is refused."""
        known = self._parameter_names()
        if unknown := [name for name in parameters if name not in known]:
            raise InputError(f"unknown setting {unknown[0]!r}: expected one of {', '.join(known)}")
        vars(self).update(parameters)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "network_" in vars(self)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(f"this {type(self).__name__} is not trained yet: call fit first")

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        """What was fitted, for `save_model`."""
        raise NotImplementedError

    @classmethod
    def _unpack(cls, about: About, arrays: Stored, device: str) -> Self:
        """The inverse of `_pack`. Values that do not fit together raise ValueError or KeyError."""
        raise NotImplementedError

    def __repr__(self) -> str:
        usual = {p.name: p.default for p in signature(type(self)).parameters.values()}
        changed = {k: v for k, v in self.get_params().items() if repr(v) != repr(usual.get(k))}
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in changed.items())})"


def not_fitted(message: str) -> NotFittedError:
    """Our error, which is scikit-learn's too if the program has imported that library."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
    return (_both(theirs) if theirs else NotFittedError)(message)


@cache
def _both(theirs: type) -> type[NotFittedError]:
    def to_worker(error: Exception) -> tuple:  # a process pool sends errors by how to remake them
        return not_fitted, error.args

    return type("NotFittedError", (NotFittedError, theirs), {"__reduce__": to_worker})


def require_seed_and_device(seed: Any, device: Any = "cpu") -> None:
    """Refuse a bad value of the two parameters that every estimator has."""
    if not isinstance(device, str) or device not in ("cpu", "cuda"):
        raise InputError(f"device must be 'cpu' or 'cuda', got {device!r}")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number of at least 0, got {seed!r}")


def warn_if_at_chance(score: float, chance: float, what: str = "accuracy") -> bool:
    """Warn of a model that has come less than a twentieth of the way from `chance` to 1."""
    if at_chance := chance < 1 and not score > chance + (1 - chance) / 20:
        warnings.warn(
            f"the model has learned next to nothing: its {what} on its own training data is "
            f"{score:.2f}, and a constant guess gets {chance:.2f}. Try more epochs, fewer layers, "
            "or another rate, and check that the targets belong to their samples.",
            DataWarning,
            stacklevel=4,
        )
    return at_chance
