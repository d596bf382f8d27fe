"""The docs name functions and tests. A rename must not leave them pointing at nothing."""

import pkgutil
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "docs" / "equations.md").read_text(encoding="utf-8")
FORMULA = r"\$`([^`]+)`\$"
PAGE = re.sub(FORMULA, "", TEXT)


def test_every_function_on_the_page_exists():
    names = re.findall(r"`(\w+(?:\.\w+)+)`", PAGE)
    assert names
    for name in names:
        assert callable(pkgutil.resolve_name(f"minigcn.{name}")), name


def test_every_test_on_the_page_exists():
    named = set(re.findall(r"`(test_\w+)`", PAGE))
    sources = "\n".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/*.py"))
    defined = set(re.findall(r"^def (test_\w+)", sources, re.MULTILINE))
    assert named
    assert named - defined == set()


def test_every_formula_in_a_table_is_typeset():
    rows = [line for line in PAGE.splitlines() if line.startswith("|")]
    assert [row for row in rows if re.search(r"[$∂Σ⊙ᵀₖᵢ]", row)] == []
    # A bar would end the table's cell: write \lvert, \rvert, \lVert or \rVert.
    assert [formula for formula in re.findall(FORMULA, TEXT) if "|" in formula] == []
