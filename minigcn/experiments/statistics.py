"""Is one method better than another, or is the difference within noise?"""

from dataclasses import dataclass

import numpy as np

RESAMPLES = 10_000


@dataclass(frozen=True)
class Difference:
    """A difference in accuracy, with its 95% interval. It prints in percentage points.

    Parameters
    ----------
    mean, low, high : float
        The difference and the ends of its interval, as fractions.

    Examples
    --------
    >>> lead = Difference(0.02, -0.01, 0.05)
    >>> print(lead, lead.verdict)
    +2.0 [-1.0, +5.0] within noise
    """

    mean: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        """Whether the whole interval is above 0 ("better"), below it ("worse"), or neither."""
        return "better" if self.low > 0 else "worse" if self.high < 0 else "within noise"

    def __str__(self) -> str:
        return f"{100 * self.mean:+.1f} [{100 * self.low:+.1f}, {100 * self.high:+.1f}]"


def paired_difference(first: np.ndarray, second: np.ndarray) -> Difference:
    """One method's accuracy less another's, on the same clips and with the same seeds.

    The interval is a bootstrap that resamples the seeds and the test clips. Resampling seeds alone
    would only say whether the difference repeats on these same clips, and would be far too narrow.
    Clips of one pair of people are treated as independent, so it still errs on the narrow side.

    Parameters
    ----------
    first, second : array_like of shape (seeds, clips)
        1 where a run labelled the clip correctly, and 0 elsewhere.

    Returns
    -------
    Difference

    Examples
    --------
    >>> print(paired_difference([[1, 1, 1, 1]], [[1, 1, 1, 0]]))
    +25.0 [+0.0, +75.0]
    """
    gain = np.asarray(first, dtype=float) - np.asarray(second, dtype=float)
    seeds, clips = gain.shape
    rng = np.random.default_rng(0)
    means = [
        gain[rng.integers(seeds, size=seeds)][:, rng.integers(clips, size=clips)].mean()
        for _ in range(RESAMPLES)
    ]
    low, high = np.quantile(means, [0.025, 0.975])
    return Difference(float(gain.mean()), float(low), float(high))
