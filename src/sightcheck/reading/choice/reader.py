"""Of the options that an answer names and does not reject, which one it picks."""

import re
from collections.abc import Mapping

from sightcheck.reading import cues
from sightcheck.reading.choice.references import OPENS_SENTENCE, Reference, references

_REJECTED_BEFORE = re.compile(
    r"(?:\b(?:not|no|neither|nor|never|than|unlike|instead of|ruled? out|eliminate|except|"
    r"anything but)"
    r"(?: (?:be|think|it|it's|is|see|show|choose|pick|an?|any|the|option|choice|answer)){0,4} "
    r"""|不是|不选|排除|而非|没有)(?:选项)?[("'\[]?\Z""",
    re.IGNORECASE,
)
_CLOSERS = r"""[ .:,)\]"'(—–-]{0,5}"""
_REJECTED_AFTER = re.compile(
    rf"\?|{_CLOSERS}(?:(?:is|are|would be|seems) (?:also |clearly )?"
    r"(?:not|wrong|incorrect|false|unlikely|ruled out)\b|(?:does|do|can) not\b"
    r"|(?:wrong|incorrect|no)(?! ?\w)|(?:选项)?是?(?:不对|不正确|错))",
    re.IGNORECASE,
)
_CHOSEN_AFTER = re.compile(
    rf"{_CLOSERS}(?:(?:is|would be|must be) (?:the |my )?"
    r"(?:correct|right(?! ?\w)|best|(?:most \w+ |right )?(?:answer|option|choice))\b"
    r"|correct(?! ?\w)|(?:选项)?是?正确)",
    re.IGNORECASE,
)
_STANDS_ALONE = re.compile(r"""[)\]"']?(?:[.:\n,;]|\Z| because| since| ?[—–]| -)|(?<=.[)\]])""")
_ARTICLE_AT_END = re.compile(r"\b(?:an?|the) \Z", re.IGNORECASE)
_NONE_FITS = re.compile(r"\b(?:none|neither) of\b|都不", re.IGNORECASE)
# To call an option the most likely one is to choose it.
_LIKELIEST = re.compile(r"\bmost likely\b|最有?可能", re.IGNORECASE)


def read_choice(response: str, options: Mapping[str, str]) -> str | None:
    """The key of the option that `response` picks. None if it picks none, or more than one."""
    response = cues.without_prompt(response)
    bare = response.strip(" \n.()*")
    if bare in options:
        return bare
    quoted = [key for key, option in options.items() if option.strip() == response.strip() != ""]
    if len(quoted) == 1:
        return quoted[0]
    text, *later_turns = cues.TURN.split(cues.plain(response))
    if later_turns and not references(text, options):
        text = "\n".join(later_turns).strip()
    standing = [
        reference
        for reference in references(text, options)
        if not _REJECTED_BEFORE.search(cues.lead_up(text, reference.start)[-40:])
        and not _REJECTED_AFTER.match(text, reference.end)
    ]
    picks = _declared(text, standing) or _opening(text, standing)
    if picks:
        picks += _correction(text, picks[-1], standing)
    elif not _undecided(text, standing):
        picks = [reference for reference in standing if reference.by_letter] or standing
    if not picks or cues.hedged(text, picks[-1].start, picks[-1].end):
        return None
    key = cues.settle(text, [(pick.start, " or ".join(sorted(pick.keys))) for pick in picks])
    return key if key in options else None


def _declared(text: str, standing: list[Reference]) -> list[Reference]:
    """The references that are called the answer."""
    return [
        reference
        for reference in standing
        if _CHOSEN_AFTER.match(text, reference.end)
        or cues.declares(_ARTICLE_AT_END.sub("", cues.lead_up(text, reference.start)))
    ]


def _opening(text: str, standing: list[Reference]) -> list[Reference]:
    """An option that opens the answer, whose explanation may then name any other.

    Letters that open sentences in the same way compete with it, as in a copy of the options.
    """
    if not standing or standing[0].start > len("Option "):
        return []
    first, *rest = standing
    if text[: first.start].strip("\"'([ ").lower() not in ("", "a", "an", "the", "option"):
        return []
    if not _STANDS_ALONE.match(text, first.end):
        return []
    return [first] + [
        other
        for other in rest
        if other.by_letter
        and _STANDS_ALONE.match(text, other.end)
        and OPENS_SENTENCE.search(cues.lead_up(text, other.start)[-6:])
    ]


def _correction(text: str, pick: Reference, standing: list[Reference]) -> list[Reference]:
    """The option named right after a "wait", or the like, that follows `pick`."""
    correction = cues.CORRECTION.search(text, pick.end)
    if not correction:
        return []
    return [other for other in standing if 0 <= other.start - correction.end() < 30][:1]


def _undecided(text: str, standing: list[Reference]) -> bool:
    """Whether the words around the options, whose own text may be anything, hedge or decline."""
    starts = [0, *(reference.end for reference in standing)]
    ends = [*(reference.start for reference in standing), len(text)]
    around = " _ ".join(text[start:end] for start, end in zip(starts, ends, strict=True))
    around = _LIKELIEST.sub("", around)
    return any(pattern.search(around) for pattern in (cues.HEDGE, cues.REFUSAL, _NONE_FITS))
