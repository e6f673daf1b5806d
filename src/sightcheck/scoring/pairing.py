"""Lines runs up item by item, and refuses those that were asked or scored differently."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from sightcheck.core.benchmark import DEFAULT_PROTOCOL
from sightcheck.core.errors import SightcheckError, some
from sightcheck.core.plugins import benchmark_class
from sightcheck.core.result import Outcome, Run

Aligned = Sequence[Sequence[Outcome]]  # for each item, its outcome in each run


def align(benchmark: str, runs: Sequence[Run], intersect: bool, by_id: bool = False) -> Aligned:
    """The items that all the runs answered. `by_id` is for a control, which changes the items."""
    for other in runs[1:]:
        _check_scoring(benchmark, runs[0], other, runs)
    answered = [
        {o.id: o for o in run.results[benchmark].items if o.status in ("ok", "unparsed")}
        for run in runs
    ]
    keys = set(answered[0])
    for other, theirs in zip(runs[1:], answered[1:], strict=True):
        who = f"{benchmark}: {runs[0].name} and {other.name}"
        keys &= theirs.keys() if by_id else _shared(who, answered[0], theirs, intersect)
    if not keys:
        names = some((run.name for run in runs), 6)
        raise SightcheckError(f"{benchmark}: no item was answered in all of {names}.")
    return [[found[key] for found in answered] for key in answered[0] if key in keys]


def differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    a, b = _flat(first), _flat(second)
    return {key: (a.get(key), b.get(key)) for key in a | b if a.get(key) != b.get(key)}


def _check_scoring(benchmark: str, first: Run, second: Run, runs: Sequence[Run]) -> None:
    ours, theirs = first.results[benchmark], second.results[benchmark]
    found = differing(ours.scoring, theirs.scoring)
    if None in found.get("served", ()):  # a judge that was never needed named no model
        del found["served"]
    if not found:
        return
    mend = "Score one again as the other was."
    if "protocol" in found and ours.protocol == theirs.protocol:
        commands = [command for run in runs if (command := _score_again(benchmark, run))]
        mend = f"Score the stored answers again: {' && '.join(commands)}" if commands else mend
    parts = (f"{key} {a or 'none'} against {b or 'none'}" for key, (a, b) in found.items())
    raise SightcheckError(
        f"{benchmark}: {first.name} and {second.name} were scored differently: "
        f"{'; '.join(parts)}. {mend}"
    )


def _score_again(benchmark: str, run: Run) -> str:
    """The command that brings a folder to its protocol's present version, if it has another."""
    result = run.results[benchmark]
    rules = benchmark_class(benchmark).protocols.get(result.protocol)
    version = getattr(rules, "version", rules)  # a plugin may give a bare version
    if run.folder is None or result.scoring["protocol"] == f"{result.protocol}.{version}":
        return ""
    words = ["sightcheck", "score", benchmark, str(run.folder), "--out", str(run.folder)]
    if result.protocol != DEFAULT_PROTOCOL:
        words += ["--protocol", result.protocol]
    if ":" in (judge := result.scoring.get("judge", "none")):  # others' verdicts are stored
        words += ["--judge", judge]
    for key, value in result.options.items():
        words += ["--option", f"{key}={value}"] if value is not None else []
    return shlex.join(words)


def _shared(
    who: str, ours: Mapping[str, Outcome], theirs: Mapping[str, Outcome], intersect: bool
) -> set[str]:
    both = [key for key in ours if key in theirs]
    alike = {key for key in both if ours[key].same_item(theirs[key])}
    unlike = [key for key in both if key not in alike]
    if len(alike) < len(unlike):  # the ids are unrelated, and the matches are coincidences
        alike = set()
    if alike and (intersect or len(alike) == len(ours) == len(theirs)):
        return alike
    groups = {
        "answered only in the first": [key for key in ours if key not in theirs],
        "answered only in the second": [key for key in theirs if key not in ours],
        "with another image, question or truth": unlike,
    }
    listed = "; ".join(f"{len(k):,} {what} ({some(k)})" for what, k in groups.items() if k)
    mend = f"`compare --intersect` uses the {len(alike):,} they share."
    raise SightcheckError(
        f"{who} are not on the same items: {listed or 'no answers'}. "
        f"{mend if alike else 'None is shared.'}"
    )


def _flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
        )
    return flat
