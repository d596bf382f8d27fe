"""The site in a real browser. These tests need Playwright and Chromium, and skip without them.

They build the site with --live, unless MINIGCN_SITE names a folder that already holds that build.
"""

import ast
import functools
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

ROOT = Path(__file__).parents[1]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
EXERCISES = sorted(path.name for path in ROOT.glob("tutorials/exercises/exercise_*.py"))
SOLUTIONS = ROOT / "tutorials" / "solutions"
FIFTH = "source/tutorials/exercises/exercise_05_stochasticity.py.html"
ASSIGNMENT = "source/tutorials/assignment/my_gcn.py.html"
PLAYGROUND = "docs/playground.html"
RIGHT = "def rows_backward(G, A):\n    return A * (G - (G * A).sum(axis=1, keepdims=True))"
CHANGED = "The code has changed. Check it again."
PATIENCE = 120_000  # milliseconds for Python to start on a busy machine
expect.set_options(timeout=PATIENCE)

pytestmark = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")]
needs_solutions = pytest.mark.skipif(not SOLUTIONS.is_dir(), reason="handed out without solutions")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if built := os.environ.get("MINIGCN_SITE"):
        return Path(built).resolve()
    pytest.importorskip("furo")
    out = tmp_path_factory.mktemp("built") / "site"
    command = [sys.executable, ROOT / "docs" / "build.py", "--out", out, "--live"]
    done = subprocess.run(command, capture_output=True, text=True)
    if re.search("cannot fetch|needs npm", done.stderr):
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stderr
    return out


