"""Running tasks in other processes, which stop when this one does."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from minigcn.registry import REGISTERED


@contextmanager
def in_parallel(work: Callable, tasks: Sequence[tuple], jobs: int) -> Iterator[Iterator[Any]]:
    """Give (index, work(*task)) for each task, in the order in which they finish."""
    from joblib import Parallel, delayed

    pool = Parallel(
        jobs, return_as="generator_unordered", initializer=_follow, initargs=(os.getpid(),)
    )
    # Ctrl-C reaches every process. The workers are started so that they ignore it, and only this
    # process has to handle it.
    with _deaf():
        done = pool(delayed(_run)(i, work, task, REGISTERED) for i, task in enumerate(tasks))
    try:
        yield done
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that it cancels
            done.close()


def _run(index: int, work: Callable, task: tuple, registered: dict) -> tuple[int, Any]:
    REGISTERED.update(registered)  # in a worker, the user has registered nothing
    return index, work(*task)


def _follow(parent: int) -> None:
    """End this worker once its parent has gone, even if the parent was killed outright."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.name == "posix":  # on Windows, the parent's id stays the same after it has gone
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _deaf() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # no other may set handlers
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
