"""The course: tutorials run, pages are current, checks tell right from wrong, the README works."""

import ast
import copy
import functools
import importlib
import inspect
import itertools
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

from minigcn import plots, training
from minigcn.skeletons.layouts import SBU

pytestmark = pytest.mark.tutorials

ROOT = Path(__file__).parents[1]
COURSE = ROOT / "tutorials"
EXERCISES, SOLUTIONS = COURSE / "exercises", COURSE / "solutions"
NAMES = sorted(path.name for path in COURSE.glob("[0-9][0-9]_*.py"))
LARGEST_IMAGE = 150_000  # bytes
BRIEFER = {  # a short training is enough to show that a tutorial's closing lines run
    "range(10)": "range(1)",
    'recipe="paper"': 'recipe="paper", epochs=100',
    "smooth=False": "smooth=False, epochs=20",
    "GraphClassifier(conv, epochs=20)": "GraphClassifier(conv, epochs=2)",
    "LinkPredictor(conv)": "LinkPredictor(conv, epochs=20)",
}

every_tutorial = pytest.mark.parametrize("name", NAMES)
needs_solutions = pytest.mark.skipif(not SOLUTIONS.is_dir(), reason="handed out without solutions")


@pytest.fixture
def build(monkeypatch):
    monkeypatch.syspath_prepend(COURSE)
    return importlib.import_module("build")


@pytest.fixture
def checks(monkeypatch):
    monkeypatch.syspath_prepend(EXERCISES)
    return importlib.import_module("checks")


def exercise(name):
    return EXERCISES / f"exercise_{name}"


def solution(name):
    return SOLUTIONS / f"solution_{name}"


def read(path):
    return path.read_text(encoding="utf-8")


def run(script, folder):
    """What a script prints, run as a reader would run it. It must not fail or warn.

    Its output is cp1252, as redirected output is on Windows, and that has no Greek letters.
    """
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(
        [sys.executable, script],
        cwd=folder,
        env=environment,
        capture_output=True,
        encoding="cp1252",
    )
    assert done.returncode == 0, done.stderr
    assert "Warning:" not in done.stderr, done.stderr
    return done.stdout


def checked_functions(text):
    """The functions that an exercise or solution passes to `check`, by name."""
    functions = {}

    def collect(number, *given):
        functions.update({f.__name__: f for f in given})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("checks.check", collect)
        exec(text, {"__name__": "__main__"})
    return functions


def definitions(text):
    return {node.name: node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)}


def mistakes():
    return [
        pytest.param(name, *mistake, id=f"{name[:2]}-{mistake[0]}")
        for name in NAMES
        if (path := SOLUTIONS / "mistakes" / f"m{name[:2]}.py").exists()
        for mistake in runpy.run_path(str(path))["MISTAKES"]
    ]


@every_tutorial
def test_a_tutorial_runs_as_a_script_and_leaves_nothing_behind(name, tmp_path):
    assert run(COURSE / name, tmp_path)
    assert [path.name for path in tmp_path.iterdir() if path.name != ".hypothesis"] == []


@every_tutorial
def test_its_page_is_current(name, build):
    assert build.fault(COURSE / name) is None, f"run python tutorials/build.py {name[:2]}"


@pytest.mark.parametrize("page", ["README.md", *(f"pages/{name[:-3]}.md" for name in NAMES)])
def test_links_lead_somewhere_and_images_are_small(page):
    prose = re.sub(r"```.*?```|`[^`]+`", "", read(COURSE / page), flags=re.DOTALL)
    links = re.findall(r"\]\((?!\w+:)([^)#\s]+)", prose)
    assert links
    for link in links:
        target = (COURSE / page).parent / link
        assert target.exists() or ("solutions" in link and not SOLUTIONS.is_dir()), link
        if target.suffix in (".png", ".gif"):
            assert target.stat().st_size <= LARGEST_IMAGE, link


def test_the_index_lists_every_tutorial_and_each_leads_to_the_next(build):
    titles = build.reading_order()
    assert NAMES and [f"{name}.py" for name in titles] == NAMES
    for before, after in itertools.pairwise(titles):
        ending = build.cells(COURSE / f"{before}.py")[-1].source
        assert re.search(rf"go\s+on\s+to\s+\[[^]]+\]\({after}\.py\)", ending), before
        assert build.footer(COURSE / f"{before}.py").endswith(f"→]({after}.md)")
        assert build.footer(COURSE / f"{after}.py").startswith(f"[← {titles[before]}]({before}.md)")


