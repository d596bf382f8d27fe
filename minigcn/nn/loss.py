"""Losses and penalties: the layers that end in one number. Start their backward pass with 1.0.

A loss is made from a batch's targets, and has the form E = Σ w ℓ / N. Here ℓ is the error of one
target, w is its weight, and N counts the targets that are in use. A target that is NaN, or whose
weight is 0, is not in use, and adds nothing to E or to its gradient.

A penalty maps A (K, n, n) to a mean over its K n rows, so one strength means about the same at any
size. To penalise a source's matrices, put it after: `Sequential(source=source, penalty=L1(0.01))`.
"""

from minigcn.arrays import Array, namespace
from minigcn.errors import InputError
from minigcn.layer import Arrays, Printable
from minigcn.softmax import softmax


class Loss(Printable):
    """What the losses share: the `targets` with 0 for NaN, their weights `w`, and their `count`."""

    def __init__(self, targets: Array, weights: Array | None = None) -> None:
        self._use(targets, targets == targets, weights)  # only NaN differs from itself

    def _use(self, targets: Array, known: Array, weights: Array | None) -> None:
        xp = namespace(targets)
        if targets.dtype not in (xp.float32, xp.float64):
            targets = xp.astype(targets, xp.float32)
        self.targets = xp.where(known, targets, 0.0)
        used = xp.astype(known if weights is None else known & (weights != 0), targets.dtype)
        if used.shape != known.shape:
            raise InputError(f"weights of shape {used.shape} do not fit targets of {targets.shape}")
        self.count, self.w = xp.sum(used), used if weights is None else used * weights
        self.N = xp.where(self.count == 0, 1.0, self.count)  # with no target, E is 0 / 1
        self.params: Arrays = {}

    def _require_shape(self, y: Array, name: str) -> None:
        if y.shape != self.targets.shape:
            raise InputError(f"expected {name} of shape {self.targets.shape}, got {y.shape}")


class SoftmaxCrossEntropy(Loss):
    """Logits (classes, batch) to the mean cross-entropy, ℓ = −Σ_c t_c log softmax(logits)_c.

    Parameters
    ----------
    targets : array (classes, batch), or (nodes, classes, batch) for a label at every node
        One-hot columns for plain labels. A column of zeros or of NaN is an unknown label.
    class_weights : array (classes,), optional
        Each label counts as much as its class's weight.
    weights : array (batch,), or (nodes, batch), optional
        Each label counts as much as its own weight.
    """

    def __init__(
        self, targets: Array, class_weights: Array | None = None, *, weights: Array | None = None
    ) -> None:
        xp = namespace(targets)
        total = xp.sum(targets, axis=-2, keepdims=True)
        self._use(targets, total > 0, None if weights is None else weights[..., None, :])
        if class_weights is not None:
            self.w = self.w * (class_weights @ self.targets)[..., None, :]
        # Σ_c t_c is 1 for an ordinary label. A sum that misses 1 only by rounding is taken as 1.
        total = xp.astype(total, self.w.dtype, copy=False)
        self.total = xp.where(xp.abs(total - 1) > 1e-6, total, 1.0)

    def forward(self, logits: Array) -> tuple[Array, Array]:
        self._require_shape(logits, "logits")
        # E = −Σ w t log p / N, with p = softmax(logits)
        p, log_p = softmax(logits, axis=-2)
        return -namespace(p).sum(self.w * self.targets * log_p) / self.N, p

    def backward(self, dE: Array, p: Array) -> tuple[Array, Arrays]:
        # ∂E/∂logits = w (p Σ_c t_c − t) / N, which is w (p − t) / N for an ordinary label
        return (p * self.total - self.targets) * (self.w * dE / self.N), {}


class BinaryCrossEntropy(Loss):
    """Logits z of any shape to the mean of ℓ = −t log σ(z) − (1 − t) log(1 − σ(z)).

    Parameters
    ----------
    targets : array, shaped like the logits
        1 for yes, 0 for no, a probability in between, or NaN for unknown.
    weights : array that broadcasts to the targets, optional
    """

    def forward(self, z: Array) -> tuple[Array, Array]:
        self._require_shape(z, "logits")
        # ℓ = log(1 + exp z) − t z, where logaddexp keeps exp z from overflowing
        xp = namespace(z)
        softplus = xp.logaddexp(z, xp.zeros_like(z))
        return xp.sum(self.w * (softplus - self.targets * z)) / self.N, xp.exp(z - softplus)

    def backward(self, dE: Array, sigmoid: Array) -> tuple[Array, Arrays]:
        # ∂E/∂z = w (σ(z) − t) / N
        return (sigmoid - self.targets) * (self.w * dE / self.N), {}


class SquaredError(Loss):
    """Predictions y of any shape to the mean of ℓ = (y − t)².

    Parameters
    ----------
    targets : array, shaped like the predictions
        NaN is an unknown target.
    weights : array that broadcasts to the targets, optional
    """

    def forward(self, y: Array) -> tuple[Array, Array]:
        self._require_shape(y, "predictions")
        error = y - self.targets
        weighted = self.w * error
        return namespace(y).sum(weighted * error) / self.N, weighted

    def backward(self, dE: Array, weighted: Array) -> tuple[Array, Arrays]:
        # ∂E/∂y = 2 w (y − t) / N
        return weighted * (2 * dE / self.N), {}


class L1(Printable):
    """P = λ Σ |A| / (K n), which pulls every entry towards 0 with the same force.

    It cannot make a stochastic A sparse, because there Σ |A| is always K n. `Entropy` can.

    Parameters
    ----------
    strength : float, default 1.0
        λ.
    """

    def __init__(self, strength: float = 1.0) -> None:
        self.strength = strength
        self.params: Arrays = {}

    def forward(self, A: Array) -> tuple[Array, Array]:
        xp = namespace(A)
        return self.strength * xp.mean(xp.sum(xp.abs(A), axis=-1)), A

    def backward(self, dP: Array, A: Array) -> tuple[Array, Arrays]:
        # ∂P/∂A = λ sign(A) / (K n)
        return namespace(A).sign(A) * (dP * self.strength * A.shape[-1] / A.size), {}


class Entropy(Printable):
    """P = −λ Σ A log(A + ε) / (K n), for an A with no negative entry.

    A row or column that sums to 1 has the least entropy when one entry holds all of it. So this
    makes a stochastic graph sparse.

    Parameters
    ----------
    strength : float, default 1.0
        λ.
    epsilon : float, default 1e-12
        ε, which keeps the logarithm of an empty entry finite.
    """

    def __init__(self, strength: float = 1.0, epsilon: float = 1e-12) -> None:
        self.strength, self.epsilon = strength, epsilon
        self.params: Arrays = {}

    def forward(self, A: Array) -> tuple[Array, tuple[Array, Array]]:
        xp = namespace(A)
        log_A = xp.log(A + self.epsilon)
        return -self.strength * xp.mean(xp.sum(A * log_A, axis=-1)), (A, log_A)

    def backward(self, dP: Array, cache: tuple[Array, Array]) -> tuple[Array, Arrays]:
        # ∂P/∂A = −λ (log(A + ε) + A / (A + ε)) / (K n)
        A, log_A = cache
        return (log_A + A / (A + self.epsilon)) * (-dP * self.strength * A.shape[-1] / A.size), {}
