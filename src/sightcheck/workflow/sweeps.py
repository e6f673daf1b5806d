"""Multiplies a condition by models, swept values and seeds."""

import glob
import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product, takewhile
from pathlib import Path
from typing import Any

from sightcheck.core.errors import SightcheckError
from sightcheck.core.hashing import digest
from sightcheck.core.limits import CONDITIONS
from sightcheck.core.model import ModelSpec
from sightcheck.core.secrets import redacted
from sightcheck.core.settings import Written, literal, parse_settings, typed, written
from sightcheck.core.steps import step_of
from sightcheck.engine.clips import VideoOptions
from sightcheck.workflow.choices import at_least, decoder_spec, with_arguments
from sightcheck.workflow.conditions import Answering, Condition, short_name

ADAPTER, DECODER = "adapter", "decoder"

_OWN_FLAGS = {"seed": "--seeds", "model": "--model more than once", "control": "--control"}
_LONGEST_VALUE = 32  # in a name
_ROOTED = re.compile(r"(?:~[\w.-]*|\.\.|[A-Za-z]:)?[\\/]")  # a path from outside the working folder

Sweeps = Mapping[str, Sequence[str]]


def matches(pattern: str) -> list[str]:
    """The folders, or else files, that a glob matches, in natural order. Other text is itself."""
    if ("*" not in pattern and not re.search(r"[?\[]", pattern)) or os.path.lexists(pattern):
        return [pattern]
    found = glob.glob(os.path.expanduser(pattern), recursive=True)  # noqa: PTH111, PTH207
    if not found and "*" in pattern:
        raise SightcheckError(f"Nothing matches {pattern}. Check it, and the working folder.")
    folders = [path for path in found if Path(path).is_dir()]
    return sorted(folders or found or [pattern], key=_natural)


def check_count(conditions: int) -> None:
    if conditions > CONDITIONS:
        raise SightcheckError(
            f"This makes {conditions:,} conditions, with seeds and controls, and the limit is "
            f"{CONDITIONS:,}. Sweep fewer values, or split it into several studies."
        )


def count_combinations(sweeps: Sweeps) -> int:
    return sum(math.prod(map(len, grid.values())) for grid in _grids(sweeps))


def multiply(
    base: Condition, specs: Sequence[ModelSpec], sweeps: Sweeps, seeds: Sequence[int]
) -> list[Condition]:
    """A condition for each model, combination of values, and seed. The last changes fastest."""
    for key in sweeps.keys() & _OWN_FLAGS.keys():
        raise SightcheckError(f"{key} cannot be swept. Give {_OWN_FLAGS[key]}.")
    for seed in seeds:
        at_least(0, seeds=seed)
    shown = {key: _shown(key, values) for key, values in sweeps.items()}
    steps = {key: _steps(values) for key, values in sweeps.items()}
    stepping = [key for key in sweeps if steps[key]]
    model_steps = _steps([spec.name for spec in specs])
    conditions = []
    for spec, model in zip(specs, _model_labels(specs), strict=True):
        for values in _combinations(sweeps):
            condition = replace(base, spec=spec)
            for key, value in values.items():
                condition = _with(condition, key, written(value))
            parts = [base.name, model if len(specs) > 1 or not (base.name or values) else ""]
            parts += [f"{key}={shown[key][value]}" for key, value in values.items()]
            name = " ".join(filter(None, parts))
            # The step is that of what varies, and not of the checkpoint that it is put on.
            if stepping:
                step = steps[stepping[-1]].get(values.get(stepping[-1], ""))
            elif spec.args.get(ADAPTER) and len(model_steps) < 2:
                step = step_of(str(spec.args[ADAPTER]))
            else:
                step = model_steps.get(spec.name)
            swept = {} if step is None else {"step": step}
            swept |= {key: _recorded(key, value) for key, value in values.items()}
            condition = replace(condition, name=name, swept=swept)
            conditions += [replace(condition, seed=seed) for seed in seeds] or [condition]
    return conditions


def _grids(sweeps: Sweeps) -> list[Sweeps]:
    """One for each decoder, which comes first. No decoder has no arguments to multiply with."""
    if DECODER not in sweeps:
        return [sweeps]
    others = {key: values for key, values in sweeps.items() if key != DECODER}
    plain = {key: values for key, values in others.items() if not key.startswith(f"{DECODER}.")}
    return [
        {DECODER: [name], **(plain if literal(name) is None else others)}
        for name in sweeps[DECODER]
    ]


def _combinations(sweeps: Sweeps) -> Iterator[dict[str, str]]:
    for grid in _grids(sweeps):
        for values in product(*grid.values()):
            yield dict(zip(grid, values, strict=True))


