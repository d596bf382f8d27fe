"""`minigcn connect`: planted graphs, noise, untidy tables, and the files that it writes."""

import csv

import networkx as nx
import numpy as np
import pytest

import minigcn
from minigcn.cli import main
from minigcn.models.connect.study import beyond_chance
from minigcn.skeletons.readers import is_recording

NAMES = ["=sun", "rain <&> 雨", "wind, $x$", "tide", "noise"]


def weather(rows=300):
    """Synthetic: a chain of four columns whose first link is negative, and one of noise."""
    X = np.random.default_rng(0).normal(size=(rows, 5))
    for i, slope in enumerate([-0.9, 0.9, 0.9], 1):
        X[:, i] = slope * X[:, i - 1] + 0.5 * X[:, i]
    return X


def write(path, rows, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def read(path, delimiter=","):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, delimiter=delimiter))


def pairs(edges):
    return {frozenset((edge["to"], edge["from"])) for edge in edges}


def test_a_table_gives_its_planted_graph_and_every_file(tmp_path, run):
    X = weather() * [1, 1e12, 1, 1, 1]
    rows = [[1.7e9 + t**2, "@x", *(f"{v:.5f}" for v in x)] for t, x in enumerate(X)]
    for t in range(0, 300, 10):
        rows[t][4] = ""
    path = write(tmp_path / "weather.csv", [["time", "remark", *NAMES], *rows])
    found = run("connect", path, "--refits", 4, "--out", tmp_path / "out")

    edges = found["edges"]
    assert pairs(edges[:3]) == {frozenset(NAMES[i : i + 2]) for i in range(3)}
    assert [edge["stability"] for edge in edges[:3]] == [1, 1, 1]
    assert [e["weight"] < 0 for e in edges[:3]] == ["=sun" in e.values() for e in edges[:3]]
    assert found["constraint"] == "none" and "chance: noise." in found["notes"][0]
    errors = found["errors"]
    assert errors["graph"] < errors["neighbour"] < errors["mean"]
    assert any("Ridge wins" in note for note in found["notes"]) == (
        errors["ridge"] < errors["graph"]
    )

    graph = nx.read_graphml(tmp_path / "out/graph.graphml")
    assert list(graph) == NAMES and graph.number_of_edges() == len(edges)
    assert graph.edges[edges[0]["to"], edges[0]["from"]]["weight"] == edges[0]["weight"]
    assert "'=sun" in {cell for row in read(tmp_path / "out/edges.csv") for cell in row}
    header, *filled = read(tmp_path / "out/filled.csv")
    assert header[2] == "'=sun" and filled[0][1] == "'@x"
    for before, after in zip(read(path)[1:], filled, strict=True):
        assert all(a == b for a, b in zip(before[2:], after[2:], strict=True) if a)
    guesses = np.array([float(row[4]) for row in filled[::10]])
    assert np.std(guesses - X[::10, 2]) < 0.5 * X[:, 2].std()
    assert (tmp_path / "out/graph.png").exists()


def test_noise_has_no_graph(tmp_path, capsys):
    path = write(tmp_path / "noise.csv", ["abcdef", *np.random.default_rng(0).normal(size=(80, 6))])
    assert main(["connect", str(path), "--refits", "1", "--out", str(tmp_path / "out")]) == 0
    assert "no graph to be read" in capsys.readouterr().out
    assert len(read(tmp_path / "out/edges.csv")) == 1


@pytest.mark.parametrize("kind", ["normal", "heavy tails", "random walks", "gaps", "rare events"])
def test_independent_columns_seldom_pass_for_linked(kind):
    def alarm(seed):
        rng = np.random.default_rng(seed)
        Z = rng.standard_cauchy((200, 12)) if kind == "heavy tails" else rng.normal(size=(200, 12))
        Z = {"random walks": Z.cumsum(axis=0), "rare events": 1.0 * (Z > 2)}.get(kind, Z)
        return beyond_chance(
            np.where(rng.random(Z.shape) < 0.3 * (kind == "gaps"), np.nan, Z)
        ).any()

    assert sum(map(alarm, range(100))) <= 3


def test_columns_that_drift_together_or_are_sorted_are_linked():
    X = weather(150)[:, :2]
    assert beyond_chance(X.cumsum(axis=0))[0, 1] and beyond_chance(X[X[:, 0].argsort()])[0, 1]


def test_a_link_that_one_stretch_of_rows_makes_is_unstable():
    X = weather(400)
    X[:20, 4] = 8 * X[:20, 3] + X[:20, 4]
    X[:, 4] += 0.8 * X[:, 2]
    edges = minigcn.connect(X, constraint="none", sparsity=0.2, refits=12).links.edges
    stability = {frozenset((e["to"], e["from"])): e["stability"] for e in edges}
    assert stability[frozenset((3, 4))] < 0.9 < stability[frozenset((1, 2))]


