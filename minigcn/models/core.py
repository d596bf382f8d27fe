"""What `GCNClassifier` and `GCNRegressor` share: all but the targets, the loss and the score."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from typing import Any, Self

import numpy as np

from minigcn import nn, training
from minigcn.arrays import Array, batch_last, beside, namespace, on_device_of, to_device, to_numpy
from minigcn.errors import InputError
from minigcn.layer import Layer
from minigcn.models import estimator, inputs
from minigcn.models.networks import NETWORKS, Network, build_network, sources
from minigcn.models.operators import ON_A_GRAPH, OPERATORS
from minigcn.models.priors import as_adjacency, penalties
from minigcn.models.recipes import Recipe, make_recipe
from minigcn.models.storage import pack, unpack
from minigcn.settings import FeatureSettings, NetworkSettings, described
from minigcn.training.batches import as_batch
from minigcn.training.descent import descent_settings
from minigcn.training.speed import may_be_sliced, slices

SETTINGS = [field.name for field in fields(Recipe)]
OF_FEATURES = [field.name for field in fields(FeatureSettings)]

PARAMETERS = """\
seed : int, default 0
    Decides the first weights, the batches and dropout's masks.
recipe : str or Recipe, default "{recipe}"
    The settings to start from. Any of those below that you give overrides it.
adjacency : array or SciPy matrix (nodes, nodes), optional
    A known graph B, where B[i, j] is what i takes from j. The handcrafted operators are made
    from it, and `prior` says how the learned operator uses it.
patience : int, optional
    With a validation set, stop after this many epochs without a lower loss on it.
scaling : {{"auto", "shared", "features", "each"}}, default "{scaling}"
    X is divided by one shared deviation, by one for each feature, or by one for each feature of
    each node. "auto" shares one, unless the deviations lie so far apart that the units must differ.
device : {{"cpu", "cuda"}}, default "cpu"
    With "cpu", an X that is already on a GPU stays there.