def _with(condition: Condition, key: str, value: Written) -> Condition:
    spec, scoring, answering = condition.spec, condition.scoring, condition.answering
    kind, dot, inner = key.partition(".")
    if key == DECODER:
        given = spec.decoder.args if spec.decoder else {}
        spec = replace(spec, decoder=decoder_spec(value, given) if literal(value) else None)
    elif dot and kind == DECODER:
        given = {**(spec.decoder.args if spec.decoder else {}), inner: value}
        spec = replace(
            spec, decoder=decoder_spec(spec.decoder.name if spec.decoder else None, given)
        )
    elif dot and kind == "option":
        scoring = replace(scoring, options={**scoring.options, inner: value})
    elif key in ("frames", "fps", "sound"):
        value = Written(
            {"on": "true", "yes": "true", "off": "false", "no": "false"}.get(value, value)
        )
        chosen = _field(VideoOptions, key, value)
        unheard: dict[str, Any] = {"transcriber": None} if chosen is False else {}
        answering = replace(answering, video=replace(answering.video, **{key: chosen}, **unheard))
    elif key in ("max_new_tokens", "answer_by"):
        answering = replace(answering, **{key: _field(Answering, key, value)})
    elif key == "system":
        spec = replace(spec, system=typed(ModelSpec, {key: value})[key] or None)
    else:
        spec = with_arguments(spec, {key: value})
    return replace(condition, spec=spec, scoring=scoring, answering=answering)


def _field(kind: type[Any], key: str, value: Written) -> Any:
    return getattr(parse_settings(kind, typed(kind, {key: value}), key), key)


def _recorded(key: str, value: str) -> Any:
    is_nothing = key in (DECODER, ADAPTER, "system") and literal(value) is None
    return None if is_nothing else typed(None, {key: written(value)})[key]


def _steps(values: Sequence[str]) -> dict[str, int]:
    """The step of each value that has one. Prose has none, and nor has a folder that all share."""
    paths = _less_shared_folders(values) if len(values) > 1 else values
    named = zip(values, paths, strict=True)
    steps = {value: step_of(path) for value, path in named if " " not in Path(path).name}
    return {value: step for value, step in steps.items() if step is not None}


def _model_labels(specs: Sequence[ModelSpec]) -> Sequence[str]:
    labels = _labels([spec.name for spec in specs])
    in_full = [f"{spec.backend}:{label}" for spec, label in zip(specs, labels, strict=True)]
    ways = ([short_name(spec) for spec in specs], labels)
    return next((names for names in ways if len(set(names)) == len(specs)), in_full)


def _shown(key: str, values: Sequence[str]) -> dict[str, str]:
    """Each value as a name shows it. One that holds a secret is only numbered."""
    return {
        value: label if redacted({key: value}) == {key: value} else f"#{number}"
        for number, (value, label) in enumerate(zip(values, _labels(values), strict=True), 1)
    }


def _labels(values: Sequence[str]) -> list[str]:
    """Values in short: paths by their ends, and long text by its start."""
    texts = [value if isinstance(value := literal(given), str) else given for given in values]
    distinct = list(dict.fromkeys(texts))
    short = dict(zip(distinct, _less_shared_folders(distinct), strict=True))
    rooted = [text for text in distinct if _ROOTED.match(text)]
    if rooted:  # names are shown to others, and where the user's folders lie is not their business
        ends = [re.split(r"[\\/]", short[text].rstrip("\\/")) for text in rooted]
        ways = (
            [end[-1] for end in ends],
            ["/".join(end) if len(end) < 3 else "" for end in ends],
            [f"{end[-1]} #{number}" for number, end in enumerate(ends, 1)],
        )
        taken = {"", *(short[text] for text in distinct if text not in rooted)}
        apart = (way for way in ways if len(set(way) - taken) == len(rooted))
        short |= zip(rooted, next(apart, ways[-1]), strict=True)
    return [
        f"{text[: _LONGEST_VALUE - 8]}…{digest(text)[:4]}" if len(text) > _LONGEST_VALUE else text
        for text in (" ".join(short[text].split()) for text in texts)
    ]


def _less_shared_folders(texts: Sequence[str]) -> list[str]:
    parents = [text.rstrip("/").split("/")[:-1] for text in texts if "/" in text]
    shared = takewhile(lambda names: len(set(names)) == 1, zip(*parents, strict=False))
    prefix = "".join(f"{names[0]}/" for names in shared)
    return [text.removeprefix(prefix) for text in texts]


def _natural(path: str) -> list[Any]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", path))]
