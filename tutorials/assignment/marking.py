"""Marks one submission, in a process of its own, so that a stage that hangs loses only itself."""

import contextlib
import faulthandler
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import reference
import stages

PATIENCE = 10  # a stage that only waits may take this many times its limit, by the clock
ONE_THREAD = (
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def faults_in(code, seconds):
    """For each stage, what is wrong with it, or "". `code` is the student's file, as bytes."""
    faults = []
    while len(faults) < len(stages.STAGES):
        loading, *found = run_from(len(faults), code, seconds)
        faults += [loading] * (len(stages.STAGES) - len(faults)) if loading else found
    return faults[: len(stages.STAGES)]


def run_from(first, code, seconds):
    """The fault in loading, then that of each stage from `first`, until the process ends."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        record, alarm, work = folder / "record", folder / "alarm", folder / "work"
        work.mkdir()
        (work / "my_gcn.py").write_bytes(code)
        # Idle BLAS threads spin, and their time would be charged to the student.
        environment = os.environ | dict.fromkeys(ONE_THREAD, "1") | {"MPLBACKEND": "Agg"}
        command = [sys.executable, Path(__file__).resolve(), folder, str(first), str(seconds)]
        silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(command, cwd=work, env=environment, **silent)
        if not record.exists():
            raise RuntimeError("the checks could not start. Is minigcn installed?")
        faults = [json.loads(line) for line in record.read_text(encoding="utf-8").splitlines()]
        if not alarm.stat().st_size:
            why = "the program stopped in this stage"
        elif alarm.read_bytes() == b"processor":
            why = f"still running after {seconds:g} seconds"
        else:
            why = f"still waiting after {clock_limit(seconds):g} seconds by the clock"
    return [*faults, why]  # after the last stage, `why` is one too many, and is dropped


def clock_limit(seconds):
    return PATIENCE * max(seconds, 1)


@contextlib.contextmanager
def limited(seconds, alarm):
    """End the process, and write to the file `alarm`, if the block takes too long."""
    done, start = threading.Event(), time.process_time()

    def watch():
        while not done.wait(0.05):
            if time.process_time() - start > seconds:
                os.write(alarm.fileno(), b"processor")
                os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    faulthandler.dump_traceback_later(clock_limit(seconds), exit=True, file=alarm)
    try:
        yield
    finally:
        done.set()
        faulthandler.cancel_dump_traceback_later()


def mark(folder, first, seconds):
    """The student's process. It writes a line when the file has loaded, and after each stage."""
    path = folder / "work" / "my_gcn.py"
    with (
        open(folder / "alarm", "wb") as alarm,
        open(folder / "record", "w", encoding="utf-8", buffering=1) as record,
    ):
        try:
            with limited(seconds, alarm):
                stages.load(path)
        except ValueError as error:
            print(json.dumps(f"cannot be loaded: {error}"), file=record)
            return
        print(json.dumps(""), file=record)
        for stage in list(stages.STAGES)[first:]:
            if stage == "training":
                reference.experiment()  # minigcn's own run is not charged to the student
            with limited(seconds, alarm):  # loaded afresh, so that no stage spoils the next
                found = stages.verdicts(stages.load(path), stage).items()
            faults = (f"{name}: {hint}" for name, (status, hint) in found if status != "ok")
            print(json.dumps(next(faults, "")), file=record)


if __name__ == "__main__":
    try:
        mark(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
    finally:
        os._exit(0)  # without waiting for any thread that the student's code started
