"""What a back end is: groups of requests go in, replies come out."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sightcheck.core.media import Footage, Picture

Finish = Literal["ok", "cut_off", "empty", "refused", "failed"]

# image: a Picture. frames, sound and file: those parts of a Footage.
MediaKind = Literal["image", "frames", "sound", "file"]


@dataclass(frozen=True)
class ModelSpec:
    """A model as the user names it: `backend:name`, and its arguments."""

    backend: str
    name: str
    args: Mapping[str, Any] = field(default_factory=dict)
    base_url: str | None = None
    concurrency: int | None = None
    flag: str = "--model-arg"  # how the user gives it arguments, for messages

    def __str__(self) -> str:
        return f"{self.backend}:{self.name}"


@dataclass(frozen=True)
class Request:
    key: str  # a hash of all that decides the reply
    prompt: str
    max_new_tokens: int
    seed: int = 0  # the item's own, for models that sample
    schema: Mapping[str, Any] | None = None  # a flat JSON schema that the reply should follow


@dataclass(frozen=True)
class Group:
    """One medium with all its questions, so that a back end can look at it once."""

    medium: Picture | Footage | None
    requests: Sequence[Request]


@dataclass(frozen=True)
class Reply:
    key: str
    text: str = ""
    finish: Finish = "ok"
    error: str | None = None  # why it failed or was refused
    served_by: str | None = None  # the model that answered, as the service names it
    input_tokens: int | None = None
    output_tokens: int | None = None


class Model(ABC):
    """A back end. The first line of its docstring is what `sightcheck list` shows.

    The constructor checks the arguments, keys and extras, and sets the attributes below. It loads
    no weights and makes no paid call: a finished run resumes, and a dry run ends, without them.
    """

    identity: Mapping[str, Any]  # all that decides an answer besides the request; no secrets
    takes: frozenset[MediaKind]
    repeatable: bool  # one reply serves every identical request
    temperature: float | None  # None where the service chooses

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.work: Counter[str] = Counter()  # what it has done, such as "image encodings"

    @abstractmethod
    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        """Yield one reply per request, in any order, each as soon as it is known.

        `groups` decodes media as it is read, so read no further ahead than a batch needs.
        A call that fails is a reply that says so; raise ModelError only if all others would too.
        """
