"""The assignment: its solution trains as minigcn does, wrong answers fail, and grading works."""

import ast
import csv
import importlib
import json
import re
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.tutorials

COURSE = Path(__file__).parents[1] / "tutorials"
BLANK, SOLUTION = COURSE / "assignment" / "my_gcn.py", COURSE / "solutions" / "solution_my_gcn.py"
TYPICAL = COURSE / "solutions" / "mistakes" / "assignment.py"
MISTAKES = runpy.run_path(str(TYPICAL))["MISTAKES"] if TYPICAL.exists() else []

needs_solution = pytest.mark.skipif(not SOLUTION.exists(), reason="handed out without solutions")


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(COURSE / "exercises")
    monkeypatch.syspath_prepend(BLANK.parent)
    return importlib.import_module


def functions(path):
    tree = ast.parse(path.read_bytes())
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


def mistaken(function, right, wrong):
    """The solution's text, with one change in the code of one function."""
    lines, node = (
        SOLUTION.read_text(encoding="utf-8").splitlines(True),
        functions(SOLUTION)[function],
    )
    body = slice(node.body[0].end_lineno, node.end_lineno)
    assert right in "".join(lines[body])
    lines[body] = ["".join(lines[body]).replace(right, wrong)]
    return "".join(lines)


def test_every_blank_is_checked_and_none_passes(module):
    stages = module("stages")
    defined = stages.load(BLANK)
    found = {k: v for stage in stages.STAGES for k, v in stages.verdicts(defined, stage).items()}
    assert list(found) == list(functions(BLANK))
    assert {status for status, _ in found.values()} == {"to do"}

    lazy = dict.fromkeys(found, lambda *arguments: None)
    assert all(v[0] == "wrong" for s in stages.STAGES for v in stages.verdicts(lazy, s).values())


@needs_solution
def test_the_blank_asks_for_what_the_solution_gives():
    def interface(path):
        return {k: (ast.dump(f.args), ast.get_docstring(f)) for k, f in functions(path).items()}

    assert interface(BLANK) == interface(SOLUTION)
    assert {mistake[0] for mistake in MISTAKES} == set(functions(SOLUTION))


@needs_solution
def test_the_solution_trains_to_the_same_result_as_minigcn(module, tmp_path, capsys):
    assert module("check").main([str(SOLUTION), "--plot", str(tmp_path / "curve.png")]) == 0
    yours, ours = re.search(
        r"gets (\S+)% right and minigcn (\S+)%", capsys.readouterr().out
    ).groups()
    assert yours == ours and float(yours) > 70
    assert (tmp_path / "curve.png").stat().st_size

    arguments, _, expected = module("reference").experiment()
    _, losses = module("stages").load(SOLUTION)["train"](*arguments)
    np.testing.assert_allclose(losses, expected, rtol=1e-7)
    assert losses[-1] < losses[0] / 10


@needs_solution
@pytest.mark.parametrize(("function", "right", "wrong", "hint"), MISTAKES)
def test_a_wrong_answer_fails_with_its_hint(function, right, wrong, hint, module, tmp_path):
    stages, path = module("stages"), tmp_path / "my_gcn.py"
    path.write_text(mistaken(function, right, wrong), encoding="utf-8")
    (check,) = (stage[function] for stage in stages.STAGES.values() if function in stage)
    status, message = stages.attempt(check, stages.load(path)[function])
    assert status == "wrong" and hint in message, message


@pytest.mark.parametrize(
    "line", ["import minigcn", "from minigcn.nn import Adam", "import numpy, torch", "def f(:"]
)
def test_a_file_that_imports_the_answers_or_cannot_run_is_refused(line, module, tmp_path, capsys):
    (tmp_path / "mine.py").write_text(line)
    with pytest.raises(SystemExit, match="2"):
        module("check").main([str(tmp_path / "mine.py")])
    assert re.search("may import only numpy|SyntaxError", capsys.readouterr().err)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_file_in_another_encoding_is_told_so(encoding, module, tmp_path):
    (tmp_path / "mine.py").write_text("x = 1\ny = 2\nz = 3  # Â\n", encoding=encoding)
    with pytest.raises(ValueError, match="save it as UTF-8"):
        module("stages").load(tmp_path / "mine.py")


