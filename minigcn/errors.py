"""What we raise for input that cannot be used, and what we warn with for input that we doubt."""

from collections.abc import Sequence


class InputError(ValueError):
    """A file, an array or a setting that cannot be used. The message names the cause.

    Examples
    --------
    >>> minigcn.GCNClassifier(K=0)
    Traceback (most recent call last):
    minigcn.errors.InputError: K must be a whole number from 1 to 64, got 0
    """

    def __str__(self) -> str:
        return brief(super().__str__(), 2000)  # it may quote whatever a file holds


class Diverged(InputError):
    """Training stopped because its loss blew up. The message suggests lower rates."""


class NotFittedError(InputError):
    """A model was used before `fit`. scikit-learn's error of the same name catches it too.

    Examples
    --------
    >>> try:
    ...     minigcn.GCNClassifier().predict(np.zeros((1, 3)))
    ... except NotFittedError as error:
    ...     print(error)
    this GCNClassifier is not trained yet: call fit first
    """


class DataWarning(UserWarning):
    """Data that can be used, but may give a wrong answer. The message says what to do.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=DataWarning):
    ...     model = minigcn.GCNClassifier(epochs=1).fit(np.zeros((2, 3)), ["a", "b"])
    """


def brief(text: object, most: int = 80) -> str:
    """Text of bounded length. Both of its ends stay."""
    text = str(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"


def some(names: Sequence[object], most: int = 12) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(brief, names[:most])) + rest