@pytest.mark.real_data
@pytest.mark.parametrize(
    "name", [name for name in NAMES if "../data/README.md" in read(COURSE / name)]
)
def test_the_closing_lines_run_on_the_real_set(name, build, recordings, tmp_path):
    prose = "\n".join(c.source for c in build.cells(COURSE / name) if c.cell_type == "markdown")
    (lines,) = re.findall(r"^```python\n(.*?)^```", prose, re.DOTALL | re.M)
    for full, brief in BRIEFER.items():
        lines = lines.replace(full, brief)
    # The lines need only what the tutorial imports and defines, so its experiments are not rerun.
    statements = map(ast.unparse, ast.parse(read(COURSE / name)).body)
    kept = [text for text in statements if re.match(r"(import|from|def|class|rng)\b[ ,]", text)]
    script = [f"import sys; sys.path.insert(0, {str(COURSE)!r})", *kept, lines]
    (tmp_path / "real.py").write_text("\n".join(script), encoding="utf-8")
    assert re.search(r"\d", run(tmp_path / "real.py", recordings))


@every_tutorial
def test_every_exercise_is_checked_and_no_blank_passes(name, checks):
    functions = checked_functions(read(exercise(name)))
    module = importlib.import_module(f"checks.c{name[:2]}")
    tests = {key for key in definitions(read(Path(module.__file__))) if key.startswith("check_")}
    assert functions and {f"check_{key}" for key in functions} == tests
    for f in functions.values():
        assert checks.verdict(name[:2], f)[0] == "to do", f.__name__

        def returns_nothing(*args, **kwargs):
            return None

        returns_nothing.__name__ = f.__name__
        assert checks.verdict(name[:2], returns_nothing)[0] != "ok", f.__name__


@needs_solutions
@every_tutorial
def test_every_solution_passes(name, checks, capsys, recwarn):
    exercises = checked_functions(read(exercise(name)))
    runpy.run_path(str(solution(name)), run_name="__main__")
    assert re.findall(r"^ok +(\w+):", capsys.readouterr().out, re.M) == list(exercises)
    assert [str(warning.message) for warning in recwarn] == []
    blank, solved = definitions(read(exercise(name))), definitions(read(solution(name)))
    for key in exercises:
        assert ast.dump(blank[key].args) == ast.dump(solved[key].args)
    assert (SOLUTIONS / "mistakes" / f"m{name[:2]}.py").exists()


@needs_solutions
def test_a_solution_finds_the_checks_from_its_own_folder(tmp_path):
    assert run(solution(NAMES[0]), tmp_path).startswith("ok     degrees")


@needs_solutions
@pytest.mark.parametrize(("name", "function", "right", "wrong", "hint"), mistakes())
def test_a_typical_mistake_gets_its_hint(name, function, right, wrong, hint, checks):
    text = read(solution(name))
    body = ast.get_source_segment(text, definitions(text)[function])
    assert right in body
    mistaken = checked_functions(text.replace(body, body.replace(right, wrong)))[function]
    status, message = checks.verdict(name[:2], mistaken)
    assert status == "wrong" and hint in message, message


@needs_solutions
@every_tutorial
def test_an_answer_that_ignores_one_of_its_arguments_fails(name, checks):
    for key, f in checked_functions(read(solution(name))).items():
        for at, argument in enumerate(inspect.signature(f).parameters):
            if argument in ("xp", "forward"):  # their exercises say that these never vary
                continue
            first = []

            @functools.wraps(f)
            def stuck(*given, f=f, at=at, first=first):
                first[:] = first or [copy.deepcopy(given[at])]
                return f(*given[:at], copy.deepcopy(first[0]), *given[at + 1 :])

            assert checks.verdict(name[:2], stuck)[0] != "ok", f"{key} may ignore {argument}"


@needs_solutions
@every_tutorial
def test_a_gradient_with_the_wrong_sign_is_told_so(name, checks):
    for key, f in checked_functions(read(solution(name))).items():
        if key.endswith(("_backward", "_gradient", "_gradients", "_slope")):
            flipped = functools.wraps(f)(lambda *given, f=f: -f(*given))
            status, message = checks.verdict(name[:2], flipped)
            assert status == "wrong" and "sign" in message, f"{key}: {message}"


def test_the_loop_that_the_course_quotes_is_the_library_s():
    ours = read(COURSE / "08_when_a_constraint_pays.py").partition("def our_fit")[2]
    quoted = re.findall(r"(?m)^ +(.*  # .*)", ours.partition("\n\n\n")[0])
    real = [line.strip() for line in inspect.getsource(training.fit).splitlines()]
    assert len(quoted) == 5 and [line for line in real if line in quoted] == quoted


