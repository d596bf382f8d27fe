import csv
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from figurine import ACTIONS, acts, write_table

import minigcn
from minigcn import nn
from minigcn.cli import main
from minigcn.gradcheck import Report

SAMPLE = Path(__file__).parents[1] / "data" / "sample"
LABELS = ["=1+1", "$x_$", "salut à toi"]


@pytest.fixture
def table(tmp_path, rng):
    """Synthetic 2D clips of two joints, with no bones or groups, and with awkward labels."""
    lines = ["clip,label,nose_x,nose_y,tail_x,tail_y"]
    for clip in range(15):
        for t in range(5):
            pose = [1, 1, 2 + t * (clip % 3 - 1), 1] + 0.05 * rng.normal(size=4)
            lines.append(f"@take{clip},{LABELS[clip % 3]},{','.join(map(str, pose))}")
    (tmp_path / "poses.csv").write_text("\n".join(lines), encoding="utf-8")
    return tmp_path / "poses.csv"


def test_train_with_no_arguments_learns_the_synthetic_set(run):
    report = run("train")
    assert (report["data"], report["n_train"], report["n_test"]) == ("synthetic", 256, 64)
    assert report["accuracy"] > 0.85 and report["loss"] < 0.5
    assert report["constraints"]["stochastic"] < 1e-5
    assert report["constraints"]["overlapping_edges"] < 0.02


def test_train_prints_results_on_stdout_and_progress_on_stderr(capsys):
    assert main(["train", str(SAMPLE), "--epochs", "3", "--constraint", "sym+orth"]) == 0
    out, err = capsys.readouterr()
    assert all(word in out for word in ("of 8 clips", "shaking hands", "symmetric", "orthogonal"))
    assert "3/3" in err and "epoch" not in out
    assert "\r" not in err  # a log gets plain lines, and no bar


def test_train_and_evaluate_agree_and_the_seed_matters(run):
    def train(seed):
        return run("train", SAMPLE, "--epochs", 5, "--fold", 2, "--seed", seed)

    assert train(4) == train(4) != train(5)
    report = run("evaluate", SAMPLE, "--epochs", 5, "--seed", 4, "--seeds", 1)
    assert report["per_fold"]["2"] == train(4)["accuracy"]
    assert list(report["per_fold"]) == ["1", "2", "3"] and report["std"] == 0


def test_from_a_table_to_predictions_with_labels_kept_as_text(run, table, tmp_path):
    out = tmp_path / "modèle"
    assert run("train", table, "--epochs", 1, "--out", out)["n_test"] == 3
    figures = {"curves.png", "operators.png", "edges.png"}
    assert {path.name for path in out.iterdir()} == {"model.npz", "confusion.png", *figures}
    report = run("train", table, "--all", "--epochs", 40, "--out", out, "--overwrite")
    assert (report["accuracy"], report["n_train"]) == (None, 15)
    assert {path.name for path in out.iterdir()} == {"model.npz", *figures}

    rows = run("predict", out / "model.npz", table, "--out", out / "p.csv")
    assert {r["clip"]: r["label"] for r in rows} == {f"@take{i}": LABELS[i % 3] for i in range(15)}
    assert sum(rows[0]["probabilities"].values()) == pytest.approx(1)
    header, first, *_ = csv.reader((out / "p.csv").read_text(encoding="utf-8-sig").splitlines())
    assert header == ["clip", "label", "$x_$", "'=1+1", "salut à toi", "doubt"]
    assert first[:2] == ["'@take0", "'=1+1"]


def test_ablate_writes_its_tables_and_leaves_out_what_needs_bones(run, table, tmp_path):
    report = run("ablate", table, "--epochs", 2, "--seeds", 2, "--out", tmp_path)
    assert len(report["cells"]) == 30
    assert {(c["operator"], c["paper"]) for c in report["cells"]} == {
        ("lpm", None),
        ("learned", None),
    }
    assert len((tmp_path / "ablation.csv").read_text(encoding="utf-8").splitlines()) == 31
    assert "| –" in (tmp_path / "ablation.md").read_text(encoding="utf-8")
    assert (tmp_path / "ablation.png").read_bytes().startswith(b"\x89PNG")
    narrow = run("ablate", table, "--epochs", 2, "--seeds", 2, "-K", 4, "--constraint", "stc")
    assert narrow["cells"] == [
        c for c in report["cells"] if (c["K"], c["constraint"]) == (4, "stc")
    ]


