"""The paper's model for any array of (samples, nodes, features), as a classifier or a regressor."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from minigcn import nn
from minigcn.arrays import Array, batch_last, beside, namespace, on_device_of, to_device, to_numpy
from minigcn.errors import InputError, some
from minigcn.layer import Layer
from minigcn.models import inputs
from minigcn.models.builder import room_for
from minigcn.models.estimator import (
    About,
    Embedder,
    Stored,
    checked,
    warn_if_at_chance,
    whole_or_nothing,
)
from minigcn.models.networks import NETWORKS, build_network, sources
from minigcn.models.operators import penalties
from minigcn.models.recipes import OF_FEATURES, FromRecipe, is_built_in, settings_of
from minigcn.softmax import softmax
from minigcn.training import fit, shuffled
from minigcn.training.descent import descent_settings
from minigcn.training.trainer import hits


class GCNModel(FromRecipe, Embedder):
    """A network on one graph that all samples share. A subclass says what its targets are."""

    _positional = ("operator", "constraint", "K")
    _takes = {"three_d_array": True}
    _outputs: tuple[int, ...]  # the shape of the network's output for one sample
    at_chance_ = False  # whether `fit` had to warn that it learned nothing

    @whole_or_nothing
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
            For the deep network it is (samples, nodes, features, frames). A DataFrame's column
            names are kept, and every later DataFrame is matched to them.
        y : array
            The targets, as the class's own documentation describes them.
        variants : list of arrays shaped like X, default none
            Augmented copies of X, which take turns with it by epoch.
        sample_weight : array (samples,), optional
            How much each sample counts. A sample of weight 0 is left out altogether.
        validation : (X, y), optional
            Keep the epoch at which the loss on these other samples is lowest.
        """
        if y is None:
            name = type(self).__name__
            raise InputError(f"{name} requires y to be passed, but the target y is None")
        settings, self.recipe_ = self.settings_, self.recipe
        self.names_, self.target_names_ = inputs.column_names(X), inputs.column_names(y)
        with on_device_of(X):
            copies, y, w = self._training_set([X, *variants], y, sample_weight)
            X, weights = copies[0], None if sample_weight is None else w
            loss, metrics = self._learn_targets(y, w, X)
            self._learn_scales(X, weights)
            self.adjacency_ = inputs.as_adjacency(settings.adjacency, X.shape[1], self.names_)
            self.network_ = self._build()

            scaled = inputs.Standardised(copies, self.mean_, self.deviation_)
            T = beside(self._encode(y), X, X.dtype)
            weights = None if weights is None else beside(weights, X, X.dtype)
            self.history_ = fit(
                self.network_,
                shuffled(scaled, T, settings.batch_size, weights),
                loss,
                penalties=penalties(sources(self.network_), self.recipe_, X),
                validation=None if validation is None else self._held_out(validation, scaled),
                patience=settings.patience,
                metrics=metrics,
                seed=[settings.seed, 2],  # the same batches for every kind of network
                progress=settings.progress,
                **descent_settings(settings),
            )
            self.at_chance_ = warn_if_at_chance(*self._training_score(X, y, w))
            self._warn_if_random(X)
        return self

    def transform(self, X: Any) -> Array:
        """(samples, width): what the last layer reads, which is an embedding of each sample.

        With a target at every node, the nodes' own embeddings stand one after another.
        """
        self._require_fitted()
        *body, _ = self.network_.layers.items()
        if not body:
            raise InputError("transform needs to find the last layer: make yours an nn.Sequential")
        embed = nn.Sequential(**dict(body), **{"": nn.Flatten()})
        return self._as_output(self._apply(embed, X), X)

    def fit_transform(self, X: Any, y: Any, **arguments: Any) -> Array:
        """`fit`, and then `transform` of the same X."""
        return self.fit(X, y, **arguments).transform(X)

    @property
    def operators_(self) -> np.ndarray | None:
        """The first convolution's A (K, n, n), or None. [k, i, j] is what i takes from j."""
        self._require_fitted()
        with on_device_of(self.mean_):
            return next((to_numpy(x.forward(None)[0]) for x in sources(self.network_)), None)

    def _training_set(self, copies: list, y: Any, weights: Any) -> tuple[list, Any, np.ndarray]:
        """The copies of X, y, and weights whose mean is 1, without the samples of weight 0."""
        X, *variants = map(self._samples, copies)
        X, y = to_device(X, self.settings_.device), self._checked_targets(y, X.shape[0])
        if odd := [variant.shape for variant in variants if variant.shape != X.shape]:
            raise InputError(f"expected variants of shape {X.shape}, got {odd[0]}")
        copies, w = [X, *variants], inputs.as_weights(weights, X.shape[0])
        if len(kept := np.flatnonzero(w)) < len(w):
            copies = [namespace(x).take(x, beside(kept, x), axis=0) for x in copies]
        return copies, y[kept], w[kept] / w[kept].mean()

    def _learn_scales(self, X: Array, w: np.ndarray | None) -> None:
        ours = self.recipe_.network in list(NETWORKS.built_in)
        pools = ours and self.recipe_.readout != "flatten" and len(self._outputs) == 1
        self.n_features_in_ = X.shape[1]
        self.node_mean_ = namespace(X).mean(inputs.weighted(X, w), axis=0)
        self.mean_, self.deviation_ = inputs.centre_and_scale(
            X, self.node_mean_, pools, self.settings_.scaling, w, self._task == "regressor"
        )

    def _build(self, most: int | None = None) -> Layer:
        """An untrained network from samples like `mean_` to outputs of the shape `_outputs`."""
        (n, s), (*nodes, width) = self.mean_.shape[:2], self._outputs
        rng, B = np.random.default_rng(self.settings_.seed), self.adjacency_
        return build_network(self.recipe_, n, s, width, B, rng, self.mean_, bool(nodes), most)

    def _held_out(self, validation: Any, scaled: inputs.Standardised) -> list[Any]:
        if not (isinstance(validation, tuple | list) and len(validation) == 2):
            raise InputError("validation must be a pair (X, y) of samples that do not train")
        X = scaled.scaled(self._like_training(validation[0]))
        T = beside(self._encode(self._checked_targets(validation[1], X.shape[0])), X, X.dtype)
        return [(batch_last(X[part, ...]), batch_last(T[part, ...])) for part in inputs.slices(X)]

    def _warn_if_random(self, X: Array) -> None:
        if self.recipe_.network not in list(NETWORKS.built_in):
            few = X[: min(8, X.shape[0]), ...]
            once, again = (to_numpy(self._apply(self.network_, few)) for _ in range(2))
            if not np.allclose(once, again, rtol=1e-3, atol=1e-5):
                warnings.warn(
                    "the network gives two answers to one input, so a layer is random in "
                    "prediction too. Use nn.Dropout, or give your layer a method draw_noise(rng)",
                    stacklevel=4,
                )

    def _apply(self, network: Layer, X: Any, finish: Callable = lambda y: y) -> Array:
        """`finish(network(X))`, with the samples first, and on the device that X is on."""
        X, like, pieces = self._like_training(X), self.mean_, []
        moved, xp = type(X) is not type(like) or X.device != like.device, namespace(like)
        with on_device_of(like):
            for part in inputs.slices(X):
                x = beside(to_numpy(X[part, ...]) if moved else X[part, ...], like, like.dtype)
                y = finish(network.forward(batch_last((x - like) / self.deviation_))[0])
                pieces.append(xp.moveaxis(y, -1, 0))
            whole = xp.concat(pieces)
        return beside(to_numpy(whole), X) if moved else whole

    def _samples(self, X: Any) -> Array:
        with on_device_of(X):
            X = inputs.by_name(X, self.names_)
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

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        about: About = {"target_names": self.target_names_}
        arrays = {"mean": self.mean_, "node_mean": self.node_mean_, "adjacency": self.adjacency_}
        (about if isinstance(self.deviation_, float) else arrays)["deviation"] = self.deviation_
        return about, {name: to_numpy(x) for name, x in arrays.items() if x is not None}

    def _unpack(self, about: About, arrays: Stored) -> None:
        mean, device = checked(arrays, "mean", arrays["mean"].shape), self.settings_.device
        if mean.dtype not in (np.float32, np.float64) or mean.ndim not in (2, 3):
            raise ValueError("its feature statistics are not those of nodes and their features")
        deviation: Any
        if "deviation" in arrays:
            deviation = checked(arrays, "deviation", mean.shape).astype(mean.dtype)
            self.deviation_ = to_device(deviation, device)
        else:
            deviation = self.deviation_ = float(about["deviation"])
        limits = np.finfo(mean.dtype)
        if not np.all((float(limits.tiny) < deviation) & (deviation < float(limits.max))):
            raise ValueError("its deviation is not positive and finite")
        self.mean_, self.n_features_in_ = to_device(mean, device), len(mean)
        self.node_mean_ = to_device(checked(arrays, "node_mean", mean.shape), device)
        self.recipe_, self.target_names_ = self.recipe, about.get("target_names")
        self.adjacency_ = inputs.as_adjacency(arrays.get("adjacency"), len(mean))
        self.adjacency, self.network_ = self.adjacency_, self._build(room_for(arrays))

    def _example(self) -> np.ndarray | None:
        if is_built_in(self.recipe_):
            return None
        return np.random.default_rng(0).normal(size=(*self.mean_.shape, 4))

    # What a subclass supplies.

    def _checked_targets(self, y: Any, samples: int) -> np.ndarray:
        raise NotImplementedError

    def _learn_targets(self, y: np.ndarray, w: np.ndarray, X: Array) -> tuple[Any, dict]:
        """Keep what `_encode` needs to know of the targets. Return the loss and the metrics."""
        raise NotImplementedError

    def _encode(self, y: np.ndarray) -> np.ndarray:
        """(samples, *_outputs): the targets as the loss takes them."""
        raise NotImplementedError

    def _training_score(self, X: Array, y: np.ndarray, w: np.ndarray) -> tuple[float, float, str]:
        """The model's score, that of the best constant guess, and the score's name."""
        raise NotImplementedError