progress : bool, default False
    Show a bar on stderr while training."""


def parameters(recipe: str, scaling: str = "auto", leave_out: Sequence[str] = OF_FEATURES) -> str:
    """Every argument of an estimator with this default recipe, as the entries of a docstring."""
    settings = described(make_recipe(recipe), leave_out)
    return f"{PARAMETERS.format(recipe=recipe, scaling=scaling)}\n{settings}"


class GCNModel(estimator.Estimator):
    """A network on one graph that all samples share. A subclass says what its targets are."""

    default_recipe = "default"
    recipe_: Recipe
    network_: Network
    mean_: Array
    seed_: int
    at_chance_ = False  # whether `fit` had to warn that it learned nothing

    def __init__(
        self,
        operator: Any = None,
        constraint: Any = None,
        K: int | None = None,
        *,
        seed: int = 0,
        recipe: str | Recipe = "default",
        adjacency: Any = None,
        patience: int | None = None,
        scaling: str = "auto",
        device: str = "cpu",
        progress: bool = False,
        **settings: Any,
    ) -> None:
        self.seed, self.device, self.progress = seed, device, progress
        self.adjacency, self.patience, self.scaling = adjacency, patience, scaling
        self.recipe = recipe
        super().set_params(operator=operator, constraint=constraint, K=K, **settings)
        self._warn_of_unused(self._checked_recipe())

    @property
    def recipe(self) -> Recipe:
        """Every setting of the next `fit`. Those of the last one are in `recipe_`."""
        given = vars(self)
        return make_recipe(given["recipe"], **{name: given[name] for name in SETTINGS})

    @recipe.setter
    def recipe(self, recipe: str | Recipe) -> None:
        vars(self).update(dict.fromkeys(SETTINGS), recipe=recipe)

    def set_params(self, **parameters: Any) -> Self:
        """Change parameters for the next `fit`, which is where a bad value is refused."""
        super().set_params(**parameters)
        with suppress(InputError):
            self._warn_of_unused(self.recipe)
        return self

    def fit(
        self,
        X: Any,
        y: Any,
        variants: Sequence[Any] = (),
        sample_weight: Any = None,
        validation: tuple[Any, Any] | None = None,
    ) -> Self:
        """Train from scratch. float64 input trains in float64, and any other in float32.

        Parameters
        ----------
        X : array (samples, nodes, features), or (samples, nodes) for one feature a node
            For the deep network it is (samples, nodes, features, frames).
        y : array
            The targets, as the class's own documentation describes them.
        variants : list of arrays shaped like X, default none
            Augmented copies of X, which take turns with it by epoch.
        sample_weight : array (samples,), optional
            How much each sample counts. A sample of weight 0 is left out altogether.
        validation : (X, y), optional
            Keep the epoch at which the loss on these other samples is lowest.
        """
        recipe = self._checked_recipe()
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        draft = object.__new__(type(self))  # so that a fit that fails leaves this model as it was
        vars(draft).update(vars(self), recipe_=recipe, seed_=int(self.seed))
        with on_device_of(X):
            draft._fit(X, y, variants, sample_weight, validation)
        vars(self).update(vars(draft))
        return self

    def _fit(self, X: Any, y: Any, variants: Sequence, sample_weight: Any, validation: Any) -> None:
        recipe, X = self.recipe_, to_device(self._samples(X), self.device)
        copies, y = [X, *map(self._samples, variants)], self._checked_targets(y, X.shape[0])
        if odd := [copy.shape for copy in copies if copy.shape != X.shape]:
            raise InputError(f"expected variants of shape {X.shape}, got {odd[0]}")
        w = inputs.as_weights(sample_weight, X.shape[0])
        if len(kept := np.flatnonzero(w)) < len(w):
            copies = [namespace(x).take(x, beside(kept, x), axis=0) for x in copies]
            X, y, w = copies[0], y[kept], w[kept]
        w = w / w.mean()

        loss, metrics = self._learn_targets(y, w, X)
        pools = recipe.readout != "flatten" and recipe.network in list(NETWORKS.built_in)
        given, self.n_features_in_ = None if sample_weight is None else w, X.shape[1]
        self.node_mean_ = namespace(X).mean(inputs.weighted(X, given), axis=0)
        self.mean_, self.deviation_ = inputs.centre_and_scale(
            X, self.node_mean_, pools and len(self._outputs) == 1, self.scaling, given
        )
        scaled = inputs.Standardised(copies, self.mean_, self.deviation_)
        B = self.adjacency
        self.adjacency_ = None if B is None else as_adjacency(B, X.shape[1])
        self.network_ = network = self._build()

        weights = None if given is None else beside(given, X, X.dtype)
        T, sliced = beside(self._encode(y), X, X.dtype), may_be_sliced(network)
        self.history_ = training.fit(
            network,
            training.shuffled(scaled, T, recipe.batch_size, weights, sliced=sliced),
            loss,
            penalties=penalties(sources(network), recipe, X),
            validation=None if validation is None else self._held_out(validation, scaled),
            patience=self.patience,
            metrics=metrics,
            seed=[self.seed_, 2],  # the same batches for every kind of network
            progress=self.progress,
            **descent_settings(recipe),
        )
        best = int(np.argmin(self.history_["validation"])) if validation is not None else -1
        self.gamma_ = self.history_["gamma"][best]
        self._doubt(X, y, w)

    def _held_out(self, validation: Any, scaled: inputs.Standardised) -> list[Any]:
        if not (isinstance(validation, tuple | list) and len(validation) == 2):
            raise InputError("validation must be a pair (X, y) of samples that do not train")
        X = scaled.scaled(self._like_training(validation[0]))
        T = self._encode(self._checked_targets(validation[1], X.shape[0]))
        return [as_batch([X, beside(T, X, X.dtype)], sliced=True)]

    def _doubt(self, X: Array, y: np.ndarray, w: np.ndarray) -> None:
        """Warn of a network that has learned nothing, or that answers differently each time."""
        self.at_chance_ = estimator.warn_if_at_chance(*self._training_score(X, y, w))
        if self.recipe_.network not in list(NETWORKS.built_in):
            few = X[: min(8, X.shape[0]), ...]
            once, again = (to_numpy(self._apply(self.network_, few)) for _ in range(2))
            if not np.allclose(once, again, rtol=1e-3, atol=1e-5):
                warnings.warn(
                    "the network gives two answers to one input, so a layer is random in "
                    "prediction too. Use nn.Dropout, or give your layer a method draw_noise(rng)",
                    stacklevel=4,
                )

    def transform(self, X: Any) -> Array:
        """(samples, width): what the last layer reads, which is an embedding of each sample.

        With a target at every node, the nodes' own embeddings stand one after another.
        """
        self._require_fitted()
        *body, _ = self.network_.layers.items()
        if not body:
            raise InputError("transform needs to find the last layer: make yours an nn.Sequential")
        return self._apply(nn.Sequential(**dict(body), **{"": nn.Flatten()}), X)

    def fit_transform(self, X: Any, y: Any, **arguments: Any) -> Array:
        """`fit`, and then `transform` of the same X."""
        return self.fit(X, y, **arguments).transform(X)

    @property
    def operators_(self) -> np.ndarray | None:
        """The first convolution's A (K, n, n), or None. [k, i, j] is what i takes from j."""
        self._require_fitted()
        with on_device_of(self.mean_):
            return next((to_numpy(x.forward(None)[0]) for x in sources(self.network_)), None)

    def _apply(
        self, network: Layer, X: Any, finish: Callable[[Array], Array] = lambda y: y
    ) -> Array:
        """`finish(network(X))`, with the samples first, and on the device that X is on."""
        X, like, pieces = self._like_training(X), self.mean_, []
        moved, xp = type(X) is not type(like) or X.device != like.device, namespace(like)
        with on_device_of(like):
            for part in slices(X):
                x = beside(to_numpy(X[part, ...]) if moved else X[part, ...], like, like.dtype)
                y = finish(network.forward(batch_last((x - like) / self.deviation_))[0])
                pieces.append(xp.moveaxis(y, -1, 0))
            whole = xp.concat(pieces)
        return beside(to_numpy(whole), X) if moved else whole

    def _samples(self, X: Any) -> Array:
        with on_device_of(X):
            return inputs.as_samples(X, frames_allowed=self.recipe_.network != "shallow")

    def _like_training(self, X: Any) -> Array:
        X = self._samples(X)
        if X.shape[2:] == self.mean_.shape[1:] == (1,) and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input, one for each node"
            )
        if X.shape[1:] != self.mean_.shape:
            shape = ", ".join(map(str, self.mean_.shape))
            raise InputError(
                f"expected X of shape (samples, {shape}), as in training, got {X.shape}"
            )
        return X

    def _build(self) -> Network:
        """An untrained network from samples like `mean_` to outputs of the shape `_outputs`."""
        (n, s), rng = self.mean_.shape[:2], np.random.default_rng(self.seed_)
        *nodes, width = self._outputs
        B, like = self.adjacency_, self.mean_
        return build_network(self.recipe_, n, s, width, B, rng, like, at_nodes=bool(nodes))

    def _checked_recipe(self) -> Recipe:
        estimator.require_seed_and_device(self.seed, self.device)
        if not isinstance(self.scaling, str) or self.scaling not in inputs.SCALINGS:
            listed = ", ".join(inputs.SCALINGS)
            raise InputError(f"scaling must be one of {listed}; got {self.scaling!r}")
        return self.recipe

    def _warn_of_unused(self, recipe: Recipe) -> None:
        name, own = type(self).__name__, recipe.network not in list(NETWORKS.built_in)
        unused = {f"{name} is given features, not clips": OF_FEATURES}
        if own:
            others = [f.name for f in fields(NetworkSettings) if f.name != "network"]
            unused["the network is your own"] = [*others, "adjacency"]
        elif recipe.operator not in ON_A_GRAPH and recipe.prior == "none":
            why = 'a known graph needs prior="start", prior="support" or a handcrafted operator'
            unused[why] = ["adjacency"]
        if not own and recipe.operator in [*OPERATORS.built_in.keys() - {"learned", "lpm"}]:
            unused["this operator has no learned graph"] = ["sparsity", "penalty"]
        for why, names in (unused | self._not_for_this_task).items():
            if ignored := [name for name in names if vars(self)[name] is not None]:
                message = f"{why}, so these settings are ignored: {', '.join(ignored)}"
                warnings.warn(message, stacklevel=3)

    @classmethod
    def _parameter_names(cls) -> list[str]:
        own = ["seed", "recipe", "adjacency", "patience", "scaling", "device", "progress"]
        return [*SETTINGS, *own]

    def _pack(self) -> tuple[estimator.About, dict[str, np.ndarray]]:
        return pack(self)

    @classmethod
    def _unpack(cls, about: estimator.About, arrays: estimator.Stored, device: str) -> Self:
        return unpack(cls, about, arrays, device)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._arguments()})"

    def _arguments(self) -> str:
        """The settings that differ from the default recipe's."""
        usual = vars(make_recipe(self.default_recipe))
        try:
            changed = {name: v for name, v in vars(self.recipe).items() if v != usual[name]}
        except InputError:
            changed = {name: vars(self)[name] for name in usual if vars(self)[name] is not None}
        return ", ".join(f"{name}={v!r}" for name, v in (changed | {"seed": self.seed}).items())

    # What a subclass supplies.

    _not_for_this_task: dict[str, list[str]] = {}  # settings that it ignores, by the reason

    @property
    def _outputs(self) -> tuple[int, ...]:
        """The shape of the network's output for one sample."""
        raise NotImplementedError

    def _checked_targets(self, y: Any, samples: int) -> np.ndarray:
        raise NotImplementedError

    def _learn_targets(self, y: np.ndarray, w: np.ndarray, like: Array) -> tuple[Any, dict]:
        """Keep what `_encode` needs to know of the targets. Return the loss and the metrics."""
        raise NotImplementedError

    def _encode(self, y: np.ndarray) -> np.ndarray:
        """(samples, *_outputs): the targets as the loss takes them."""
        raise NotImplementedError

    def _training_score(self, X: Array, y: np.ndarray, w: np.ndarray) -> tuple[float, float, str]:
        """The model's score, that of the best constant guess, and the score's name."""
        raise NotImplementedError
