"""The `hf:` back end. Importing this module imports neither torch nor transformers."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from sightcheck.core.errors import require
from sightcheck.core.hashing import digest
from sightcheck.core.model import Group, Model, ModelSpec, Reply
from sightcheck.core.quiet import quiet
from sightcheck.models.hf.options import Options, split_arguments
from sightcheck.models.hf.sampling import overruled

if TYPE_CHECKING:
    from sightcheck.models.hf.plain import Plain
    from sightcheck.models.hf.runner import Runner
    from sightcheck.models.hf.shared import Shared


class HuggingFace(Model):
    """A transformers model on this machine, by its name on the Hub or its folder."""

    Settings = Options
    can = frozenset({"constrained", "likelihood", "confidence", "system", "decoder"})

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        for module in ("torch", "transformers"):
            require(module, "hf")
        from sightcheck.models.hf.checkpoint import Checkpoint
        from sightcheck.models.hf.decoding import Decoding
        from sightcheck.models.hf.live import Borrowed
        from sightcheck.models.hf.prompts import Prompter

        with quiet():
            options, processing, arguments = split_arguments(spec.args)
            self._options = options
            self._origin = origin = (
                Borrowed(spec.name, spec.live, options)
                if spec.live
                else Checkpoint(spec.name, options)
            )
            self._prompter = prompter = Prompter(origin, processing, spec.system, options)
            self._decoding = Decoding(arguments, spec.decoder)
        self.sampling = dict(self._decoding.arguments)
        self.temperature = self.sampling.get("temperature", 0.0)
        self.takes = prompter.takes
        self.repeatable = options.share and not arguments["do_sample"]
        shown = {"system": prompter.system, "pad_to_square": prompter.pads}
        common = {
            **origin.identity,
            "processor": prompter.arguments,
            "share": options.share,
            **{key: value for key, value in shown.items() if value},
        }
        generate = {**overruled(arguments, origin.generation), **arguments}
        self.identity = {**common, "generate": generate, **self._decoding.identity}
        self.pool = digest(spec.name, options, common)

    def take_over(self, previous: Model) -> None:
        if isinstance(previous, HuggingFace) and previous is not self:
            for loaded in ("_path", "_runner"):
                vars(previous).pop(loaded, None)
            self._origin.take_over(previous._origin)

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        groups = iter(groups)
        if (first := next(groups, None)) is None:
            return
        with closing(self._replies(chain([first], groups))) as replies:
            while True:
                with quiet():  # but not while the caller runs
                    reply = next(replies, None)
                if reply is None:
                    return
                yield reply

    def _replies(self, groups: Iterable[Group]) -> Generator[Reply, None, None]:
        with self._origin.in_use():
            yield from self._path.answer(groups)
        self._runner.check_decoders_acted()

    @cached_property
    def _runner(self) -> Runner:
        from sightcheck.models.hf.runner import Runner

        return Runner(self._origin, self._prompter, self.spec, self._decoding, self.work)

    @cached_property
    def _path(self) -> Plain | Shared:
        from sightcheck.models.hf.plain import Plain
        from sightcheck.models.hf.shared import Shared

        if not self._options.share:
            return Plain(self._runner, reuse=False)
        return Shared(self._runner, self._options.batch_size)