def test_an_exercise_finds_its_own_check_under_any_number(checks):
    sources = "".join(read(path) for path in EXERCISES.glob("checks/c*.py"))
    names = re.findall(r"(?m)^def check_(\w+)", sources)
    assert len(names) == len(set(names)) > 60
    blank = checked_functions(read(exercise("08_when_a_constraint_pays.py")))["kept_epoch"]
    assert checks.verdict(17, blank)[0] == "to do"  # as in a student's older copy
    assert checks.verdict(1, print) == ("error", "tutorial 1 has no exercise of this name")


def test_an_answer_may_be_a_lambda(checks, capsys):
    exec("degrees = lambda B: B.sum(axis=1)\ncheck(1, degrees)", {"check": checks.check})
    assert capsys.readouterr().out == "ok     degrees: passed\n"


def test_a_hint_with_symbols_is_printed_in_any_encoding(tmp_path):
    script = tmp_path / "hint.py"
    script.write_text(
        f"import sys\nsys.path.insert(0, {str(EXERCISES)!r})\nimport checks\n"
        "checks.report('f', 'wrong', 'is \\u03b3 missing?')\n"
    )
    assert run(script, tmp_path).endswith("missing?\n")


def test_no_two_files_that_a_student_opens_share_a_name():
    names = [path.name for pattern in ("*.py", "*/*.py") for path in COURSE.glob(pattern)]
    assert len(names) > len(NAMES) and len(names) == len(set(names))


def test_a_crash_in_an_answer_is_reported_with_its_line(checks, capsys):
    def degrees(B):
        return B.no_such_method()

    checks.check(1, degrees)
    printed = " ".join(capsys.readouterr().out.split())
    assert printed.startswith("error degrees: AttributeError")
    assert "return B.no_such_method()" in printed


@pytest.mark.parametrize(
    ("jupyter", "github"),
    [
        (r"so $a_i \, b_j$ holds", r"so $`a_i \, b_j`$ holds"),
        ("$a +\nb$", "$`a + b`$"),
        ("so\n$$\na \\\\ b\n$$\nholds", "so\n\n```math\na \\\\ b\n```\n\nholds"),
        (r"$\operatorname{vec} A$", r"$`\mathrm{vec} A`$"),
        ("`$HOME` and `$PATH`", "`$HOME` and `$PATH`"),
        ("[next](02_convolution.py)", "[next](02_convolution.md)"),
        ("[try](exercises/02_convolution.py)", "[try](../exercises/02_convolution.py)"),
        ("[paper](https://arxiv.org/abs/2112.03328)", "[paper](https://arxiv.org/abs/2112.03328)"),
    ],
)
def test_markdown_is_translated_for_github(jupyter, github, build):
    assert build.for_github(jupyter) == github


def test_a_page_holds_the_run_and_goes_stale_with_its_source(build, tmp_path):
    source, page = tmp_path / "01_tiny.py", tmp_path / "pages" / "01_tiny.md"
    source.write_text(
        "# %% [markdown]\n# # Tiny\n\n# %%\nimport matplotlib.pyplot as plt\n"
        "from course import show\nprint(6 * 7)\nshow(plt.figure(), 'nothing')\n50 + 5\n"
    )
    assert build.main(["--check"], tmp_path) == 1
    assert build.main([], tmp_path) == 0
    assert "42\n```\n\n![nothing](figures/01_tiny_1.png)\n\n```text\n55\n" in read(page)

    page.write_text(read(page).replace("42", "42.0001"), encoding="utf-8")  # another machine
    assert build.fault(source) is None
    (page.parent / "figures" / "01_tiny_1.png").unlink()
    assert "missing" in build.fault(source)
    source.write_text(read(source).replace("6 * 7", "6 * 8"))
    assert "differs" in build.fault(source)


def test_a_heat_map_with_missing_or_colliding_labels_is_found(build):
    def faults(inches, names=None, **ticks):
        ax = Figure(figsize=(inches, inches)).subplots()
        plots.matrix(ax, np.eye(30), "M", names, names)
        ax.set(**ticks)
        return " ".join(build.legibility.faults(ax.figure))

    assert faults(1.2) == faults(6) == faults(6, SBU.joints) == ""  # indices thin themselves out
    assert "rows collide" in faults(2, SBU.joints)
    assert "columns have no labels" in faults(6, xticks=[])


def test_the_launcher_serves_a_tutorial_as_a_notebook_with_a_kernel():
    pytest.importorskip("jupyterlab")
    start = runpy.run_path(str(COURSE / "start.py"))
    assert read(ROOT / start["FIRST_PAGE"]).startswith("# The course")
    files = start["Notebooks"](root_dir=str(COURSE))
    notebook = files.get(NAMES[0], type="notebook")["content"]
    assert notebook["metadata"]["kernelspec"]["name"] == "python3"
    assert {cell["cell_type"] for cell in notebook["cells"]} == {"markdown", "code"}
