"""What we raise for input that cannot be used, and how we tell of input that we have corrected.

A message names the way out as a keyword, such as `up="z"`. A command shows its own flag instead.
"""

import sys
import warnings
from collections.abc import Sequence


class InputError(ValueError):
    """A file, an array or a setting that cannot be used. The message names the cause."""

    def __str__(self) -> str:
        return brief(super().__str__(), 2000)  # it may quote whatever a file holds


class Diverged(InputError):
    """Training stopped because its loss blew up. The message suggests lower rates."""


class NotFittedError(InputError):
    """A model was used before `fit`. scikit-learn's error of the same name catches it too."""


class DataWarning(UserWarning):
    """A note on the data: what was corrected in them, or what is unusual but does no harm."""


def note(*messages: str) -> None:
    """Give each as a `DataWarning` that points at the user's own line. A command prints it once."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("minigcn."):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, DataWarning, stacklevel=level)


def brief(text: object, most: int = 80) -> str:
    """Text of bounded length. Both of its ends stay."""
    text = str(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"


def some(names: Sequence[object], most: int = 12) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(brief, names[:most])) + rest
