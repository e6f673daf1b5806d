"""The places where an answer names an option."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sightcheck.reading import cues

OPENS_SENTENCE = re.compile(r"""(?:\A|[.!?:;\n—-])[\s"'({\[]{0,4}\Z""")

_LETTER = r"(?<![A-Za-z0-9°'.])(?P<letter>[A-Za-z])(?![A-Za-z0-9+#]|['.-][A-Za-z0-9])"
_ARTICLE = re.compile(r"\A(?:an?|the) (?!and\b|or\b)")
_WORD = re.compile(r""" ["']?\w""")
# Words that can follow the key A, and cannot follow the article
_AFTER_A_KEY = re.compile(
    r" (?:is|was|and|or|nor|but|because|since|as|seems|appears|would|matches|fits|describes|"
    r"correctly|[B-D])\b"
)
_BEFORE_A_KEY = re.compile(
    r"(?:\b(?:option|choice|letter|answer|choose|pick|select|with|is|be|it's|so|therefore|thus|"
    r"hence|not|n?or|and|but|than|mean|actually|think|believe|clearly|definitely|probably|likely|"
    r"maybe|both|between|(?-i:[A-D]))s?:? |[<(\[,/&\u4e00-\u9fff] ?)\Z",
    re.IGNORECASE,
)
# As options, these count only on their own: not in "no idea" or "none of them".
_SMALL_WORDS = frozenset({"no", "none", "both", "neither", "all", "can", "in", "on", "it"})
_KEY_TO_TEXT = re.compile(r"""[ .:,)\]("'、-]{0,5}(?:(?:an?|the) )?""", re.IGNORECASE)
_ALTERNATIVE = re.compile(
    r"""[ )\]"']{0,3}(?:,? ?(?:or|and|/|&|、|或者?|和|还是)(?: maybe| possibly| perhaps)?|,)?"""
    r""" ?(?:option |an? )?[("'\[]?""",
    re.IGNORECASE,
)
_IS_WRONG = re.compile(r" is (?:not|wrong|incorrect)\b")


@dataclass
class Reference:
    """A span that names an option, or several as in "A or B"."""

    keys: set[str]
    start: int
    end: int
    by_letter: bool


def references(text: str, options: Mapping[str, str]) -> list[Reference]:
    """Every reference in order. "B. cat" is one, and so is "A or B"."""
    groups: list[Reference] = []
    for reference in _single_references(text, options):
        if groups and _belong_together(text, last := groups[-1], reference):
            # Two options may have the same text; the letter then says which is meant.
            last.keys = last.keys if last.keys < reference.keys else last.keys | reference.keys
            last.end = reference.end
            last.by_letter |= reference.by_letter
        else:
            groups.append(reference)
    return groups


def _single_references(text: str, options: Mapping[str, str]) -> Iterator[Reference]:
    keys_of: dict[str, set[str]] = {}
    for key, option in options.items():
        wording = _ARTICLE.sub("", cues.plain(option).lower()).rstrip(".")
        if not re.fullmatch("[a-z]?", wording):
            keys_of.setdefault(wording, set()).add(key)
    # Texts are tried first, so that the B of an option "Sample B" is not taken for a key.
    texts = "|".join(map(re.escape, sorted(keys_of, key=len, reverse=True))) or "(?!)"
    whole_text = rf"(?<![A-Za-z0-9])(?<!\d[.,])(?P<text>(?i:{texts}))s?(?![A-Za-z0-9]|[.,]\d)"
    for found in re.finditer(f"{whole_text}|{_LETTER}", text):
        if found["letter"]:
            if _is_key(text, found, options):
                yield Reference({found[0].upper()}, *found.span(), by_letter=True)
            continue
        wording = found["text"].lower()
        if wording in keys_of and not (wording in _SMALL_WORDS and _WORD.match(text, found.end())):
            yield Reference(set(keys_of[wording]), *found.span(), by_letter=False)


def _is_key(text: str, letter: re.Match[str], options: Mapping[str, str]) -> bool:
    """Tell a key from the words "a" and "I", and from the letter of "vitamin C"."""
    before = cues.lead_up(text, letter.start())
    opens, introduced = OPENS_SENTENCE.search(before[-6:]), _BEFORE_A_KEY.search(before[-12:])
    word_follows = _WORD.match(text, letter.end()) and not _AFTER_A_KEY.match(text, letter.end())
    if letter[0] in "aAiI" and word_follows:
        return letter[0] == "A" and not opens and bool(introduced)
    if letter[0].upper() in options and (opens or introduced):
        return True
    return cues.declares(before)  # Even a key that is not on offer: "the answer is E"


def _belong_together(text: str, left: Reference, right: Reference) -> bool:
    gap = text[left.end : right.start]
    if left.by_letter and left.end - left.start == 1 and not right.by_letter:
        # In "B. A dog would be larger" the dog is not B's label.
        is_label = left.keys <= right.keys or not _WORD.match(text, right.end)
        if is_label and _KEY_TO_TEXT.fullmatch(gap):
            return True
    # In "B, and A is wrong" a new clause has begun.
    return bool(_ALTERNATIVE.fullmatch(gap)) and not _IS_WRONG.match(text, right.end)
