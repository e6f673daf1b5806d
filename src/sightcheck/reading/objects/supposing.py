"""Things that a caption only doubts, infers or awaits. The patterns are for lower case."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from sightcheck.reading.objects.tokens import Mention

_HEDGE = "(?:perhaps|possibly|probably|likely|presumably|maybe|apparently|may|might|could|must)"
_OPENINGS = {
    "doubt": (
        r"whether|(?:tell|say|sure|certain|clear|know|determine|see|confirm|wonder\w*) if"
        r"|(?:(?:not|'t) (?:sure|certain|clear|tell|say|confirm)|unsure|unclear)(?= that| there)"
        r"|(?<!it looks )(?<!it seems )(?<!it appears )as (?:if|though)"
        r"|(?<![a-z] )if(?! you| we| one| i )"
    ),
    "inference": (
        r"(?:suggest|impl[yi]|indicat|hint)(?:es?|s|ing)?(?! of)(?: at)?"
        r"|(?<=a sign )that(?= it | they )|(?:evidence|means|meaning|tells us) that|imagin(?:e|ing)"
        r"|(?:would|could(?! (?:\w+ )?be\b))"
        r"(?! (?:\w+ )?(?:say|guess|see|notice|spot|observe|find|call|describe|appear|seem)\b)"
    ),
    # Where a thing came from, or what it is for. "Possibly lying on a bed" is about what is there.
    "history": (
        rf"{_HEDGE}(?: \w+ly| just| be| being)? (?:was|were|been|came|to be"
        r"|have (?:been|just|come|\w+ed)"
        r"|baked|cooked|heated|prepared|made|bought|taken|shot|captured|photographed|left|dropped"
        r"|thrown|brought|delivered|caused|cast|used|owned|meant|intended|belong\w*|from|for|after)"
        rf"|(?:was|were|been) (?:{_HEDGE}|baked|cooked)|(?:seem|appear)s? to have been"
        r"|looks? like (?:it|they) (?:was|were|has been|have been)|(?:fresh|straight) (?:from|out)"
        r"|(?:usually|typically|often|commonly) (?:worn|used|found|seen|served)"
    ),
    "wish": (
        r"(?:wait(?:s|ing|ed)?|hop(?:es?|ing)|search(?:es|ing)?|looking|ready|room|space|place|spot"
        r"|watching|perfect|ideal|suitable|designed|meant)(?: \w+ly)? for"
        r"|(?:hop(?:es?|ing)|place|spot) to(?! the| its)"
        r"|(?:dream|think)(?:s|ing) (?:of|about)|await(?:s|ing)|expect(?:s|ing)"
    ),
}
_ENDS_CLAUSE = (
    r"but|while|whereas|although|though|which|where|as(?! if| though)|and (?:an?|the|there)"
    r"|shows|features|contains|includes|depicts|displays"
)
_SUPPOSITION = re.compile(
    rf"\b(?! )(?:{'|'.join(f'(?P<{kind}>{words})' for kind, words in _OPENINGS.items())})\b"
    rf"(?=((?: (?!(?:{_ENDS_CLAUSE})\b)[\w'-]+|,(?= or | (?:an? )?\w+(?:,| or ))){{1,20}}))"
)
# What follows these is placed in the picture: "it may have been left on a bench".
_PLACE = r"(?<!taken)(?<!shot)(?<!cooked)(?<!baked) (?:on|near|next to|beside|behind|under|past)\b"
_ENDS_PHRASE = (
    rf"{_PLACE}|(?<=\w) (?:at|in|by|with|inside|outside|and|has|is|are|\w+ing (?:an?|the))\b"
)
_IS_A_CLAUSE = re.compile(
    r"(?: [\w'-]+){0,4}? (?:that|it|they|was|were|is|are|has|have|may|might)\b"
)
_MODIFIERS = r"(?: (?!(?:an?|of|for|is)\b)[\w'-]+){0,2} \Z"
_DEFINITE = re.compile(rf"\b(?:the|this|these|those|his|her|its|their|both){_MODIFIERS}")
_ELSEWHERE = re.compile(r"\b(?:from|out of|for|await\w+|(?:baked|cooked) in) \Z")
# "Suggests that it is a bus" only hedges about a thing that is seen.
_HEDGED = re.compile(
    rf"\b(?:is|are|be|'s|'re|holding|wearing|carrying|riding|playing)(?: an?)?"
    rf"(?! \w+ing){_MODIFIERS}"
)
_SEEN_BEFORE = re.compile(r"\b(?:approaching|arriving|incoming|oncoming|passing|nearby) \Z")
_SEEN_AFTER = re.compile(
    r" (?:(?:who|that) (?:is|are) |can be )?"
    r"(?:standing|sitting|lying|parked|visible|seen|in the (?:back|fore)ground)\b"
)


def supposed(text: str, mentions: Sequence[Mention]) -> set[int]:
    """The starts of the mentions that are supposed, as in "it was probably baked in an oven"."""
    starts = [mention.start for mention in mentions]
    inside = [
        (mention, kind, text[opening : mention.start])
        for kind, opening, end in _suppositions(text)
        for mention in mentions[bisect_left(starts, opening) : bisect_left(starts, end)]
    ]
    doubtful = {mention.start for mention, _, _ in inside}
    named = {mention.name for mention in mentions if mention.start not in doubtful}
    return {
        mention.start
        for mention, kind, lead in inside
        if not _is_granted(lead, is_known=mention.name in named)
        and not (kind == "inference" and _HEDGED.search(lead))
        and (
            kind == "doubt"
            or not (_SEEN_BEFORE.search(lead) or _SEEN_AFTER.match(text, mention.end))
        )
    }


def _suppositions(text: str) -> Iterator[tuple[str, int, int]]:
    """The kind, start and end of each stretch of text that supposes."""
    for found in _SUPPOSITION.finditer(text):
        kind, rest = next(kind for kind in _OPENINGS if found[kind]), found.groups()[-1]
        if kind == "wish" or (kind == "inference" and not _IS_A_CLAUSE.match(rest)):
            rest = re.split(_ENDS_PHRASE, rest, maxsplit=1)[0]
        elif kind != "doubt":
            rest = re.split(_PLACE, rest, maxsplit=1)[0]
        yield kind, found.start(), found.end() + len(rest)


def _is_granted(lead: str, *, is_known: bool) -> bool:
    """With "the", a thing is taken for granted, but in "waiting for the bus" only a known one."""
    definite = _DEFINITE.search(lead)
    return bool(definite and (is_known or not _ELSEWHERE.search(lead, 0, definite.start())))
