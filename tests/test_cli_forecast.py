"""`minigcn forecast`, from a file to its report and its files."""

import json

import numpy as np
import pandas as pd
import pytest

from minigcn.cli import main


@pytest.fixture
def table(tmp_path):
    """b repeats a two hours later. The last row is the last hour of a day."""
    X = np.random.default_rng(0).normal(size=(240, 3))
    X[2:, 1] = X[:-2, 0] + 0.1 * X[2:, 1]
    times = pd.date_range("2024-01-01", periods=240, freq="h", name="time")
    pd.DataFrame(X, times, ["a", "b", "=$c$"]).round(2).to_csv(tmp_path / "table.csv")
    return tmp_path / "table.csv"


def forecast(capsys, *arguments):
    status = main(["forecast", *map(str, arguments), "--epochs", "2"])
    return status, *capsys.readouterr()


def test_the_report_has_the_rows_the_errors_and_the_link(table, capsys):
    status, out, _ = forecast(capsys, table, "--horizon", 2, "--json")
    report = json.loads(out)
    assert status == 0 and report["nodes"] == ["a", "b", "=$c$"]
    assert [(e["from"], e["to"], e["delay"]) for e in report["edges"]] == [("a", "b", 2)]
    assert report["errors"][report["method"]] < 0.9 * report["errors"]["own past"]
    assert report["rows"] == [{"time": "2024-01-11 00:00:00"}, {"time": "2024-01-11 01:00:00"}]
    assert np.allclose(np.array(report["forecast"])[:, 1], pd.read_csv(table).a[-2:], atol=0.3)


def test_the_text_names_the_winner_and_the_files_are_not_replaced(table, tmp_path, capsys):
    status, out, _ = forecast(capsys, table, "--horizon", 1, "--out", tmp_path / "out")
    assert status == 0 and "The forecast uses `ridge`, which won" in out
    assert out.splitlines()[-1].split()[:2] == ["a", "b"]
    written = pd.read_csv(tmp_path / "out/forecast.csv")
    assert list(written) == ["time", "a", "b", "'=$c$"] and written.b.dtype == float
    assert written.time.tolist() == ["2024-01-11 00:00:00"]
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "forecast.csv", "forecast.png", "edges.csv", "graph.graphml", "graph.png",
    }  # fmt: skip
    status, _, err = forecast(capsys, table, "--out", tmp_path / "out")
    assert status == 2 and "--overwrite" in err


def test_a_graph_may_be_edges_or_a_matrix(table, tmp_path, capsys):
    errors, path = [], tmp_path / "graph.csv"
    for text in ("from,to\nb,a\n", "0,1,0\n1,0,0\n0,0,0\n"):
        path.write_text(text)
        errors.append(json.loads(forecast(capsys, table, "--graph", path, "--json")[1])["errors"])
    assert errors[0] == errors[1] and errors[0]["given graph"] < errors[0]["no graph"]
    path.write_text("from,to\na,z\n")
    status, _, err = forecast(capsys, table, "--graph", path)
    assert status == 2 and "not columns of the table: z" in err


def test_too_few_rows_are_refused_in_the_commands_own_words(table, capsys):
    status, out, err = forecast(capsys, table, "--horizon", 100)
    assert (status, out) == (2, "") and "too few rows for --lags=12 and --horizon=100" in err


def test_a_long_run_shows_its_progress(table, capsys, monkeypatch):
    assert "Fitting" not in forecast(capsys, table)[2]
    monkeypatch.setattr("minigcn.cli.forecast.LONG", 100)
    assert "Fitting learned graph\nepoch" in forecast(capsys, table)[2]