def test_gradcheck_passes_and_fails_when_a_backward_is_broken(run, capsys, monkeypatch):
    check = minigcn.check_gradients  # another test checks the containers, which take much longer
    monkeypatch.setattr(
        "minigcn.experiments.checks.check_gradients",
        lambda layer, x, **more: Report() if hasattr(layer, "children") else check(layer, x),
    )
    assert run("gradcheck")["ok"] is True
    monkeypatch.setattr(nn.Tanh, "backward", lambda self, dy, y: (dy * (1 - y), {}))
    assert main(["gradcheck", "--json"]) == 1
    checks = json.loads(capsys.readouterr().out)["checks"]
    assert [name for name, check in checks.items() if not check["ok"]] == ["layer Tanh"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent.csv", "absent.csv"),
        ("train poses.csv --fold 9", "no fold 9"),
        ("train poses.csv -K 1", "needs K ≥ 2"),
        ("train poses.csv --epochs 0", "epochs must be"),
        ("train poses.csv --constraint orthogonal", "unknown constraint"),
        ("train poses.csv --operator gcn", "--bones"),
        ("train poses.csv --set normalisation=similarity", "left_shoulder"),
        ("train poses.csv --set filters=many", "expected int, got 'many'"),
        ("train poses.csv --set name=1", "unknown setting 'name'"),
        ("train poses.csv --set K=2", "a flag of its own"),
        ("train poses.csv --out poses.csv/inside", "cannot write poses.csv/inside"),
        ("train poses.csv --out .", "model.npz exists"),
        ("evaluate poses.csv --operator gcn", "--bones"),
        ("ablate poses.csv --operator gcn", "use evaluate"),
        ("ablate poses.csv -K 1 --constraint orth", "needs K ≥ 2"),
        ("predict model.npz poses.csv", "not a minigcn model"),
        ("predict model.npz poses.csv --out poses.csv", "poses.csv is an input"),
        ("train poses.csv --set rate=1 --set rate=2", "takes one value, but got 1.0 and 2.0"),
        ("train poses.csv --constraint sym,stc", "`minigcn compare` takes a list"),
        ("compare poses.csv --constraint sym,mine", "unknown constraint"),
        ("teacher --constraint sym,mine", "unknown constraint"),
        ("train poses.csv --names {group}take*", "with `minigcn train --all`"),
    ],
)
def test_bad_input_gets_one_message_before_any_training(
    command, message, table, capsys, monkeypatch
):
    monkeypatch.chdir(table.parent)
    monkeypatch.setattr(nn.Adam, "step", lambda *_: pytest.fail("training began"))
    Path("model.npz").write_text("precious")
    assert main(command.split()) == 2
    out, err = capsys.readouterr()
    assert out == "" and message in err.splitlines()[-1]
    assert Path("model.npz").read_text() == "precious"


def test_a_model_in_the_wrong_place_or_of_the_wrong_kind_is_named(
    table, blobs, capsys, monkeypatch
):
    monkeypatch.chdir(table.parent)
    minigcn.save_model(minigcn.GCNClassifier(epochs=1).fit(*blobs), "arrays.npz")
    for command, message in {
        "predict arrays.npz poses.csv": "holds a GCNClassifier, and this command takes a model of",
        "score poses.csv arrays.npz": "the model comes first",
        "train arrays.npz": "predict, score, segment and explain take a model",
    }.items():
        assert main(command.split()) == 2 and message in capsys.readouterr().err


@pytest.mark.usefixtures("undrawn")
def test_a_model_remembers_how_its_clips_were_read_and_gives_each_its_doubt(run, tmp_path):
    def table(name, labels, seed):
        data = acts(labels, seed, lambda frames: frames * [1, -1])
        return write_table(tmp_path / name, data)

    run(
        "train",
        table("a.csv", ACTIONS * 9, 0),
        "--up=-y",
        "--all",
        "--epochs",
        20,
        "--out",
        tmp_path,
    )
    new = table("b.csv", [*ACTIONS, "spread"], 1)
    rows = run("predict", tmp_path, new, "--out", tmp_path / "p.csv")
    assert rows == run("predict", tmp_path, new, "--up=-y")
    assert [row["label"] for row in rows[:3]] == ACTIONS and "unlike" in rows[3]["doubt"]
    written = csv.DictReader((tmp_path / "p.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [row["doubt"] for row in written] == [row["doubt"] for row in rows]


def test_what_a_score_or_a_model_lacks_is_said_once(tmp_path, capsys):
    for name, units in ("train", 1), ("test", 1000):
        (tmp_path / name).mkdir()
        data = acts(ACTIONS * 3, seed=units, change=partial(np.multiply, units))
        write_table(tmp_path / name / "poses.csv", data)
    for command, notes in {
        "train --all": ["not saved", "smaller -K"],
        "evaluate --seeds 2": ["No groups", "and --test the other", "units of the training"],
    }.items():
        assert main([*command.split(), str(tmp_path), "--epochs", "1"]) == 0
        err = capsys.readouterr().err
        assert [err.count(words) for words in notes] == [1] * len(notes)


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "minigcn", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "gradcheck" in done.stdout and "numpy" in imported
    assert not imported & {"matplotlib", "cupy", "scipy", "joblib", "torch", "jax"}


def test_an_ascii_console_still_gets_the_result(table):
    command = [sys.executable, "-m", "minigcn", "train", table, "--epochs", "1"]
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert b"salut \\xe0 toi" in subprocess.check_output(command, env=env)


@pytest.mark.real_data
def test_sbu_fold_5(run, recordings):
    report = run("train", recordings / "sbu", "--fold", 5)
    assert (report["n_train"], report["n_test"]) == (217, 65)
    assert report["accuracy"] > 0.9
    cell = [
        "--operator",
        "learned",
        "-K",
        "4",
        "--constraint",
        "orth+stc",
        "--epochs",
        "1",
        "--seeds",
        "1",
    ]
    assert run("ablate", recordings / "sbu", *cell)["cells"][0]["paper"] == 0.9846


@pytest.mark.real_data
def test_florence_leaves_out_one_actor_at_a_time(run, recordings):
    report = run("evaluate", recordings / "florence3d.csv", "--seeds", 1, "--epochs", 40)
    assert len(report["per_fold"]) == 10 and report["accuracy"] > 0.8


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"minigcn {minigcn.__version__}\n"
