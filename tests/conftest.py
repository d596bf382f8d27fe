import os
from pathlib import Path

import matplotlib
import numpy as np
import pytest

matplotlib.use("Agg")

RECORDINGS = Path(os.environ.get("MINIGCN_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def recordings():
    """The folder of real recordings, which have no open licence and are not in the repository."""
    if not RECORDINGS.is_dir():
        pytest.skip("no real recordings: set MINIGCN_DATA (see DEVELOPERS.md)")
    return RECORDINGS
