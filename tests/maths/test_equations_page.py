"""The docs name functions and tests. A rename must not leave them pointing at nothing."""

import pkgutil
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "equations.md").read_text(encoding="utf-8")


def test_every_function_on_the_page_exists():
    names = re.findall(r"`(\w+(?:\.\w+)+)`", PAGE)
    assert names
    for name in names:
        assert callable(pkgutil.resolve_name(f"minigcn.{name}")), name


def test_every_test_on_the_page_exists():
    named = set(re.findall(r"`(test_\w+)`", PAGE))
    sources = "\n".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/*/*.py"))
    defined = set(re.findall(r"^def (test_\w+)", sources, re.MULTILINE))
    assert named
    assert named - defined == set()
