"""A failure does not look like success, and the commands behave as commands do."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from minigcn.cli import COMMANDS, main
from minigcn.errors import InputError, note
from minigcn.files import as_json

SAMPLE = str(Path(__file__).parents[1] / "data" / "sample")
COMMAND = [sys.executable, "-m", "minigcn"]
posix = pytest.mark.skipif(os.name != "posix", reason="uses signals and process groups")


def test_divergence_in_the_last_step_saves_no_model(tmp_path, capsys):
    flags = ["--epochs", "1", "--set", "batch_size=999", "--set", "rate=1e22"]
    assert main(["train", SAMPLE, *flags, "--out", str(tmp_path)]) == 2
    assert "diverged" in capsys.readouterr().err.splitlines()[-1] and not list(tmp_path.iterdir())


def test_json_holds_no_nan_or_infinity():
    assert as_json({"a": [np.nan, -np.inf, 1.5], "NaN": "NaN"}) == json.dumps(
        {"a": [None, None, 1.5], "NaN": "NaN"}
    )


def test_a_terminal_gets_a_bar_and_a_log_four_lines(capsys, monkeypatch):
    train = ["train", SAMPLE, "--epochs", "9", "--set", "jitter=0"]
    assert main(train) == 0 and capsys.readouterr().err.count("/9\n") == 4
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(train) == 0 and "100%|" in capsys.readouterr().err


@posix
def test_a_closed_pipe_ends_quietly():
    model = Path(__file__).parent / "models" / "released" / "v1_default.npz"
    command = [*COMMAND, "predict", model, model.with_name("clips.npz")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read() and process.wait() == 141


@pytest.mark.parametrize(
    ("command", "message", "shown"),
    [
        ("train", 'give up="z" or up="-y".', "give --up=z or --up=-y."),
        ("train", "give bones=…, or missing=-1.5", "give --bones, or --missing=-1.5"),
        (
            "train",
            "(min_confidence=0.3; K=2; window=N)",
            "(--min-confidence=0.3; -K 2; --window=N)",
        ),
        ("train", 'names="{group}_*"', '--names="{group}_*"'),
        ("train", "overwrite=True, examples=False", "--overwrite, --no-examples"),
        ("train", "mirrored=0, --set rate=1", "--set mirrored=0, --set rate=1"),
        ("gradcheck", 'mirrored=0, up="z"', 'mirrored=0, up="z"'),
        ("train", "seed=1.csv, runs/seed=1, 'seed=1'", "seed=1.csv, runs/seed=1, 'seed=1'"),
    ],
)
def test_keywords_in_notes_and_errors_become_flags(command, message, shown, capsys, monkeypatch):
    def run(args):
        note(message), note(message)
        raise InputError(message)

    monkeypatch.setitem(COMMANDS, command, (COMMANDS[command][0], run))
    assert main([command]) == 2
    assert capsys.readouterr().err == f"{shown}\nminigcn: {shown}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_no_repeated_flag_drops_a_value(command, capsys):
    flag, *values = ("--seed", "1", "2") if command == "gradcheck" else ("--out", "a", "b")
    with pytest.raises(SystemExit, match="2"):
        main([command, flag, values[0], flag, values[1]])
    assert (
        "{} takes one value, but was given {} and {}".format(flag, *values)
        in capsys.readouterr().err
    )


def test_characters_that_the_font_lacks_get_one_note(tmp_path, rng, capsys):
    np.savez(tmp_path / "a.npz", frames=rng.normal(size=(10, 4, 2, 2)), labels=["走る", "चलना"] * 5)
    assert main(["train", str(tmp_path / "a.npz"), "--epochs", "1", "--out", str(tmp_path)]) == 0
    err = capsys.readouterr().err
    assert err.count("show as boxes") == 1 and "Glyph" not in err and "Warning" not in err


def wait_until(condition):
    """The limit only keeps a fault from hanging the tests."""
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("it never happened")


def alive(group):
    listed = subprocess.check_output(["ps", "-A", "-o", "pgid=,stat="], text=True).splitlines()
    return any(int(pgid) == group and state[0] != "Z" for pgid, state in map(str.split, listed))


@posix
@pytest.mark.parametrize("how", ["Ctrl-C", "kill"])
def test_a_stopped_sweep_leaves_no_worker_and_can_be_resumed(tmp_path, how, run):
    flags = ["evaluate", SAMPLE, "--epochs", "5", "--fold", "1", "--out", str(tmp_path)]
    with (tmp_path / "log").open("w") as log:
        process = subprocess.Popen(
            [*COMMAND, *flags, "--seeds", "1000", "--jobs", "2"],
            stderr=log,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    wait_until(lambda: len(list(tmp_path.glob("runs/*.json"))) > 4)
    if how == "kill":
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130
    process.wait()
    wait_until(lambda: not alive(process.pid))
    if how == "Ctrl-C":
        assert (tmp_path / "log").read_text().splitlines()[1:] == ["minigcn: interrupted"]
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/*.json")}
    assert len(run(*flags, "--seeds", 3)["per_seed"]) == 3
    assert all(path.stat().st_mtime_ns == then for path, then in kept.items())
