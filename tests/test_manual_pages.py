"""The examples in the manual's pages on arrays, the loop and your own parts run as written."""

import re
import shlex
from pathlib import Path

import pytest

from minigcn.cli import main


def blocks(page, language):
    text = (Path(__file__).parents[1] / "docs" / f"{page}.md").read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.M)


@pytest.mark.parametrize("page", ["estimators", "training", "extending"])
def test_the_python_examples_run_in_order_and_their_assertions_hold(page, tmp_path, monkeypatch):
    pytest.importorskip("sklearn")
    monkeypatch.chdir(tmp_path)
    code = "\n".join(blocks(page, "python"))
    assert "\nassert " in code
    exec(code, {"__name__": "example"})


def test_the_commands_run_with_the_first_example_as_their_plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(blocks("extending", "python")[0], encoding="utf-8")
    commands = "".join(blocks("extending", "sh")).splitlines()
    assert [main(shlex.split(command)[1:]) for command in commands] == [0, 0]
