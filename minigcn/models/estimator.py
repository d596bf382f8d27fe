"""What every estimator shares: its settings, a fit that is whole or nothing, and how it is saved.

It follows scikit-learn's conventions, and does not need that library.
"""

import copy
import sys
from collections.abc import Callable, Mapping
from dataclasses import Field
from functools import cache, wraps
from inspect import Parameter, Signature, signature
from types import SimpleNamespace
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np

from minigcn.arrays import Array, to_numpy
from minigcn.errors import InputError, NotFittedError, note
from minigcn.settings import choice, documented, number, valid

About = dict[str, Any]  # the part of a saved model that JSON can hold
Stored = Mapping[str, np.ndarray]  # the rest of it
Fit = TypeVar("Fit", bound=Callable[..., Any])


class Estimator:
    """A subclass declares its settings, and gives `fit`, `_pack` and `_unpack`.

    A setting is declared once, in the class's body, with the functions of `minigcn.settings`.
    The signature, the docstring, the checks and the saved file all come from that declaration.
    `fit` keeps the settings that it used in `settings_`, and what it learned in other attributes
    that end in an underscore. Predictions and files read only those, so changing a setting affects
    only the next fit.
    """

    _declared: ClassVar[dict[str, Field]] = {
        "seed": number(0, 0, doc="Decides every random choice, such as the first weights."),
        "progress": choice(False, True, doc="Show progress on stderr while training."),
    }
    _positional: ClassVar[tuple[str, ...]] = ()  # the settings that may be given without a name
    _task: ClassVar[str | None] = None  # "classifier" or "regressor", for scikit-learn
    _takes: ClassVar[dict[str, bool]] = {}  # what X may be, as scikit-learn's InputTags
    __signature__: ClassVar[Signature]

    settings_: SimpleNamespace
    network_: Any
    history_: dict[str, list[float]]
    classes_: np.ndarray
    names_: list[Any] | None = None  # of the columns or the nodes, if the data had names

    def __init_subclass__(cls, shares: Mapping[str, Field] | None = None) -> None:
        """Collect the declarations: the class's own, those that it `shares`, and its parent's."""
        own = {name: one for name, one in vars(cls).items() if isinstance(one, Field)}
        for name in own:
            delattr(cls, name)
        own |= shares or {}
        every = own | {name: one for name, one in cls._declared.items() if name not in own}
        cls._declared = {name: every[name] for name in cls._positional if name in every} | every
        kinds = dict.fromkeys(cls._positional, Parameter.POSITIONAL_OR_KEYWORD)
        cls.__signature__ = Signature([
            Parameter(name, kinds.get(name, Parameter.KEYWORD_ONLY), default=one.default)
            for name, one in cls._declared.items()
        ])  # fmt: skip
        documented(cls, cls._declared)

    def __init__(self, *first: Any, **settings: Any) -> None:
        self.set_params(**self.__signature__.bind(*first).arguments, **settings)
        self._check(self._settings())

    def __getattr__(self, name: str) -> Any:
        """Only the settings that were given are stored. Any other has its default."""
        if name in self._declared:
            return self._defaults()[name]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Every setting, by name. `deep` is scikit-learn's, and has no effect."""
        return self._defaults() | self._given()

    def set_params(self, **settings: Any) -> Self:
        """Change settings for the next `fit`, which is where a bad value is refused."""
        if unknown := [name for name in settings if name not in self._declared]:
            raise InputError(
                f"unknown setting {unknown[0]!r}: {type(self).__name__} takes "
                f"{', '.join(self._declared)}"
            )
        vars(self).update(settings)
        return self

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in self._declared}

    def _defaults(self) -> dict[str, Any]:
        return {name: one.default for name, one in self._declared.items()}

    def _settings(self) -> SimpleNamespace:
        """Every setting, once it has passed the check of its declaration. None is the default."""
        values = self._defaults() | {k: v for k, v in self._given().items() if v is not None}
        return SimpleNamespace(**{k: valid(k, v, self._declared[k]) for k, v in values.items()})

    def _check(self, settings: SimpleNamespace) -> None:
        """Refuse settings that do not go together. A subclass may also tidy them."""

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(f"this {type(self).__name__} is not trained yet: call fit first")

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        """What `fit` learned, beyond the attributes named above, which `save_model` keeps."""
        raise NotImplementedError

    def _unpack(self, about: About, arrays: Stored) -> None:
        """The inverse of `_pack`. It also builds a new `network_`, for `load_model` to fill.

        Values that do not fit together raise ValueError or KeyError.
        """
        raise NotImplementedError

    def _example(self) -> np.ndarray | None:
        """An input for `network_`, if loading will rebuild a part of it from the user's code."""
        return None

    def __repr__(self) -> str:
        usual = self._defaults()
        changed = {k: v for k, v in self._given().items() if repr(v) != repr(usual[k])}
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in changed.items())})"

    # The rest is what scikit-learn asks of an estimator.

    _requests: dict[str, dict[str, Any]] = {}  # what a pipeline should pass on to each method

    def __sklearn_is_fitted__(self) -> bool:
        return "network_" in vars(self)

    def __sklearn_clone__(self) -> Self:
        clone = type(self)(**copy.deepcopy(self._given()))
        vars(clone).update({k: v for k, v in vars(self).items() if k in ("_requests", "_output")})
        return clone

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        return utils.Tags(
            self._task,
            utils.TargetTags(self._task is not None, multi_output=self._task == "regressor"),
            utils.TransformerTags(["float64", "float32"]) if hasattr(self, "transform") else None,
            utils.ClassifierTags() if self._task == "classifier" else None,
            utils.RegressorTags() if self._task == "regressor" else None,
            input_tags=utils.InputTags(**self._takes),
        )

    def set_fit_request(self, **requests: Any) -> Self:
        """Ask scikit-learn to route arguments to `fit`, as in `sample_weight=True`."""
        self._requests = self._requests | {"fit": requests}
        return self

    def set_score_request(self, **requests: Any) -> Self:
        """Ask scikit-learn to route arguments to `score`, as in `sample_weight=True`."""
        self._requests = self._requests | {"score": requests}
        return self

    def get_metadata_routing(self) -> Any:
        """The arguments that `fit` and `score` can take from a scikit-learn pipeline or search."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "score"):
            arguments = signature(getattr(self, method)).parameters.values()
            optional = {one.name: None for one in arguments if one.default is not one.empty}
            for name, alias in (optional | self._requests.get(method, {})).items():
                if name != "y":
                    getattr(routing, method).add_request(param=name, alias=alias)
        return routing


class Embedder(Estimator):
    """An estimator with a method `transform`, whose output scikit-learn may want as a table."""

    _output: str | None = None

    def set_output(self, *, transform: str | None = None) -> Self:
        """With "pandas", `transform` gives a DataFrame. With "default", it gives an array."""
        if transform not in (None, "default", "pandas"):
            raise InputError(f'transform must be "default" or "pandas", got {transform!r}')
        self._output = transform or self._output
        return self

    def _as_output(self, Z: Array, X: Any = None) -> Any:
        """The embeddings Z (samples, width) of X, in the form that was asked for."""
        sklearn = sys.modules.get("sklearn")
        if (self._output or (sklearn and sklearn.get_config()["transform_output"])) != "pandas":
            return Z
        import pandas as pd

        names = [f"{type(self).__name__.lower()}{i}" for i in range(Z.shape[1])]
        return pd.DataFrame(to_numpy(Z), X.index if hasattr(X, "columns") else None, names)


def whole_or_nothing(fit: Fit) -> Fit:
    """Make `fit` check the settings and work on a draft, so that a failure changes nothing."""

    @wraps(fit)
    def checked_fit(self: Estimator, *data: Any, **more: Any) -> Estimator:
        draft = copy.copy(self)
        draft.settings_ = self._settings()
        draft._check(draft.settings_)
        fit(draft, *data, **more)
        vars(self).update(vars(draft))
        return self

    return cast(Fit, checked_fit)


def checked(arrays: Stored, name: str, shape: tuple[int, ...], single: bool = False) -> np.ndarray:
    """An array from a file, if it has this shape and is finite, in float32 too if `single`."""
    saved, most = arrays[name], np.finfo(np.float32 if single else np.float64).max
    if saved.shape != shape or saved.dtype.kind not in "fiub" or not (abs(saved) <= most).all():
        raise ValueError(f"{name} should be finite and of shape {shape}")
    return saved


def not_fitted(message: str) -> NotFittedError:
    """Our error, which is scikit-learn's too if the program has imported that library."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
    return (_both(theirs) if theirs else NotFittedError)(message)


@cache
def _both(theirs: type) -> type[NotFittedError]:
    def to_worker(error: Exception) -> tuple:  # a process pool sends errors by how to remake them
        return not_fitted, error.args

    return type("NotFittedError", (NotFittedError, theirs), {"__reduce__": to_worker})


def warn_if_at_chance(score: float, chance: float, what: str = "accuracy") -> bool:
    """Warn of a model that has come less than a twentieth of the way from `chance` to 1."""
    if at_chance := chance < 1 and not score > chance + (1 - chance) / 20:
        note(
            f"the model has learned next to nothing: its {what} on its own training data is "
            f"{score:.2f}, and a constant guess gets {chance:.2f}. Try more epochs, fewer layers, "
            "or another rate, and check that the targets belong to their samples."
        )
    return at_chance
