"""Keeping score during an epoch, and stopping a run that has diverged."""

from minigcn.arrays import Array, namespace
from minigcn.errors import InputError
from minigcn.settings import TrainingSettings

MOST_LOSS = 1e4  # a guess among a thousand classes costs 7


class Tally:
    """Sums over an epoch's batches. They stay on the device until they are asked for."""

    def __init__(self) -> None:
        self.total, self.right, self.batches, self.samples = 0.0, 0, 0, 0

    def add(self, E: Array, logits: Array, T: Array) -> None:
        xp = namespace(T)
        self.right += xp.count_nonzero(xp.argmax(logits, axis=0) == xp.argmax(T, axis=1))
        self.total = self.total + E
        self.batches, self.samples = self.batches + 1, self.samples + T.shape[0]

    @property
    def loss(self) -> float:
        return float(self.total) / self.batches

    def record(self) -> dict[str, float]:
        return {"loss": self.loss, "accuracy": int(self.right) / self.samples}


def require_sound(loss: float, epoch: int, settings: TrainingSettings) -> None:
    if not loss < MOST_LOSS:  # so NaN fails too
        raise InputError(
            f"training stopped in epoch {epoch + 1}: the loss is {loss:.3g}, so it has diverged. "
            f"Try a rate below {settings.rate:g}, or an operator_rate below "
            f"{settings.operator_rate:g}."
        )
