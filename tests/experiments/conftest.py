import numpy as np
import pytest

import minigcn


@pytest.fixture(scope="session")
def clips():
    """80 synthetic clips: five pairs of people, one in each fold."""
    return minigcn.make_interactions(pairs=5)


@pytest.fixture
def blobs(rng):
    """Three classes that differ in the mean of each node's features, with 5 nodes × 4 features."""
    y = np.arange(90) % 3
    return rng.normal(size=(3, 5, 4))[y] + 0.5 * rng.normal(size=(90, 5, 4)), y
