"""The words that a caption quotes from a sign or a label, which name nothing in the picture."""

import re
from collections.abc import Iterator

from sightcheck.reading.objects.nouns import word_set

_QUOTES = word_set('" “ ” ‘')
WRITING = word_set("""
    advertises advertising banner brand branded branding called character characters cover
    destination display displayed displaying displays graffiti headline inscribed inscription label
    labeled labelled labels lettering letters logo marked message name named names phrase poster
    printed read reading reads say saying says sign signage signs slogan spell spelling spells
    states stating sticker text title titled titles watermark word words writing written
""")
_LONGEST_QUOTATION = 40
_CUE_BEFORE, _CUE_AFTER = 20, 5

_SIGNS = (WRITING - word_set("displayed displaying displays")) | word_set("""
    arrow arrows billboard board destinations directions menu placard plaque signboard signpost
    signposts storefront
""")
_NAME = r"(?!(?:TV|SUV|BMX)s?\b)[A-Z][\w'’&-]*(?: (?:(?:of|the|&) ){0,2}[A-Z][\w'’&-]*){0,8}"
# A word that leads to names, and then a list of them. After a colon, any word has a capital.
_NAMES = re.compile(
    r"\b(?:(?:reads?|reading|says?|saying|shows?|showing|display\w*|list\w*|nam(?:es?|ed|ing)|called"
    r"|labell?ed|marked|titled|words?|text|destinations?|including|includes?|like|as|for|of|with"
    r"|arrows|directions|places|(?<!next )(?<!close )to|towards?)(?: the)?|the \w+s are)"
    rf"(?P<names>(?:,? |:\s{{1,3}}(?={_NAME}(?: and|[,.\n]|\Z))){_NAME}"
    rf"(?:(?:,? (?:and|or)(?: the)? |, | ?/ ?|\n(?={_NAME}(?:\n|\Z))){_NAME}){{0,20}})"
)
_LOOK_BACK = 120


def quoted(words: list[str]) -> set[int]:
    """The positions inside quotation marks, near a word such as "reads"."""
    positions: set[int] = set()
    opening = 0
    # In JSON, quotation marks hold the caption's own words.
    end = min((words.index(mark) for mark in "{[" if mark in words), default=len(words))
    for at, word in enumerate(words[:end]):
        if word not in _QUOTES and not (word == "'" and _is_quote(words, at, opening)):
            continue
        if not opening or at - opening > _LONGEST_QUOTATION:
            opening = at
            continue
        around = words[max(0, opening - _CUE_BEFORE) : opening] + words[at + 1 : at + _CUE_AFTER]
        if not WRITING.isdisjoint(around):
            positions.update(range(opening, at))
        opening = 0
    return positions


def names(text: str, words: frozenset[str]) -> Iterator[tuple[int, int]]:
    """The spans of names with no quotation marks: "signs to Old Market and Harbour Ferry"."""
    if _SIGNS.isdisjoint(words):
        return
    for found in _NAMES.finditer(text):
        start, end = found.span("names")
        lead = re.split(r"[.!?\n]", text[max(0, start - _LOOK_BACK) : start])[-1]
        is_written = text.startswith((" written", " printed"), end)
        if is_written or not _SIGNS.isdisjoint(re.findall(r"\w+", lead.lower())):
            yield start, end


def may_quote(text: str) -> bool:
    """A quick test that spares most captions the search."""
    return " '" in text or any(mark in text for mark in _QUOTES)


def _is_quote(words: list[str], at: int, opening: int) -> bool:
    """Tell a single quotation mark from an apostrophe."""
    if words[at + 1] in ("s", "t"):
        return False
    return words[opening] in ("'", "‘") if opening else words[at - 1] in WRITING
