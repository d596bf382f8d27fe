"""Every setting of a model and its training, in one record."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    operator: str = "learned"
    constraint: str = "orth+stc"
    K: int = 4
    differential: bool = False
    filters: int = 16
    layers: int = 1
    gamma: float = 600.0
    backward: str = "direct"
    dtype: str = "float32"
