"""Descriptions of one image, cut so that none names more objects than another."""

from collections.abc import Mapping, Sequence

from sightcheck.core.result import Outcome

# Counts that a description fills only by going on, each with the count that it is a share of.
_FAULTS = {"false_captions": "captions", "false_sentences": "sentences", "targets_named": "targets"}
_GUESSES_A_HIT = 5


def amount_said(outcome: Outcome) -> float:
    """1 for being a description, and its true objects, less those that wild guesses would hit."""
    if outcome.status != "ok":
        return 0
    false = _objects(outcome).count(False)
    return 1 + outcome.counts.get("objects_named", 0) - false / _GUESSES_A_HIT


def evened_counts(outcomes: Sequence[Outcome]) -> list[Mapping[str, float]]:
    """Each description's counts for its first objects, as many as the shortest names."""
    named = [_objects(outcome) for outcome in outcomes if outcome.status == "ok"]
    fewest = min(map(len, named), default=0)
    return [
        _counts(_objects(outcome)[:fewest]) if outcome.status == "ok" else {}
        for outcome in outcomes
    ]


def counts_if(right: bool) -> Mapping[str, float]:
    """At worst, an answer that describes nothing stands for one that invents an object."""
    return {} if right else _counts([False])


def _objects(outcome: Outcome) -> list[bool]:
    """Whether each distinct object is there, in the order in which they are first named."""
    if "mentions" in outcome.detail:
        return list({name: true for _, _, name, true in outcome.detail["mentions"]}.values())
    return [name in outcome.truth for name in dict.fromkeys(outcome.parsed or ())]


def _counts(objects: Sequence[bool]) -> dict[str, float]:
    """Every rate of hallucination then follows the share of false objects, or of faulty texts."""
    false = objects.count(False)
    return {
        **dict.fromkeys(_FAULTS, int(false > 0)),
        **dict.fromkeys((*_FAULTS.values(), "naming_captions"), 1),
        "mentions": len(objects),
        "false_mentions": false,
        "classes_named": len(objects),
        "objects_named": len(objects) - false,
    }
