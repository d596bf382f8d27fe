"""Timing contenders against each other, and naming the machine that did it."""

import os
import platform
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

from minigcn.arrays import to_numpy

BURST = 0.05  # seconds that one contender runs before the next has its turn


def race(steps, rounds, device="cpu"):
    """Milliseconds a call, as quartiles over rounds in which the contenders take turns."""

    # On one thread, processor time is the same as time on the clock, less that of other programs.
    alone = device == "cpu" and os.environ.get("OMP_NUM_THREADS") == "1" and os.name == "posix"
    clock = time.process_time if alone else time.perf_counter

    def seconds(step, calls):
        start = clock()
        for _ in range(calls):
            step()
        if device == "cuda":
            sys.modules["cupy"].cuda.runtime.deviceSynchronize()
        return (clock() - start) / calls

    calls = {}
    for name, step in steps.items():
        seconds(step, 2)  # compile, and warm the caches
        calls[name] = max(1, round(BURST / seconds(step, 2)))
    times = {name: [] for name in steps}
    for _ in range(rounds):
        for name, step in steps.items():
            if int(os.environ.get("OMP_NUM_THREADS", 1)) > 1:
                time.sleep(0.15)  # the last library's threads spin for a while before they sleep
            seconds(step, 1)
            times[name].append(1000 * seconds(step, calls[name]))
    return {name: np.quantile(t, [0.25, 0.5, 0.75]).tolist() for name, t in times.items()}


def in_own_process(script, *arguments, threads=1, **variables):
    """Run a script on this many cores, and return what it prints. STARTED is when it began."""
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
    env = os.environ | dict.fromkeys(names, str(threads)) | {"JAX_PLATFORMS": "cpu"} | variables
    pin = None
    if hasattr(os, "sched_setaffinity"):  # JAX sizes its thread pool by the cores that it may use
        pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:threads])
    command, env["STARTED"] = [sys.executable, script, *map(str, arguments)], repr(time.time())
    done = subprocess.run(command, env=env, preexec_fn=pin, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def peak_megabytes():
    """The most memory that this process has held, on Linux or macOS."""
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 * (1 if sys.platform == "darwin" else 1024)


def blas():
    """NumPy's matrix products come from this library, with the kernels that it has picked."""
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return f"{pools[0]['internal_api']} {pools[0].get('architecture', '')}" if pools else "unknown"


def cpu():
    """The processor's name, with its model number and L2 cache where Linux tells them."""
    info, cache = Path("/proc/cpuinfo"), Path("/sys/devices/system/cpu/cpu0/cache/index2/size")
    found = dict(re.findall(r"^(.+?)\s*: (.*)", info.read_text(), re.M)) if info.exists() else {}
    if "model name" not in found:
        return platform.processor() or platform.machine()
    l2 = f", {cache.read_text().strip()} of L2" if cache.exists() else ""
    return (
        f"{found['model name']} (family {found.get('cpu family')}, model {found.get('model')}{l2})"
    )


def require_agreement(name, ours, theirs, tolerance):
    """A contender may race only if its loss and gradients are minigcn's."""
    np.testing.assert_allclose(theirs[0], float(ours[0]), rtol=tolerance, err_msg=name)
    for key, g in ours[1].items():
        error = np.linalg.norm(theirs[1][key] - to_numpy(g)) / np.linalg.norm(to_numpy(g))
        assert error < tolerance, f"{name} disagrees on {key}: relative error {error:.1e}"
