"""`GCNRegressor`: the same model with the squared error, for numbers in place of classes."""

from typing import Any

import numpy as np

from minigcn import nn
from minigcn.arrays import Array, to_numpy
from minigcn.errors import InputError
from minigcn.models.core import OF_FEATURES, GCNModel, parameters
from minigcn.models.estimator import About, Stored
from minigcn.models.inputs import as_weights
from minigcn.models.packing import checked
from minigcn.models.recipes import Recipe
from minigcn.settings import documented


@documented(parameters("regression", leave_out=[*OF_FEATURES, "smoothing", "balanced"]))
class GCNRegressor(GCNModel):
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
    operators_, network_, history_, recipe_, n_features_in_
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

    default_recipe = "regression"
    _not_for_this_task = {"a regressor has no classes": ["smoothing", "balanced"]}

    def __init__(
        self,
        operator: Any = None,
        constraint: Any = None,
        K: int | None = None,
        *,
        recipe: str | Recipe = default_recipe,
        **settings: Any,
    ) -> None:
        super().__init__(operator, constraint, K, recipe=recipe, **settings)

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
        w = as_weights(sample_weight, len(y))
        error, spread = _mean((y - predicted) ** 2, w), _mean((y - _mean(y, w)) ** 2, w)
        scored = spread > (1e-12 * _mean(y, w)) ** 2  # a constant or unknown target has no R²
        return float(np.mean(1 - error[scored] / spread[scored])) if scored.any() else np.nan

    @property
    def _outputs(self) -> tuple[int, ...]:
        return self.target_mean_.shape or (1,)

    def _checked_targets(self, y: Any, samples: int) -> np.ndarray:
        try:
            y = np.asarray(to_numpy(y)).astype(float, casting="unsafe")
        except (ValueError, TypeError) as error:
            raise InputError(
                f"y must hold numbers: for labels, use GCNClassifier ({error})"
            ) from error
        if not 1 <= y.ndim <= 3 or len(y) != samples or 0 in y.shape:
            raise InputError(
                f"expected y of shape ({samples},), ({samples}, outputs) or "
                f"({samples}, nodes, outputs), got {y.shape}"
            )
        if np.isinf(y).any() or np.isnan(y).all():
            raise InputError("y holds infinity, or nothing but NaN, which marks an unknown target")
        return y

    def _learn_targets(self, y: np.ndarray, w: np.ndarray, like: Array) -> tuple[Any, dict]:
        if y.ndim == 3 and y.shape[1] != like.shape[1]:
            raise InputError(f"X has {like.shape[1]} nodes, but y has shape {y.shape}")
        mean = _mean(y, w)
        variance = _mean((y - mean) ** 2, w)
        if y.ndim == 3:  # the nodes share a readout, so they share each output's unit
            every = np.ones(len(mean))
            mean = np.where(np.isnan(mean), _mean(mean, every), mean)  # for a node never measured
            variance = _mean(variance, every) + np.zeros_like(mean)
        if np.isnan(mean).any():
            raise InputError(
                "one of the outputs in y is NaN in every sample, so it cannot be learned"
            )
        self.target_mean_, self.target_deviation_ = np.asarray(mean), np.asarray(variance**0.5)
        return nn.SquaredError, {}

    def _encode(self, y: np.ndarray) -> np.ndarray:
        if y.shape[1:] != self.target_mean_.shape:
            raise InputError(f"the validation y has shape {y.shape}, unlike the training y")
        deviation = np.where(self.target_deviation_ > 0, self.target_deviation_, 1)
        return ((y - self.target_mean_) / deviation).reshape(-1, *self._outputs)

    def _training_score(self, X: Array, y: np.ndarray, w: np.ndarray) -> tuple[float, float, str]:
        return float(np.nan_to_num(self.score(X, y, w), nan=1.0)), 0.0, "R²"

    def _pack_targets(self) -> tuple[About, dict[str, np.ndarray]]:
        return {}, {"target_mean": self.target_mean_, "target_deviation": self.target_deviation_}

    def _unpack_targets(self, about: About, arrays: Stored) -> None:
        shape = arrays["target_mean"].shape
        self.target_mean_ = checked(arrays, "target_mean", shape[:2])
        self.target_deviation_ = checked(arrays, "target_deviation", shape)
        if (self.target_deviation_ < 0).any() or shape[:-1] not in ((), arrays["mean"].shape[:1]):
            raise ValueError("the statistics of its targets are impossible")

    def __sklearn_tags__(self) -> Any:
        """Tells scikit-learn that this is a regressor."""
        from sklearn.utils import InputTags, RegressorTags, Tags, TargetTags, TransformerTags

        tags = TargetTags(True, multi_output=True), TransformerTags(["float64", "float32"])
        return Tags(
            "regressor", *tags, None, RegressorTags(), input_tags=InputTags(three_d_array=True)
        )


def _mean(y: np.ndarray, w: np.ndarray) -> np.ndarray:
    """The mean over the first axis of what is known, weighted by w. It is NaN where nothing is."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.tensordot(w, np.nan_to_num(y), 1) / np.tensordot(w, ~np.isnan(y), 1))
