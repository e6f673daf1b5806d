"""`py:MODULE:CALLABLE`: a function of the user's own, given what its parameters ask for."""

import inspect
import os
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial, reduce
from itertools import chain
from pathlib import Path
from types import CodeType
from typing import Any

from sightcheck.core.errors import ModelError, SightcheckError, unknown
from sightcheck.core.hashing import digest
from sightcheck.core.media import Clip, Picture
from sightcheck.core.model import Ability, Group, MediaKind, Model, ModelSpec, Reply, Request
from sightcheck.core.secrets import without_secrets
from sightcheck.files.named import NamedFiles
from sightcheck.models.python.returned import read_returned
from sightcheck.models.python.source import Source

_MEDIA: tuple[MediaKind, ...] = ("image", "frames", "sound")
_OFFERED = (*_MEDIA, "times", "prompt", "prompts", "max_new_tokens", "seed", "schema")
# A parameter of one of these names keeps its own default unless the run has a use for it.
_OPTIONAL = ("labels", "system")


class Python(Model):
    """Your own function, such as a new decoding method: py:MODULE:CALLABLE."""

    unseen = True

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self._folder = Path.cwd()
        self._source: Source | None = None
        if spec.live:
            self._function: Callable[..., Any] = spec.live.model
            code = {"callable": spec.name, "version": spec.live.version}
            if not spec.live.version or spec.name in ("<lambda>", "partial"):  # it names no code
                code["source"] = _code_digest(self._function)
        else:
            with self._own_folder():
                self._source, self._function = _import(spec.name)
            source = self._source.digest or _code_digest(self._function)
            code = {"callable": spec.name.rpartition(":")[2], "source": source}
        self._wanted, self._required = _check_parameters(self._function, spec)
        self.takes = frozenset(kind for kind in _MEDIA if kind in self._wanted)
        self.repeatable = "seed" not in self._wanted
        self.temperature = None
        self.takes_limit = "max_new_tokens" in self._wanted
        self.marks_thought = not self.takes_limit  # else more room may show some
        abilities: dict[Ability, bool] = {
            "confidence": True,  # only its first reply can show otherwise
            "system": "system" in self._wanted,
            "likelihood": "labels" in self._wanted,
            "constrained": "labels" in self._wanted,
        }
        self.can = frozenset(name for name, able in abilities.items() if able)
        system = {"system": spec.system} if spec.system else {}
        with self._own_folder():
            self._files = NamedFiles(spec.args, code)
        self.identity = {**code, "args": dict(spec.args), **self._files.identity, **system}

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        if self._source:
            with self._own_folder():
                self._source.load()  # another py: model may have taken the place of its modules
        for group in groups:
            batches: dict[object, list[Request]] = {}
            for request in group.requests:
                batches.setdefault(self._batch(request), []).append(request)
            for requests in batches.values():
                yield from self._call(group.medium, requests)

    def _batch(self, request: Request) -> object:
        """What the requests of one call have in common."""
        if "prompts" not in self._wanted or not self.repeatable or request.schema:
            return request.key
        return request.max_new_tokens, self._labels(request)

    def _labels(self, request: Request) -> tuple[str, ...]:
        used = request.confidence or request.answer_by != "generate" or "labels" in self._required
        return request.labels if used and "labels" in self._wanted else ()

    @contextmanager
    def _own_folder(self) -> Iterator[None]:
        """The user's code may change the working folder, but only for itself."""
        ours = Path.cwd()
        if self._folder != ours and self._folder.is_dir():
            os.chdir(self._folder)
        try:
            yield
        finally:
            with suppress(FileNotFoundError):  # it has deleted the folder that it was in
                self._folder = Path.cwd()
            os.chdir(ours)

    def _call(self, medium: Picture | Clip | None, requests: Sequence[Request]) -> list[Reply]:
        first = requests[0]
        offered: dict[str, Any] = {
            "prompt": first.prompt,
            "prompts": [request.prompt for request in requests],
            "max_new_tokens": first.max_new_tokens,
            "seed": first.seed,
            "schema": first.schema,
            "labels": self._labels(first),
            "system": self.spec.system,
        }
        # Copies, since methods that add noise to an image often do so in place.
        if isinstance(medium, Picture):
            offered["image"] = medium.pixels.copy()
        elif isinstance(medium, Clip):
            sound = None if medium.sound is None else medium.sound.copy()
            offered |= {
                "frames": [f.copy() for f in medium.frames],
                "times": [*medium.times],
                "sound": sound,
            }
        given = {n: offered.get(n) for n in self._wanted if n in self._required or offered[n]}
        self.work["calls"] += 1
        try:
            with self._own_folder(), self._files.watched():
                returned = self._function(**given, **self.spec.args)
        except ModelError:
            raise
        except (Exception, SystemExit) as error:  # noqa: BLE001 (it is the user's code)
            fault = _describe(error)
            return [Reply(request.key, finish="failed", error=fault) for request in requests]
        each = returned if "prompts" in self._wanted else [returned]
        if not isinstance(each, list | tuple) or len(each) != len(requests):
            shown = without_secrets(repr(returned))
            fault = f"it returned {shown:.80}, not one reply for each prompt"
            return [Reply(request.key, finish="failed", error=fault) for request in requests]
        return list(map(read_returned, requests, each))


