"""`py:MODULE:CALLABLE`: a function of the user's own, given what its parameters ask for."""

import inspect
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from sightcheck.core.errors import ModelError, SightcheckError, unknown
from sightcheck.core.hashing import digest
from sightcheck.core.media import Clip, Picture
from sightcheck.core.model import Group, MediaKind, Model, ModelSpec, Reply, Request
from sightcheck.core.secrets import without_secrets
from sightcheck.models.python.source import Source

_MEDIA: tuple[MediaKind, ...] = ("image", "frames", "sound")
_OFFERED = (*_MEDIA, "times", "prompt", "prompts", "max_new_tokens", "seed", "schema")


class Python(Model):
    """Your own function, such as a new decoding method: py:MODULE:CALLABLE."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self._source, self._function = _import(spec.name)
        self._wanted = _check_parameters(self._function, spec)
        self.takes = frozenset(kind for kind in _MEDIA if kind in self._wanted)
        self.repeatable = "seed" not in self._wanted
        self.temperature = None
        name = spec.name.rpartition(":")[2]
        self.identity = {
            "callable": name,
            "source": self._source.digest or _code_digest(self._function),
            "args": dict(spec.args),
        }

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        self._source.load()  # another py: model may have taken the place of its modules
        for group in groups:
            batches: dict[object, list[Request]] = {}
            for request in group.requests:
                shared = "prompts" in self._wanted and self.repeatable and not request.schema
                batch = request.max_new_tokens if shared else request.key
                batches.setdefault(batch, []).append(request)
            for requests in batches.values():
                yield from self._call(group.medium, requests)

    def _call(self, medium: Picture | Clip | None, requests: Sequence[Request]) -> list[Reply]:
        first = requests[0]
        offered: dict[str, Any] = {
            "prompt": first.prompt,
            "prompts": [request.prompt for request in requests],
            "max_new_tokens": first.max_new_tokens,
            "seed": first.seed,
            "schema": first.schema,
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
        self.work["calls"] += 1
        try:
            returned = self._function(**{n: offered.get(n) for n in self._wanted}, **self.spec.args)
        except ModelError:
            raise
        except (Exception, SystemExit) as error:  # noqa: BLE001 (it is the user's code)
            fault = _describe(error)
            return [Reply(request.key, finish="failed", error=fault) for request in requests]
        texts = returned if "prompts" in self._wanted else [returned]
        listed = isinstance(texts, list | tuple) and len(texts) == len(requests)
        if not listed or not all(isinstance(text, str) for text in texts):
            fault = f"it returned {returned!r:.80}, not one string for each prompt"
            return [Reply(request.key, finish="failed", error=fault) for request in requests]
        return [
            Reply(r.key, t, "ok" if t.strip() else "empty")
            for r, t in zip(requests, texts, strict=True)
        ]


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


def _check_parameters(function: Callable[..., Any], spec: ModelSpec) -> list[str]:
    """The offered parameters that the function has, once it is known that it can be called."""
    signature = inspect.signature(function)
    wanted = [name for name in _OFFERED if name in signature.parameters and name not in spec.args]
    try:
        if not {"prompt", "prompts"} & set(wanted):
            raise TypeError("it has no parameter named prompt")
        signature.bind(**dict.fromkeys(wanted), **spec.args)
    except TypeError as error:
        raise SightcheckError(
            f"{spec} cannot be called: {error}. Write it as f(image, prompt). It may also take "
            f"{', '.join(_OFFERED[1:4] + _OFFERED[5:])}, and whatever --model-arg names."
        ) from None
    return wanted


def _code_digest(function: Callable[..., Any]) -> str:
    """In a notebook there is no file, but the function's own code is at hand."""
    code = getattr(function, "__code__", None)
    return digest([code.co_code.hex(), code.co_consts, code.co_names] if code else id(function))


def _describe(error: BaseException) -> str:
    frames = [
        f for f in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in f.filename
    ]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return without_secrets(f"{type(error).__name__}: {error}{place}")
