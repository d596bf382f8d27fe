"""A slice of `checker.py`: each kind of layer and constraint, correct and with a bug."""

import checker
import pytest


@pytest.mark.parametrize("corpus", ["layers", "constraints"])
def test_no_false_alarm_and_no_miss(corpus):
    kinds = len(checker.CORPORA[corpus])
    counts, others = checker.run(corpus, range(kinds))
    assert others == []
    assert counts == {"correct": {"passed": kinds}, "buggy": {"failed": kinds}}


def test_rounding_that_one_direction_misses_raises_no_alarm():
    correct, buggy, _ = checker.layer_pair(*checker.LAYERS["float32_inside"], seed=1087)
    assert checker.layer_verdict(*correct)[0] == "passed"
    assert checker.layer_verdict(*buggy)[0] == "failed"


def test_a_backward_pass_that_wavers_as_much_as_it_is_wrong_does_not_pass():
    correct, buggy, _ = checker.layer_pair(*checker.CORPORA["layers"]["attention"], seed=730288)
    assert checker.layer_verdict(*correct)[0] == "passed"
    assert checker.layer_verdict(*buggy)[0] != "passed"


def test_a_loop_that_stops_at_a_tolerance_is_not_blamed_at_a_point_of_our_choosing():
    counts, _ = checker.run("layers", [840675])
    assert counts == {"correct": {"passed": 1}, "buggy": {"failed": 1}}
