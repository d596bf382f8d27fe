"""Training any network of layers. Read `loop` first: each other file serves one line of it."""

from minigcn.aliases import moved_from
from minigcn.training.batches import shuffled
from minigcn.training.descent import Descent
from minigcn.training.loop import fit
from minigcn.training.trainer import Trainer

__all__ = ["Descent", "Trainer", "fit", "shuffled"]

__getattr__ = moved_from(__name__)
