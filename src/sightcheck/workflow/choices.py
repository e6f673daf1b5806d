"""What the user chose, and the benchmarks and models that it stands for."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from sightcheck.core.benchmark import DEFAULT_PROTOCOL, Benchmark, Setup
from sightcheck.core.errors import SightcheckError, unknown
from sightcheck.core.fields import Fields
from sightcheck.core.judging import SUGGESTED_JUDGE
from sightcheck.core.model import DecoderSpec, Live, Model, ModelSpec
from sightcheck.core.plugins import BENCHMARKS, benchmark_class, model_class, registered, suites
from sightcheck.core.settings import expand, typed

Location = str | os.PathLike[str]
Locations = (
    Location | Mapping[str, Location] | None
)  # one for all, or by benchmark ("" for the rest)

_IN_THIS_PROCESS = ("hf", "vllm", "py")  # back ends


@dataclass(frozen=True)
class OpenJudge:
    """A judge, and which of its stored verdicts count if its weights cannot be seen."""

    model: Model
    reuse: bool  # all do
    pays_again: bool  # the answers are new, so their verdicts may be paid for whatever is stored
    given: set[str] = field(default_factory=set)  # the keys of those that it gave in this command


@dataclass(frozen=True)
class Scoring:
    """The choices that `run` and `score` share."""

    data: Locations = None
    images: Locations = None
    protocol: str = DEFAULT_PROTOCOL
    options: Mapping[str, Any] = field(default_factory=dict)  # KEY, or BENCHMARK.KEY
    fields: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0
    judge: ModelSpec | None = None
    reuse: bool = False  # the user vouches that weights which cannot be seen have not changed

    def benchmarks(
        self, names: Sequence[str], answering: bool, report: bool
    ) -> list[Benchmark[Any]]:
        at_least(0, seed=self.seed)
        classes = {name: benchmark_class(name) for name in self._expand(names)}
        options = _route(self.options, classes)
        data, images = _by_name(self.data, classes), _by_name(self.images, classes)
        mapped = Fields(self.fields)  # one for all: a field may be in only one benchmark's files
        made = []
        for name, kind in classes.items():
            setup = Setup(
                data=data[name],
                images=images[name],
                protocol=self.protocol,
                options=typed(kind.Settings, options[name]),
                fields=mapped,
                seed=self.seed,
                needs_media=answering or kind.judge_sees_images,
                shows_media=report,
            )
            made.append(kind(setup))
        return made

    def one_benchmark(self, name: str, report: bool) -> Benchmark[Any]:
        benchmark_class(name)  # a suite's name is not one
        return self.benchmarks([name], answering=False, report=report)[0]

    def open_judge(
        self, benchmarks: Sequence[Benchmark[Any]], pays_again: bool = False
    ) -> OpenJudge | None:
        if self.judge is None:
            if needy := [b.name for b in benchmarks if b.judging == "required"]:
                raise SightcheckError(
                    f"{needy[0]} needs a judge. Add, say, --judge {SUGGESTED_JUDGE}."
                )
            return None
        if all(benchmark.judging == "never" for benchmark in benchmarks):
            names = " or ".join(dict.fromkeys(benchmark.name for benchmark in benchmarks))
            raise SightcheckError(
                f"--judge has no effect, since no judge is used by {names} with this protocol and "
                "these options. Leave it out."
            )
        model = open_model(replace(self.judge, flag="--judge-arg"))
        return OpenJudge(model, self.reuse, pays_again)

    def _expand(self, names: Sequence[str]) -> list[str]:
        if not names:
            raise SightcheckError("No benchmark is named. `sightcheck list` shows them.")
        return [
            member
            for name in names
            for member in ([name] if name in registered(BENCHMARKS) else suites().get(name, [name]))
            if member == name or self.judge or benchmark_class(member).judging != "required"
        ]


def model_spec(
    text: str, args: Mapping[str, Any] | None, base_url: str | None, concurrency: int | None
) -> ModelSpec:
    backend, _, name = text.partition(":")
    if not name:
        raise SightcheckError(
            f"{text!r} is not a model. Write it as hf:NAME_OR_PATH, openai:NAME, anthropic:NAME, "
            "gemini:NAME or py:MODULE:CALLABLE."
        )
    at_least(1, concurrency=concurrency)
    return with_arguments(ModelSpec(backend, name, {}, base_url, concurrency), args or {})


def judge_spec(
    text: str | None, args: Mapping[str, Any] | None, base_url: str | None, concurrency: int | None
) -> ModelSpec | None:
    if not text and (args or base_url):
        flag = "--judge-arg" if args else "--judge-base-url"
        raise SightcheckError(f"{flag} has no effect without a judge. Name one with --judge.")
    spec = model_spec(text, args, base_url, concurrency) if text else None
    if base_url and not is_served(spec):
        raise SightcheckError(
            f"--judge-base-url has no effect, since {spec} is not behind a server. Leave it out."
        )
    return spec


def is_served(spec: ModelSpec | None) -> bool:
    return spec is not None and spec.backend not in _IN_THIS_PROCESS


def refuse_idle_concurrency(judge: ModelSpec | None, concurrency: int | None) -> None:
    """For scoring, where only a judge makes calls."""
    if concurrency is not None and not is_served(judge):
        raise SightcheckError(
            "--concurrency has no effect, since there is no judge behind a server. Leave it out."
        )


def live_spec(live: Live, args: Mapping[str, Any] | None) -> ModelSpec:
    model, kind = live.model, type(live.model).__name__
    if hasattr(model, "generate") and hasattr(model, "config"):
        if live.processor is None:
            raise SightcheckError(f"{kind} needs its processor. Give it as processor=.")
        backend, name = "hf", getattr(model.config, "name_or_path", None) or kind
    elif callable(model) and live.processor is None:
        backend, name = "py", getattr(model, "__name__", kind)
    else:
        raise SightcheckError(
            f"A {kind} is not a model. Give a name such as 'hf:PATH', a function, or a "
            "transformers model that can generate with its processor=."
        )
    return with_arguments(ModelSpec(backend, name, live=live), args or {})


def with_arguments(spec: ModelSpec, args: Mapping[str, Any]) -> ModelSpec:
    more = typed(getattr(model_class(spec.backend), "Settings", None), args)
    return replace(spec, args={**spec.args, **_plain(more, str(spec))})


def decoder_spec(name: str | None, args: Mapping[str, Any] | None) -> DecoderSpec | None:
    if args and not name:
        raise SightcheckError(f"{next(iter(args))} is given for a decoder. Name it with --decoder.")
    return DecoderSpec(str(name), _plain(typed(None, args or {}), name)) if name else None


def _plain(args: dict[str, Any], owner: str) -> dict[str, Any]:
    try:
        json.dumps(args, default=os.fspath)
    except TypeError as error:  # answers are keyed by the arguments, so all of each must show
        raise SightcheckError(
            f"The arguments of {owner} must be JSON or paths: {error}."
        ) from error
    return args


def open_model(spec: ModelSpec) -> Model:
    return model_class(spec.backend)(spec)


def at_least(least: int, **numbers: int | None) -> None:
    for name, number in numbers.items():
        if number is not None and number < least:
            flag = name.replace("_", "-")
            raise SightcheckError(f"--{flag} {number} is not valid: give {least} or more.")


def _by_name(given: Locations, names: Mapping[str, object]) -> dict[str, Path | None]:
    places = given if isinstance(given, Mapping) else {"": given} if given else {}
    paths = {name: expand(place) for name, place in places.items()}
    for name, path in paths.items():
        if name and name not in names:
            raise SightcheckError(f"{path} is given for {name}, which is not being run.")
        if not path.exists():
            raise SightcheckError(f"{path} does not exist. Check the path.")
    return {name: paths.get(name, paths.get("")) for name in names}


def _route(
    options: Mapping[str, Any], classes: Mapping[str, type[Benchmark[Any]]]
) -> dict[str, dict[str, Any]]:
    """Give each option to the benchmark it names, or else to every one that has it."""
    known = {name: [f.name for f in fields(kind.Settings)] for name, kind in classes.items()}
    routed: dict[str, dict[str, Any]] = {name: {} for name in classes}
    for given, value in sorted(options.items(), key=lambda pair: "." in pair[0]):
        owner, _, key = given.replace("-", "_").rpartition(".")
        takers = [name for name in classes if key in known[name] and owner in ("", name)]
        if not takers:
            keys = dict.fromkeys(key for listed in known.values() for key in listed)
            raise unknown(f"{' or '.join(classes)} option", given, keys)
        for name in takers:
            routed[name][key] = value
    return routed
