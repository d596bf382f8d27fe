"""The setting in which every test runs, the examples in the package's docstrings included."""

import os

import numpy as np
import pytest

import minigcn
from minigcn.registry import REGISTERED

# The workers of `pytest -n auto` inherit this. They share the cores, so each takes one thread.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def example_setting(request, doctest_namespace):
    """An example has `np` and `minigcn` at hand, and writes its files to a temporary folder."""
    if isinstance(request.node, pytest.DoctestItem):
        doctest_namespace.update(np=np, minigcn=minigcn)
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    yield
    for names in REGISTERED.values():
        names.clear()
