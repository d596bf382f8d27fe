"""The synthetic teacher: what it claims about itself is true, and true constraints pay."""

import numpy as np
import pytest
from own_parts import Squash

from minigcn import InputError, nn, register_constraint
from minigcn.cli import main
from minigcn.experiments import teacher as module
from minigcn.experiments.teacher import CASES, NOISE, Teacher, learn


def test_each_teacher_obeys_some_constraints_and_breaks_the_others():
    names = ("sym", "orth", "sym+orth", "stc")
    assert {kind: list(filter(Teacher(kind).obeys, names)) for kind in CASES} == {
        "symmetric": ["sym", "orth", "sym+orth"],
        "directed": ["orth"],
        "stochastic": ["stc"],
        "signed": [],
    }


@pytest.mark.parametrize("kind", CASES)
def test_a_teachers_outputs_have_deviation_one_before_the_noise(kind):
    teacher = Teacher(kind, seed=1)
    X, Y = teacher.samples(4000, np.random.default_rng(0))
    clean, _ = nn.PlainConv(nn.Fixed(teacher.A), teacher.W, None).forward(X)
    assert clean.std() == pytest.approx(1, abs=0.02)
    assert (Y - clean).std() == pytest.approx(NOISE, abs=0.005)


def test_true_constraints_pay_and_find_the_types():
    free, bound = (learn(Teacher("symmetric", 3), name, 16) for name in ("none", "sym+orth"))
    assert bound.error < 2 / 3 * free.error
    assert bound.right_types > 0.9 and Teacher("symmetric", 3).unlinked < 0.7
    assert (free.K, bound.K) == (2, 3)  # only under `orth` does "no link" need a matrix
    assert free.decay > 0  # from so few samples, validation prefers some decay


def test_two_matrices_say_no_link_with_small_entries():
    teacher = Teacher("directed")
    assert teacher.agreement(module.as_types(teacher.A[:0:-1] * [[[9]], [[-1]]], teacher)) == 1
    assert teacher.unlinked == teacher.agreement(np.zeros_like(teacher.A))


def test_a_false_constraint_costs():
    free, bound = (learn(Teacher("directed"), name, 128, [0.0]) for name in ("none", "sym"))
    assert bound.error > 3 * free.error


def test_an_unknown_kind_is_refused():
    with pytest.raises(InputError, match="symmetric, directed"):
        Teacher("round")


@pytest.fixture
def quickly(monkeypatch):
    monkeypatch.setattr(module, "learn", lambda *given: learn(*given, decays=[0.001], sizes=[3]))


def test_the_command_reports_every_case_and_draws_both_figures(quickly, tmp_path, run):
    report = run("teacher", "--seeds", 1, "--out", tmp_path)
    errors = report["errors"]
    assert errors["symmetric"]["sym+orth"]["16"] < errors["symmetric"]["none"]["16"]
    assert errors["signed"]["stc"]["128"] > errors["signed"]["none"]["128"]
    assert report["always_no_link"]["directed"] == [Teacher("directed").unlinked]
    assert {path.name for path in tmp_path.iterdir()} == {"errors.png", "types.png"}


def test_the_command_takes_a_list_with_a_constraint_of_your_own(quickly, tmp_path, capsys):
    register_constraint("mine", Squash)
    assert main(["teacher", "--seeds=1", "--constraint=mine,none", "--out", str(tmp_path)]) == 0
    out = capsys.readouterr().out
    rows = [[cell.strip() for cell in line.split("|")[1:4]] for line in out.splitlines()]
    assert [row[1:] for row in rows if row[:1] == ["signed"]] == [["none", ""], ["mine", "?"]]
    assert "always no link" in out and "±" not in out
