"""Training any network of layers. Read `loop` first, then `descent`, which takes its steps."""

from minigcn.training.descent import Descent
from minigcn.training.loop import fit
from minigcn.training.trainer import Trainer, shuffled

__all__ = ["Descent", "Trainer", "fit", "shuffled"]
