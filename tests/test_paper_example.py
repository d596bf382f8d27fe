"""examples/paper.py is where the README sends a reader first."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import minigcn

EXAMPLE = Path(__file__).parents[1] / "examples" / "paper.py"


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), *map(str, arguments)])
    names = runpy.run_path(str(EXAMPLE))
    assert np.allclose(names["A"].sum(axis=1), 1)
    return np.mean(names["logits"].argmax(axis=0) == names["y_test"])


def test_it_learns_the_synthetic_clips_and_reports_its_constraints(monkeypatch, capsys):
    accuracy, printed = run(monkeypatch), capsys.readouterr().out
    assert accuracy > 0.8 and f"{accuracy:.1%}" in printed
    assert "stochastic:" in printed and "orthogonal:" in printed


@pytest.mark.real_data
def test_it_learns_sbu(monkeypatch, recordings):
    assert run(monkeypatch, recordings / "sbu") > 0.8


def test_fitting_a_classifier_never_looks_inside_a_layer(blobs):
    files = set()
    sys.setprofile(lambda frame, event, _: files.add(Path(frame.f_code.co_filename).name))
    try:
        minigcn.GCNClassifier(epochs=9).fit(*blobs)
    finally:
        sys.setprofile(None)
    assert "loop.py" in files and "parts.py" not in files
