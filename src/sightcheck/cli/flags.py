"""Parsed flags as the workflow's choices."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from sightcheck.core.errors import SightcheckError
from sightcheck.core.plugins import BENCHMARKS, registered
from sightcheck.core.settings import written
from sightcheck.workflow.choices import Scoring, judge_spec

INCOMPLETE = 3


def values(pairs: Sequence[tuple[str, str]]) -> dict[str, Any]:
    return {key: written(text) for key, text in pairs}


def scoring(args: Namespace) -> Scoring:
    own_flags = {n: v for n in ("synonyms", "tasks", "against") if (v := getattr(args, n))}
    judge = judge_spec(args.judge, values(args.judge_arg), args.judge_base_url, args.concurrency)
    if not args.dry_run and (args.judge_price or getattr(args, "price", None)):
        raise SightcheckError("A price has no effect without --dry-run. Add that, or leave it out.")
    if args.show and args.json:
        raise SightcheckError("--show has no effect beside --json. Leave one of them out.")
    return Scoring(
        data=_places(args.data),
        images=_places(args.images),
        protocol=args.protocol,
        options=values(args.option) | own_flags,
        fields=dict(args.field),
        seed=args.seed,
        judge=judge,
        reuse=args.reuse,
    )


def exit_status(complete: bool, args: Namespace) -> int:
    return 0 if complete or args.allow_partial else INCOMPLETE


def _places(given: Sequence[str]) -> dict[str, str]:
    places: dict[str, str] = {}
    for text in given:
        name, equals, path = text.partition("=")
        name, path = (name, path) if equals and name in registered(BENCHMARKS) else ("", text)
        if places.setdefault(name, path) != path:
            raise SightcheckError(
                f"Both {places[name]} and {path} are given for {name or 'every benchmark'}. "
                "Say which is for which, as in BENCHMARK=PATH."
            )
    return places
