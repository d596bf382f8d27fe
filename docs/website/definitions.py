"""Where a function, a class or a test is defined, so that its name can be a link to that line."""

import inspect
import pkgutil
import re
from pathlib import Path

import minigcn

PACKAGE = Path(minigcn.__file__).resolve().parent


def of_object(thing):
    """The (path in the repository, line) of a function or class of minigcn's, or None."""
    try:
        thing = inspect.unwrap(thing)
        path = Path(inspect.getsourcefile(thing)).resolve().relative_to(PACKAGE.parent)
        return path.as_posix(), inspect.getsourcelines(thing)[1]
    except (TypeError, OSError, ValueError):
        return None


def of_name(name):
    """The same for a name such as `nn.Dense.forward`, which starts inside minigcn."""
    try:
        return of_object(pkgutil.resolve_name(f"minigcn.{name}"))
    except (ImportError, AttributeError, ValueError):
        return None


def of_tests(root):
    """Each test's (path, line), by its name. Of two with one name, that in tests/maths is taken."""
    places = {}
    for path in sorted(root.glob("tests/**/*.py"), key=lambda p: (p.parent.name != "maths", p)):
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            if test := re.match(r"def (test_\w+)", line):
                places.setdefault(test[1], (path.relative_to(root).as_posix(), number))
    return places
