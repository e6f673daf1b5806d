"""One item and its answers, as the plain JSON that the page's script draws."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sightcheck.core.hashing import digest
from sightcheck.core.result import Outcome
from sightcheck.report.html.captions import MarkedWords, marked
from sightcheck.report.plain import printable

LONGEST_TEXT = 4_000

Card = dict[str, Any]
Spell = Callable[[Any, Any], Any]  # see Benchmark.spell

_TITLES = {"published": "published protocol", "other": "other caption"}
_LEGENDS = ("options", "people")
_TAGS = ("task", "object")
_ORDERS = ("this caption first", "the other first")


def card(outcomes: Mapping[int, Outcome], spell: Spell) -> Card:
    """`outcomes` are the runs' answers to one item, by the run's position."""
    fullest = max(outcomes.values(), key=lambda o: (len(o.question), len(o.slices)))
    detail = {key: value for o in outcomes.values() for key, value in o.detail.items()}
    shown = _of_the_item(detail)
    slices = {name: shown[name] for name in _TAGS if name in shown} | dict(fullest.slices)
    return _without_empty(
        id=words(fullest.id),
        question=words(fullest.question),
        legend=[[words(k), words(v)] for name in _LEGENDS for k, v in shown.get(name, {}).items()],
        truth="" if fullest.truth is None else words(spell(fullest.truth, shown)),
        tags=[tag(dimension, value) for dimension, value in slices.items()],
        true_times=shown.get("true_times"),
        until=shown.get("until"),
        answers=[_answer(run, outcome, spell) for run, outcome in outcomes.items()],
    )


def verdict(outcome: Outcome) -> str:
    if outcome.status != "ok":
        return outcome.status
    return "read" if outcome.correct is None else "right" if outcome.correct else "wrong"


def tag(dimension: str, value: str) -> str:
    return words(f"{dimension}: {value}")


def cell_tag(matrix: str, truth: str, answer: str) -> str:
    return tag(f"{matrix} confusion", f"{truth} → {answer}")


def cell_tags(outcome: Outcome) -> set[str]:
    cells = outcome.detail.get("cells")
    listed = cells if isinstance(cells, list) else ()
    return {cell_tag(*cell) for cell in listed if isinstance(cell, list) and len(cell) == 3}


def words(value: Any) -> str:
    """Any JSON value as a line for people, of bounded length."""
    text = _spelled(value)
    return _legible(text[:LONGEST_TEXT]) + _cut(text)


def _of_the_item(detail: Mapping[str, Any]) -> dict[str, Any]:
    """The details that every run shares. One of an unknown shape is left to be listed as text."""
    found = {name: detail[name] for name in _LEGENDS if isinstance(detail.get(name), Mapping)}
    found |= {name: detail[name] for name in _TAGS if isinstance(detail.get(name), str)}
    if (times := _times(detail.get("true_times"))) is not None:
        found["true_times"] = times
    if _is_seconds(detail.get("until")):
        found["until"] = detail["until"]
    return found


def _answer(run: int, outcome: Outcome, spell: Spell) -> Card:
    shared = _of_the_item(outcome.detail)
    rest = {key: value for key, value in outcome.detail.items() if key not in shared}
    if (times := _times(rest.get("predicted_times"))) is not None:
        del rest["predicted_times"]
    hits = _hits(rest.pop("time_hits"), times) if "time_hits" in rest else {}
    tags = cell_tags(outcome)
    rest.pop("cells" if tags else "", None)
    if judged := _judged(rest):
        del rest["verdicts"]
    first = words(rest.pop("first_reply") or "(empty)") if "first_reply" in rest else None
    facts = {"error": outcome.error} if outcome.error else {}
    if caption := marked(outcome):
        pieces = _pieces(*caption)
        tags |= {tag("hallucinated", m.name) for m in caption[1] if not m.true}
        del rest["mentions"]
        if rest.pop("text", None) is not None:
            facts["full response"] = outcome.response or ""
    else:
        pieces = [words(outcome.response)] if outcome.response else []
        # Of an unparsed answer about several people, a part may have been read.
        parsed = rest.pop("read") if isinstance(rest.get("read"), Mapping) else outcome.parsed
        reading = words(spell(parsed, shared))
        evident = [outcome.response or "", *(entry.get("scores", "") for entry in judged)]
        if parsed not in (None, {}) and reading.lower() not in {_bare(text) for text in evident}:
            facts["read as"] = reading
    facts |= {_TITLES.get(key, key.replace("_", " ")): value for key, value in rest.items()}
    return _without_empty(
        run=run,
        verdict=verdict(outcome),
        # With no right or wrong to go by, runs differ when they were read differently.
        reading=digest(outcome.parsed)[:8] if verdict(outcome) == "read" else None,
        first=first,
        text=pieces,
        finish=outcome.finish if outcome.finish in ("cut_off", "empty", "refused") else None,
        published=True if "published" in rest else None,
        facts=[[words(name), words(value)] for name, value in facts.items()],
        judged=judged,
        times=times,
        hits=hits,
        timing=_timing(hits, shared.get("true_times", {})),
        tags=sorted(tags),
    )


def _hits(given: Any, times: Mapping[str, Any] | None) -> dict[str, list[bool]]:
    """For each predicted time, whether it matches a true one."""
    by_person = given.items() if times and isinstance(given, Mapping) else ()
    return {words(person): hits for person, hits in by_person if isinstance(hits, list)}


def _timing(hits: Mapping[str, list[bool]], true: Mapping[str, Sequence[float]]) -> str | None:
    """A hit has every true time and no other. An answer without times is neither."""
    given = [hit for own in hits.values() for hit in own]
    if not given:
        return None
    return "hit" if all(given) and len(given) == sum(map(len, true.values())) else "missed"


def _bare(text: str) -> str:
    return text.strip(" .\n").lower()


def _pieces(text: str, mentions: Sequence[MarkedWords]) -> list[Any]:
    """Plain stretches and marked words. Cut here, since JavaScript counts characters otherwise."""
    pieces: list[Any] = []
    done = 0
    for start, end, name, true in mentions:
        if start >= done and end <= LONGEST_TEXT:
            pieces += [_legible(text[done:start]), [_legible(text[start:end]), words(name), true]]
            done = end
    return [*pieces, _legible(text[done:LONGEST_TEXT]) + _cut(text)]


def _judged(detail: Mapping[str, Any]) -> list[Card]:
    """The judge's verdicts, if that is what the detail holds under the name."""
    verdicts = detail.get("verdicts")
    found = []
    for place, entry in enumerate(verdicts if isinstance(verdicts, list) else ()):
        match entry:
            case {"value": {**value}}:
                prose = [reply for reply in entry.get("replies", ())[-1:] if "{" not in reply[:20]]
                reason = words(value.pop("reason", "".join(prose)))
                said = _without_empty(scores=value and words(value), reason=reason)
            case {"value": None, "error": error, "replies": [*replies]}:
                said = {"error": words(error), "replies": [words(reply) for reply in replies]}
            case _:
                return []
        order = _ORDERS[place % 2] if "other" in detail else ""
        found.append(said | _without_empty(who=words(entry.get("person", order))))
    return found


def _times(given: Any) -> dict[str, list[float]] | None:
    """Seconds by person, if that is what was given."""
    if isinstance(given, Mapping) and all(
        isinstance(times, list) and all(map(_is_seconds, times)) for times in given.values()
    ):
        return {words(person): times for person, times in given.items()}
    return None


def _is_seconds(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < math.inf


def _spelled(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_spelled(entry)}" for key, entry in value.items()) or "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(_spelled, value)) or "none"
    return "none" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _legible(text: str) -> str:
    return printable(text.replace("\r\n", "\n"))


def _cut(text: str) -> str:
    more = len(text) - LONGEST_TEXT
    return f" … [{more:,} more characters in items.jsonl]" if more > 0 else ""


def _without_empty(**fields: Any) -> Card:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}
