"""Copies of a model on Ray workers. Each asks the driver for a group when it has room for one."""

import logging
import os
import re
import socket
import sys
import tempfile
import threading
import traceback
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from logging.handlers import QueueHandler
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Literal
from unittest.mock import patch

from sightcheck.core.errors import ModelError, SightcheckError, log, require, some
from sightcheck.core.model import Group, Model, ModelSpec, Reply

ATTEMPTS = 3  # at one group
DEATHS_IN_A_ROW = 10  # with no reply between them, beyond one for each worker
START_SECONDS = 600

# What a worker tells the driver. "idle" and "hungry" both ask for a group; a hungry model still
# holds others, and is sent None when it should finish those.
Event = Reply | logging.LogRecord | Exception | Literal["idle", "hungry"]


class Cluster(Model):
    """Answers as `model` would, with one copy of it on each worker."""

    def __init__(self, model: Model, workers: int | None, address: str | None) -> None:
        super().__init__(model.spec)
        self._ray = require("ray", "ray")
        self.identity, self.takes = model.identity, model.takes
        self.repeatable, self.temperature = model.repeatable, model.temperature
        self._workers, self._address = workers, address
        self._recipe = _Recipe(type(model), model.spec, model.identity, _sources(model.spec))

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        with self._connected():
            nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
            count, share = divide(nodes, self._workers)
            actor = self._ray.remote(_Worker).options(**share, scheduling_strategy="SPREAD")
            driver = _Driver(self._ray, lambda: actor.remote(self._recipe), self.work)
            yield from driver.run(iter(groups), count)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        with ExitStack() as stack:
            if not self._ray.is_initialized():  # else the caller's own connection serves
                if self._address is None:
                    stack.enter_context(private_ray())
                stack.callback(self._ray.shutdown)
                try:
                    # Ray itself would knock at a closed port for minutes.
                    if place := re.fullmatch(r"([\w.-]+):(\d{1,5})", self._address or ""):
                        socket.create_connection((place[1], int(place[2])), timeout=10).close()
                    self._ray.init(
                        self._address or "local",
                        include_dashboard=False,
                        log_to_driver=False,
                        logging_level=logging.ERROR,
                    )
                except (OSError, ValueError, RuntimeError) as error:
                    raise ModelError(
                        f"Ray cannot be reached at {self._address or 'this machine'} ({error}). "
                        "For --ray-address, give the HOST:PORT that `ray start --head` printed."
                    ) from error
            yield


