"""Checks a reader's own layer, alike in the website's page and in the file that it downloads."""

import numpy as np

import minigcn

ASK = """Now say what to check. End your code with two lines such as these:

layer = MyLayer()
x = np.random.default_rng(0).normal(size=(3, 5))"""
PLACES = (
    (minigcn, "check_gradients"),
    (minigcn.gradcheck, "check_gradients"),
    (minigcn.testing, "check_constraint"),
)


class Recorder:
    """Keeps every check that the code in `defined` makes, so that none goes unseen."""

    def __init__(self, defined):
        self.defined, self.calls = defined, []
        self.originals = {place: getattr(*place) for place in PLACES}
        defined |= {"np": np, "minigcn": minigcn}
        for (module, name), checker in self.originals.items():
            defined[name] = self.recording(checker)
            setattr(module, name, defined[name])

    def recording(self, checker):
        def record(*arguments, **options):
            report = checker(*arguments, **options)
            self.calls.append(([*arguments, *options.values()], report))
            return report

        return record

    def stop(self):
        for place, checker in self.originals.items():
            setattr(*place, checker)

    def conclude(self, say=print):
        """Check `layer` at `x`, unless the code has, and show every report. Did they all pass?"""
        wanted = [self.defined[name] for name in ("layer", "x") if name in self.defined]
        done = any({*map(id, wanted)} <= {*map(id, given)} for given, _ in self.calls)
        if not self.calls or ("layer" in self.defined and not done):
            if len(wanted) < 2:
                say(ASK)
                return False
            self.recording(self.originals[PLACES[0]])(*wanted)
        reports = [report for _, report in self.calls]
        for report in reports:  # `check_constraint` returns None, and raises if it finds a fault
            say("OK: the constraint passed every check" if report is None else str(report))
        return all(report is None or report.ok for report in reports)
