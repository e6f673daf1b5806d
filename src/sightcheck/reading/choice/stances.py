"""What an answer's sentences say of each option that they name."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass

from sightcheck.reading import cues
from sightcheck.reading.choice.references import Reference, labels

_HIDDEN = "\ufffc"  # stands for each character of a reference, whose own words may be anything
_SENTENCE_END = re.compile(r"[.!?](?!\d)|(?<!:)\n")
_CLAUSE_END = re.compile(
    rf"[;{_HIDDEN}]|\b(?:while|whereas|but|(?:al)?though|however|because|since|so|as it)\b",
    re.IGNORECASE,
)
_CLOSERS = r"""[ .:,)\]"'(—–-]{0,5}"""
_DENIED_BEFORE = re.compile(
    r"(?:\b(?:not|no|neither|nor|never|than|unlike|instead of|rul(?:e[sd]?|ing) out|eliminates?|"
    r"except|anything but|compared (?:to|with))"
    r"(?: (?:be|think|it|it's|is|see|show|choose|pick|an?|any|the|option|choice|answer)){0,4} "
    r"""|不是|不选|排除|而非|没有)(?:选项)?[("'\[]?\Z""",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    rf"\?|{_CLOSERS}(?:(?:this|it) is (?:wrong|incorrect|unlikely)"
    r"|(?:is|are|would be|seems?|appears?|looks?|can be) "
    r"(?:also |both |all |clearly |much |far )?(?:not|wrong|incorrect|false|unlikely|too|less|"
    r"ruled out|eliminated|excluded|out(?! ?\w))\b|(?:does|do|can|would) not\b"
    r"|(?:fails?|lacks?)\b|(?:wrong|incorrect|no)(?! ?\w)|[❌✗]|(?:选项)?是?(?:不对|不正确|错))",
    re.IGNORECASE,
)
_NEGATION = re.compile(
    r"\b(?:no(?! doubt)|not(?! only)|neither|never|none|unable)\b", re.IGNORECASE
)
_FAULT = re.compile(
    rf"{_NEGATION.pattern}|\b(?:less|least|worse|worst|poor(?:ly)?|incorrect|wrong)\b",
    re.IGNORECASE,
)
_APT = (
    "likely|probable|plausible|similar|alike|accurate|appropriate|suitable|fitting|relevant|"
    "reasonable|consistent|precise|close|tight|natural|realistic|convincing"
)
_PREFERS = re.compile(
    rf"\b(?:best|better|closest|correct(?:ly)?|(?:most|more) (?:{_APT})(?:ly)?|my (?:vote|pick)"
    r"|the (?:one|match|right one))\b|最(?:符合|合适|接近|有?可能)",
    re.IGNORECASE,
)
_FITS = re.compile(r"\b(?:match(?:es|ing)|fits|correspond(?:s|ing)|accurately)\b", re.IGNORECASE)
_LEADS_TO_IT = re.compile(
    r"""(?:\b(?:is|be|are)|:)\s(?:(?:most )?\w+ly |(?:the|an?|option|choice) ){0,3}[("'\[]?\Z""",
    re.IGNORECASE,
)
_TURNS = re.compile(r"\b(?:but|however|yet)\b", re.IGNORECASE)
_CONCLUDES = re.compile(
    r"(?:\A|[,;] |and )\W{0,2}(?:so|overall|(?:that|this|which) leaves|leaving)\b"
    r"|\b(?:therefore|thus|hence|consequently|in (?:conclusion|summary))\b|所以|因此|综上",
    re.IGNORECASE,
)
_LIKELIEST = re.compile(r"\b(?:most|more) likely\b|最有?可能", re.IGNORECASE)
_CLAIM = re.compile(r"\b[A-Z] is (.+?)\.?\Z")
_BARE = re.compile(r"\W*(?:(?:it is|it's|i think|therefore|thus|option)\W*)*", re.IGNORECASE)
_REACH = 200


@dataclass(frozen=True, eq=False)
class Stance:
    """A reference, in its sentence."""

    reference: Reference
    sentence: int
    denied: bool  # "not B", "B is wrong"
    doubted: bool  # denied, or anywhere after a "not" in its clause
    hedged: bool
    concluded: bool  # "therefore, B"
    strength: (
        int  # 2 for "B fits best", 1 for "B fits", 0 for a mention, -1 for one beside the point
    )


def masked(text: str, found: list[Reference]) -> str:
    """`text` with the references hidden."""
    hidden = list(text)
    for reference in found:
        hidden[reference.start : reference.end] = _HIDDEN * (reference.end - reference.start)
    return "".join(hidden)


def stances(text: str, found: list[Reference], options: Mapping[str, str]) -> list[Stance]:
    """One for each of the references `found`."""
    text = masked(text, found)
    starts = [0, *(end.end() for end in _SENTENCE_END.finditer(text)), len(text) + 1]
    claims = _claims(options)
    result = []
    for reference in found:
        sentence = bisect_right(starts, reference.start) - 1
        before = text[max(starts[sentence], reference.start - _REACH) : reference.start]
        after = text[reference.end : min(starts[sentence + 1], reference.end + _REACH)]
        lead, predicate = _CLAUSE_END.split(before)[-1], _CLAUSE_END.split(after)[0]
        denied = bool(
            _DENIED_BEFORE.search(before[-40:]) or _DENIED_AFTER.match(text, reference.end)
        )
        claim = claims.get(min(reference.keys))
        if claim is None:
            strength = _strength(lead, predicate, by_letter=reference.by_letter)
        elif _makes(claim, reference, predicate):
            strength = 2
        else:
            strength = 0 if _BARE.fullmatch(lead + predicate) else -1
        result.append(
            Stance(
                reference,
                sentence,
                denied,
                doubted=denied or bool(_NEGATION.search(lead.rpartition(",")[2])),
                hedged=bool(cues.HEDGE.search(_LIKELIEST.sub("", f"{before} {predicate}"))),
                concluded=bool(_CONCLUDES.search(before)),
                strength=min(strength, 0) if _TURNS.search(after) and strength < 2 else strength,
            )
        )
    return result


def _strength(lead: str, predicate: str, *, by_letter: bool) -> int:
    """Praise counts before the option ("the best fit is B") or after it ("B fits best")."""
    words = f"{lead if _LEADS_TO_IT.search(lead) else ''} {predicate}"
    for strength, praise in ((2, _PREFERS), (1, _FITS)):
        found = praise.search(words)
        if found and not _FAULT.search(words, 0, found.start()) and (by_letter or strength == 2):
            return strength
    return 0


def _claims(options: Mapping[str, str]) -> dict[str, str]:
    """What options such as "B is closer" say of their letter. To name it is not to say that."""
    found = {key: _CLAIM.search(options[key]) for key in labels(options).values()}
    return {key: claim[1].lower() for key, claim in found.items() if claim}


def _makes(claim: str, reference: Reference, predicate: str) -> bool:
    said = predicate.lower().replace("nearer", "closer")
    at = said.find(claim.replace("nearer", "closer").split()[0])
    return bool(reference.quoted) or (at >= 0 and not _FAULT.search(said, 0, at))
