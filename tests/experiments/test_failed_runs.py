"""A run that diverges is recorded and shown, and stops neither a sweep nor its resumption."""

import json
import re

import pytest
from figurine import ACTIONS, acts

from minigcn import ActionModel
from minigcn.cli import main
from minigcn.errors import Diverged
from minigcn.experiments.folds import splits
from minigcn.experiments.sweep import Run, sweep
from minigcn.models.recipes import make_recipe

QUICK = ["--epochs", "1", "--fold", "5", "--recipe", "default", "-K", "2"]


def test_a_sweep_goes_on_and_resumes_without_training_again(tmp_path, monkeypatch):
    data = splits(acts(ACTIONS * 6), [1])
    runs = [Run(make_recipe(rate=rate, epochs=2), 1, 0) for rate in (1e22, 0.01)]
    with pytest.warns(UserWarning, match="1 of 2 runs failed"):
        first = sweep(data, runs, folder=tmp_path)
    assert "diverged" in first[runs[0]].failure and len(first[runs[1]].truth) == 6
    monkeypatch.setattr("minigcn.experiments.sweep.train_and_test", None)
    with pytest.warns(UserWarning, match="1 of 2 runs failed"):
        assert sweep(data, runs, folder=tmp_path) == first


@pytest.fixture
def diverge(monkeypatch, clips):
    """Make the runs for which `when(model)` holds diverge, on a small synthetic set."""
    fit = ActionModel.fit
    monkeypatch.setattr("minigcn.cli.options.make_interactions", lambda: clips)

    def choose(when):
        def fit_or_fail(model, data):
            if when(model):
                raise Diverged("the loss is nan.")
            return fit(model, data)

        monkeypatch.setattr(ActionModel, "fit", fit_or_fail)

    return choose


def test_evaluate_leaves_the_seed_out_and_lists_it(diverge, run, capsys):
    alone = run("evaluate", *QUICK, "--seeds", 1)
    diverge(lambda model: model.seed == 1)
    report = run("evaluate", *QUICK, "--seeds", 2)
    assert report["failed"] == [{"seed": 1, "fold": 5, "reason": "the loss is nan."}]
    assert report["accuracy"] == alone["accuracy"]
    assert main(["evaluate", *QUICK, "--seeds", "2"]) == 0
    assert capsys.readouterr().out.split()[-5:] == ["seed", "1,", "fold", "5", "failed"]


def test_the_ablation_marks_its_cells(diverge, tmp_path, run):
    diverge(lambda m: (m.recipe.constraint, m.seed) in [("sym", 0), ("sym", 1), ("stc", 1)])
    report = run("ablate", *QUICK, "--seeds", 2, "--operator", "learned", "--out", tmp_path)
    assert [cell["failed"] for cell in report["cells"]] == [0, 2, 0, 1, 0, 0]
    row = (tmp_path / "ablation.md").read_text("utf-8").split("| learned ")[1].split("|")
    assert row[3].strip() == "failed" and re.fullmatch(r" [\d.]+, 1 failed +", row[5])
    assert {name.split()[0] for name in report["claims"]} == {"orth", "stc", "sym+orth", "orth+stc"}


def test_a_control_that_diverges_is_not_beaten(diverge, tmp_path, run):
    diverge(lambda model: model.recipe.operator == "identity")
    report = run("compare", *QUICK, "--seeds", 1, "--out", tmp_path)
    assert report["methods"]["no graph"]["accuracy"] is None and report["n_test"] == 16
    assert "lead" in report["methods"]["frozen"] and "no verdict" in report["verdict"]
    assert json.loads((tmp_path / "comparison.json").read_text()) == report
