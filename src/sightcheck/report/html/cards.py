"""One item and its answers, as the plain JSON that the page's script draws."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from sightcheck.core.hashing import digest
from sightcheck.core.result import Outcome
from sightcheck.report.html.captions import Mention, marked
from sightcheck.report.plain import printable

LONGEST_TEXT = 4_000

Card = dict[str, Any]

_TITLES = {"published": "published protocol", "other": "other caption", "text": "text read"}
_OF_THE_ITEM = ("options", "people")


def card(outcomes: Mapping[int, Outcome]) -> Card:
    """`outcomes` are the runs' answers to one item, by the run's position."""
    fullest = max(outcomes.values(), key=lambda o: (len(o.question), len(o.slices)))
    details = {key: value for o in outcomes.values() for key, value in o.detail.items()}
    listed = (details[key] for key in _OF_THE_ITEM if isinstance(details.get(key), Mapping))
    return _without_empty(
        id=words(fullest.id),
        question=words(fullest.question),
        legend=[[words(key), words(text)] for found in listed for key, text in found.items()],
        truth="" if fullest.truth is None else words(fullest.truth),
        tags=[tag(dimension, value) for dimension, value in fullest.slices.items()],
        true_times=_times(details.get("true_times")),
        answers=[_answer(run, outcome) for run, outcome in outcomes.items()],
    )


def verdict(outcome: Outcome) -> str:
    if outcome.status != "ok":
        return outcome.status
    return "read" if outcome.correct is None else "right" if outcome.correct else "wrong"


def tag(dimension: str, value: str) -> str:
    return words(f"{dimension}: {value}")


def words(value: Any) -> str:
    """Any JSON value as a line for people, of bounded length."""
    text = _spelled(value)
    return _legible(text[:LONGEST_TEXT]) + _cut(text)


def _answer(run: int, outcome: Outcome) -> Card:
    detail = {
        key: value
        for key, value in outcome.detail.items()
        if not (key in _OF_THE_ITEM and isinstance(value, Mapping))
        and not (key in outcome.slices and outcome.slices[key] == value)
    }
    facts: dict[str, Any] = {}
    tags: list[str] = []
    if caption := marked(outcome):
        text, mentions = caption
        pieces = _pieces(text, mentions)
        tags = sorted({tag("hallucinated", m.name) for m in mentions if not m.true})
        del detail["mentions"]
        if detail.pop("text", None) is not None:
            facts["full response"] = outcome.response
    else:
        pieces = [words(outcome.response)] if outcome.response else []
        if outcome.parsed is not None and outcome.parsed != outcome.response:
            facts["read as"] = outcome.parsed
    if outcome.error:
        facts["error"] = outcome.error
    times = {key: _times(detail.get(key)) for key in ("true_times", "predicted_times")}
    judged = _judged(detail.get("verdicts"))
    drawn = {key for key, found in {**times, "verdicts": judged}.items() if found is not None}
    facts |= {_TITLES.get(k, k.replace("_", " ")): v for k, v in detail.items() if k not in drawn}
    return _without_empty(
        run=run,
        verdict=verdict(outcome),
        # With no right or wrong to go by, runs differ when they were read differently.
        reading=digest(outcome.parsed)[:8] if verdict(outcome) == "read" else None,
        text=pieces,
        finish=words(outcome.finish) if outcome.finish in ("cut_off", "empty", "refused") else None,
        published=True if "published" in detail else None,
        facts=[[words(name), words(value)] for name, value in facts.items()],
        judged=judged,
        times=times["predicted_times"],
        tags=tags,
    )


def _pieces(text: str, mentions: Sequence[Mention]) -> list[Any]:
    """Plain stretches and marked words. Cut here, since JavaScript counts characters otherwise."""
    pieces: list[Any] = []
    done = 0
    for start, end, name, true in mentions:
        if start >= done and end <= LONGEST_TEXT:
            pieces += [_legible(text[done:start]), [_legible(text[start:end]), words(name), true]]
            done = end
    return [*pieces, _legible(text[done:LONGEST_TEXT]) + _cut(text)]


def _judged(verdicts: Any) -> list[Card] | None:
    listed = enumerate(verdicts) if isinstance(verdicts, list) else None
    found = []
    for key, entry in verdicts.items() if isinstance(verdicts, Mapping) else listed or ():
        who = words(key) if isinstance(key, str) else None
        match entry:
            case {"value": {**value}}:
                reason = words(value.pop("reason", ""))
                found.append(_without_empty(who=who, scores=value and words(value), reason=reason))
            case {"value": None, "error": error, "replies": [*replies]}:
                said = [words(reply) for reply in replies]
                found.append(_without_empty(who=who, error=words(error), replies=said))
            case _:
                return None
    return found if listed or isinstance(verdicts, Mapping) else None


def _times(given: Any) -> dict[str, list[float]] | None:
    """Seconds by person, if that is what was given."""
    if isinstance(given, Mapping) and all(
        isinstance(times, list)
        and all(type(t) in (int, float) and abs(t) < math.inf for t in times)
        for times in given.values()
    ):
        return {words(person): times for person, times in given.items()}
    return None


def _spelled(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_spelled(entry)}" for key, entry in value.items()) or "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(_spelled, value)) or "none"
    return "none" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def _legible(text: str) -> str:
    return printable(text.replace("\r\n", "\n"))


def _cut(text: str) -> str:
    more = len(text) - LONGEST_TEXT
    return f" … [{more:,} more characters in items.jsonl]" if more > 0 else ""


def _without_empty(**fields: Any) -> Card:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
