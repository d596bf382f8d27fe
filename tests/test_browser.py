"""The site in a real browser. These tests need Playwright and Chromium, and skip without them.

They build the site with --live, unless MINIGCN_SITE names a folder that already holds that build.
"""

import ast
import functools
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
RIGHT = "def rows_backward(G, A):\n    return A * (G - (G * A).sum(axis=1, keepdims=True))"
PATIENCE = 180_000  # milliseconds for Python to start on a busy machine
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


def check(box, code=None):
    """Press Check, and return how it ended and what the output says."""
    if code is not None:
        box.locator("textarea").fill(code)
    box.locator(".check").click()
    expect(box).to_have_attribute("data-state", re.compile("passed|failed"))
    return box.get_attribute("data-state"), box.locator(".output").text_content()


def download(page, what, folder):
    with page.expect_download() as started:
        page.get_by_text(what).first.click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def run(path):
    environment = os.environ | {"PYTHONIOENCODING": "utf-8"}
    done = subprocess.run(
        [sys.executable, path.name], cwd=path.parent, env=environment, capture_output=True
    )
    return (done.stdout + done.stderr).decode()


def test_an_exercise_is_checked_stopped_kept_and_downloaded(page, tmp_path):
    page.goto(FIFTH)
    box = box_of(page, "rows_backward")
    assert not [url for url in page.requested if "/_live/" in url]  # Python starts only when asked

    box.locator(".check").click()
    expect(box.locator("progress")).to_be_visible()
    expect(box.locator(".output")).to_contain_text("to do")
    expect(box).to_have_attribute("data-state", "failed")

    state, output = check(box, RIGHT.replace(", keepdims=True", ""))
    assert state == "failed" and "keep it upright with `keepdims=True`" in output
    assert "SyntaxError" in check(box, "def rows_backward(G, A)")[1]
    assert "`return G @ B`" in check(box, "def rows_backward(G, A):\n    return G @ B")[1]
    assert "but not SciPy" in check(box, f"import scipy\n{RIGHT}")[1]
    assert "ends the program" in check(box, "import sys\nsys.exit()")[1]

    state, output = check(box, f"print('<b>bold</b>')\n{RIGHT}")
    assert (state, output) == ("passed", "<b>bold</b>\nok     rows_backward: passed\n")

    box.locator("textarea").fill("while True:\n    print('again')")
    box.locator(".check").click()
    expect(box.locator(".output")).to_contain_text("is left out")
    box.locator(".stop").click()
    expect(box.get_by_role("status")).to_have_text("Stopped.")
    assert check(box, RIGHT)[0] == "passed"

    page.reload()
    expect(box.locator("textarea")).to_have_value(RIGHT)
    printed = run(download(page, "Download my work", tmp_path))
    assert "ok     rows_backward" in printed and "to do  general_backward" in printed

    page.on("dialog", lambda dialog: dialog.accept())
    box.locator(".reset").click()
    page.reload()
    expect(box.locator("textarea")).to_have_value(re.compile("NotImplementedError"))


def test_the_editor_indents_and_lets_the_keyboard_leave(page):
    page.goto(FIFTH)
    box = box_of(page, "rows_backward")
    editor = box.locator("textarea")
    editor.fill("")
    editor.press_sequentially("if x:\na\nb")
    editor.press("Shift+Tab")
    expect(editor).to_have_value("if x:\n    a\nb")
    editor.press("Escape")
    editor.press("Tab")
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
        cells = [["solution", re.sub(r"(?ms)^check\(.*", "", solution)]]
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
            tasks.append({"task": task, "cells": cells})
    failures = page.evaluate(
        """async (requests) => {
            const worker = new Worker(WORKER, { type: "module" }), failures = [];
            for (const request of requests) {
                let output = "";
                const last = await new Promise((done) => {
                    worker.onmessage = ({ data }) => {
                        output += data.text ?? "";
                        if ("passed" in data || "failed" in data) done(data);
                    };
                    worker.postMessage(request);
                });
                if (!last.passed) failures.push(output + (last.failed ?? ""));
            }
            return failures;
        }""",
        tasks,
    )
    assert len(tasks) >= 16 and failures == []


@needs_solutions
def test_the_assignment_is_done_in_the_page(page, tmp_path):
    solution = (SOLUTIONS / "solution_my_gcn.py").read_text(encoding="utf-8")
    page.goto(ASSIGNMENT)
    for number, code in enumerate(re.split(r"(?m)^# Stage \d.*", solution)[1:], start=1):
        box_of(page, f"stage {number}").locator("textarea").fill(code)
    box = box_of(page, "stage 5")
    right = box.locator("textarea").input_value()
    state, output = check(box, right.replace("axis=1", "axis=0"))
    assert state == "failed" and "a column runs down axis 1" in output
    assert check(box, right)[0] == "passed"

    state, output = check(box_of(page, "all stages"))
    assert state == "passed" and re.search(r"yours gets (\S+) right and minigcn \1\.", output)

    mine = download(page, "Download my work", tmp_path)
    with zipfile.ZipFile(download(page, "Download the assignment", tmp_path)) as archive:
        archive.extractall(tmp_path)
    assert "to do  conv_forward" in run(tmp_path / "assignment" / "check.py")
    mine.replace(tmp_path / "assignment" / "my_gcn.py")
    assert "Your code trained" in run(tmp_path / "assignment" / "check.py")


def test_a_pasted_layer_gets_its_report(page):
    page.goto("docs/layer.html")
    box = box_of(page, "your layer")
    example = box.locator("textarea").input_value()
    state, output = check(box)
    assert state == "failed" and "the gradient is wrong for A" in output and "transpose" in output
    page.set_viewport_size({"width": 390, "height": 800})  # the table scrolls, the diagnosis wraps
    rows = box.locator(".output span").all_text_contents()
    assert len(rows) == 4 and "transpose" not in "".join(rows)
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
    for name in ("docs/equations.html", tutorial, FIFTH, "api/minigcn.html"):
        page.goto(name)
        page.evaluate("window.MathJax?.startup?.promise")
        assert too_wide(page, "html, .content, textarea, .table-wrapper:has(.wordy)") == [], name
        assert width < 1280 or too_wide(page, "pre") == [], name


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
