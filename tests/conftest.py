import gc
import json
import os
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import minigcn
from minigcn.cli import main

matplotlib.use("Agg")
# Each worker has a core to itself, so threads of its own would only wait for one another.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

# "quick" draws the same cases on every run. `--hypothesis-profile=long` draws many new ones.
untimed = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", max_examples=75, derandomize=True, **untimed)
settings.register_profile("long", max_examples=1000, derandomize=False, print_blob=True, **untimed)
settings.load_profile("quick")

RECORDINGS = Path(os.environ.get("MINIGCN_DATA", Path(__file__).parents[2] / "shared" / "data"))


def pytest_collection_finish():
    gc.freeze()  # the libraries and the tests stay to the end, so they need not be searched again


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def recordings():
    """The folder of real recordings, which have no open licence and are not in the repository."""
    if not RECORDINGS.is_dir():
        pytest.skip("no real recordings: set MINIGCN_DATA (see docs/development.md)")
    return RECORDINGS


@pytest.fixture(scope="session")
def clips():
    """80 synthetic clips: five pairs of people, one in each fold."""
    return minigcn.make_interactions(pairs=5)


@pytest.fixture
def blobs(rng):
    """Three classes that differ in the mean of each node's features, with 5 nodes × 4 features."""
    y = np.arange(90) % 3
    return rng.normal(size=(3, 5, 4))[y] + 0.5 * rng.normal(size=(90, 5, 4)), y


@pytest.fixture
def undrawn(monkeypatch):
    """For a test that wants only the model from `train --out`. The figures take far longer."""
    monkeypatch.setattr("minigcn.cli.train._draw", lambda *arguments: None)


@pytest.fixture
def not_random(monkeypatch):
    """For a layer that draws no noise. The checker would call it 1,500 times to be sure of that."""
    monkeypatch.setattr("minigcn.gradcheck.check.require_deterministic", lambda *arguments: None)


@pytest.fixture
def run(capsys):
    """Run a command with --json, and return the value that it prints."""

    def command(*args):
        assert main([*map(str, args), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return command
