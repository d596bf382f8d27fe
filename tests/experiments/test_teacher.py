"""The synthetic teacher: what it claims about itself is true, and true constraints pay."""

import json

import numpy as np
import pytest

from minigcn import InputError, make_constraint, nn
from minigcn.cli import main
from minigcn.experiments import teacher as module
from minigcn.experiments.teacher import CASES, NOISE, Teacher, learn


@pytest.mark.parametrize("kind", CASES)
def test_a_teacher_obeys_its_true_constraints_and_breaks_its_false_ones(kind):
    def violation(name):
        return max(make_constraint(name).violations(Teacher(kind).A).values())

    true, false = CASES[kind]
    assert all(violation(name) < 1e-12 for name in true)
    assert all(violation(name) > 0.5 for name in false)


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
    assert bound.right_types > 0.9 > 0.7 > free.right_types
    assert free.decay > 0  # from so few samples, validation prefers some decay


def test_a_false_constraint_costs():
    free, bound = (learn(Teacher("directed"), name, 128, [0.0]) for name in ("none", "sym"))
    assert bound.error > 3 * free.error


def test_an_unknown_kind_is_refused():
    with pytest.raises(InputError, match="symmetric, directed"):
        Teacher("round")


def test_the_command_reports_every_case_and_draws_both_figures(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(module, "learn", lambda *given: learn(*given, decays=[0.001]))
    assert main(["teacher", "--seeds", "1", "--out", str(tmp_path), "--json"]) == 0
    errors = json.loads(capsys.readouterr().out)["errors"]
    assert errors["symmetric"]["sym+orth"]["16"] < errors["symmetric"]["none"]["16"]
    assert errors["signed"]["stc"]["128"] > errors["signed"]["none"]["128"]
    assert {path.name for path in tmp_path.iterdir()} == {"errors.png", "types.png"}
