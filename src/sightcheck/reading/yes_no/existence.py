"""Statements in answer to "is there a ...?", which the object reader reads."""

import re
from functools import lru_cache

from sightcheck.reading.objects import Mention, ObjectReader
from sightcheck.reading.objects.english import FUNCTION_WORDS, PREPOSITIONS
from sightcheck.reading.yes_no.restatement import PICTURE, repeated

_EXISTENCE = re.compile(
    rf"(?:(?:is|are) there|(?:do|can) you see|does {PICTURE} (?:contain|show|have|include))"
    rf" (?:an? |any |some )?([a-z0-9 -]{{1,40}}?)(?: (?:visible |present )?in {PICTURE})? ?\??"
)
_NOT_IN_A_NAME = FUNCTION_WORDS - {"can", "of", "watch"}
# Other ways to say that a thing is absent, and the way that the object reader knows
_PLAINER = {
    "no one": "no person",
    "nobody": "no person",
    "unable to": "not",
    "not able to": "not",
    "not there": "not visible",
    "not here": "not visible",
    "out of frame": "not visible",
    "out of the frame": "not visible",
    "out of sight": "not visible",
    "out of view": "not visible",
    "not look like": "not look",
    "not seem like": "not seem",
    "not appear that": "not appear",
}
_ROUNDABOUT = re.compile(rf"\b(?:{'|'.join(_PLAINER)})\b")
# After "a dog" or "dogs", these say what such things are like, unless they go on to place one.
_GENERAL = re.compile(r" (?:is|are|can|means|refers|usually|typically|often|generally)\b")
_PLACE = "|".join(sorted(PREPOSITIONS - {"about", "as", "for", "like", "of"}))
_PLACED = re.compile(
    rf" (?:is|are|can be) (?:\w+ly |also |right |just )?"
    rf"(?:(?:\w+ed )?(?:{_PLACE})|\w+ing|visible|present|seen|shown|depicted|pictured|included|"
    rf"there|here|asleep)\b|.{{0,80}}{PICTURE}"
)


@lru_cache(maxsize=256)
def thing_asked_for(question: str) -> str:
    """The object of "is there a ...?", or "" for any other question."""
    asked = _EXISTENCE.fullmatch(question)
    return asked[1] if asked and _NOT_IN_A_NAME.isdisjoint(asked[1].split()) else ""


def existence(clause: str, question: str) -> str | None:
    """Whether `clause` says that the thing is there."""
    thing = thing_asked_for(question)
    reader = _reader_of(thing)
    if clause == thing:  # An echo of the word says nothing.
        return None
    clause = _ROUNDABOUT.sub(lambda phrase: _PLAINER[phrase[0]], clause)
    present = any(
        mention.name == thing and not _is_general(clause, mention)
        for mention in reader.mentions(clause)
    )
    absent = any(mention.name == thing for mention in reader.denials(clause))
    if present and re.search(r"\b(?:i \w+ not|nothing|no longer)\b", clause):
        return None  # A negation whose reach is not clear
    if present == absent:
        return repeated(clause, question)
    return "yes" if present else "no"


def _is_general(clause: str, mention: Mention) -> bool:
    """As in "a dog is a domesticated animal", which says nothing of the picture."""
    return (
        clause[: mention.start] in ("", "a ", "an ")
        and _GENERAL.match(clause, mention.end) is not None
        and not _PLACED.match(clause, mention.end)
    )


@lru_cache(maxsize=256)
def _reader_of(thing: str) -> ObjectReader:
    coco = ObjectReader()
    return coco if thing in coco.classes else ObjectReader({thing: []})