@contextmanager
def private_ray() -> Iterator[None]:
    """Ray nodes started in here listen on loopback only, and contact no other host.

    Ray has no setting for the latter: even with the dashboard and usage reports off, a head node
    starts an API server that probes cloud metadata addresses. Workers do not need that server.
    """
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with (
        patch.dict(os.environ, settings),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def divide(nodes: Sequence[Mapping[str, float]], workers: int | None) -> tuple[int, dict[str, int]]:
    """How many workers to start, and each one's share: a GPU if there are any, and equal cores."""
    sizes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]
    gpus = sum(own for _, own in sizes)
    count = workers or gpus or sum(cpus > 0 for cpus, _ in sizes) or 1
    if 0 < gpus < count:
        raise SightcheckError(f"Each worker needs a GPU. Give --workers {gpus} or fewer.")

    def places(cores: int) -> int:
        return sum(min(cpus // cores, own) if gpus else cpus // cores for cpus, own in sizes)

    # Ray sets OMP_NUM_THREADS to a worker's cores, or to 1 if it has none of its own.
    fitting = [cores for cores in range(1, max(sizes)[0] + 1) if places(cores) >= count]
    return count, {"num_cpus": max(fitting, default=0), "num_gpus": min(gpus, 1)}


def _code_folder(spec: ModelSpec) -> Path:
    where = spec.name.rpartition(":")[0]
    return Path(where).resolve().parent if where.endswith(".py") else Path.cwd()


def _sources(spec: ModelSpec) -> dict[str, bytes]:
    """The files that a `py:` model has imported from its own folder, by relative path."""
    if spec.backend != "py":
        return {}
    folder = _code_folder(spec)
    return {
        relative: (folder / relative).read_bytes()
        for name, module in list(sys.modules.items())
        for relative in (name.replace(".", "/") + ending for ending in (".py", "/__init__.py"))
        if getattr(module, "__dict__", {}).get("__file__") == str(folder / relative)
    }


@dataclass(frozen=True)
class _Recipe:
    kind: type[Model]
    spec: ModelSpec
    identity: Mapping[str, Any]
    sources: Mapping[str, bytes]
    folder: Path = field(default_factory=Path.cwd)

    def build(self) -> Model:
        """The model, from this machine's own files where it has them, or else from `sources`."""
        if self.folder.is_dir():
            os.chdir(self.folder)
        if not all((_code_folder(self.spec) / relative).exists() for relative in self.sources):
            sys.path.append(copies := tempfile.mkdtemp(prefix="sightcheck-"))
            for relative, source in self.sources.items():
                Path(copies, relative).parent.mkdir(parents=True, exist_ok=True)
                Path(copies, relative).write_bytes(source)
        model = self.kind(self.spec)
        ours, theirs = self.identity, model.identity
        if differing := [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]:
            both = some(f"{n} is {theirs.get(n)!r}, not {ours.get(n)!r}" for n in differing)
            raise ModelError(
                f"A worker's {self.spec} is not the same model as this machine's: {both}. Give "
                "every machine the same files, and name what differs with --model-arg."
            )
        return model


class _Worker:
    """The Ray actor. Its model runs in a thread, reading groups as if from any iterator."""

    def __init__(self, recipe: _Recipe) -> None:
        self._inbox: SimpleQueue[Group | None] = SimpleQueue()
        self._outbox: SimpleQueue[Any] = SimpleQueue()
        self._model: Model | None = None
        log.addHandler(QueueHandler(self._outbox))
        threading.Thread(target=self._serve, args=(recipe,), daemon=True).start()

    def exchange(self, *asked_for: Group | None) -> tuple[list[Event], Counter[str]]:
        """Take what was asked for, if anything, and wait for news. Also gives the work so far."""
        for group in asked_for:
            self._inbox.put(group)
        events = [self._outbox.get()]
        events += [self._outbox.get() for _ in range(self._outbox.qsize())]
        return events, Counter(self._model.work if self._model else {})

    def _serve(self, recipe: _Recipe) -> None:
        try:
            self._model = recipe.build()
            while True:
                for reply in self._model.answer(self._groups()):
                    self._outbox.put(reply)
        except SightcheckError as error:
            self._outbox.put(error)
        except BaseException:  # noqa: BLE001 (the driver raises it)
            self._outbox.put(RuntimeError(f"A worker failed:\n{traceback.format_exc()}"))

    def _groups(self) -> Iterator[Group]:
        self._outbox.put("idle")
        while (group := self._inbox.get()) is not None:
            yield group
            self._outbox.put("hungry")


@dataclass(eq=False)
class _Job:
    group: Group
    deaths: int = 0


@dataclass(eq=False)
class _Seat:
    """What the driver knows of one worker."""

    actor: Any
    state: Literal["starting", "idle", "busy"] = "starting"
    held: dict[str, _Job] = field(default_factory=dict)  # unanswered requests, by key
    work: Counter[str] = field(default_factory=Counter)


class _Driver:
    def __init__(self, ray: Any, start: Callable[[], Any], work: Counter[str]) -> None:
        self._ray, self._start, self._work = ray, start, work
        self._seats: list[_Seat] = []
        self._calls: dict[Any, _Seat] = {}  # the exchange under way with each worker not idle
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
                states = {seat.state: seat for seat in self._seats}
                if self._waiting and "idle" in states:
                    self._give(states["idle"])
                elif self._waiting or "busy" in states:
                    yield from self._listen(None if "busy" in states else START_SECONDS)
                else:
                    return
        finally:
            for seat in self._seats:
                self._ray.kill(seat.actor)

    def _hire(self) -> None:
        self._seats.append(seat := _Seat(self._start()))
        self._send(seat)

    def _send(self, seat: _Seat, *asked_for: Group | None) -> None:
        self._calls[seat.actor.exchange.remote(*asked_for)] = seat

    def _give(self, seat: _Seat) -> None:
        job = self._waiting.popleft()
        seat.state = "busy"
        seat.held.update({request.key: job for request in job.group.requests})
        self._send(seat, job.group)

    def _listen(self, timeout: float | None) -> Iterator[Reply]:
        ready, _ = self._ray.wait(list(self._calls), timeout=timeout)
        if not ready:
            raise ModelError(f"No worker started in {timeout} s. See what `ray status` has free.")
        seat = self._calls.pop(ready[0])
        try:
            events, work = self._ray.get(ready[0])
        except self._ray.exceptions.RayError as error:
            yield from self._bury(seat, str(error).strip().splitlines()[-1])
            return
        self._work.update(work - seat.work)
        seat.work = work
        for event in events:
            if isinstance(event, Exception):
                raise event
            if isinstance(event, Reply):
                del seat.held[event.key]
                self._deaths = 0
                yield event
            elif isinstance(event, logging.LogRecord) and event.msg not in self._said:
                self._said.add(event.msg)
                log.handle(event)
        if "idle" in events:
            seat.state = "idle"
        elif "hungry" not in events:
            self._send(seat)
        # A group that outlived a worker runs alone, so that the one to blame takes no other along.
        elif self._waiting and not any(j.deaths for j in (self._waiting[0], *seat.held.values())):
            self._give(seat)
        else:
            self._send(seat, None)

    def _bury(self, seat: _Seat, cause: str) -> Iterator[Reply]:
        self._ray.kill(seat.actor)
        self._deaths += 1
        if self._deaths >= DEATHS_IN_A_ROW + len(self._seats):
            raise ModelError(
                f"Workers died {self._deaths} times in a row ({cause}). Check that every machine "
                "has sightcheck and enough memory, and that the model runs without --workers."
            )
        log.warning("A worker died with %d questions open. Another takes over.", len(seat.held))
        self._seats.remove(seat)
        self._hire()
        for job in dict.fromkeys(seat.held.values()):
            left = [request for request in job.group.requests if request.key in seat.held]
            if job.deaths + 1 < ATTEMPTS:
                self._waiting.append(_Job(Group(job.group.medium, left), job.deaths + 1))
            else:
                error = f"its worker died {ATTEMPTS} times: {cause}"
                yield from (Reply(request.key, finish="failed", error=error) for request in left)
