"""The study that `run`'s flags, or a study file, describe."""

import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from sightcheck.cli import flags
from sightcheck.cli.study_file import check_one_way, read_study_file
from sightcheck.core.errors import SightcheckError
from sightcheck.core.result import Run
from sightcheck.core.secrets import redacted
from sightcheck.core.settings import expand
from sightcheck.engine.clips import VideoOptions
from sightcheck.report.veil import Veil
from sightcheck.workflow.choices import decoder_spec, model_spec
from sightcheck.workflow.conditions import (
    Answering,
    Condition,
    Study,
    of_conditions,
    of_models,
)
from sightcheck.workflow.sweeps import (
    ADAPTER,
    DECODER,
    check_count,
    count_combinations,
    matches,
    multiply,
)

_VALUE = re.compile(r'"(?:\\.|[^"\\])*"|[\[\]{},]')


def study(args: Namespace) -> tuple[Study, Namespace, bool]:
    """The study, the flags with a file's merged in, and whether it is more than some models."""
    if args.study:
        args, parts = read_study_file(args)
        check_count(sum(_count(own) for _, own in parts))
        conditions = _veiled([c for name, own in parts for c in _conditions(own, name)])
        return of_conditions(args.benchmarks, conditions, args.out, args.study.stem), args, True
    check_one_way(args)
    check_count(_count(args))
    conditions = _veiled(_conditions(args, ""))
    named = [str(condition.spec) for condition in conditions] == args.model
    if named and not (_sweeps(args) or args.seeds or args.control):
        return of_models(args.benchmarks, conditions, args.out), args, False
    return of_conditions(args.benchmarks, conditions, args.out), args, True


def _veiled(conditions: Sequence[Condition]) -> list[Condition]:
    """A name becomes a folder's, in which a path or a key could not be told any more."""
    veil = Veil([Run(c.name, {}, {}, c.name, c.to_json()) for c in conditions])
    return [replace(condition, name=veil.text(condition.name)) for condition in conditions]


def _count(args: Namespace) -> int:
    """Of the conditions that the flags make, without making them."""
    models = sum(len(matches(text.partition(":")[2])) for text in args.model or ())
    controls = sum(2 if name.startswith("masked") else 1 for name in _controls(args))  # and a twin
    return models * count_combinations(_sweeps(args)) * len(args.seeds or [0]) * (1 + controls)


def _controls(args: Namespace) -> list[str]:
    return [*dict.fromkeys(name.strip() for text in args.control for name in text.split(","))]


def _conditions(args: Namespace, name: str) -> list[Condition]:
    if not args.model:
        raise SightcheckError("No model is named. Give --model SPEC, or --study FILE.")
    sweeps = _sweeps(args)
    named = sweeps[DECODER][0] if DECODER in sweeps else args.decoder
    plain = named == "none" and DECODER not in sweeps  # as one condition of a file may be
    decoder = None if plain else decoder_spec(named, flags.values(args.decoder_arg))
    arguments = flags.values([pair for pair in args.model_arg if pair[0] not in sweeps])
    specs = [
        model_spec(backend + colon + match, arguments, args.base_url, args.concurrency)
        for backend, colon, pattern in (text.partition(":") for text in args.model)
        for match in matches(pattern)
    ]
    system = None if args.system in ("", "none") else args.system
    specs = [replace(spec, system=system, decoder=decoder) for spec in specs]
    video = VideoOptions(
        args.frames, args.fps, not args.no_sound, args.transcriber, args.decode_timeout
    )
    answering = Answering(
        *(args.limit, args.max_new_tokens, video, args.workers, args.ray_address),
        *(args.answer_by, args.confidence, args.gpus_per_worker),
        controls=_controls(args),
        annotations=args.annotations and expand(args.annotations),
    )
    base = Condition(specs[0], flags.scoring(args), answering, name)
    return multiply(base, specs, sweeps, args.seeds or ())


def _sweeps(args: Namespace) -> dict[str, list[str]]:
    sweeps: dict[str, list[str]] = {}
    for key, text in args.sweep:
        sweeps.setdefault(key, []).extend(text if isinstance(text, list) else _split(key, text))
    adapter = dict(args.model_arg).get(ADAPTER, "")
    if ADAPTER not in sweeps and matches(adapter) != [adapter]:
        sweeps[ADAPTER] = [adapter]
    return {key: _globbed(key, values) for key, values in sweeps.items()}


def _globbed(key: str, values: Sequence[str]) -> list[str]:
    """A value is taken for a glob if it looks like a path, and not like prose."""

    def is_path(value: str) -> bool:
        is_secret = redacted({key: value}) != {key: value}
        return key == ADAPTER or (bool(re.match(r"\S*/\S*$", value)) and not is_secret)

    return [match for value in values for match in (matches(value) if is_path(value) else [value])]


def _split(key: str, text: str) -> list[str]:
    """At each comma that is not inside quotes or brackets."""
    cuts, depth = [-1], 0
    for mark in _VALUE.finditer(text):
        depth += (mark[0] in "[{") - (mark[0] in "]}")
        if mark[0] == "," and depth <= 0:
            cuts.append(mark.start())
    values = [text[a + 1 : b].strip() for a, b in zip(cuts, [*cuts[1:], len(text)], strict=True)]
    if not all(values):
        raise SightcheckError(f'--sweep {key} has an empty value. Write empty text as "".')
    return values
