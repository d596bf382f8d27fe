"""Makes `from checks import check` work in this folder too, by finding ../exercises/checks."""

import importlib
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "exercises"))
del sys.modules["checks"]
importlib.import_module("checks")
