"""What a Check button does. This file runs in the page, beside minigcn and the checks.

The page's boxes are run as the one file that "Download my work" gives, by the loader that grades
the assignment. So the page and the downloaded file get the same verdicts.
"""

import contextlib
import io
import linecache
import re
import sys
import time
import traceback
import types

import checks
import loading
from checks.layers import Recorder

from minigcn.registry import REGISTERED

FILE = "<your code>"
LONGEST = 20_000  # characters that the reader's own code may print in one check
NAMES = {n.lower(): n for n in ("SciPy", "Matplotlib", "NetworkX", "Hypothesis", "pandas")}


class Page(io.TextIOBase):
    """The reader's file, and the output of a check. What the code prints is written here."""

    def __init__(self, parts, own, send):
        self.own, self.send, self.shown, self.count, self.told = own, send, "", 0, time.monotonic()
        self.text = "".join(code for _, code in parts)
        starts = [sum(code.count("\n") for _, code in parts[:at]) + 1 for at in range(len(parts))]
        self.boxes = [(start, box) for start, (box, _) in zip(starts, parts, strict=True) if box]

    def box_at(self, line):
        """The name of the box that holds a line of the file, and the line's number there."""
        start, box = max((one for one in self.boxes if one[0] <= line), default=(1, "the page"))
        return box, line - start + 1

    def placed(self, words):
        """`words`, with the file's line numbers turned into those of the boxes."""
        return re.sub(
            r"\bline (\d+)", lambda m: "line {1} of {0}".format(*self.box_at(int(m[1]))), words
        )

    def write(self, text):
        """Pass on what is printed, up to a limit, so that an endless loop cannot flood the page."""
        stack = traceback.walk_stack(sys._getframe())
        top = [line for frame, line in stack if is_top_level(frame)]
        if top and self.box_at(top[0])[0] != self.own:  # another box's experiments
            return len(text)
        if self.count < LONGEST:
            self.show(text[: LONGEST - self.count])
            if self.count + len(text) >= LONGEST:
                self.say("[The rest of what was printed is left out.]")
        self.count += len(text)
        return len(text)

    def show(self, text):
        self.shown += text
        self.send("text", text)

    def say(self, line):
        self.show("\n" * (self.shown[-1:] not in "\n") + line + "\n")

    def at(self, line):
        """Every second, tell the page where the code is, so that it can say where a loop hangs."""
        if time.monotonic() > self.told + 1:
            self.told = time.monotonic()
            self.send("at", self.placed(f"line {line}"))


def is_top_level(frame):
    return (frame.f_code.co_filename, frame.f_code.co_name) == (FILE, "<module>")


def run(request, send):
    """Check one box, and return whether it passed. `send(kind, text)` reaches the page.

    `request` has "task", as practice.py made it, the name of the "box", and the "parts" of the
    file, each a pair of a box's name, or None, and its code.
    """
    task, page = request["task"], Page(request["parts"], request["box"], send)
    check = check_layer if "layer" in task else check_exercises if "names" in task else check_stages
    for names in REGISTERED.values():  # by the code of an earlier check
        names.clear()
    with (
        contextlib.redirect_stdout(page),
        contextlib.redirect_stderr(page),
        loading.watched(FILE, page.at),
    ):
        try:
            passed = check(task, page)
        except (Exception, SystemExit) as error:
            page.say(f"error  {page.placed(fault(error))}")
            passed = False
    for name in lacking(page.shown):
        page.say(f"Python in the page has NumPy and minigcn, but not {name}.")
    return passed


def fault(error):
    """An error, with the line of the reader's where it happened."""
    if isinstance(error, SyntaxError) and error.filename == FILE:
        return f"line {error.lineno}: {type(error).__name__}: {error.msg}"
    own = [call for call in traceback.extract_tb(error.__traceback__) if call.filename == FILE]
    return checks.describe(error) + (f", on line {own[-1].lineno}: `{own[-1].line}`" if own else "")


def lacking(output):
    """The libraries that, by this output, could not be imported."""
    names = re.findall(r"No module named '(\w+)", output)
    return sorted({NAMES.get(name, name) for name in names})


def new_module():
    module = sys.modules["page"] = types.ModuleType("page")  # a dataclass looks for it there
    return vars(module)


def load(page, defined):
    """Run the whole file, and say what was skipped or defined twice. Returns the boxes at fault."""
    loading.run(page.text, FILE, defined, page.at)
    for line in defined["__skipped__"]:
        page.say(f"note   Skipped {page.placed(line)}")
    first = {}
    for number, line in enumerate(page.text.split("\n"), start=1):
        if (found := re.match(r"def (\w+)", line)) and first.setdefault(found[1], number) < number:
            twice = f"`{found[1]}` on line {number} replaces the one on line {first[found[1]]}"
            page.say(f"note   {page.placed(twice)}")
    return {page.box_at(int(re.search(r"\d+", line)[0]))[0] for line in defined["__skipped__"]}


def say_verdicts(found, page):
    for name, (status, hint) in found.items():
        page.say(f"{status:<7}{name}: {page.placed(hint)}")
    return all(status == "ok" for status, _ in found.values())


def check_exercises(task, page):
    defined = new_module()
    if page.own in load(page, defined):  # the downloaded file would stop there
        return False
    found = {
        name: checks.verdict(task["tutorial"], defined[name], name)
        if callable(defined.get(name))
        else ("error", "there is no function of this name")
        for name in task["names"]
    }
    return say_verdicts(found, page)


def check_stages(task, page):
    """One stage of the assignment, or all of them and then the training."""
    import check
    import stages

    try:
        load(page, defined := loading.namespace())
    except ValueError as error:
        page.say(f"error  No stage can be checked, because of {page.placed(str(error))}")
        return False
    defined["__skipped__"] = []  # they have been told
    if "stage" in task:
        return say_verdicts(stages.verdicts(defined, list(stages.STAGES)[task["stage"] - 1]), page)
    for number, stage in enumerate(stages.STAGES, start=1):
        page.say(f"Stage {number}: {stage}")
        if not say_verdicts(stages.verdicts(defined, stage), page):
            return False
    check.finale(defined, None)
    return True


def check_layer(task, page):
    linecache.cache[FILE] = (len(page.text), None, page.text.splitlines(True), FILE)
    recorder = Recorder(defined := new_module())
    defined["__name__"] = "__main__"  # so that a pasted script runs whole
    try:
        with checks.libraries_kept():
            exec(compile(page.text, FILE, "exec"), defined)
            return recorder.conclude(lambda words: words in page.shown or page.say(words))
    finally:
        recorder.stop()
