"""The softmax along one axis. Stochasticity, orthogonality and the loss are all built on it."""

import math

from minigcn.arrays import Array, namespace


def exp_or_zero(z: Array) -> Array:
    """exp(z) for z ≤ 0, with results below the square of the machine epsilon set to zero.

    They are far too small to change a sum of size 1. Kept, they and their products become
    subnormal numbers, which many processors multiply several times more slowly.
    """
    xp = namespace(z)
    floor = 2 * math.log(xp.finfo(z.dtype).eps)
    return xp.exp(xp.maximum(z, floor)) * xp.astype(z > floor, z.dtype)


def softmax(z: Array, axis: int) -> tuple[Array, Array]:
    """Return p = exp(z) / Σ exp(z) and log p, both shaped like `z`.

    Subtracting the largest z changes neither, and keeps exp from overflowing. log p is not taken
    from p, so it stays exact where p has underflowed to zero.
    """
    xp = namespace(z)
    z = z - xp.max(z, axis=axis, keepdims=True)
    e = exp_or_zero(z)
    total = xp.sum(e, axis=axis, keepdims=True)
    return e / total, z - xp.log(total)