@needs_solution
def test_a_folder_is_graded_and_names_stay_text(module, tmp_path, capsys):
    folder, table = tmp_path / "in", tmp_path / "grades.csv"
    (folder / "empty").mkdir(parents=True)
    (folder / "nested" / "work").mkdir(parents=True)
    for name, text in {
        "=1+1.py": "raise SystemExit('\\x1b[2J\\nboom')",
        "nested/work/my_gcn.py": mistaken("train", "start=1", "start=2"),
        "quits.py": mistaken("sym_forward", "return", "raise SystemExit #"),
    }.items():
        (folder / name).write_text(text, encoding="utf-8")

    assert module("grade").main([str(folder), "--csv", str(table)]) == 0
    with table.open(encoding="utf-8-sig", newline="") as file:
        rows = {row["submission"]: row for row in csv.DictReader(file)}
    points = {name: row["points"] for name, row in rows.items()}
    assert points == {"'=1+1.py": "0", "empty": "0", "nested": "9", "quits.py": "7"}
    assert rows["nested"]["training"] == "0" and "t at 1" in rows["nested"]["first fault"]
    printed = capsys.readouterr().out
    assert "boom" in printed and "\x1b" not in printed and len(printed.splitlines()) == 4

    with pytest.raises(SystemExit, match="2"):  # grades are never overwritten
        module("grade").main([str(folder), "--csv", str(table)])


def lost(module, text, seconds=60):
    """The stages that a file fails, with their faults."""
    faults = module("marking").faults_in(text.encode(), seconds)
    return {k: fault for k, fault in zip(module("stages").STAGES, faults, strict=True) if fault}


@needs_solution
def test_harmless_imports_and_leftovers_cost_nothing(module, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from __future__ import annotations\n"
        "import copy, dataclasses, sys\nfrom typing import Any\n"
        "@dataclasses.dataclass\nclass State:\n    m: Undefined\n"
        "print(conv_forward(1))\n"
        f"{SOLUTION.read_text(encoding='utf-8')}\n"
        "if __name__ == '__main__':\n    import matplotlib.pyplot as plt\n    import minigcn\n"
        "sys.exit()\n",
        encoding="utf-8-sig",
    )
    defined = module("stages").load(tmp_path / "mine.py")
    assert [line.split(": ")[1] for line in defined["__skipped__"]] == [
        "NameError",
        "it ends the program, with exit()",
    ]
    assert module("check").check(defined, only=9)


@needs_solution
def test_a_library_imported_in_one_function_loses_that_function(module, tmp_path):
    path, stages = tmp_path / "mine.py", module("stages")
    path.write_text(mistaken("sym_forward", "return", "import scipy; return"), encoding="utf-8")
    found = stages.verdicts(stages.load(path), "sym")
    assert "may import only" in found["sym_forward"][1] and found["sym_backward"][0] == "ok"


@needs_solution
def test_a_stage_that_hangs_or_dies_loses_only_itself_and_waiting_is_free(module):
    text = SOLUTION.read_text(encoding="utf-8") + (
        "import os, time\n"
        "def once(right, act):\n"  # only on the first call, so that later stages could pass
        "    def f(*arguments):\n"
        "        if not os.path.exists(right.__name__) and arguments[0].shape in SHAPES:\n"
        "            open(right.__name__, 'w').close(), act()\n"
        "        return right(*arguments)\n"
        "    return f\n"
        "def spin():\n    while True: pass\n"
        "SHAPES = [(3, 3, 3)]\n"
        "sym_forward = once(sym_forward, spin)\n"
        "orth_forward = once(orth_forward, lambda: os._exit(3))\n"
        "orth_stc_forward = once(orth_stc_forward, lambda: time.sleep(2.2))\n"
    )
    assert lost(module, text, 2) == {
        "sym": "still running after 2 seconds",
        "orth": "the program stopped in this stage",
    }


@needs_solution
@pytest.mark.parametrize(
    "unfinished",
    [
        "def sym_backward(G, A_hat, gamma):",
        "def sym_backward(G, A_hat, gamma):\n    return (G +",
        'def sym_backward(G, A_hat, gamma):\n    """dÂ.',
        "def sym_backward(G, A_hat, gamma):\n    G = G\nreturn G",
        "def sym_backward(G, A_hat, gamma):\n    np.exp = G",
        "def sym_backward(G, A_hat, gamma): pass\nnp.exp = 1",
        "def sym_backward(G, A_hat, gamma): pass\nwhile True: pass",
    ],
)
def test_a_half_written_stage_costs_no_other(unfinished, module, tmp_path, monkeypatch):
    monkeypatch.setattr(module("loading"), "LONGEST", 0.2)
    stages, path = module("stages"), tmp_path / "my_gcn.py"
    text = SOLUTION.read_text(encoding="utf-8").replace("def orth_f", "@(lambda f: f)\ndef orth_f")
    whole = ast.get_source_segment(text, functions(SOLUTION)["sym_backward"])
    path.write_text(text.replace(whole, unfinished), encoding="utf-8")
    defined = stages.load(path)
    found = [stages.verdicts(defined, stage) for stage in ("loss", "sym", "stc", "orth")]
    assert [k for one in found for k in one if one[k][0] != "ok"] == ["sym_backward"]


