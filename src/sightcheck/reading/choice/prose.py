"""The option that an answer picks without declaring it: by preferring it, or by naming no other."""

import re

from sightcheck.reading import cues
from sightcheck.reading.choice.references import Reference
from sightcheck.reading.choice.stances import Stance, masked

_NONE_FITS = re.compile(
    r"\b(?:none|neither) of\b|\b(?:no|neither) (?:option|choice|one)|\bnot (?:among|listed|one of)"
    r"|\bboth\b[^.\n]{0,40}\bequally\b|都不",
    re.IGNORECASE,
)
# A clause that names no option, and says that what was asked about is missing
_NOT_THERE = re.compile(
    r"\b(?:sorry|there (?:is|are) no|there's no|neither|can not|not (?:see|find|show|contain|have|"
    r"include|visible|present|appear))\b(?! doubt)[^.,;\n\ufffc]{0,200}(?:[.,;\n]|\Z)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d")
_THAN = re.compile(r"[^.;\n]{0,80}\bthan (?:the )?")


def picked_in_prose(text: str, said: list[Stance], *, unfinished: bool) -> list[Reference]:
    """The references that make the choice. If they differ, the answer has made none."""
    around = masked(text, [stance.reference for stance in said])
    if cues.REFUSAL.search(around) or _NONE_FITS.search(around):
        return []
    standing = [stance for stance in said if not stance.doubted and stance.strength >= 0]
    preferred = [stance for stance in standing if stance.strength == 2]
    picks = [stance for stance in preferred if stance.concluded][-1:]
    if picks:
        picks = [stance for stance in preferred if stance.sentence >= picks[0].sentence]
    if unfinished:  # Anything else may be a step on the way.
        picks = [stance for stance in picks if stance.reference.by_letter]
        if not picks and preferred and preferred[0].sentence == 0 and not cues.deliberates(text):
            picks = preferred
    elif not picks:
        picks = (
            sorted({*preferred, *_conclusion(around, standing)}, key=_place)
            or [stance for stance in standing if stance.strength == 1]
            or _comparison(text, said)
            or _only_one(around, said, standing)
        )
    return [] if any(pick.hedged for pick in picks[-1:]) else [pick.reference for pick in picks]


def _place(stance: Stance) -> int:
    return stance.reference.start


def _conclusion(around: str, standing: list[Stance]) -> list[Stance]:
    """What the last sentence that names an option concludes."""
    return [
        stance
        for stance in standing
        if stance.concluded and stance.sentence == standing[-1].sentence
        if not _is_a_step(around, stance)
    ]


def _comparison(text: str, said: list[Stance]) -> list[Stance]:
    """An opening such as "Point B is closer than point A"."""
    if len(said) < 2 or said[0].doubted or said[0].strength < 0 or said[1].sentence > 0:
        return []
    first, second = said[0].reference, said[1].reference
    return said[:1] if _THAN.fullmatch(text, first.end, second.start) else []


def _only_one(around: str, said: list[Stance], standing: list[Stance]) -> list[Stance]:
    """The options that are named, if none of them is ruled out elsewhere."""
    named = [stance for stance in standing if stance.reference.by_letter] or standing
    ruled_out = {key for stance in said if stance.doubted for key in stance.reference.keys}
    if not named or _NOT_THERE.search(around[: named[0].reference.start + 1]):
        return []
    if any(stance.hedged or stance.reference.keys & ruled_out for stance in named):
        return []
    return [] if _is_a_step(around, named[-1]) else named


def _is_a_step(around: str, stance: Stance) -> bool:
    """Whether an option that is a number is only met on the way to another number."""
    reference = stance.reference
    is_number = not reference.by_letter and _NUMBER.search(reference.quoted)
    return bool(is_number and _NUMBER.search(around, reference.end))
