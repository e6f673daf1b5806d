"""Copies of a model on Ray workers. Each asks the driver for a group when it has room for one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from sightcheck.core.errors import SightcheckError, require
from sightcheck.core.model import Group, Model, Reply
from sightcheck.engine.cluster.connection import connected
from sightcheck.engine.cluster.driver import Driver
from sightcheck.engine.cluster.worker import Recipe, Worker, own_sources

# Every attribute by which a model describes itself.
_DESCRIPTION = tuple(Model.__annotations__)


class Cluster(Model):
    """Answers as `model` would, with one copy of it on each worker."""

    def __init__(
        self, model: Model, workers: int | None, address: str | None, gpus: int | None = None
    ) -> None:
        """`gpus` is for each worker; by default, as many as the model says that it spreads over."""
        super().__init__(model.spec)
        if model.spec.live:
            raise SightcheckError(
                "A model in memory cannot go to workers. Name it as py:MODULE:CALLABLE or hf:PATH."
            )
        self._ray = require("ray", "ray")
        vars(self).update({name: getattr(model, name) for name in _DESCRIPTION})
        self._workers, self._address = workers, address
        self._gpus = gpus or getattr(model, "gpus", 1)
        self._recipe = Recipe(type(model), model.spec, model.identity, own_sources(model.spec))

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        with connected(self._ray, self._address):
            nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
            count, share = divide(nodes, self._workers, self._gpus)
            actor = self._ray.remote(Worker).options(**share, scheduling_strategy="SPREAD")
            driver = Driver(self._ray, lambda: actor.remote(self._recipe), self.work)
            yield from driver.run(iter(groups), count)


def divide(
    nodes: Sequence[Mapping[str, float]], workers: int | None, gpus: int = 1
) -> tuple[int, dict[str, int]]:
    """How many workers to start, and each one's share: GPUs if there are any, and equal cores."""
    sizes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]
    most = max(own for _, own in sizes)
    if gpus > max(most, 1):
        raise SightcheckError(
            f"Each worker needs {gpus} GPUs on one machine, and none has more than {most}."
        )
    room = sum(own // gpus for _, own in sizes)
    count = workers or room or sum(cpus > 0 for cpus, _ in sizes) or 1
    if 0 < room < count:
        needs = "a GPU" if gpus == 1 else f"{gpus} GPUs"
        raise SightcheckError(f"Each worker needs {needs}. Give --workers {room} or fewer.")

    def places(cores: int) -> int:
        return sum(
            min(cpus // cores, own // gpus) if room else cpus // cores for cpus, own in sizes
        )

    # Ray sets OMP_NUM_THREADS to a worker's cores, or to 1 if it has none of its own.
    fitting = [cores for cores in range(1, max(sizes)[0] + 1) if places(cores) >= count]
    return count, {"num_cpus": max(fitting, default=0), "num_gpus": gpus if room else 0}