def test_a_loop_outside_the_functions_is_skipped_and_placed(module, monkeypatch):
    monkeypatch.setattr(module("loading"), "LONGEST", 0.05)
    module("loading").run("def f():\n    while True: pass\nf()\nx = 1", "mine", defined := {})
    assert defined["x"] and defined["__skipped__"] == [
        "line 3: still running after 0.05 seconds, at line 2"
    ]


def test_code_that_only_waits_is_stopped_by_the_clock(tmp_path):
    script = (
        "import marking, time; marking.PATIENCE = 0.1\n"
        f"with marking.limited(1, open({str(tmp_path / 'alarm')!r}, 'wb')): time.sleep(60)"
    )
    script = f"import sys; sys.path.insert(0, {str(BLANK.parent)!r}); {script}"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 1
    assert (tmp_path / "alarm").read_text().startswith("Timeout")


def test_every_file_gets_a_line_and_the_code_is_found_in_each(
    module, tmp_path, monkeypatch, capsys
):
    cells = [
        {"cell_type": "markdown", "source": ["# Mine"]},
        {"cell_type": "code", "source": ["%matplotlib inline\n", "!pip install numpy\n", "x = 1"]},
    ]
    (tmp_path / "folder" / ".ipynb_checkpoints").mkdir(parents=True)
    (tmp_path / "two").mkdir()
    for name, text in {
        "SHOUT.PY": "x = 1",
        "book.ipynb": json.dumps({"cells": cells}),
        "folder/My_GCN (1).py": "x = 1",
        "folder/plots.py": "x = 2",
        "folder/.ipynb_checkpoints/my_gcn.py": "x = 2",
        "two/a.py": "x = 1",
        "two/b.py": "x = 1",
        "essay.pdf": "%PDF",
        "torn.zip": "PK",
        "torn.ipynb": "[]",
        ".DS_Store": "",
    }.items():
        (tmp_path / name).write_text(text)
    with zipfile.ZipFile(tmp_path / "packed.ZIP", "w") as archive:
        for name, text in {
            "w/my_gcn.py": "x = 1",
            "__MACOSX/w/my_gcn.py": "",
            "w/b.py": "",
        }.items():
            archive.writestr(name, text)

    def faults_in(code, seconds):
        exec(code, defined := {})
        return [""] * 10 if defined["x"] == 1 else ["the wrong file"] * 10

    monkeypatch.setattr(module("marking"), "faults_in", faults_in)
    assert module("grade").main([str(tmp_path), "--json"]) == 0
    printed = capsys.readouterr()
    assert {row["submission"]: row["faults"]["sym"] for row in json.loads(printed.out)} == {
        "SHOUT.PY": "",
        "book.ipynb": "",
        "folder": "",
        "packed.ZIP": "",
        "two": "expected one my_gcn.py, and found a.py, b.py",
        "essay.pdf": "not graded: essay.pdf does not end in .py or .ipynb or .zip",
        "torn.zip": "cannot be read: File is not a zip file",
        "torn.ipynb": "cannot be read: this is not a Jupyter notebook",
    }
    assert ".DS_Store" in printed.err


def test_a_notebook_s_broken_cell_loses_only_itself(module, tmp_path):
    sources = ["pip install numpy", "def f():\n    return 1\nf?", "def g(:", "def h():\n    pass"]
    book = json.dumps({"cells": [{"cell_type": "code", "source": source} for source in sources]})
    (tmp_path / "mine.py").write_bytes(module("submissions").notebook_code(book))
    defined = module("stages").load(tmp_path / "mine.py")
    assert [name for name in "fgh" if name in defined] == ["f", "h"]
    assert "a cell with `def g(:`" in module("stages").verdicts(defined, "sym")["sym_forward"][1]


def test_a_submission_that_never_ends_is_stopped(module, tmp_path):
    (tmp_path / "loop.py").write_text("while True:\n    pass\n")
    assert set(module("grade").faults_of([tmp_path / "loop.py"], 0.2)) == {
        "still running after 0.2 seconds"
    }
