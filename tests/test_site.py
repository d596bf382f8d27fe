"""The parts of the site's builder. CI also builds the whole site, which checks every link."""

import hashlib
import importlib
import io
import json
import re
import runpy
import subprocess
import sys
import urllib.parse
import zipfile
from pathlib import Path

import numpy as np
import pytest

import minigcn

ROOT = Path(__file__).parents[1]
TUTORIALS = sorted((ROOT / "tutorials").glob("[0-9][0-9]_*.py"))
EXERCISES = sorted(ROOT.glob("tutorials/exercises/exercise_*.py"))


@pytest.fixture
def website(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs")
    return lambda name: importlib.import_module(f"website.{name}")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


@pytest.mark.parametrize(
    ("html", "fault"),
    [
        ('<a href="b/c.html#here"></a><a href="https://example.org"></a><a href="#"></a>', None),
        ('<a href="gone.html"></a>', "leads nowhere"),
        ('<img src="b/gone.png">', "leads nowhere"),
        ('<a href="b/c.html#there"></a>', "names no part"),
        ('<script src="https://example.org/x.js"></script>', "another host"),
        ('<link rel="stylesheet" href="//example.org/x.css">', "another host"),
    ],
)
def test_a_broken_link_or_a_remote_script_is_found(html, fault, website, tmp_path):
    write(tmp_path, {"a.html": html, "b/c.html": '<p id="here"><a href="../a.html"></a>'})
    assert [fault in line for line in website("links").faults(tmp_path)] == [True] * bool(fault)


def test_pages_and_source_files_are_published_but_solutions_are_not(website, tmp_path, monkeypatch):
    monkeypatch.setattr(website("api"), "pages", lambda link: {})  # this repository has no package
    links = "[`f`](../code/f.py) [all](../code) [x](../tutorials/solutions/s.py) [gone](gone.md)"
    files = {
        "README.md": "# Home\n",
        "docs/new.md": f"# New\n{links} `[not](a link)` $`a_i`$\n",
        "code/f.py": "x = 1\n",
        "tutorials/solutions/s.py": "secret = 1\n",
    }
    out = tmp_path / "out"
    faults = website("sources").write(write(tmp_path / "repository", files), out)
    assert faults == ["docs/new.md: the link to gone.md leads nowhere"]
    assert "\n/docs/new\n" in (out / "index.md").read_text(encoding="utf-8")
    assert (
        "[`f`](/source/code/f.py.md) [all](/source/code.md) x gone `[not](a link)` {math}`a_i`"
    ) in (out / "docs" / "new.md").read_text(encoding="utf-8")
    assert (out / "source" / "code" / "f.py.md").exists() and not list(out.rglob("s.py*"))


def test_chapters_come_in_the_order_of_the_course_s_tables(website):
    index = (
        "See [9](pages/09.md).\n| [7](pages/07.md) |\n| [17](pages/17.md) |\n| [9](pages/09.md) |"
    )
    names = [f"tutorials/pages/{number}.md" for number in ("05", "07", "09", "17")]
    ordered = website("sources").in_order_of(index, "tutorials", names)
    assert [Path(name).stem for name in ordered] == ["07", "17", "09", "05"]


@pytest.mark.parametrize("source", EXERCISES, ids=lambda path: path.stem)
def test_an_exercise_s_page_has_an_editor_for_each_blank_and_loses_no_line(source, website):
    practice, text = website("practice"), source.read_text(encoding="utf-8")
    parts = practice.exercise_parts(text, source.name[9:11])
    assert "".join(part.text for part in parts) == text
    blanks = [p for p in parts if p.kind == "code" and "NotImplementedError" in p.text]
    assert blanks and all(part.task for part in blanks)
    assert practice.markdown(parts, {}).count("<textarea") == len(blanks)
    assert "<textarea" not in practice.markdown(parts)


def test_every_downloaded_exercise_holds_its_checks(website, tmp_path):
    """One process runs them all, and forgets the checks of each before the next."""
    for source in EXERCISES:
        text = website("downloads").with_checks(ROOT, source.name[9:11], source.read_text("utf-8"))
        write(tmp_path, {source.name: text})
    script = (
        "import pathlib, runpy, sys\n"
        "for path in sorted(pathlib.Path().glob('*.py')):\n"
        "    runpy.run_path(path.name)\n"
        "    sys.path.pop(0)\n"
        "    for name in [n for n in sys.modules if n.split('.')[0] == 'checks']:\n"
        "        del sys.modules[name]\n"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    verdicts = re.findall(r"(?m)^(\S.{5}) \w+:", done.stdout.decode())
    assert done.returncode == 0, done.stderr.decode()
    assert set(verdicts) == {"to do "} and len(verdicts) > 2 * len(EXERCISES)


def test_the_downloaded_code_has_the_assignment_s_checks_and_no_solution(website):
    names = zipfile.ZipFile(io.BytesIO(website("downloads").code(ROOT))).namelist()
    assert {"minigcn/setup.py", "minigcn/tutorials/assignment/check.py"} <= set(names)
    assert [name for name in names if "solution" in name] == []
    wanted = ("minigcn/**/*.py", "benchmarks/**/*.py", "examples/*.py", "tests/**/*.py")
    wanted += ("tests/**/*.txt", "tests/**/*.json")
    code = (path for pattern in wanted for path in ROOT.glob(pattern))
    assert {f"minigcn/{path.relative_to(ROOT).as_posix()}" for path in code} <= set(names)


def test_an_exercise_that_needs_a_library_which_the_page_lacks_says_so(website):
    practice, text = website("practice"), EXERCISES[4].read_text(encoding="utf-8")
    text = text.replace("    raise NotImplementedError", "    import scipy", 1)
    parts = practice.exercise_parts(text, 5)
    needs = website("live").needs(ROOT, [("05", parts)])["05"]
    assert {name: lacks for name, lacks in needs.items() if lacks} == {"rows_backward": {"SciPy"}}
    page = practice.markdown(parts, needs)
    assert page.count("This exercise needs SciPy") == 1 and 'data-name="rows_backward"' not in page


def test_a_download_with_another_hash_is_refused(website, tmp_path, monkeypatch):
    live, command = website("live"), (sys.executable, "-c", "open('a.whl', 'w').write('real')")
    monkeypatch.setenv("MINIGCN_CACHE", str(tmp_path))
    monkeypatch.setitem(live.PINNED, "a.whl", ("0" * 64, command))
    with pytest.raises(live.Unavailable, match="not the pinned"):
        live.fetch("a.whl")
    assert list(tmp_path.iterdir()) == []
    write(tmp_path, {"a.whl": "damaged"})
    monkeypatch.setitem(live.PINNED, "a.whl", (hashlib.sha256(b"real").hexdigest(), command))
    assert live.fetch("a.whl").read_text() == "real"


@pytest.mark.parametrize("source", TUTORIALS, ids=lambda path: path.stem)
def test_a_notebook_holds_its_tutorial_and_needs_no_file_beside_it(source, website):
    notebook = json.loads(website("notebooks").convert(source))
    title, _, helper, *cells = ("".join(cell["source"]) for cell in notebook["cells"])
    assert title.startswith(f"# {int(source.name[:2])}. ") and "def show(" in helper
    text = "\n".join(cells)
    assert text.count("assert ") == source.read_text(encoding="utf-8").count(
        "assert "
    ) - title.count("assert ")
    assert "from course" not in text and not re.search(r"\]\((?!http)\S+\.(py|md)", text)
    if "../data/README.md" in source.read_text(encoding="utf-8"):
        assert "](#Where-to-get-the-data)" in text
        assert cells[-1].startswith("# Where to get the data\n") and "https://" in cells[-1]


def test_every_movable_figure_is_used_and_moves(website):
    text = "".join(path.read_text(encoding="utf-8") for path in TUTORIALS)
    figures = website("movable").FIGURES
    assert sorted(re.findall(r"<!-- movable: (\w+) -->", text)) == sorted(figures)
    for make in figures.values():
        html = make()
        drawings = re.findall(r'display="\w+">(.*?)</g>', html)
        assert f'max="{len(drawings) - 1}"' in html and len(set(drawings)) > 15
        assert html.count('display="inline"') == 1 and "nan" not in html


def test_the_reference_has_every_public_class_and_function(website):
    pages = website("api").pages()
    for module in (minigcn, minigcn.nn, minigcn.graphs, minigcn.testing):
        page = pages[f"api/{module.__name__}.rst"]
        assert set(re.findall(r"auto(?:class|function):: (\w+)", page)) == {
            member for member in module.__all__ if callable(getattr(module, member))
        }
    for name in ("Recipe", "Dataset", "Clip", "Layout", "Trainer"):
        assert re.search(rf"autoclass:: (\S+\.)?{name}\n", "".join(pages.values()))


def test_a_public_name_in_the_manual_leads_to_the_reference(website, tmp_path):
    text = "# `Graph`\n`GCNClassifier.fit`, `nn.Dense(W, b)`, `save_model`, `split`, [`Graph`](#g)"
    website("sources").Site(tmp_path, tmp_path).page("docs/new.md", text=text)
    assert re.findall('href="../api/(.*?)"', (tmp_path / "docs" / "new.md").read_text()) == [
        "minigcn.html#minigcn.GCNClassifier",
        "minigcn.nn.html#minigcn.nn.Dense",
        "minigcn.html#minigcn.save_model",
    ]


def test_a_colon_in_a_property_s_docstring_does_not_end_a_type(website):
    napoleon = pytest.importorskip("sphinx.ext.napoleon")
    lines = ["The learned matrices: one for each k.", ""]
    website("conf").as_plain_text(None, "property", "A", None, {}, lines)
    shown = str(napoleon.NumpyDocstring(lines, what="property", name="A"))
    assert shown.strip() == "The learned matrices: one for each k."


def test_the_playground_s_presets_show_what_they_say(website):
    page = (ROOT / "docs" / "website" / "playground.md").read_text(encoding="utf-8")
    code, ends = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {}
    for query, name in re.findall(r'<button type="button" value="(.*?)">(.*?)<', page):
        one = dict(urllib.parse.parse_qsl(query))
        settings = (
            "kind, constraint, samples, gamma = {kind!r}, {constraint!r}, {samples}, {gamma}\n"
        ).format(**one) + f"seed, gradually = 0, {'gradually' in one}\n"
        *_, ends[name] = website("playground").film(settings + code)
    true, false, hasty = ends.values()
    assert true["true"] and true["bound"] < true["free"] / 2 < true["ridge"] / 2
    assert not false["true"] and false["bound"] > 3 * false["free"]
    assert hasty["true"] and hasty["bound"] > 2 * true["bound"]
    teacher, _, constrained = np.argmax(true["graphs"], axis=1)
    assert np.mean(teacher == constrained) > 0.9  # so its matrices are drawn in the right order


def test_a_folder_that_is_not_the_site_is_left_alone(tmp_path, capsys):
    build = runpy.run_path(str(ROOT / "docs" / "build.py"))["main"]
    with pytest.raises(SystemExit, match="2"):
        build(["--out", str(write(tmp_path, {"thesis.txt": "mine"}))])
    assert "something other" in capsys.readouterr().err and (tmp_path / "thesis.txt").exists()
