"""Things that a caption places outside the picture. The patterns are for lower case."""

import re

from sightcheck.reading.objects.nouns import word_set

# A text with none of these needs no search.
CUES = word_set("beyond camera cannot hidden not off offscreen out outside t unseen")

_PICTURE = "(?:frame|view|sight|shot|picture|image|photo|photograph|field of view)"
_AWAY = (
    r"(?:just |somewhere |completely |entirely |cropped "
    r"|(?:off to|to|on) the (?:left|right|side),? )?"
    rf"(?:(?:outside|out|beyond)(?: of)? (?:the |our )?"
    rf"(?:camera's |(?:\w+ )?edges? of the )?{_PICTURE}"
    r"|off[ -]?(?:camera|screen|frame)|behind the camera|unseen|hidden from (?:view|sight))"
    r"\b(?! of\b| window|-)"
)
_NOT_SEEN = (
    r"(?:(?:is|are|can) ?)?(?:not|n?'t) (?:be )?"
    rf"(?:visible|seen|shown|pictured|in (?:the )?{_PICTURE})\b"
)
_STAYS = (
    r"(?:(?:is|are|remains?|stays?|stands?|sits?|lies?|standing|sitting|located|positioned|itself"
    r"|himself|herself|may|might|must|be|likely|probably|presumably|possibly|perhaps) ){0,3}"
)
_WHO_IS_AWAY = re.compile(
    rf",? (?:\(|\(?(?:who|that|which)(?:'s)? )"
    rf"(?:{_STAYS}{_AWAY}|{_NOT_SEEN}|we can ?(?:not|'t) see)"
)
_IS_AWAY = re.compile(rf",? (?P<verb>{_STAYS}){_AWAY}")
_IN_A_PHRASE = r"(?: [\w'-]+){0,2} \Z"
_A_PART_OF = re.compile(rf"(?<!shadow)(?<!reflection) of{_IN_A_PHRASE}")
_NO_SUBJECT = re.compile(rf"\b(?:of|with|on|in|at|near|behind|beside|to){_IN_A_PHRASE}")
_AWAY_FIRST = re.compile(
    rf"(?:(?:\A|[.;] ?){_AWAY},(?: there (?:is|are))?(?: [\w'-]+){{0,2}}"
    r"|\b(?:unseen|(?:an?|the|by|from|at|to) (?:off[ -]?(?:camera|screen)|out-of-frame))) \Z"
)
_LOOK_BACK = 60


def is_out_of_view(text: str, start: int, end: int) -> bool:
    """As in "a man who is outside the frame", but not "the top of the bus is outside the frame"."""
    back = max(0, start - _LOOK_BACK)
    if away := _IS_AWAY.match(text, end):
        of_another = _NO_SUBJECT if away["verb"].startswith(("is ", "are ")) else _A_PART_OF
        return not of_another.search(text, back, start)
    return bool(_WHO_IS_AWAY.match(text, end) or _AWAY_FIRST.search(text, back, start))
