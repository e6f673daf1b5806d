"""The `hf:` back end. Importing this module imports neither torch nor transformers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from sightcheck.core.errors import require
from sightcheck.core.model import Group, Model, ModelSpec, Reply
from sightcheck.core.quiet import quiet
from sightcheck.models.hf.options import Options, split_arguments

if TYPE_CHECKING:
    from sightcheck.models.hf.plain import Plain
    from sightcheck.models.hf.shared import Shared


class HuggingFace(Model):
    """A transformers model on this machine, by its name on the Hub or its folder."""

    Settings = Options

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        for module in ("torch", "transformers"):
            require(module, "hf")
        from sightcheck.models.hf.checkpoint import Checkpoint
        from sightcheck.models.hf.prompts import Prompter

        with quiet():
            self._options, processing, self._decoding = split_arguments(spec.args)
            self._checkpoint = Checkpoint(spec.name, self._options)
            self._prompter = Prompter(self._checkpoint, processing)
            samples = self._decoding["do_sample"]
            self.temperature = 0.0
            if samples:
                self.temperature = self._decoding.get("temperature") or self._checkpoint.temperature
        self.takes = self._prompter.takes
        self.repeatable = self._options.share and not samples
        self.identity = {
            **self._checkpoint.identity,
            "processor": processing,
            "generate": self._decoding,
            "share": self._options.share,
        }

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        groups = iter(groups)
        if (first := next(groups, None)) is None:
            return
        with quiet():
            replies = self._path.answer(chain([first], groups))
        while True:
            with quiet():  # but not while the caller runs
                reply = next(replies, None)
            if reply is None:
                return
            yield reply

    @cached_property
    def _path(self) -> Plain | Shared:
        from sightcheck.models.hf.plain import Plain
        from sightcheck.models.hf.runner import Runner
        from sightcheck.models.hf.shared import fastest_exact_path

        runner = Runner(self._checkpoint, self._prompter, self._decoding, self.work)
        if not self._options.share:
            return Plain(runner, reuse=False)
        return fastest_exact_path(runner, self._options.batch_size)
