"""`GCNClassifier`: the paper's model for any array of (samples, nodes, features)."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from minigcn import training
from minigcn.arrays import Array, batch_last, beside, namespace, on_device_of, to_device, to_numpy
from minigcn.errors import InputError
from minigcn.models.inputs import Standardised, as_labels, as_samples, centre_and_scale
from minigcn.models.networks import NETWORKS, Network, build_network, convolutions
from minigcn.models.recipes import Recipe, make_recipe
from minigcn.nn import SoftmaxCrossEntropy, WithSelf
from minigcn.settings import FeatureSettings, NetworkSettings
from minigcn.softmax import softmax
from minigcn.training.descent import descent_settings
from minigcn.training.records import hits
from minigcn.training.speed import may_be_sliced, slices


class GCNClassifier:
    """Learns K adjacency matrices together with the filters, and classifies whole graphs.

    `operator`, `constraint`, `K` and any other field of `Recipe` override the named `recipe`.
    `operator`, `constraint` and `network` take objects as well as names: `fit` trains a copy.
    `adjacency` (nodes, nodes) is needed only by the handcrafted operators.
    For the deep network, X is (samples, nodes, features, frames).
    It runs where X is, or on the GPU with `device="cuda"`.

    After `fit`: `classes_` (sorted labels), `history_` (one value an epoch), `operators_`
    (K, n, n) and `network_`, which follows the layer protocol.
    """

    def __init__(
        self,
        operator: Any = None,
        constraint: Any = None,
        K: int | None = None,
        *,
        seed: int = 0,
        recipe: str | Recipe = "default",
        adjacency: Any = None,
        device: str = "cpu",
        progress: bool = False,
        **settings: Any,
    ) -> None:
        if device not in ("cpu", "cuda"):
            raise InputError(f"device must be 'cpu' or 'cuda', got {device!r}")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"seed must be a whole number of at least 0, got {seed!r}")
        settings |= {"operator": operator, "constraint": constraint, "K": K}
        self.recipe, self._given = make_recipe(recipe, **settings), {"recipe": recipe, **settings}
        self.seed, self.device, self.progress = int(seed), device, progress
        self.adjacency = None if adjacency is None else np.asarray(to_numpy(adjacency), float)
        _warn_of(settings, FeatureSettings, "GCNClassifier is given features, not clips")
        if self.recipe.network not in list(NETWORKS.built_in):
            _warn_of(settings | {"network": None}, NetworkSettings, "the network is your own")

    def fit(self, X: Any, y: Any, variants: Sequence[Any] = ()) -> GCNClassifier:
        """Train from scratch. float64 input trains in float64, and any other in float32.

        `variants` are augmented copies of X, of its shape, which take turns with it by epoch.
        """
        with on_device_of(X):
            self._fit(to_device(self._samples(X), self.device), y, variants)
        return self

    def _fit(self, X: Array, y: Any, variants: Sequence[Any]) -> None:
        xp = namespace(X)
        classes, index = np.unique(as_labels(y, X.shape[0]), return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"need at least two classes, but every label is {classes[0]}")
        one_hot, smoothing = index[:, None] == np.arange(len(classes)), self.recipe.smoothing
        T = beside((1 - smoothing) * one_hot + smoothing / len(classes), X, X.dtype)

        copies = [X, *map(self._samples, variants)]
        if odd := [copy.shape for copy in copies if copy.shape != X.shape]:
            raise InputError(f"expected variants of shape {X.shape}, got {odd[0]}")
        node_mean = xp.mean(X, axis=0)
        mean, deviation = centre_and_scale(X, node_mean, self.recipe.readout != "flatten")
        scaled = Standardised(copies, mean, deviation)

        network = self._build(mean, len(classes))
        rng = np.random.default_rng([self.seed, 2])  # the same batches for every kind of network
        weights = None
        if self.recipe.balanced:  # the rarer the class, the more each of its samples counts
            weights = beside(len(index) / (len(classes) * np.bincount(index)), X, X.dtype)
        history = training.fit(
            network,
            training.shuffled(scaled, T, self.recipe.batch_size, sliced=may_be_sliced(network)),
            partial(SoftmaxCrossEntropy, class_weights=weights),
            metrics={"accuracy": hits},
            seed=rng,
            progress=self.progress,
            **descent_settings(self.recipe),
        )

        self.classes_, self.mean_, self.deviation_ = classes, mean, deviation
        self.network_, self.history_, self.node_mean_ = network, history, node_mean

    def predict_log_proba(self, X: Any) -> Array:
        """(samples, classes), in the order of `classes_`, and on the device that X is on."""
        if not hasattr(self, "network_"):
            raise InputError("this classifier is not trained yet: call fit(X, y) first")
        X = self._samples(X)
        if X.shape[1:] != self.mean_.shape:
            shape = ", ".join(map(str, self.mean_.shape))
            raise InputError(
                f"expected X of shape (samples, {shape}), as in training, got {X.shape}"
            )
        like, pieces = self.mean_, []
        moved = type(X) is not type(like) or X.device != like.device
        with on_device_of(like):
            for part in slices(X):
                x = to_numpy(X[part, ...]) if moved else X[part, ...]
                x = batch_last(beside(x, like, like.dtype))
                logits, _ = self.network_.forward((x - like[..., None]) / self.deviation_)
                pieces.append(softmax(logits, axis=0)[1].T)
            log_p = namespace(like).concat(pieces)
        return beside(to_numpy(log_p), X) if moved else log_p

    def predict_proba(self, X: Any) -> Array:
        """(samples, classes): each row sums to 1."""
        log_p = self.predict_log_proba(X)
        with on_device_of(log_p):
            return namespace(log_p).exp(log_p)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable label of each sample."""
        best = to_numpy(self.predict_log_proba(X)).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any) -> float:
        """The fraction of samples labelled correctly."""
        predicted = self.predict(X)
        return float(np.mean(predicted == as_labels(y, len(predicted))))

    @property
    def operators_(self) -> np.ndarray | None:
        """The first convolution's A (K, n, n), or None. [k, i, j] is what i takes from j."""
        if not (found := convolutions(self.network_)):
            return None
        source = found[0].operators
        with on_device_of(self.mean_):
            A, _ = (source.source if isinstance(source, WithSelf) else source).forward(None)
        return to_numpy(A)

    def _samples(self, X: Any) -> Array:
        with on_device_of(X):
            return as_samples(X, frames_allowed=self.recipe.network != "shallow")

    def _build(self, mean: Array, classes: int) -> Network:
        """An untrained network for samples like `mean`."""
        (n, s), rng = mean.shape[:2], np.random.default_rng(self.seed)
        B = self.adjacency
        if B is not None and B.shape != (n, n):
            raise InputError(f"expected an adjacency of shape ({n}, {n}), got {B.shape}")
        if B is not None and not (np.isfinite(B).all() and (B >= 0).all() and np.allclose(B, B.T)):
            raise InputError("the adjacency must be symmetric, finite and not negative")
        return build_network(self.recipe, n, s, classes, B, rng, like=mean)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments that this classifier was made with. scikit-learn clones it from them."""
        kept = {name: getattr(self, name) for name in ("seed", "adjacency", "device", "progress")}
        return dict.fromkeys(field.name for field in fields(Recipe)) | self._given | kept

    def set_params(self, **arguments: Any) -> GCNClassifier:
        """Change some of those arguments, for the next `fit`."""
        vars(self).update(vars(type(self)(**self.get_params() | arguments)))
        return self

    def __sklearn_tags__(self) -> Any:
        """Tells scikit-learn that this is a classifier, so that it stratifies its folds."""
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        arrays = InputTags(two_d_array=False, three_d_array=True)
        return Tags("classifier", TargetTags(True), None, ClassifierTags(), input_tags=arrays)

    def __repr__(self) -> str:
        return f"GCNClassifier({self._arguments()})"

    def _arguments(self) -> str:
        """The settings that differ from the default recipe's."""
        usual = vars(Recipe())
        changed = {name: v for name, v in vars(self.recipe).items() if v != usual[name]}
        return ", ".join(f"{name}={v!r}" for name, v in (changed | {"seed": self.seed}).items())


def _warn_of(settings: dict[str, Any], unused: type, why: str) -> None:
    if ignored := [field.name for field in fields(unused) if settings.get(field.name) is not None]:
        warnings.warn(f"{why}, so these settings are ignored: {', '.join(ignored)}", stacklevel=3)
