"""`py:MODULE:CALLABLE`: a function of the user's own, given what its parameters ask for."""

import importlib
import inspect
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from sightcheck.core.errors import ModelError, SightcheckError, unknown
from sightcheck.core.hashing import digest, file_digest
from sightcheck.core.media import Footage, Picture
from sightcheck.core.model import Group, MediaKind, Model, ModelSpec, Reply, Request

_MEDIA: tuple[MediaKind, ...] = ("image", "frames", "sound")
_OFFERED = (*_MEDIA, "times", "prompt", "prompts", "max_new_tokens", "seed", "schema")


class Python(Model):
    """Your own function, such as a new decoding method: py:MODULE:CALLABLE."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        module, self._function = _import(spec.name)
        self._wanted = _check_parameters(self._function, spec)
        self.takes = frozenset(kind for kind in _MEDIA if kind in self._wanted)
        self.repeatable = "seed" not in self._wanted
        self.temperature = None
        name = spec.name.rpartition(":")[2]
        self.identity = {
            "callable": name,
            "source": _source(module, self._function),
            "args": dict(spec.args),
        }

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        for group in groups:
            batches: dict[object, list[Request]] = {}
            for request in group.requests:
                shared = "prompts" in self._wanted and self.repeatable and not request.schema
                batches.setdefault(request.max_new_tokens if shared else request.key, []).append(
                    request
                )
            for requests in batches.values():
                yield from self._call(group.medium, requests)

    def _call(self, medium: Picture | Footage | None, requests: Sequence[Request]) -> list[Reply]:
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
        elif isinstance(medium, Footage):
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
        except Exception as error:  # noqa: BLE001 (it is the user's code, and its questions fail)
            return [
                Reply(request.key, finish="failed", error=_describe(error)) for request in requests
            ]
        texts = returned if "prompts" in self._wanted else [returned]
        if not isinstance(texts, list | tuple) or [isinstance(t, str) for t in texts] != [
            True
        ] * len(requests):
            fault = f"it returned {returned!r:.80}, not one string for each prompt"
            return [Reply(request.key, finish="failed", error=fault) for request in requests]
        return [
            Reply(r.key, t, "ok" if t.strip() else "empty")
            for r, t in zip(requests, texts, strict=True)
        ]


def _import(name: str) -> tuple[ModuleType, Callable[..., Any]]:
    where, _, attribute = name.rpartition(":")
    if not where or not attribute:
        raise SightcheckError(f"py:{name} names no callable. Write py:MODULE:CALLABLE.")
    folder = Path.cwd()
    if where.endswith(".py"):
        folder, where = Path(where).resolve().parent, Path(where).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        importlib.invalidate_caches()
        module = importlib.import_module(where)
    except Exception as error:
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
    return module, function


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


def _source(module: ModuleType, function: Callable[..., Any]) -> str:
    """A hash of the module, and of the user's other modules that it refers to."""
    installed = [
        Path(path) for path in sysconfig.get_paths().values() if "python" in Path(path).name
    ]
    installed += [Path(__file__).parents[1]]
    while isinstance(function, partial):
        function = function.func
    hashes, seen = [], set()
    queue = [(module, True), (inspect.getmodule(function) or module, True)]
    for current, named in queue:
        file = Path(vars(current).get("__file__") or "")
        own = "site-packages" not in file.parts and not any(map(file.is_relative_to, installed))
        if current.__name__ in seen or not file.is_file() or not (own or named):
            continue
        seen.add(current.__name__)
        hashes.append(file_digest(file))
        for value in vars(current).values():
            is_code = inspect.ismodule(value) or inspect.isfunction(value) or inspect.isclass(value)
            if is_code and (used := inspect.getmodule(value)):
                queue.append((used, False))
    # In a notebook there is no file, but the function's own code is at hand.
    code = getattr(function, "__code__", None)
    return digest(
        sorted(hashes)
        or [code and code.co_code.hex(), code and code.co_consts, code and code.co_names]
    )


def _describe(error: BaseException) -> str:
    frames = [
        f for f in traceback.extract_tb(error.__traceback__)[1:] if "importlib" not in f.filename
    ]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
