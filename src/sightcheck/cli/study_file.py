"""A study file: TOML whose keys are `run`'s flags, at the top and in each [[condition]]."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sightcheck.cli.parser.evaluate import add_run
from sightcheck.cli.parser.parts import Parser
from sightcheck.core.errors import SightcheckError, unknown
from sightcheck.core.limits import JSON_DEPTH
from sightcheck.core.secrets import key_hider
from sightcheck.core.settings import Quoted
from sightcheck.files.text import read_text
from sightcheck.workflow.sweeps import check_count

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
_WITH_COMMAS = ("seeds", "tasks", "price", "judge_price")
_SWEPT_AS = {"model_arg": "", "decoder_arg": "decoder.", "option": "option."}
_SWEPT_FLAGS = ("system", "decoder", "answer_by", "max_new_tokens", "frames", "fps")


def read_study_file(args: Namespace) -> tuple[Namespace, list[tuple[str, Namespace]]]:
    """The flags of the whole study, and each condition's name and flags.

    The command line overrides the top of the file, and a condition overrides both.
    """
    top = _read(args.study)
    tables = top.pop("condition", None) or top.pop("conditions", None) or [{}]
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise SightcheckError(f"{args.study}: begin each condition with [[condition]].")
    check_count(len(tables))
    check_one_way(args)
    whole = _overridden(_parse(top, str(args.study)), args)
    conditions = []
    for number, table in enumerate(tables, 1):
        name = str(table.pop("name", ""))
        where = f"{args.study}, condition {key_hider()(name) or number}"
        own = _parse(table, where)
        for key in own.given - set(_OF_A_CONDITION):
            raise SightcheckError(
                f"{where}: {key} holds for the whole study. Move it above the first [[condition]]."
            )
        conditions.append((name, _overridden(whole, own)))
    return whole, conditions


def check_one_way(args: Namespace) -> None:
    """A sweep takes the place of a flag, which would have no effect beside it."""
    for key in _fixed(args) & {key for key, _ in args.sweep}:
        raise SightcheckError(f"{key} is given twice: as one value, and as a sweep. Keep one.")


def _read(path: Path) -> dict[str, Any]:
    too_deep = SightcheckError(f"{path} is nested too deeply: the limit is {JSON_DEPTH} levels.")
    try:
        table: dict[str, Any] = tomllib.loads(read_text(path))
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise SightcheckError(f"{path} is not valid TOML: {error}.") from error
    level: list[Any] = [table]
    for _ in range(JSON_DEPTH):
        lists = (v.values() if isinstance(v, dict) else v for v in level)
        level = [inner for each in lists for inner in each if isinstance(inner, dict | list)]
    if level:
        raise too_deep
    return table


def _parse(table: Mapping[str, Any], where: str) -> Namespace:
    parser = Parser(prog=where, add_help=False)
    add_run(parser)
    defaults = vars(parser.parse_args([]))
    known = [key for key in defaults if key not in ("study", "given")]
    words: list[str] = []
    pairs, given = {}, set()
    for written, value in table.items():
        spelled = written.replace("-", "_")
        spellings = (spelled, spelled.removesuffix("s"), f"{spelled}s")
        if (key := next((each for each in spellings if each in known), None)) is None:
            parser.error(str(unknown("key", written, known)))
        if value == {} and key != "sweep":
            continue  # it has no key to override
        if key in given:
            parser.error(f"{key} is given twice. Give it once.")
        given.add(key)
        flag = "--" + key.replace("_", "-")
        listed = key == "model" or isinstance(defaults[key], list)
        if isinstance(defaults[key], bool) != isinstance(value, bool):
            kind = "true or false" if isinstance(defaults[key], bool) else "a value"
            parser.error(f"{written} is not valid: give {kind}.")
        if isinstance(value, bool):
            words += [flag] if value else []
        elif value in ([], "none") and defaults[key] in (None, []) and key != "decoder":
            continue  # TOML has no null, so this is how a condition goes back to the default
        elif isinstance(value, dict) and key in _BY_KEY:
            pairs[key] = _pairs(key, value, parser)
        elif isinstance(value, dict | list) and not listed and key not in _WITH_COMMAS:
            parser.error(f"{written} holds one value. To try several, write sweep.{key} = [...].")
        elif key == "benchmarks":
            words[:0] = _values(value, listed)
        else:
            words += [f"{flag}={text}" for text in _values(value, listed)]
    args = Namespace(**vars(parser.parse_args(words)) | pairs | {"given": given})
    check_one_way(args)
    return args


def _values(value: Any, listed: bool) -> list[str]:
    """What follows the flag, each time that it is given."""
    if isinstance(value, dict):
        return [f"{inner}={_text(leaf)}" for inner, leaf in _leaves(value)]
    texts = [_text(each) for each in (value if isinstance(value, list) else [value])]
    return texts if listed else [",".join(texts)]


def _pairs(key: str, table: Mapping[str, Any], parser: Parser) -> list[tuple[str, Any]]:
    """A KEY=VALUE flag's pairs. They go around the parser, where text would be retyped."""
    pairs: dict[str, Any] = {}
    for inner, value in _leaves(table):
        if inner in pairs:
            parser.error(f"{key}.{inner} is given twice. Give it once.")
        is_swept = key == "sweep" and isinstance(value, list)
        if is_swept and not value:
            parser.error(f"sweep.{inner} has no values.")
        pairs[inner] = [_text(each) for each in value] if is_swept else _text(value)
    return list(pairs.items())


def _leaves(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _text(value: Any) -> str:
    if isinstance(value, str):
        return Quoted(value)
    return json.dumps(value, default=str, ensure_ascii=False)


def _fixed(args: Namespace) -> set[str]:
    """What the flags give one value for, as a sweep would name it."""
    keys = {prefix + key for flag, prefix in _SWEPT_AS.items() for key, _ in getattr(args, flag)}
    keys.update(flag for flag in getattr(args, "given", ()) if flag in _SWEPT_FLAGS)
    return keys | {"sound"} if args.no_sound else keys


def _overridden(under: Namespace, over: Namespace) -> Namespace:
    merged, given = dict(vars(under)), getattr(over, "given", ())
    merged["sweep"] = [pair for pair in under.sweep if pair[0] not in _fixed(over)]
    for key, value in vars(over).items():
        is_cleared = key in given and not value
        if key in _BY_KEY and not is_cleared:
            merged[key] = [*(pair for pair in merged[key] if pair[0] not in dict(value)), *value]
        elif key not in merged or key in given or value is True or _is_filled(value):
            merged[key] = value
    return Namespace(**merged)


def _is_filled(value: object) -> bool:
    return isinstance(value, list) and bool(value)
