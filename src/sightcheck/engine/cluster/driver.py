"""Hands groups to workers, and hands them out again when a worker dies."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from sightcheck.core.errors import ModelError, log
from sightcheck.core.model import Group, Reply

ATTEMPTS = 3  # at one group
DEATHS_IN_A_ROW = 10  # with no reply between them, beyond one for each worker
START_SECONDS = 600


@dataclass(eq=False)
class _Job:
    group: Group
    deaths: int = 0


@dataclass(eq=False)
class _WorkerState:
    """What the driver knows of one worker."""

    actor: Any
    state: Literal["starting", "idle", "busy"] = "starting"
    held: dict[str, _Job] = field(default_factory=dict)  # unanswered requests, by key
    work: Counter[str] = field(default_factory=Counter)


class Driver:
    def __init__(self, ray: Any, start: Callable[[], Any], work: Counter[str]) -> None:
        self._ray, self._start, self._work = ray, start, work
        self._workers: list[_WorkerState] = []
        self._calls: dict[Any, _WorkerState] = {}  # each busy worker's exchange
        self._waiting: deque[_Job] = deque()
        self._deaths = 0
        self._said: set[str] = set()

    def run(self, groups: Iterator[Group], count: int) -> Iterator[Reply]:
        try:
            for _ in range(count):
                self._hire()
            while True:
                if not self._waiting and (group := next(groups, None)) is not None:
                    self._waiting.append(_Job(group))
                states = {worker.state: worker for worker in self._workers}
                if self._waiting and "idle" in states:
                    self._give(states["idle"])
                elif self._waiting or "busy" in states:
                    yield from self._listen(None if "busy" in states else START_SECONDS)
                else:
                    return
        finally:
            for worker in self._workers:
                self._ray.kill(worker.actor)

    def _hire(self) -> None:
        self._workers.append(worker := _WorkerState(self._start()))
        self._send(worker)

    def _send(self, worker: _WorkerState, *asked_for: Group | None) -> None:
        self._calls[worker.actor.exchange.remote(*asked_for)] = worker

    def _give(self, worker: _WorkerState) -> None:
        job = self._waiting.popleft()
        worker.state = "busy"
        worker.held.update({request.key: job for request in job.group.requests})
        self._send(worker, job.group)

    def _listen(self, timeout: float | None) -> Iterator[Reply]:
        ready, _ = self._ray.wait(list(self._calls), timeout=timeout)
        if not ready:
            raise ModelError(f"No worker started in {timeout} s. See what `ray status` has free.")
        worker = self._calls.pop(ready[0])
        try:
            events, work = self._ray.get(ready[0])
        except self._ray.exceptions.RayError as error:
            yield from self._bury(worker, str(error).strip().splitlines()[-1])
            return
        self._work.update(work - worker.work)
        worker.work = work
        for event in events:
            if isinstance(event, Exception):
                raise event
            if isinstance(event, Reply):
                del worker.held[event.key]
                self._deaths = 0
                yield event
            elif isinstance(event, logging.LogRecord) and event.msg not in self._said:
                self._said.add(event.msg)
                log.handle(event)
        if "idle" in events:
            worker.state = "idle"
        elif "hungry" not in events:
            self._send(worker)
        # A group that outlived a worker runs alone, so that the one to blame takes no other along.
        elif self._waiting and not any(j.deaths for j in (self._waiting[0], *worker.held.values())):
            self._give(worker)
        else:
            self._send(worker, None)

    def _bury(self, worker: _WorkerState, cause: str) -> Iterator[Reply]:
        self._ray.kill(worker.actor)
        self._deaths += 1
        if self._deaths >= DEATHS_IN_A_ROW + len(self._workers):
            raise ModelError(
                f"Workers died {self._deaths} times in a row ({cause}). Check that every machine "
                "has sightcheck and enough memory, and that the model runs without --workers."
            )
        log.warning("A worker died with %d questions open. Another takes over.", len(worker.held))
        self._workers.remove(worker)
        self._hire()
        for job in dict.fromkeys(worker.held.values()):
            left = [request for request in job.group.requests if request.key in worker.held]
            if job.deaths + 1 < ATTEMPTS:
                self._waiting.append(_Job(Group(job.group.medium, left), job.deaths + 1))
            else:
                error = f"its worker died {ATTEMPTS} times: {cause}"
                yield from (Reply(request.key, finish="failed", error=error) for request in left)
