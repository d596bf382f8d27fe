"""A slice of `benchmarks/checker.py`: each kind of layer and constraint, correct and with a bug."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("checker")


@pytest.mark.parametrize("corpus", ["layers", "constraints"])
def test_no_false_alarm_and_no_miss(benchmark, corpus):
    kinds = len(benchmark.CORPORA[corpus])
    counts, others = benchmark.run(corpus, range(kinds))
    assert others == []
    assert counts == {"correct": {"passed": kinds}, "buggy": {"failed": kinds}}


def test_rounding_that_one_direction_misses_raises_no_alarm(benchmark):
    correct, buggy, _ = benchmark.layer_pair(*benchmark.LAYERS["float32_inside"], seed=1087)
    assert benchmark.layer_verdict(*correct)[0] == "passed"
    assert benchmark.layer_verdict(*buggy)[0] == "failed"


def test_a_backward_pass_that_wavers_as_much_as_it_is_wrong_does_not_pass(benchmark):
    correct, buggy, _ = benchmark.layer_pair(*benchmark.CORPORA["layers"]["attention"], seed=730288)
    assert benchmark.layer_verdict(*correct)[0] == "passed"
    assert benchmark.layer_verdict(*buggy)[0] != "passed"


def test_a_loop_that_stops_at_a_tolerance_is_not_blamed_at_a_point_of_our_choosing(benchmark):
    counts, _ = benchmark.run("layers", [840675])
    assert counts == {"correct": {"passed": 1}, "buggy": {"failed": 1}}