@pytest.fixture(scope="module")
def address(site):
    """The site is served from a subfolder, as it would be on a university's server."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    handler = functools.partial(Quiet, directory=site.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{site.name}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def page(browser, address):
    """A page at 1280 px. The test fails if a script does, or if it asks another host."""
    context = browser.new_context(base_url=address, viewport={"width": 1280, "height": 800})
    context.set_default_timeout(PATIENCE)
    page, errors = context.new_page(), []
    page.requested = []
    context.on("request", lambda request: page.requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert errors == []
    assert [url for url in page.requested if not url.startswith((address, "file:", "blob:"))] == []


def box_of(page, name):
    return page.locator(f'.live[data-name="{name}"]')


def write(box, code):
    box.locator(".CodeMirror").evaluate("(e, code) => e.CodeMirror.setValue(code)", code)


def written(box):
    return box.locator(".CodeMirror").evaluate("e => e.CodeMirror.getValue()")


def status(box):
    return box.get_by_role("status")


def check(box, code=None):
    """Press Check, and return how it ended and what the output says."""
    if code is not None:
        write(box, code)
    box.locator(".check").click()
    expect(box).to_have_attribute("data-state", re.compile("passed|failed"))
    return box.get_attribute("data-state"), box.locator(".output").text_content()


def download(page, what, folder):
    with page.expect_download() as started:
        page.get_by_text(what).first.click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def run(path, *arguments):
    environment = os.environ | {"PYTHONIOENCODING": "utf-8"}
    done = subprocess.run(
        [sys.executable, path.name, *arguments],
        cwd=path.parent,
        env=environment,
        capture_output=True,
    )
    return (done.stdout + done.stderr).decode()


def test_an_exercise_is_checked_kept_and_downloaded(page, tmp_path):
    page.goto(FIFTH)
    box = box_of(page, "rows_backward")
    assert not [url for url in page.requested if "pyodide" in url]  # it starts only when asked

    box.locator(".check").click()
    expect(box.locator("progress")).to_be_visible()
    expect(box.locator(".output")).to_contain_text("to do")
    expect(box).to_have_attribute("data-state", "failed")

    state, output = check(box, RIGHT.replace(", keepdims=True", ""))
    assert state == "failed" and "keep it upright with `keepdims=True`" in output
    assert "line 1 of rows_backward: SyntaxError" in check(box, "def rows_backward(G, A)")[1]
    assert "`return G @ B`" in check(box, "def rows_backward(G, A):\n    return G @ B")[1]
    assert "but not SciPy" in check(box, f"import scipy\n{RIGHT}")[1]
    assert "ends the program" in check(box, "import sys\nsys.exit()")[1]
    for slip in ("np.exp = 1", "def rows_backward(G, A):\n    np.exp = np.exp(A)"):
        state, output = check(box, slip)
        assert state == "failed" and "assigns to `numpy.exp`" in output
    state, output = check(box, f"print('<b>bold</b>')\n{RIGHT}")
    assert (state, output) == ("passed", "<b>bold</b>\nok     rows_backward: passed\n")
    short = RIGHT.replace("def rows_backward(G, A):\n    return", "rows_backward = lambda G, A:")
    assert check(box, short)[0] == "passed"

    page.reload()
    assert written(box) == short
    expect(status(box)).to_have_text("Passed.")
    printed = run(download(page, "Download my work", tmp_path))
    assert "ok     rows_backward" in printed and "to do  general_backward" in printed

    other = page.context.new_page()
    other.goto(FIFTH)
    write(box_of(other, "rows_backward"), "rows_backward = None")
    other.close()
    expect(status(box)).to_have_text(CHANGED)
    assert written(box) == "rows_backward = None" and box.locator(".output").is_hidden()

    page.on("dialog", lambda dialog: dialog.accept())
    box.locator(".reset").click()
    page.reload()
    assert "NotImplementedError" in written(box)


def test_work_that_was_saved_under_a_tutorial_s_old_number_appears(page):
    def path(name):
        return f"source/tutorials/exercises/exercise_{name}.py.html"

    moves = [
        ("17_when_a_constraint_pays", "08_when_a_constraint_pays", "kept_epoch"),
        ("09_the_experiment", "10_the_experiment", "luck"),
        ("16_time_and_depth", "17_time_and_depth", "stride_backward"),
        ("05_stochasticity", "05_stochasticity", "rows_backward"),
    ]
    page.goto("index.html")
    folder = page.evaluate("location.pathname").removesuffix("index.html")
    saved = {f"minigcn {folder}{path(old)} {name}": f"# my {name}" for old, _, name in moves}
    saved[f"minigcn /another/{path(moves[1][0])} absorb"] = "# another course's"
    page.evaluate("saved => Object.assign(localStorage, saved)", saved)
    for _, new, name in [*moves, moves[1]]:  # and it is still there on a second visit
        page.goto(path(new))
        assert written(box_of(page, name)) == f"# my {name}"
    assert "NotImplementedError" in written(box_of(page, "absorb"))


def test_the_editor_numbers_colours_and_indents_and_lets_the_keyboard_leave(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(FIFTH)
    box = box_of(page, "rows_backward")
    lines = box.locator(".CodeMirror-code .CodeMirror-line")
    assert len({line.bounding_box()["height"] for line in lines.all()}) == 1  # none is wrapped
    write(box, "")
    lines.first.click()
    page.keyboard.type("if x:\na\nb")
    page.keyboard.press("Shift+Tab")
    assert written(box) == "if x:\n    a\nb"
    expect(box.locator(".CodeMirror-code .CodeMirror-linenumber")).to_have_text(["1", "2", "3"])
    expect(box.locator(".cm-keyword")).to_have_text("if")
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    expect(box.locator(".check")).to_be_focused()


def test_a_python_that_cannot_load_says_so(page, site):
    page.context.route("**/python_stdlib.zip", lambda route: route.fulfill(status=404))
    page.goto(FIFTH)
    state, output = check(box_of(page, "rows_backward"))
    assert state == "failed" and "python_stdlib.zip gave 404" in output

    page.goto((site / FIFTH).as_uri())
    page.locator(".check").first.click()
    expect(page.get_by_role("status").first).to_contain_text("needs a web server")


@needs_solutions
def test_every_exercise_with_a_check_button_can_be_passed(page):
    """One Python checks them all, through the worker, since starting it is what takes the time."""
    page.goto(FIFTH)
    tasks = []
    for name in EXERCISES:
        html = page.request.get(f"source/tutorials/exercises/{name}.html").text()
        solution = (SOLUTIONS / name.replace("exercise", "solution")).read_text(encoding="utf-8")
        parts = [["solution", re.sub(r"(?ms)^check\(.*", "", solution)]]
        offered = ", ".join(re.findall(r'data-name="([^"]+)"', html))
        blanks = (ROOT / "tutorials" / "exercises" / name).read_text(encoding="utf-8")
        assert offered or "This exercise needs" in html, name
        assert "This exercise needs" in html or all(
            node.name in offered
            for node in ast.parse(blanks).body
            if isinstance(node, ast.FunctionDef) and "NotImplementedError" in ast.unparse(node)
        )
        if offered:
            task = {"tutorial": int(name[9:11]), "names": offered.split(", ")}
            tasks.append({"task": task, "box": "solution", "parts": parts})
    failures = page.evaluate(
        """async (requests) => {
            const python = new Python(), failures = [];
            for (const request of requests) {
                let output = "";
                const hear = (news) => (output += news.text ?? "");
                if (!(await python.ask("browser", request, hear))) failures.push(output);
            }
            return failures;
        }""",
        tasks,
    )
    assert len(tasks) >= 16 and failures == []


def solved_stages():
    """The worked answer of each stage, by its number."""
    solution = (SOLUTIONS / "solution_my_gcn.py").read_text(encoding="utf-8")
    return dict(enumerate(re.split(r"(?m)^# Stage \d.*", solution)[1:], start=1))


@needs_solutions
def test_the_assignment_is_done_in_the_page_and_graded_alike(page, tmp_path):
    page.goto(ASSIGNMENT)
    right = solved_stages()
    stage = {number: box_of(page, f"stage {number}") for number in right}
    with zipfile.ZipFile(download(page, "Download the assignment", tmp_path)) as archive:
        archive.extractall(tmp_path)
    folder = tmp_path / "assignment"
    assert "python grade.py submissions" in (folder / "README.md").read_text(encoding="utf-8")
    assert "to do  conv_forward" in run(folder / "check.py")

    stage[1].locator(".check").click()  # the blank is checked, and the answer arrives meanwhile
    write(stage[1], right[1])
    expect(status(stage[1])).to_have_text(CHANGED)
    assert "it calls `log_softmax`, which is not written yet" in check(stage[5], right[5])[1]

    helped = right[2].replace("np.maximum(Y, 0)", "helper(Y)")
    helped += "def helper(Y):\n    return np.maximum(Y, 0)\n"
    noisy = f"{right[3]}print('γ')\nprint(undefined)\n"
    write(stage[3], noisy)
    assert [check(stage[1])[0], check(stage[2], helped)[0]] == ["passed"] * 2
    state, output = check(stage[3])
    assert state == "passed" and output.startswith("γ\nnote   Skipped line")
    write(stage[4], right[4].replace("A_hat.mT) / 2", ""))
    assert [status(stage[n]).text_content() for n in (1, 2, 3, 5)] == [*["Passed."] * 3, CHANGED]
    write(stage[6], f"{right[6]}def helper(Y):\n    return Y\n")
    expect(status(stage[2])).to_have_text(CHANGED)
    found = {number: check(box) for number, box in stage.items()}
    assert re.search(r"`helper` on line \d+ of stage 6 replaces .* of stage 2", found[2][1])
    assert "γ\n" not in found[4][1] and "of stage 4: SyntaxError" in found[4][1]
    passed = [number for number, (state, _) in found.items() if state == "passed"]
    download(page, "Download my work", folder / "submissions")
    (grade,) = json.loads(run(folder / "grade.py", "submissions", "--json").splitlines()[0])
    graded = [number for number, fault in enumerate(grade["faults"].values(), 1) if not fault]
    assert passed == graded == [1, 3, 5, 6]

    for number, code in right.items():
        write(stage[number], code)
    state, output = check(stage[5], right[5].replace("axis=1", "axis=0"))
    assert state == "failed" and "a column runs down axis 1" in output
    assert check(stage[5], right[5])[0] == "passed"
    write(stage[3], right[3].replace("np.log(", "np.log2("))
    expect(status(stage[5])).to_have_text(CHANGED)

    write(stage[3], f"while True: pass\n{right[3]}")
    stage[5].locator(".check").click()
    expect(stage[5].locator(".output")).to_contain_text("line 1 of stage 3: still running")
    expect(status(stage[5])).to_have_text("Passed.")
    write(stage[3], "def log_softmax(z, axis):\n    while True: print('again')")
    stage[5].locator(".check").click()
    expect(stage[5].locator(".output")).to_contain_text("is left out")
    expect(status(stage[5])).to_have_text("Still running, at line 2 of stage 3…")
    stage[5].locator(".stop").click()
    expect(status(stage[5])).to_have_text("Stopped at line 2 of stage 3.")

    write(stage[3], right[3])
    state, output = check(box_of(page, "all stages"))
    assert state == "passed" and re.search(r"yours gets (\S+) right and minigcn \1\.", output)
    download(page, "Download my work", folder)
    assert "Your code trained" in run(folder / "check.py")


def test_a_pasted_layer_gets_its_report(page, tmp_path):
    page.goto("docs/layer.html")
    box = box_of(page, "your layer")
    example = written(box)
    state, output = check(box)
    assert state == "failed" and "the gradient is wrong for A" in output and "transpose" in output
    page.set_viewport_size({"width": 390, "height": 800})  # the table scrolls, the diagnosis wraps
    rows = box.locator(".output span").all_text_contents()
    assert len(rows) == 4 and "transpose" not in "".join(rows)
    other = "minigcn.check_gradients(np.sin, x, gradient=np.cos)"
    state, output = check(box, f"from __future__ import annotations\n{example}\n{other}")
    assert state == "failed" and "the gradient is wrong for A" in output
    printed = run(download(page, "Download my work", tmp_path))
    assert printed.startswith("OK") and "the gradient is wrong for A" in printed
    mended = example.replace("X @ W @ dZ.T", "dZ @ (X @ W).T")
    state, output = check(box, mended)
    assert state == "passed" and output.startswith("OK")

    assert check(box, f"{mended}\nloss = gradient = 0.5")[0] == "passed"  # the reader's own names
    asked = "minigcn.gradcheck.check_gradients(np.cos, x, gradient=np.sin)"
    assert "the sign is flipped" in check(box, f"{mended}\n{asked}")[1]
    assert "say what to check" in check(box, mended.split("rng =")[0])[1]
    for call in ("print(check_gradients(layer, x))", "minigcn.check_gradients(layer, x)"):
        assert check(box, f"{example}\n{call}")[1].count("FAILED") == 1
    state, output = check(box, "minigcn.testing.check_constraint('sym', shapes=[(2, 3)])")
    assert state == "passed" and "every check" in output


def test_the_playground_plays_pauses_and_steps_by_keyboard(page):
    def press(name):
        page.get_by_role("button", name=name, exact=True).press("Enter")

    def pictures():
        return page.locator("canvas").evaluate_all("all => all.map(one => one.toDataURL())")

    def errors(preset):
        press(preset)
        expect(said).to_contain_text("After step 200,")
        return [float(number) for number in page.locator(".errors b").all_text_contents()]

    page.goto("index.html")
    link = page.get_by_role("link", name="watch a network learn its graph")
    expect(link).to_be_in_viewport()
    link.click()
    said = page.locator("#playground [role=status]")
    press("Step")
    expect(said).to_contain_text("After step 1,")
    first = pictures()
    press("Step")
    expect(said).to_contain_text("After step 2,")
    assert [a == b for a, b in zip(first, pictures(), strict=True)] == [True, False, False]

    press("Play")
    page.wait_for_function("document.querySelector('polyline.free').points.length > 5")
    press("Pause")
    expect(said).to_contain_text("After step")
    paused = pictures()
    page.wait_for_timeout(300)
    assert pictures() == paused

    press("New seed")
    expect(said).to_contain_text(re.compile("Seed 1: .* After step 1,"))
    assert pictures()[0] != first[0]
    page.locator("select[name=constraint]").select_option("stc")
    expect(said).to_contain_text("stc is false of this teacher")
    expect(page.locator(".highlight pre")).to_contain_text('"symmetric", "stc", 16, 1')

    free, constrained, no_graph = errors("A true constraint")
    assert constrained < free / 2 and free < no_graph
    expect(said).to_contain_text("sym+orth is true of this teacher")


def test_a_table_that_scrolls_says_so(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("docs/results.html")
    expect(page.locator("p.scrolls:visible").first).to_contain_text("Scroll")
    assert page.locator("p.scrolls:visible").count() == len(too_wide(page, ".table-wrapper"))


def test_an_equation_leads_to_its_function_and_its_test(page):
    page.goto("docs/equations.html")
    expect(page.locator("td mjx-container").first).to_be_visible()
    assert page.locator("[data-mml-node=merror]").count() == 0
    plain = page.locator("article code:not(a code)").all_text_contents()
    assert [name for name in plain if re.fullmatch(r"test_\w+|\w+(\.\w+)+", name)] == []
    for name, line in {
        "constraints.Orthogonal.backward": "def backward(",
        "test_columns_sum_to_one": "def test_columns_sum_to_one(",
    }.items():
        page.get_by_role("link", name=name).first.click()
        expect(page.locator(":target")).to_contain_text(line)
        expect(page.locator(":target")).to_be_in_viewport()
        page.go_back()


def too_wide(page, selector):
    script = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent)"
    return [text[:80] for text in page.locator(selector).evaluate_all(script)]


@pytest.mark.parametrize("width", [1280, 390])
def test_pages_fit_the_screen(width, page):
    page.set_viewport_size({"width": width, "height": 800})
    tutorial = "tutorials/pages/06_orthogonality.html"
    for name in ("docs/equations.html", tutorial, FIFTH, PLAYGROUND, "api/minigcn.html"):
        page.goto(name)
        page.evaluate("window.MathJax?.startup?.promise")
        assert too_wide(page, "html, .content, .table-wrapper:has(.wordy)") == [], name
        assert width < 1280 or too_wide(page, ".highlight pre") == [], name


def test_a_figure_enlarges_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("tutorials/pages/01_skeletons.html")
    figure = page.locator("article img").nth(1)
    figure.click()
    assert page.locator("dialog img").bounding_box()["width"] > 1.4 * figure.bounding_box()["width"]
    page.get_by_role("button", name="Close").click()
    expect(page.locator("dialog")).to_be_hidden()


@pytest.mark.parametrize("served", [True, False])
def test_each_search_hit_has_an_excerpt(served, page, site, address):
    page.goto(f"{address if served else site.as_uri() + '/'}search.html?q=crispmax")
    expect(page.locator("#search-results")).to_contain_text("Search finished")
    excerpts = page.locator("ul.search li .context").all_text_contents()
    assert len(excerpts) == page.locator("ul.search li").count() > 5
    assert all(excerpts) and sum("crispmax" in text.lower() for text in excerpts) > 5


@pytest.mark.parametrize(("query", "folder"), [("sinkhorn", "tutorials/"), ("GraphConv", "api/")])
def test_search_puts_a_tutorial_first_unless_a_name_is_typed(query, folder, page):
    page.goto(f"search.html?q={query}")
    expect(page.locator("ul.search a").first).to_have_attribute("href", re.compile(f"^{folder}"))


def test_the_reference_gives_every_setting_with_its_default(page):
    from minigcn.models.recipes import Recipe

    def entry(name):
        return page.locator(f'dl:has(> dt[id$=".{name}"])').first.text_content()

    page.goto("api/minigcn.html")
    actions, classifier = entry("ActionModel"), entry("GCNClassifier")
    assert [name for name in vars(Recipe()) if name not in actions] == []
    assert "at_chance_" not in classifier  # an attribute that nothing describes
    for text in (actions, classifier):
        assert re.search(rf"operator_rate.{{0,30}}{Recipe().operator_rate}", text, re.DOTALL)
    page.goto("api/minigcn.nn.html")
    assert "backward(" in entry("ReLU")
