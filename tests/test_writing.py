"""Nothing is replaced unasked, an input never is, and a command that fails leaves no trace."""

import shutil
from pathlib import Path

import pytest
from figurine import ACTIONS, acts, write_table

from minigcn import ActionModel, InputError, nn, plots, save_model
from minigcn.cli import main
from minigcn.files import output_folder

SWEEP = "poses.csv --epochs 1 --seeds 1 --fold 1"
COMMANDS = {  # each with one of the files that it writes
    "train poses.csv --epochs 1": "curves.png",
    "train poses.csv --epochs 1 --all": "confusion.png",
    f"evaluate {SWEEP}": "evaluation.json",
    f"compare {SWEEP}": "comparison.md",
    f"ablate {SWEEP} -K 1 --constraint none": "ablation.csv",
    "score model.npz poses.csv": "confusion.png",
    "segment model.npz poses.csv": "segments.csv",
    "explain model.npz poses.csv": "edges.csv",
    "teacher --seeds 1": "types.png",
}


@pytest.fixture(scope="module")
def model():
    return ActionModel(epochs=2).fit(acts(ACTIONS * 6, seed=1))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    write_table(tmp_path / "poses.csv", acts(ACTIONS * 5))
    save_model(model, "model.npz")
    Path("out").mkdir()


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def status(command):
    return main(command.split())


@pytest.mark.parametrize(("command", "name"), COMMANDS.items())
def test_a_file_in_the_way_is_refused_before_any_work(command, name, capsys, monkeypatch):
    monkeypatch.setattr(nn.Adam, "step", lambda *_: pytest.fail("training began"))
    Path("out", name).write_text("mine")
    before = everything()
    assert status(f"{command} --out out") == 2 and everything() == before
    assert f"{name} exists: write somewhere else, or give --overwrite" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("predict model.npz poses.csv --out poses.csv", None),
        ("predict model.npz poses.csv --out out/../model.npz", None),
        ("predict . poses.csv --out model.npz", None),
        ("predict model.npz out --out out/take.csv", "out/take.csv"),
        ("segment model.npz out/segments.csv --out out", "out/segments.csv"),
        ("explain model.npz out/edges.csv --out out", "out/edges.csv"),
        ("explain model.npz out --out out/results", "out/take.csv"),
        ("train poses.csv --test out/curves.png --out out", "out/curves.png"),
        ("train poses.csv --bones out/edges.png --out out", "out/edges.png"),
    ],
)
def test_no_flag_lets_a_command_write_over_its_input_or_among_it(command, source, capsys):
    if source:
        shutil.copy("poses.csv", source)
    before = everything()
    assert status(f"{command} --overwrite") == 2 and everything() == before
    assert capsys.readouterr().err.endswith(": write somewhere else\n")


@pytest.mark.parametrize("out", ["out", "new/deeper"])
@pytest.mark.parametrize("command", ["train poses.csv --epochs 1", "explain model.npz poses.csv"])
def test_a_command_that_fails_at_its_second_figure_leaves_no_trace(command, out, monkeypatch):
    for name in ("model.npz", "curves.png", "explanation.png", "learned_bones.txt"):
        Path("out", name).write_text("earlier")
    saved = []

    def save(figure, path):
        plots.style.plt.close(figure)
        if saved:
            raise OSError("the disk is full")
        saved.append(path.write_text("a figure"))

    monkeypatch.setattr(plots, "save", save)
    before = everything()
    assert status(f"{command} --out {out} --overwrite") == 2 and saved and everything() == before


def test_a_sweep_in_which_every_run_diverges_leaves_no_trace():
    before = everything()
    assert status(f"evaluate {SWEEP} --set rate=1e22 --out new") == 2 and everything() == before


def test_later_commands_add_their_own_files_to_a_folder():
    shutil.copy("model.npz", "out")
    assert status(f"evaluate {SWEEP} --out out") == 0
    before = everything()
    assert status("score out poses.csv --out out") == 0
    assert status("predict out poses.csv --out out/labels.csv") == 0
    after = everything()
    assert {path.name for path in after.keys() - before} == {"confusion.png", "labels.csv"}
    assert before.items() <= after.items()


def test_a_sweep_replaces_its_own_summary_only_if_nothing_is_lost(run):
    sweep = ["evaluate", "poses.csv", "--epochs", "1", "--fold", "1", "--out", "out", "--seeds"]
    assert run(*sweep, 1) == run(*sweep, 1)
    assert len(run(*sweep, 2)["per_seed"]) == 2 == len(list(Path().glob("out/runs/*.json")))
    before = everything()
    for other in (["1"], ["2", "-K", "2"], ["2", "--up=-y"]):
        assert main(sweep + other) == 2 and everything() == before
    Path("out/evaluation.json").write_text("with my remarks")
    assert main([*sweep, "2"]) == 2 and main([*sweep, "2", "--overwrite"]) == 0
    assert everything() == before


def test_overwriting_replaces_a_whole_result_and_nothing_else():
    for name in "abc":
        Path("out", name).write_text("old")
    with output_folder("out", ["a", "b"], overwrite=True) as draft:
        (draft / "a").write_text("new")
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {
        "a": "new",
        "c": "old",
    }


def test_of_two_runs_into_one_folder_the_later_does_not_replace_the_earlier():
    with pytest.raises(InputError, match="a exists"), output_folder("out", ["a", "b"]) as draft:
        (draft / "b").write_text("later")
        Path("out/a").write_text("earlier")
    assert [path.name for path in Path("out").iterdir()] == ["a"]


def test_a_full_disk_replaces_none_of_the_files(monkeypatch):
    def copy(source, target):
        if source.name == "b":
            raise OSError("no space")
        target.write_text("new")

    Path("out/a").write_text("old")
    before = everything()
    monkeypatch.setattr(shutil, "copyfile", copy)
    with pytest.raises(InputError, match="no space"), output_folder("out", "ab", True) as draft:
        (draft / "a").touch(), (draft / "b").touch()
    assert everything() == before
