"""A trained network to named arrays, and back. Nothing that a file holds is trusted."""

import numpy as np

from minigcn.arrays import Array, beside, to_numpy
from minigcn.layer import Layer
from minigcn.models.estimator import Stored
from minigcn.nn.normalisation import BatchNorm, batch_norms


def pack_network(network: Layer) -> dict[str, np.ndarray]:
    """Every parameter, and each batch norm's statistics, under its key in a file."""
    arrays: dict[str, Array] = {f"params.{name}": p for name, p in network.params.items()}
    arrays |= {name: layer.statistics for name, layer in _batch_norms(network).items()}
    return {name: to_numpy(x) for name, x in arrays.items() if x is not None}


def unpack_network(network: Layer, arrays: Stored) -> None:
    """Fill a newly built network. The file must hold exactly the arrays that it needs."""
    params, norms = {f"params.{n}": p for n, p in network.params.items()}, _batch_norms(network)
    for name in arrays:
        if name.startswith(("params.", "statistics.")) and name not in params | norms:
            raise ValueError(f"it holds {name}, for which its settings have no place")
    for name, p in params.items():
        p[...] = beside(checked(arrays, name, p.shape, p.dtype == np.float32), p, p.dtype)
    for name, layer in norms.items():
        b = layer.params["b"]
        statistics = checked(arrays, name, (2, *b.shape))
        if (statistics[1] < 0).any():
            raise ValueError(f"{name} holds a negative variance")
        layer.statistics = beside(statistics, b, b.dtype)


def checked(arrays: Stored, name: str, shape: tuple[int, ...], single: bool = False) -> np.ndarray:
    """An array from a file, if it has this shape and is finite, in float32 too if `single`."""
    saved, most = arrays[name], np.finfo(np.float32 if single else np.float64).max
    if saved.shape != shape or saved.dtype.kind not in "fiub" or not (abs(saved) <= most).all():
        raise ValueError(f"{name} should be finite and of shape {shape}")
    return saved


def _batch_norms(network: Layer) -> dict[str, BatchNorm]:
    names = {id(p): name for name, p in network.params.items()}
    layers = batch_norms(network)
    return {f"statistics.{names[id(x.params['gain'])].removesuffix('.gain')}": x for x in layers}
