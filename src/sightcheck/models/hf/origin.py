"""Where a model comes from: a checkpoint's files, or its caller's memory."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any


def describe(error: BaseException) -> str:
    """A library's error on one line."""
    return " ".join(str(error).split())[:400] or type(error).__name__


class Origin(ABC):
    name: str
    config: Any
    generation: Any  # the GenerationConfig that the model came with
    identity: Mapping[str, Any]
    trust_remote_code: bool

    @abstractmethod
    def processor(self) -> Any:
        """A processor that is ours to change."""

    @abstractmethod
    def model(self) -> Any:
        """The transformers model, with any adapter's layers inside it."""

    @abstractmethod
    def in_use(self) -> AbstractContextManager[object]:
        """Within this, the model is ready to answer."""

    def take_over(self, previous: "Origin") -> None:  # noqa: B027 (only files need loading)
        """Keep the weights that another has loaded, if they are the same."""
