"""The words that a caption quotes from a sign or a label, which name nothing in the picture."""

from sightcheck.reading.objects.nouns import word_set

_QUOTES = word_set('" “ ” ‘')
_WRITING = word_set("""
    advertises advertising banner brand branded branding called cover destination display displayed
    displaying displays graffiti headline inscribed inscription label labeled labelled labels
    lettering letters logo marked message name named names phrase poster printed read reading reads
    say saying says sign signage signs slogan spell spelling spells states stating sticker text
    title titled titles watermark word words writing written
""")
_LONGEST_QUOTATION = 40
_CUE_BEFORE, _CUE_AFTER = 20, 5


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
        if not _WRITING.isdisjoint(around):
            positions.update(range(opening, at))
        opening = 0
    return positions


def may_quote(text: str) -> bool:
    """A quick test that spares most captions the search."""
    return " '" in text or any(mark in text for mark in _QUOTES)


def _is_quote(words: list[str], at: int, opening: int) -> bool:
    """Tell a single quotation mark from an apostrophe."""
    if words[at + 1] in ("s", "t"):
        return False
    return words[opening] in ("'", "‘") if opening else words[at - 1] in _WRITING
