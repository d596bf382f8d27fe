"""Every Python example in the README and the manual runs as written."""

import re
import shlex
from pathlib import Path

import pytest

from minigcn.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.M)


@pytest.mark.parametrize("page", [x for x in PAGES if blocks(x, "python")], ids=lambda x: x.stem)
def test_the_python_examples_run_in_order_and_their_assertions_hold(page, tmp_path, monkeypatch):
    code = "\n".join(blocks(page, "python"))
    if "torch_geometric" in code:
        pytest.importorskip("torch_geometric")
    monkeypatch.chdir(tmp_path)
    exec(compile(code, page.name, "exec"), {"__name__": "example"})


def test_the_commands_run_with_the_first_example_as_their_plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs" / "extending.md"
    Path("mine.py").write_text(blocks(page, "python")[0], encoding="utf-8")
    commands = "".join(blocks(page, "sh")).splitlines()
    assert [main(shlex.split(command)[1:]) for command in commands] == [0, 0]
