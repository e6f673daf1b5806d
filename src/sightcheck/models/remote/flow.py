"""How many calls are under way, and when the next may start."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from typing import TypeVar

T = TypeVar("T")


def as_finished(jobs: Iterable[Callable[[], T]], at_once: int) -> Iterator[T]:
    """Run jobs in threads, and yield their results as they come.

    A job keeps its place until the consumer has dealt with its result, so a crash loses at most
    `at_once` results. The threads are daemons, unlike an executor's: Ctrl-C waits for none.
    """
    finished: SimpleQueue[T | BaseException] = SimpleQueue()

    def run(job: Callable[[], T]) -> None:
        try:
            finished.put(job())
        except BaseException as error:  # noqa: BLE001  (raised again by `take`)
            finished.put(error)

    def take() -> Iterator[T]:
        result = finished.get()
        if isinstance(result, BaseException):
            arrived = [finished.get() for _ in range(finished.qsize())]
            yield from (other for other in arrived if not isinstance(other, BaseException))
            raise result
        yield result

    running = 0
    for job in jobs:
        while running == at_once or not finished.empty():
            yield from take()
            running -= 1
        threading.Thread(target=run, args=(job,), name="sightcheck-call", daemon=True).start()
        running += 1
    for _ in range(running):
        yield from take()


class Closed(Exception):
    """Nobody is waiting for the reply any more."""


class Gate:
    """Lets half as many attempts through after throttling, then one more for each good round."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._width = float(most)
        self._inside = 0
        self._narrowed_at = self._opens_at = -math.inf
        self._closed = False
        self._changed = threading.Condition()

    def enter(self, delay: float) -> float:
        """Wait at least `delay` seconds, and then for room. Returns the time of entry."""
        earliest = time.monotonic() + delay
        with self._changed:
            while not self._closed:
                pause = max(earliest, self._opens_at) - time.monotonic()
                if pause <= 0 and self._inside < int(self._width):
                    self._inside += 1
                    return time.monotonic()
                self._changed.wait(pause if pause > 0 else None)
        raise Closed

    def leave(self) -> None:
        with self._changed:
            self._inside -= 1
            self._changed.notify_all()

    def widen(self) -> None:
        with self._changed:
            self._width = min(self._most, self._width + 1 / self._width)

    def narrow(self, entered: float, pause: float) -> None:
        """Note that an attempt was throttled, and hold all others for `pause` seconds."""
        with self._changed:
            now = time.monotonic()
            self._opens_at = max(self._opens_at, now + pause)
            if entered > self._narrowed_at:  # a burst of refusals counts once
                self._width, self._narrowed_at = max(1.0, self._width / 2), now

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