class GCNClassifier(GCNModel, shares=settings_of("default", leave_out=OF_FEATURES)):
    """Learns K adjacency matrices together with the filters, and gives each sample a class.

    `fit` takes X (samples, nodes, features) and y (samples,), whose labels are text or numbers.
    `operator`, `constraint`, `network` and `penalty` also take objects, of which it trains a copy.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : array (classes,)
        The labels, sorted.
    names_ : list or None
        The nodes' names, if X was a DataFrame.
    network_ : layer
        It reads (X − `mean_`) / `deviation_`, with the samples along the last axis.
    history_ : dict of lists, with one number an epoch
    recipe_ : Recipe
        The settings that it was trained with.
    n_features_in_ : int
        The length of X's second axis, as in scikit-learn, which here is the number of nodes.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 5, 2))
    >>> y = np.where(X[:, 0, 0] > X[:, 3, 0], "first", "fourth")
    >>> model = GCNClassifier(constraint="rows", epochs=30).fit(X[:150], y[:150])
    >>> model.score(X[150:], y[150:]) > 0.85, model.operators_.shape
    (True, (4, 5, 5))
    """

    _task = "classifier"

    def predict_log_proba(self, X: Any) -> Array:
        """(samples, classes), in the order of `classes_`, and on the device that X is on."""
        self._require_fitted()
        return self._apply(self.network_, X, lambda logits: softmax(logits, axis=0)[1])

    def predict_proba(self, X: Any) -> Array:
        """(samples, classes): each row sums to 1."""
        log_p = self.predict_log_proba(X)
        with on_device_of(log_p):
            return namespace(log_p).exp(log_p)

    def predict(self, X: Any) -> np.ndarray:
        """(samples,): the most probable label of each sample."""
        best = to_numpy(self.predict_log_proba(X)).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The fraction of samples labelled correctly, each counting as much as its weight."""
        right = (predicted := self.predict(X)) == inputs.as_labels(y, len(predicted))
        return float(np.average(right, weights=inputs.as_weights(sample_weight, len(predicted))))

    def _checked_targets(self, y: Any, samples: int) -> np.ndarray:
        return inputs.as_labels(y, samples)

    def _learn_targets(self, y: np.ndarray, w: np.ndarray, X: Array) -> tuple[Any, dict]:
        self.classes_, index = inputs.classes_of(y)
        self._outputs = self.classes_.shape
        weights = inputs.class_weights(index, self.settings_.balanced, w)
        weights = None if weights is None else beside(weights, X, X.dtype)
        return partial(nn.SoftmaxCrossEntropy, class_weights=weights), {"accuracy": hits}

    def _encode(self, y: np.ndarray) -> np.ndarray:
        one_hot, smoothing = y[:, None] == self.classes_, self.settings_.smoothing
        if unknown := list(dict.fromkeys(y[~one_hot.any(axis=1)].tolist())):
            raise InputError(f"no training sample has the validation label {some(unknown, 3)}")
        return (1 - smoothing) * one_hot + smoothing / len(self.classes_)

    def _training_score(self, X: Array, y: np.ndarray, w: np.ndarray) -> tuple[float, float, str]:
        return inputs.mean_recall(self.predict(X), y, w), 1 / len(self.classes_), inputs.MEAN_RECALL

    def _unpack(self, about: About, arrays: Stored) -> None:
        self._outputs = self.classes_.shape
        super()._unpack(about, arrays)


class GCNRegressor(
    GCNModel, shares=settings_of("regression", leave_out=[*OF_FEATURES, "smoothing", "balanced"])
):
    """Learns K adjacency matrices together with the filters, and predicts numbers.

    `fit` takes X (samples, nodes, features) and y, in which NaN is unknown. For numbers that
    describe a whole sample, y is (samples,) or (samples, outputs). For numbers at every node it is
    (samples, nodes, outputs), and one readout then serves all the nodes, in place of `readout`.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    target_mean_, target_deviation_ : arrays shaped like one sample's y
        The network learns (y − `target_mean_`) / `target_deviation_`, so the units do not matter.
    names_, network_, history_, recipe_, n_features_in_
        As in `GCNClassifier`.

    Examples
    --------
    Each of five nodes must report the signal of the node before it.

    >>> X = np.random.default_rng(0).normal(size=(200, 5, 1))
    >>> y = np.roll(X, 1, axis=1)
    >>> model = GCNRegressor(epochs=40).fit(X[:150], y[:150])
    >>> model.score(X[150:], y[150:]) > 0.95, model.predict(X[150:]).shape
    (True, (50, 5, 1))
    """

    _task = "regressor"

    def predict(self, X: Any) -> np.ndarray:
        """A prediction for each sample, with the shape and the units that y had."""
        self._require_fitted()
        y = to_numpy(self._apply(self.network_, X)).reshape(-1, *self.target_mean_.shape)
        return y * self.target_deviation_ + self.target_mean_

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² = 1 − Σ (y − prediction)² / Σ (y − mean)², over the known targets.

        It is 1 for a perfect model and 0 for one that gives the mean. Each output of each node has
        its own R², and the score is their mean, as in scikit-learn.
        """
        predicted = self.predict(X)
        y = self._checked_targets(y, len(predicted))
        if y.shape != predicted.shape:
            raise InputError(
                f"expected y of shape {predicted.shape}, as in training, got {y.shape}"
            )
        w = inputs.as_weights(sample_weight, len(y))
        error, spread = _mean((y - predicted) ** 2, w), _mean((y - _mean(y, w)) ** 2, w)
        scored = spread > (1e-12 * _mean(y, w)) ** 2  # a constant or unknown target has no R²
        return float(np.mean(1 - error[scored] / spread[scored])) if scored.any() else np.nan

    def _checked_targets(self, y: Any, samples: int) -> np.ndarray:
        return inputs.as_numbers(inputs.by_name(y, self.target_names_, "y"), samples)

    def _learn_targets(self, y: np.ndarray, w: np.ndarray, X: Array) -> tuple[Any, dict]:
        mean = _mean(y, w)
        variance = _mean((y - mean) ** 2, w)
        if y.ndim == 3:
            if y.shape[1] != X.shape[1]:
                raise InputError(f"X has {X.shape[1]} nodes, but y has shape {y.shape}")
            # The nodes share a readout, so they share each output's unit, unless theirs differ.
            every, varies = np.ones(len(mean)), variance > (1e-12 * mean) ** 2
            shared = _mean(variance, every) + np.zeros_like(mean)
            own = np.where(varies, variance, shared)
            variance = own if self._has_units_by_node(own**0.5) else shared
            mean = np.where(np.isnan(mean), _mean(mean, every), mean)  # for a node never measured
        if np.isnan(mean).any():
            raise InputError(
                "one of the outputs in y is NaN in every sample, so it cannot be learned"
            )
        self.target_mean_, self.target_deviation_ = np.asarray(mean), np.asarray(variance**0.5)
        self._outputs = mean.shape or (1,)
        return nn.SquaredError, {}

    def _has_units_by_node(self, deviations: np.ndarray) -> bool:
        """Whether each node's targets have their own unit. `deviations` is (nodes, outputs)."""
        scaling = self.settings_.scaling
        differ = any(inputs.far_apart(column, inputs.REGRESSION_RATIO) for column in deviations.T)
        return scaling == "each" or (scaling == "auto" and differ)

    def _encode(self, y: np.ndarray) -> np.ndarray:
        if y.shape[1:] != self.target_mean_.shape:
            raise InputError(f"the validation y has shape {y.shape}, unlike the training y")
        deviation = np.where(self.target_deviation_ > 0, self.target_deviation_, 1)
        return ((y - self.target_mean_) / deviation).reshape(-1, *self._outputs)

    def _training_score(self, X: Array, y: np.ndarray, w: np.ndarray) -> tuple[float, float, str]:
        return float(np.nan_to_num(self.score(X, y, w), nan=1.0)), 0.0, "R²"

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        about, arrays = super()._pack()
        arrays |= {"target_mean": self.target_mean_, "target_deviation": self.target_deviation_}
        return about, arrays

    def _unpack(self, about: About, arrays: Stored) -> None:
        shape = arrays["target_mean"].shape
        self.target_mean_, self._outputs = checked(arrays, "target_mean", shape[:2]), shape or (1,)
        self.target_deviation_ = checked(arrays, "target_deviation", shape)
        if (self.target_deviation_ < 0).any() or shape[:-1] not in ((), arrays["mean"].shape[:1]):
            raise ValueError("the statistics of its targets are impossible")
        super()._unpack(about, arrays)


def _mean(y: np.ndarray, w: np.ndarray) -> np.ndarray:
    """The mean over the first axis of what is known, weighted by w. It is NaN where nothing is."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.tensordot(w, np.nan_to_num(y), 1) / np.tensordot(w, ~np.isnan(y), 1))