def _import(name: str) -> tuple[Source, Callable[..., Any]]:
    where, _, attribute = name.rpartition(":")
    if not where or not attribute:
        raise SightcheckError(f"py:{name} names no callable. Write py:MODULE:CALLABLE.")
    try:
        source = Source(where)
        module = source.load()
    except (Exception, SystemExit) as error:
        raise SightcheckError(
            f"py:{name} cannot be imported: {_describe(error)}. Mend it, or run from its folder."
        ) from error
    try:
        function: Any = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        names = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
        raise unknown(f"callable in {where}:", attribute, names) from None
    if not callable(function) or inspect.isclass(function):
        raise SightcheckError(f"py:{name} is no function. Name one, or an object with __call__.")
    return source, function


def _check_parameters(function: Callable[..., Any], spec: ModelSpec) -> tuple[list[str], set[str]]:
    """The offered parameters that the function has, and those that it is given in every call."""
    try:
        signature = inspect.signature(function)
        has = signature.parameters
        wanted = [name for name in _OFFERED + _OPTIONAL if name in has and name not in spec.args]
        if not {"prompt", "prompts"} & set(wanted):
            raise TypeError("it has no parameter named prompt")
        signature.bind(**dict.fromkeys(wanted), **spec.args)
    except (TypeError, ValueError) as error:
        others = ", ".join(_OFFERED[1:4] + _OFFERED[5:] + _OPTIONAL)
        raise SightcheckError(
            f"{spec} cannot be called: {error}. Write it as f(image, prompt). It may also take "
            f"{others}, and whatever {spec.flag} names."
        ) from None
    return wanted, {n for n in wanted if n in _OFFERED or has[n].default is signature.empty}


def _code_digest(function: Callable[..., Any]) -> str:
    """In a notebook there is no file, but the function's own code is at hand."""
    if isinstance(function, partial):
        given = [*function.args, *chain(*sorted(function.keywords.items()))]
        return digest(_code_digest(function.func), _simple(given))
    if (code := getattr(function, "__code__", None)) is None:
        return digest(type(function).__qualname__)
    held = _simple(inspect.getclosurevars(function).nonlocals.values())
    return digest(_parts(code), *held)


def _simple(values: Iterable[object]) -> list[object]:
    """Those that can be told apart by how they are written, as a model's weights cannot."""
    return [value for value in values if isinstance(value, str | int | float | Path | None)]


def _parts(code: CodeType) -> list[Any]:
    constants = [_parts(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return [code.co_code.hex(), constants, code.co_names]


def _describe(error: BaseException) -> str:
    frames = [
        f for f in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in f.filename
    ]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return without_secrets(f"{type(error).__name__}: {error}{place}")
