"""`--test`, `score`, `compare` and `explain`."""

import json
from pathlib import Path

import numpy as np
import pytest

from minigcn.cli import main
from minigcn.experiments.controls import verdict
from minigcn.experiments.statistics import Difference
from minigcn.models.recipes import make_recipe

SAMPLE = Path(__file__).parents[1] / "data" / "sample"
TRAIN, TEST = SAMPLE / "synthetic01", SAMPLE / "synthetic02"
RELEASED = Path(__file__).parent / "models" / "released"


@pytest.mark.usefixtures("undrawn")
def test_train_score_and_evaluate_agree_on_a_test_set(run, tmp_path):
    trained = run("train", TRAIN, "--test", TEST, "--epochs", 9, "--out", tmp_path)
    assert (trained["n_train"], trained["n_test"], trained["fold"]) == (8, 8, None)
    scored, predicted = run("score", tmp_path, TEST), run("predict", tmp_path, TEST)
    assert all(scored[key] == trained[key] for key in ("accuracy", "per_class", "confusion"))
    columns = [sum(row["label"] == label for row in predicted) for label in scored["classes"]]
    assert np.sum(scored["confusion"], axis=0).tolist() == columns
    evaluated = run("evaluate", TRAIN, "--test", TEST, "--epochs", 9, "--seeds", 1)
    assert evaluated["accuracy"] == trained["accuracy"]


@pytest.mark.parametrize("command", ["score", "evaluate"])
def test_a_label_that_the_model_never_saw_is_named_and_counted_wrong(
    run, tmp_path, capsys, command
):
    with np.load(RELEASED / "clips.npz") as file:
        np.savez(tmp_path / "new.npz", labels=["bowing"] * 3 + ["Kicking"], **file)
    model = [TRAIN, "--epochs", 1, "--seeds", 1, "--test"]
    if command == "score":
        model = [RELEASED / "v1_default.npz"]
    assert main([command, *map(str, model), str(tmp_path / "new.npz"), "--json"]) == 0
    out, err = capsys.readouterr()
    per_class = json.loads(out)["per_class"]
    assert list(per_class) == ["bowing", "kicking"] and per_class["bowing"] == 0 and "bowing" in err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["score", RELEASED / "v1_hpm.npz", RELEASED / "clips.npz"], "scoring needs a label"),
        (["train", TRAIN, "--test", RELEASED / "clips.npz"], "scoring needs a label"),
        (["train", "--test", TEST], "--test needs DATA"),
        (["compare", SAMPLE, "--operator", "hpm"], "a graph that is learned"),
        (["compare", SAMPLE, "--set", "operator_rate=0"], "a graph that is learned"),
        (["train", "--set", "self_term=maybe"], "expected bool"),
    ],
)
def test_what_cannot_be_measured_is_refused(command, message, capsys):
    assert main(list(map(str, command))) == 2
    assert message in capsys.readouterr().err


def test_each_row_of_a_comparison_is_what_evaluate_gives_for_that_control(run, tmp_path):
    common = SAMPLE, "--recipe", "pooled", "--epochs", 6, "--seeds", 2, "--fold", 1
    methods = run("compare", *common, "--out", tmp_path)["methods"]
    flags = {
        "learned": [],
        "frozen": ["--set", "operator_rate=0"],
        "skeleton": ["--operator", "hpm", "--constraint", "none"],
        "no graph": ["--operator", "identity"],
    }
    assert list(methods) == list(flags)
    for name, method in methods.items():
        assert method["per_seed"] == run("evaluate", *common, *flags[name])["per_seed"]
        if name != "learned":
            lead = methods["learned"]["accuracy"] - method["accuracy"]
            assert method["lead"]["mean"] == pytest.approx(lead)
    assert json.loads((tmp_path / "comparison.json").read_text())["methods"] == methods
    assert (tmp_path / "comparison.png").read_bytes().startswith(b"\x89PNG")


def test_with_no_argument_compare_shows_a_graph_that_helps(run):
    report = run("compare", "--seeds", 1)
    assert report["data"] == "synthetic links" and report["methods"]["learned"]["accuracy"] > 0.95
    assert report["verdict"].startswith("Learning the graph helps")


def test_a_verdict_names_what_ties_and_what_wins():
    leads = {
        "frozen": Difference(0.01, -0.01, 0.03),
        "skeleton": Difference(0.05, 0.01, 0.09),
        "no graph": Difference(-0.05, -0.09, -0.01),
    }
    words = verdict(leads, make_recipe())
    parts = (
        "do not show",
        "beats the skeleton",
        "apart from a frozen",
        "loses to no graph",
        "pooled",
    )
    assert [part for part in parts if part not in words] == []


@pytest.mark.parametrize(("name", "has_links"), [("default", False), ("hpm", True)])
def test_explain_draws_a_released_model(run, tmp_path, name, has_links):
    found = run("explain", RELEASED / f"v1_{name}.npz", TRAIN, "--out", tmp_path)
    assert len(found["joints"]["kicking"]) == 30 and bool(found["links"]["kicking"]) == has_links
    graph = {"edges.csv", "graph.graphml", "graph.png", "learned_bones.txt"}
    assert {path.name for path in tmp_path.iterdir()} == {"explanation.png", "joints.png"} | graph


PLUGIN = """
import minigcn
from own_parts import Squash

minigcn.register_constraint("mine", Squash)
"""


def test_a_list_of_constraints_gives_what_evaluate_gives_for_each(run, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    common = SAMPLE, "--plugin", tmp_path / "mine.py", "--epochs", 3, "--seeds", 2, "--fold", 1
    listed = "--constraint", "mine, orth+stc", "--constraint", "none"
    report = run("compare", *common, *listed, "--out", tmp_path)
    assert list(methods := report["methods"]) == ["mine", "orth+stc", "none"]
    for name, method in methods.items():
        assert method["per_seed"] == run("evaluate", *common, "--constraint", name)["per_seed"]
        lead = method.get("lead", {"mean": 0})["mean"]
        assert lead == pytest.approx(methods["mine"]["accuracy"] - method["accuracy"])
    assert "constraint mine" in report["verdict"] and "lead" in methods["none"]
    assert (tmp_path / "comparison.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("command", ["evaluate", "compare", "ablate -K 1 --operator learned"])
def test_one_seed_has_no_spread(command, capsys):
    for seeds in "12":
        assert (
            main([*command.split(), str(SAMPLE), "--epochs=1", "--fold=1", "--seeds", seeds]) == 0
        )
        assert ("±" in capsys.readouterr().out) == (seeds == "2")


@pytest.mark.real_data
def test_on_sbu_the_pooled_graph_leads_its_controls(run, recordings):
    report = run("compare", recordings / "sbu", "--recipe", "pooled", "--fold", 5, "--seeds", 1)
    learned, *controls = (method["accuracy"] for method in report["methods"].values())
    assert learned > 0.9 and learned > np.mean(controls)
