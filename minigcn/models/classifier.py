"""`GCNClassifier`: the paper's model for any array of (samples, nodes, features)."""

from functools import partial
from typing import Any

import numpy as np

from minigcn import nn
from minigcn.arrays import Array, beside, namespace, on_device_of, to_numpy
from minigcn.errors import InputError, some
from minigcn.models.core import GCNModel, parameters
from minigcn.models.estimator import About, Stored
from minigcn.models.inputs import as_labels, as_weights
from minigcn.settings import documented
from minigcn.softmax import softmax
from minigcn.training.records import hits


@documented(parameters("default"))
class GCNClassifier(GCNModel):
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
    operators_ : array (K, n, n)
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
        right = (predicted := self.predict(X)) == as_labels(y, len(predicted))
        return float(np.average(right, weights=as_weights(sample_weight, len(predicted))))

    @property
    def _outputs(self) -> tuple[int, ...]:
        return (len(self.classes_),)

    def _checked_targets(self, y: Any, samples: int) -> np.ndarray:
        return as_labels(y, samples)

    def _learn_targets(self, y: np.ndarray, w: np.ndarray, like: Array) -> tuple[Any, dict]:
        self.classes_, index = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"need at least two classes, but got one class: every label is {y[0]}")
        require_classes(self.classes_, len(y))
        weights = None
        if self.recipe_.balanced:  # the rarer the class, the more each of its samples counts
            weights = len(y) / (len(self.classes_) * np.bincount(index, w))
            weights = beside(weights, like, like.dtype)
        return partial(nn.SoftmaxCrossEntropy, class_weights=weights), {"accuracy": hits}

    def _encode(self, y: np.ndarray) -> np.ndarray:
        one_hot, smoothing = y[:, None] == self.classes_, self.recipe_.smoothing
        if unknown := list(dict.fromkeys(y[~one_hot.any(axis=1)].tolist())):
            raise InputError(f"no training sample has the validation label {some(unknown, 3)}")
        return (1 - smoothing) * one_hot + smoothing / len(self.classes_)

    def _training_score(self, X: Array, y: np.ndarray, w: np.ndarray) -> tuple[float, float, str]:
        # Each class counts equally, or a model that finds most of a rare class would seem useless.
        right, index = self.predict(X) == y, np.searchsorted(self.classes_, y)
        recalls = np.bincount(index, w * right) / np.bincount(index, w)
        return float(recalls.mean()), 1 / len(recalls), "mean accuracy over the classes"

    def _pack(self) -> tuple[About, dict[str, np.ndarray]]:
        if not all(isinstance(label, str | int | float) for label in self.classes_.tolist()):
            raise InputError("only a model whose labels are text or numbers can be saved")
        return super()._pack()

    def _pack_targets(self) -> tuple[About, dict[str, np.ndarray]]:
        return {"classes": self.classes_.tolist()}, {}

    def _unpack_targets(self, about: About, arrays: Stored) -> None:
        self.classes_ = np.array(about["classes"])
        if self.classes_.ndim != 1 or len(set(about["classes"])) != len(self.classes_):
            raise ValueError("its classes are not a list of different labels")

    def __sklearn_tags__(self) -> Any:
        """Tells scikit-learn that this is a classifier, so that it stratifies its folds."""
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags, TransformerTags

        tags = TargetTags(True), TransformerTags(["float64", "float32"]), ClassifierTags()
        return Tags("classifier", *tags, input_tags=InputTags(three_d_array=True))


def require_classes(classes: np.ndarray, samples: int) -> None:
    """Refuse measurements that are given as labels. Labels repeat, and are seldom fractions."""
    if any(isinstance(label, float) for label in classes.tolist()):
        fractions = any(label % 1 for label in classes.tolist())
        if len(classes) > max(10, samples / 2) or (fractions and len(classes) > 30):
            raise InputError(
                f"y looks continuous: its {samples:,} numbers take {len(classes):,} values. To "
                "predict a number, use GCNRegressor. If they are labels, give them as text"
            )
