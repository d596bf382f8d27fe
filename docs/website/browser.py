"""What a Check button does. This file runs in the page, beside minigcn and the checks."""

import contextlib
import io
import json
import linecache
import re
import sys
import traceback
import types

import checks
import numpy as np

import minigcn

LONGEST = 20_000  # characters that the reader's own code may print in one check
NAMES = {name.lower(): name for name in ("SciPy", "Matplotlib", "NetworkX", "Hypothesis")}


class Printed(io.TextIOBase):
    """Passes on what is printed, up to a limit, so that an endless loop cannot flood the page."""

    def __init__(self, send):
        self.send, self.count = send, 0

    def write(self, text):
        if self.count < LONGEST:
            self.send(text[: LONGEST - self.count])
            if self.count + len(text) >= LONGEST:
                self.send("\n[The rest of what was printed is left out.]\n")
        self.count += len(text)
        return len(text)


def run_cell(name, code, defined):
    """Run one box of code, and keep its lines where a traceback will look for them."""
    linecache.cache[name] = (len(code), None, code.splitlines(True), name)
    exec(compile(code, name, "exec"), defined)


def fault_in(name, error):
    """An error in a box, with the line where it happened."""
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == name]
    if isinstance(error, SyntaxError) and error.filename == name:
        lines, words = [error.lineno or 1], f"{type(error).__name__}: {error.msg}"
    else:
        words = checks.describe(error)
    if not lines:
        return words
    return f"{words}, on line {lines[-1]}: `{linecache.getline(name, lines[-1]).strip()}`"


def check_exercise(task, defined, say):
    found = {name: ("error", "there is no function of this name") for name in task["names"]}
    for name in found:
        if callable(f := defined.get(name)):
            found[name] = checks.verdict(task["tutorial"], f)
    return say_verdicts(found, say)


def check_stage(task, defined, say):
    import stages

    return say_verdicts(stages.verdicts(defined, list(stages.STAGES)[task["stage"] - 1]), say)


def check_all(task, defined, say):
    import check
    import stages

    for number, stage in enumerate(stages.STAGES, start=1):
        say(f"Stage {number}: {stage}")
        if not check_stage({"stage": number}, defined, say):
            return False
    with contextlib.redirect_stdout(table := io.StringIO()):
        check.finale(defined, None)
    say(table.getvalue().rstrip())
    return True


def say_verdicts(found, say):
    for name, (status, hint) in found.items():
        say(f"{status:<7}{name}: {hint}")
    return all(status == "ok" for status, _ in found.values())


def check_layer(task, defined, say):
    """Show the reports that the reader's code asked for, or else check `layer` at `x`."""
    reports = defined["__reports__"]
    if not reports:
        if not {"layer", "x"} <= defined.keys():
            say(
                "Now say what to check. End your code with two lines such as these:\n\n"
                "layer = MyLayer()\nx = np.random.default_rng(0).normal(size=(3, 5))"
            )
            return False
        minigcn.check_gradients(defined["layer"], defined["x"])
    for report in reports:  # `check_constraint` returns None, and raises if it finds a fault
        words = "OK: the constraint passed every check" if report is None else str(report)
        if words not in "".join(defined["__printed__"]):
            say(words)
    return all(report is None or report.ok for report in reports)


@contextlib.contextmanager
def recording(module, name, defined):
    """Keep what a checker returns, so that its report is shown even if it is never printed."""
    original, reports = getattr(module, name), defined.setdefault("__reports__", [])

    def checker(*arguments, **options):
        reports.append(original(*arguments, **options))
        return reports[-1]

    setattr(module, name, defined.setdefault(name, checker))
    try:
        yield
    finally:
        setattr(module, name, original)


def namespace(task):
    if "stage" in task or "all" in task:
        import loading

        return loading.namespace()
    module = sys.modules["page"] = types.ModuleType("page")  # a dataclass looks for it there
    return vars(module)


def run(request, send):
    """Run the boxes of code, and check the last. `send` gets the output. Returns whether it passed.

    `request` is JSON, with "cells", a list of (name, code), and "task", as practice.py made it.
    """
    request, printed = json.loads(request), []
    task, cells = request["task"], request["cells"]
    defined = namespace(task)

    def show(text):
        printed.append(text)
        send(text)

    def say(line):
        show("\n" * (bool(printed) and not printed[-1].endswith("\n")) + line + "\n")

    with contextlib.ExitStack() as stack:
        if "layer" in task:
            defined |= {"np": np, "minigcn": minigcn, "__printed__": printed}
            defined["__name__"] = "__main__"  # so that a pasted script runs whole
            for module in (minigcn, minigcn.gradcheck):
                stack.enter_context(recording(module, "check_gradients", defined))
            stack.enter_context(recording(minigcn.testing, "check_constraint", defined))
        for redirect in (contextlib.redirect_stdout, contextlib.redirect_stderr):
            stack.enter_context(redirect(Printed(show)))
        passed = run_and_check(task, cells, defined, say)
    for name in lacking("".join(printed)):
        say(f"Python in the page has NumPy and minigcn, but not {name}.")
    return passed


def lacking(output):
    """The libraries that, by this output, could not be imported."""
    names = re.findall(r"No module named '(\w+)", output)
    return sorted({NAMES.get(name, name) for name in names})


def run_and_check(task, cells, defined, say):
    for index, (name, code) in enumerate(cells, start=1):
        own = index == len(cells) and "all" not in task
        try:
            with contextlib.redirect_stdout(sys.stdout if own else io.StringIO()):
                run_cell(name, code, defined)
        except (Exception, SystemExit) as error:
            # A broken box further up matters only if this one uses what it should have defined.
            say(f"{'error  ' if own else 'note   in the box for '}{name}: {fault_in(name, error)}")
            if own:
                return False
    how = {"names": check_exercise, "stage": check_stage, "all": check_all, "layer": check_layer}
    (check,) = (how[key] for key in task if key in how)
    try:
        return check(task, defined, say)
    except Exception as error:
        say(f"error  {fault_in(cells[-1][0], error)}")
        return False
