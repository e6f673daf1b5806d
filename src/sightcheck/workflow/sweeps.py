"""Multiplies a condition by models, swept values and seeds."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product, takewhile
from pathlib import Path
from typing import Any

from sightcheck.core.errors import SightcheckError
from sightcheck.core.hashing import digest
from sightcheck.core.model import ModelSpec
from sightcheck.core.secrets import redacted
from sightcheck.core.settings import Written, literal, parse_settings, typed
from sightcheck.engine.clips import VideoOptions
from sightcheck.workflow.choices import at_least, decoder_spec, with_arguments
from sightcheck.workflow.conditions import Answering, Condition, short_name

ADAPTER, DECODER = "adapter", "decoder"

_OWN_FLAGS = {"seed": "--seeds", "model": "--model more than once", "control": "--control"}
_STEP = re.compile(r"(?:checkpoint|ckpt|steps?|iter(?:ation)?|epoch)[-_=]?(\d+)", re.IGNORECASE)
_LONGEST_VALUE = 32  # in a name


def matches(pattern: str) -> list[str]:
    """The folders, or else files, that a glob matches, in natural order. Other text is itself."""
    if ("*" not in pattern and not re.search(r"[?\[]", pattern)) or os.path.lexists(pattern):
        return [pattern]
    found = glob.glob(os.path.expanduser(pattern), recursive=True)  # noqa: PTH111, PTH207
    if not found and "*" in pattern:
        raise SightcheckError(f"Nothing matches {pattern}. Check it, and the working folder.")
    folders = [path for path in found if Path(path).is_dir()]
    return sorted(folders or found or [pattern], key=_natural)


def multiply(
    base: Condition,
    specs: Sequence[ModelSpec],
    sweeps: Mapping[str, Sequence[str]],
    seeds: Sequence[int],
) -> list[Condition]:
    """A condition for each model, combination of values, and seed. The last changes fastest."""
    for key in sweeps.keys() & _OWN_FLAGS.keys():
        raise SightcheckError(f"{key} cannot be swept. Give {_OWN_FLAGS[key]}.")
    for seed in seeds:
        at_least(0, seeds=seed)
    keys = sorted(sweeps, key=lambda key: key != DECODER)  # its arguments depend on it
    shown = {key: _shown(key, sweeps[key]) for key in keys}
    conditions = []
    for spec, model in zip(specs, _model_labels(specs), strict=True):
        for values in _combinations({key: sweeps[key] for key in keys}):
            condition = replace(base, spec=spec)
            for key, value in values.items():
                condition = _with(condition, key, Written(value))
            parts = [base.name, model if len(specs) > 1 or not (base.name or values) else ""]
            parts += [f"{key}={shown[key][value]}" for key, value in values.items()]
            swept = _step(condition.spec) | {key: literal(v) for key, v in values.items()}
            condition = replace(condition, name=" ".join(filter(None, parts)), swept=swept)
            conditions += [replace(condition, seed=seed) for seed in seeds] or [condition]
    return conditions


def _combinations(sweeps: Mapping[str, Sequence[str]]) -> list[dict[str, str]]:
    """The product, in which no decoder comes once, whatever a decoder's arguments are."""
    found: list[dict[str, str]] = []
    for values in product(*sweeps.values()):
        chosen = dict(zip(sweeps, values, strict=True))
        if DECODER in chosen and literal(chosen[DECODER]) is None:
            chosen = {k: v for k, v in chosen.items() if not k.startswith(f"{DECODER}.")}
            if chosen in found:
                continue
        found.append(chosen)
    return found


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


def _step(spec: ModelSpec) -> dict[str, Any]:
    steps = _STEP.findall(f"{spec.name} {spec.args.get(ADAPTER) or ''}")
    return {"step": int(steps[-1])} if steps else {}


def _model_labels(specs: Sequence[ModelSpec]) -> Sequence[str]:
    ways = [map(short_name, specs), _labels([spec.name for spec in specs]), map(str, specs)]
    distinct = (names for names in map(list, ways) if len(set(names)) == len(specs))
    return next(distinct, [str(spec) for spec in specs])


def _shown(key: str, values: Sequence[str]) -> dict[str, str]:
    """Each value as a name shows it. One that holds a secret is only numbered."""
    return {
        value: label if redacted({key: value}) == {key: value} else f"#{number}"
        for number, (value, label) in enumerate(zip(values, _labels(values), strict=True), 1)
    }


def _labels(values: Sequence[str]) -> list[str]:
    """Values in short: paths less the folders that they share, and long text by its start."""
    texts = [value if isinstance(value := literal(given), str) else given for given in values]
    parents = [text.rstrip("/").split("/")[:-1] for text in texts if "/" in text]
    shared = takewhile(lambda names: len(set(names)) == 1, zip(*parents, strict=False))
    prefix = "".join(f"{names[0]}/" for names in shared)
    texts = [text.removeprefix(prefix) for text in texts]
    return [
        f"{text[: _LONGEST_VALUE - 8]}…{digest(text)[:4]}" if len(text) > _LONGEST_VALUE else text
        for text in (" ".join(text.split()) for text in texts)
    ]


def _natural(path: str) -> list[Any]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", path))]
