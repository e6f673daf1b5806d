"""What runs on a Ray worker: a copy of the model, built from a recipe."""

import logging
import os
import sys
import tempfile
import threading
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from logging.handlers import QueueHandler
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Literal

from sightcheck.core.errors import ModelError, SightcheckError, log, some
from sightcheck.core.model import Group, Model, ModelSpec, Reply
from sightcheck.models.python.source import code_folder

# What a worker tells the driver. "idle" and "hungry" both ask for a group; a hungry model still
# holds others, and is sent None when it should finish those.
Event = Reply | logging.LogRecord | Exception | Literal["idle", "hungry"]


def _code_folder(spec: ModelSpec) -> Path:
    return code_folder(spec.name.rpartition(":")[0])


def own_sources(spec: ModelSpec) -> dict[str, bytes]:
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
class Recipe:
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
        model = self.kind(replace(self.spec))  # a new spec notes its secrets in this process too
        ours, theirs = self.identity, model.identity
        # Large files that arguments name are known by their times, which a copy does not keep.
        compared = [name for name in {**ours, **theirs} if name != "files"]
        if differing := [name for name in compared if ours.get(name) != theirs.get(name)]:
            both = some(f"{n} is {theirs.get(n)!r}, not {ours.get(n)!r}" for n in differing)
            raise ModelError(
                f"A worker's {self.spec} is not the same model as this machine's: {both}. Give "
                "every machine the same files, and name what differs with --model-arg."
            )
        return model


class Worker:
    """The Ray actor. Its model runs in a thread, reading groups as if from any iterator."""

    def __init__(self, recipe: Recipe) -> None:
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

    def _serve(self, recipe: Recipe) -> None:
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
