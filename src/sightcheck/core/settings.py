"""KEY=VALUE pairs, turned into the typed settings of a benchmark or a back end."""

import dataclasses
import json
import os
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from sightcheck.core.errors import SightcheckError, unknown

S = TypeVar("S")

_WORDS = {"true": True, "false": False, "none": None}
_NAMES = {bool: "true or false", int: "a whole number", float: "a number"}


class Written(str):
    """A value as it was typed, whose meaning depends on the field that it is for."""


class Quoted(Written):
    """Text from a file that has types of its own. It stays text unless its field is not."""


def written(text: str) -> Written:
    return text if isinstance(text, Written) else Written(text)


def literal(text: str) -> Any:
    """The value that command-line text stands for: a number, a truth value, JSON, or itself."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def typed(kind: type[Any] | None, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, with what was typed read as the fields of `kind` want it."""
    hints = get_type_hints(kind) if kind else {}
    return {
        key: _read(value, hints.get(key)) if isinstance(value, Written) else value
        for key, value in given.items()
    }


def _read(given: Written, hint: Any) -> Any:
    text = str(given)
    value = literal(text)
    kinds = get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)
    if value is None and type(None) in kinds:
        return None
    if isinstance(given, Quoted) and kinds[0] in (None, Any, str, Path):
        return text
    if kinds[0] in (str, Path) and not isinstance(value, str | list):
        return text
    return value


def expand(path: object) -> Path:
    """A path with its ~ filled in. An unknown ~user stays, and is then a path that is not there."""
    return Path(os.path.expanduser(str(path)))  # noqa: PTH111 (Path.expanduser would raise)


def setting(default: Any, help: str) -> Any:
    """A field of a settings dataclass, with the line that `sightcheck list` shows for it."""
    return dataclasses.field(default=default, metadata={"help": help})


def split_settings(kind: type[S], given: Mapping[str, Any]) -> tuple[S, dict[str, Any]]:
    """The dataclass `kind` filled from `given`, and the pairs that it has no field for."""
    hints = get_type_hints(kind)
    known = {key: _convert(key, value, hints[key]) for key, value in given.items() if key in hints}
    return kind(**known), {key: value for key, value in given.items() if key not in hints}


def parse_settings(kind: type[S], given: Mapping[str, Any], what: str) -> S:
    """Like `split_settings`, but a pair without a field is an unknown `what`."""
    settings, rest = split_settings(kind, given)
    if rest:
        raise unknown(what, next(iter(rest)), get_type_hints(kind))
    return settings


def _convert(key: str, value: Any, hint: Any) -> Any:
    if get_origin(hint) in (Union, types.UnionType):
        if value is None:
            return None
        hint = get_args(hint)[0]
    if get_origin(hint) is Literal:
        for choice in get_args(hint):
            if value == choice or str(value) == str(choice):
                return choice
        raise unknown(key, str(value), map(str, get_args(hint)))
    if value is None and hint in (str, Path):
        raise SightcheckError(f"{key}=None is not valid: give it a value, or leave it out.")
    if hint is Path:
        return expand(value)
    if hint is str:
        return ",".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
    if (hint is bool and value in (0, 1)) or (hint is float and type(value) is int):
        return hint(value)
    if hint in _NAMES and type(value) is not hint:
        raise SightcheckError(f"{key}={value!r} is not valid: give {_NAMES[hint]}.")
    return value