def test_a_recording_gives_bones_that_can_be_used_and_its_gaps_filled(tmp_path, run):
    rng, joints = np.random.default_rng(0), ["a", "b", "c", "d"]
    clips = rng.normal(size=(12, 25, 4, 2)).cumsum(axis=2) + rng.normal(0, 50, (12, 1, 4, 2))
    rows = [[c, *pose.ravel().round(3)] for c, clip in enumerate(clips) for pose in clip]
    for row in rows[3::7]:
        row[3:5] = "", ""
    header = ["clip", *(f"{joint}_{axis}" for joint in joints for axis in "xy")]
    path, out = write(tmp_path / "arm.csv", [header, *rows]), tmp_path / "out"
    found = run("connect", path, "--refits", 2, "--out", out)
    assert found["constraint"] == "rows"
    bones = minigcn.read_dataset(path, bones=out / "learned_bones.txt").layout.bones
    assert bones == ((0, 1), (1, 2), (2, 3))

    def frames(file):
        return np.concatenate([clip.frames for clip in minigcn.read_dataset(file).clips])

    truth, filled, in_time = clips.reshape(-1, 4, 2), frames(out / "filled.csv"), frames(path)
    assert np.array_equal(filled[:, [0, 2, 3]], in_time[:, [0, 2, 3]])
    assert np.std((filled - truth)[3::7, 1]) < 0.7 * np.std((in_time - truth)[3::7, 1])


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("a_x,a_y,b_x,b_y,c_x,c_y", True),
        ("frame,joint,x,y", True),
        ("x1,x2,x3,y1", False),
        ("x,y,z", False),
        ("acc_x,acc_y,gyro_x,gyro_y", False),
    ],
)
def test_only_the_coordinates_of_joints_are_taken_for_a_recording(tmp_path, header, expected):
    names = header.split(",")
    assert is_recording(write(tmp_path / "t.csv", [names, range(len(names))])) == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([range(1001), *np.random.default_rng(0).random((12, 1001))], "limit of 1,000"),
        (["ab", *weather(20)[:, :2], [1, "2..5"]], "line 22: b is '2..5'"),
        (["ab", *(["x", v] for v in weather(20)[:, 0])], "two or more columns"),
        (["ab"], "only one row"),
        (["abcde", *weather(6)], "at least 10 rows"),
        ([["source", "target"], *([i, i + 1] for i in range(30))], "LinkPredictor"),
        ([[i, i * 7 % 30] for i in range(30)], "LinkPredictor"),
        (np.eye(12, dtype=int)[::-1], "adjacency matrix"),
        ([[3, 7, 4], *(5 + 2 * weather(20)[:, :3])], "--header or --no-header"),
    ],
    ids=["wide", "typo", "text", "no rows", "short", "edges", "bare edges", "matrix", "header"],
)
def test_a_bad_table_is_refused(tmp_path, capsys, rows, message):
    assert main(["connect", str(write(tmp_path / "t.csv", rows))]) == 2
    assert message in capsys.readouterr().err


def test_a_folder_of_graphs_is_sent_to_its_class(tmp_path, capsys):
    (tmp_path / "MUTAG_A.txt").write_text("1, 2")
    assert main(["connect", str(tmp_path)]) == 2 and "GraphClassifier" in capsys.readouterr().err


def test_the_results_replace_nothing_unasked_and_never_the_data(tmp_path):
    def status(path, *flags):
        quick = ["--refits", "1", "--constraint", "rows"]
        return main(["connect", str(path), *quick, "--out", str(tmp_path), *flags])

    path = write(tmp_path / "filled.csv", ["abcde", *weather(20)])
    other, before = write(tmp_path / "t.csv", ["abcde", *weather(30)]), path.read_text()
    assert status(path, "--overwrite") == status(other) == 2
    assert status(write(tmp_path / "short.csv", ["abcde", *weather(6)]), "--overwrite") == 2
    assert path.read_text() == before and len(list(tmp_path.iterdir())) == 3
    assert status(other, "--overwrite") == 0 and len(read(path)) == 31


def test_a_link_after_a_delay_is_sent_to_forecast():
    X = np.random.default_rng(0).normal(size=(300, 4))
    X[7:, 1] += X[:-7, 0]
    note = minigcn.connect(X, "abcd", refits=0, constraint="rows").links.note
    assert "same row" in note and "minigcn forecast" in note and "independent" not in note


def test_an_array_has_its_codes_read_as_gaps_and_its_duplicate_linked_to_the_original():
    X = np.column_stack([weather()[:, :3], 5 - 2 * weather()[:, 1]])
    X[::30, 0] = -200
    with pytest.warns(minigcn.DataWarning):
        found = minigcn.connect(X, "abcd", refits=2, constraint="none")
    copy, *rest = found.links.edges
    assert copy == {"to": "d", "from": "b", "weight": -1, "stability": 1}
    assert pairs(rest[:2]) == {frozenset("ab"), frozenset("bc")}
    assert np.abs(found.learner.fill(X)[::30, 0]).max() < 5


def test_stacked_sites_give_the_link_within_them_and_are_filled_from_their_own_mean(tmp_path, run):
    X = weather(120)[:, 1:4] + np.repeat(np.arange(4), 30)[:, None] * [10, -10, 0]
    rows = [[f"S{t // 30}", *x] for t, x in enumerate(X)]
    rows[119][2] = ""
    path = write(tmp_path / "t.csv", [["place", *"xyz"], *rows])

    def weight(*flags):
        edges = run("connect", path, "--refits", 1, "--constraint", "none", *flags)["edges"]
        return next(e["weight"] for e in edges if {e["to"], e["from"]} == {"x", "y"})

    assert weight("--out", tmp_path / "out") > 0.4 and weight("--no-sites") < -0.4
    assert float(read(tmp_path / "out/filled.csv")[-1][2]) == pytest.approx(X[119, 1], abs=1.5)


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "least"), [("utd_mhad", 17), ("nwucla", 18), ("uiprmd", 18)])
def test_the_strongest_links_of_real_skeletons_are_their_bones(recordings, name, least):
    data = minigcn.read_dataset(
        recordings / name / "train.npz", bones=recordings / name / "bones.txt"
    )
    bones = {frozenset(data.layout.joints[i] for i in bone) for bone in data.layout.bones}
    assert len(pairs(minigcn.connect(data, refits=0).links.edges[: len(bones)]) & bones) >= least
