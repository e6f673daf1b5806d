"""A way of scoring a benchmark: ours, or a published script's."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

DEFAULT_PROTOCOL = "sightcheck"

Judging = Literal["never", "optional", "required"]

R = TypeVar("R", covariant=True)


@dataclass(frozen=True)
class Protocol(Generic[R]):
    reader: R  # how it reads an answer; each kind of benchmark has its own type of reader
    version: int = 1  # raised whenever it reads any answer differently
    judging: Judging | None = None  # where it differs from the benchmark's
