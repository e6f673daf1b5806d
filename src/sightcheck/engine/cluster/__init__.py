"""Copies of a model on Ray workers. Each asks the driver for a group when it has room for one."""

import logging
import os
import re
import socket
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from sightcheck.core.errors import ModelError, SightcheckError, require
from sightcheck.core.model import Group, Model, Reply
from sightcheck.engine.cluster.driver import Driver
from sightcheck.engine.cluster.worker import Recipe, Worker, own_sources


class Cluster(Model):
    """Answers as `model` would, with one copy of it on each worker."""

    def __init__(self, model: Model, workers: int | None, address: str | None) -> None:
        super().__init__(model.spec)
        self._ray = require("ray", "ray")
        self.identity, self.takes = model.identity, model.takes
        self.repeatable, self.temperature = model.repeatable, model.temperature
        self._workers, self._address = workers, address
        self._recipe = Recipe(type(model), model.spec, model.identity, own_sources(model.spec))

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        with self._connected():
            nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
            count, share = divide(nodes, self._workers)
            actor = self._ray.remote(Worker).options(**share, scheduling_strategy="SPREAD")
            driver = Driver(self._ray, lambda: actor.remote(self._recipe), self.work)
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
