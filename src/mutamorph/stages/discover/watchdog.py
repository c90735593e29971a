"""Runs work that calls users' code in a child process, which a hang or a crash cannot outlast."""

import mmap
import multiprocessing
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from mutamorph.core.errors import MutamorphError
from mutamorph.stages.discover.calling import BATCH
from mutamorph.stages.discover.settings import MOST_ELEMENTS


class CallMonitor:
    """Memory shared with the parent: which call is running."""

    def __init__(self) -> None:
        self.position = memoryview(mmap.mmap(-1, 32)).cast("q")
        """The row being called (-1: all at once), the batch's number, its rows and columns."""
        self._points = np.frombuffer(mmap.mmap(-1, 32 * BATCH * MOST_ELEMENTS))

    @contextmanager
    def calling(self, points: np.ndarray) -> Iterator[None]:
        self._points[: points.size] = points.ravel()
        self.position[0] = -1
        self.position[1] += 1
        self.position[2], self.position[3] = points.shape
        try:
            yield
        finally:
            self.position[2] = 0

    def points(self) -> np.ndarray:
        row, _, rows, columns = self.position
        batch = self._points[: rows * columns].reshape(rows, columns).copy()
        return batch if row < 0 else batch[row : row + 1]


class Stopped(Exception):
    """A call hung, or took the process down. `points` are the inputs that it had."""

    def __init__(self, cause: str, points: np.ndarray) -> None:
        super().__init__(cause)
        self.points = points


def supervise[Result](work: Callable[[CallMonitor], Result], timeout: float) -> Result:
    monitor = CallMonitor()
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_report, args=(work, monitor, sender))
    child.start()
    sender.close()
    try:
        state, since = None, time.monotonic()
        while not receiver.poll(min(0.1, timeout / 4)):
            if state != (state := monitor.position.tolist()) or not state[2]:
                since = time.monotonic()
            elif time.monotonic() - since > timeout:
                raise Stopped(f"was stopped after {timeout:g} s (`timeout`)", monitor.points())
        succeeded, result = receiver.recv()
    except EOFError:
        child.join()
        raise Stopped(f"crashed (exit code {child.exitcode})", monitor.points()) from None
    finally:
        child.kill()
        child.join()
        receiver.close()
    if not succeeded:
        raise result
    return result


def _report(work: Callable[[CallMonitor], Any], monitor: CallMonitor, sender: Connection) -> None:
    try:
        sender.send((True, work(monitor)))
    except MutamorphError as error:
        sender.send((False, error))
    except Exception as error:
        failure = RuntimeError(f"{type(error).__name__}: {error}")
        failure.add_note(traceback.format_exc())
        sender.send((False, failure))
