"""A study file: TOML whose keys are `run`'s flags, at the top and in each [[condition]]."""

import json
import re
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sightcheck.cli.parser.evaluate import add_run
from sightcheck.cli.parser.parts import Parser
from sightcheck.core.errors import SightcheckError, unknown
from sightcheck.files.text import read_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# The rest say what is measured, and so hold for the whole study.
_OF_A_CONDITION = (
    *("model", "model_arg", "base_url", "concurrency", "system", "decoder", "decoder_arg"),
    *("option", "sweep", "seeds", "control", "answer_by", "confidence", "max_new_tokens"),
    *("frames", "fps", "no_sound", "transcriber", "decode_timeout", "workers", "ray_address"),
    "gpus_per_worker",
)
_BY_KEY = ("model_arg", "decoder_arg", "judge_arg", "option", "field", "sweep")


def read_study_file(args: Namespace) -> tuple[Namespace, list[tuple[str, Namespace]]]:
    """The flags of the whole study, and each condition's name and flags.

    The command line overrides the top of the file, and a condition overrides both.
    """
    top = _read(args.study)
    tables = top.pop("condition", None) or top.pop("conditions", None) or [{}]
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise SightcheckError(f"{args.study}: begin each condition with [[condition]].")
    whole = _overridden(_parse(top, str(args.study)), args)
    conditions = []
    for number, table in enumerate(tables, 1):
        name = str(table.pop("name", ""))
        where = f"{args.study}, condition {name or number}"
        own = _parse(table, where)
        for key in own.given - set(_OF_A_CONDITION):
            raise SightcheckError(
                f"{where}: {key} holds for the whole study. Move it above the first [[condition]]."
            )
        conditions.append((name, _overridden(whole, own)))
    return whole, conditions


def _read(path: Path) -> dict[str, Any]:
    try:
        table: dict[str, Any] = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise SightcheckError(f"{path} is not valid TOML: {error}.") from error
    return table


def _parse(table: Mapping[str, Any], where: str) -> Namespace:
    parser = Parser(prog=where, add_help=False)
    add_run(parser)
    defaults = vars(parser.parse_args([]))
    known = [key for key in defaults if key not in ("study", "given")]
    words: list[str] = []
    given = set()
    for written, value in table.items():
        spelled = written.replace("-", "_")
        spellings = (spelled, spelled.removesuffix("s"), f"{spelled}s")
        if (key := next((each for each in spellings if each in known), None)) is None:
            raise SightcheckError(f"{where}: {unknown('key', written, known)}")
        if isinstance(defaults[key], bool) != isinstance(value, bool):
            kind = "true or false" if isinstance(defaults[key], bool) else "a value"
            raise SightcheckError(f"{where}: {written} = {_text(value)} is not valid: give {kind}.")
        flag = "--" + key.replace("_", "-")
        listed = key == "model" or isinstance(defaults[key], list)
        if key == "benchmarks":
            words[:0] = _values(key, value, listed)
        elif isinstance(value, bool):
            words += [flag] * value
        else:
            words += [f"{flag}={v}" for v in _values(key, value, listed)]
        given.add(key)
    return Namespace(**vars(parser.parse_args(words)) | {"given": given})


def _values(key: str, value: Any, listed: bool) -> list[str]:
    """What follows the flag, each time that it is given."""
    if isinstance(value, dict):
        write = _swept if key == "sweep" else _text
        return [f"{inner}={write(leaf)}" for inner, leaf in _leaves(value)]
    texts = [_text(each) for each in (value if isinstance(value, list) else [value])]
    return texts if listed else [",".join(texts)]


def _leaves(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _swept(values: Any) -> str:
    def quoted(value: Any) -> str:
        plain = isinstance(value, str) and re.fullmatch(r'[^\s,"\[\]{}]+', value)
        return value if plain else json.dumps(value, default=str, ensure_ascii=False)

    return ",".join(map(quoted, values)) if isinstance(values, list) else _text(values)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _overridden(under: Namespace, over: Namespace) -> Namespace:
    merged, given = dict(vars(under)), getattr(over, "given", ())
    for key, value in vars(over).items():
        if key in _BY_KEY:
            merged[key] = [*(pair for pair in merged[key] if pair[0] not in dict(value)), *value]
        elif key not in merged or (
            value if isinstance(value, list) else key in given or value is True
        ):
            merged[key] = value
    return Namespace(**merged)
