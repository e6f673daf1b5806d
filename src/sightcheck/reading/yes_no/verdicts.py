"""The places where an answer says yes or no outright."""

import re
from typing import Literal

from sightcheck.reading import cues

_YES = "yes|yeah|yep|yup|是的|是|对的|对|有的|有|没错|存在|正确"
_NO = "no|nope|nah|不是的|不是|不对|不存在|不正确|没有|不|否|无"
_TRUE = "true|correct|accurate"
_FALSE = "false|untrue|not true|incorrect|not correct|inaccurate|not accurate"
# These answer only when nothing else is said: "Sure, let me look" is no yes.
_YES_ALONE = "y|right|sure|affirmative|absolutely|definitely|certainly|indeed|of course|present"
_NO_ALONE = "n|wrong|negative|none|not|never|not really|not at all|no way|absent"
_SURELY_NOT = "absolutely not|definitely not|certainly not|of course not"
MEANING: dict[str, Literal["yes", "no"]] = {
    **dict.fromkeys(f"{_YES}|{_TRUE}|{_YES_ALONE}".split("|"), "yes"),
    **dict.fromkeys(f"{_NO}|{_FALSE}|{_SURELY_NOT}|{_NO_ALONE}".split("|"), "no"),
}
_WORD = re.compile(
    rf"(?<![a-z0-9])(?:{_YES}|{_NO}|{_SURELY_NOT}|{_TRUE}|{_FALSE})"
    r"(?![a-z0-9])"
)
_OPENS_CLAUSE = re.compile(
    r"(?:[.!?\n:;,—–()…]|\s-|所以|因此|\b(?:so|therefore|thus|hence|actually|wait|but|then|well|oh|"
    r"definitely|clearly|certainly|absolutely|i mean|i think|i believe|(?:it|that)'s a))"
    r"""[\s"'({\[✅❌]{0,4}\Z"""
)
_QUOTED = re.compile(r"""\b(?:says?|reads?|saying|reading|words?|text|written)[:, ]{1,2}["']""")
_COMPOUND = re.compile(r"-[a-z]")  # "yes-man"
# What follows a "no" that stands alone, unlike the one in "no dogs" and "no-parking sign"
_STANDS_ALONE = re.compile(
    r" ?(?:\Z|\n|[^\w\s-]|- )|[ -](?:there|it|this|that|the|i|he|she|they|because|since|as|not)\b"
    r"| (?:yes|no|but|only|just|sir|sorry)\b"
)
_HEADED = re.compile(r"""(?:(?<!\bso)(?<!\bthus):|\?)[\s"'✅❌]{0,4}\Z""")
_SENTENCE_END = re.compile(r"(?<=[^\W\d]{2})[.!\n]|:\n(?!yes|no)")
_CLOSES = re.compile(r"[^.!?\n]{0,200}[.!?]{0,3}\Z")
_CALLS_IT = re.compile(
    r"""(?:\b(?:statement|claim|assertion)(?: ["'][^"\n]{1,60}["']| that [^.,\n]{1,50})?|["'])"""
    r""" (?:is|would be|(?:appears|seems) to be)(?: therefore| thus| indeed| clearly)?:? ["']?\Z"""
)
_CONDITION = re.compile(r"\b(?:if|whether|unless)\b[^.,\n]*\Z")


def find(text: str, *, unfinished: bool) -> list[re.Match[str]]:
    """Each outright yes or no. Beside a declared answer, those in the reasoning do not count."""
    found = [word for word in _WORD.finditer(text) if _is_verdict(text, word)]
    declared = [word for word in found if _is_declared(cues.lead_up(text, word.start()))]
    if declared and not cues.CORRECTION.search(text, declared[-1].end()):
        return found[:1] + declared if found[0].start() == 0 else declared
    opening = end.start() if (end := _SENTENCE_END.search(text)) else len(text)
    headed = {word for word in found if is_headed(text, word)}

    def counts(word: re.Match[str]) -> bool:
        is_first = word.start() < opening
        if word not in headed:
            return is_first or not unfinished
        stands_apart = len(headed) == 1 or cues.lead_up(text, word.start()).endswith(":\n")
        is_last = not unfinished and _CLOSES.match(text, word.end()) is not None
        return stands_apart and (is_first or is_last)

    return list(filter(counts, found))


def is_headed(text: str, word: re.Match[str]) -> bool:
    """Whether a verdict follows a heading or the model's own question, and so may be on a part."""
    before = cues.lead_up(text, word.start())
    return _HEADED.search(before) is not None and not _is_declared(before)


def can_follow(before: str, word: str = "yes") -> bool:
    """Whether `word`, after these words, would be a verdict."""
    if not any(map(str.isalnum, before)) or _is_declared(before):
        return True
    # "Correct." in the middle of an answer checks a step.
    opens = not word.endswith(("correct", "accurate")) and _OPENS_CLAUSE.search(before[-16:])
    return bool(opens) and not _QUOTED.search(before[-12:])


def _is_verdict(text: str, word: re.Match[str]) -> bool:
    is_plain_yes = word[0] == "yes" and not _COMPOUND.match(text, word.end())
    if not is_plain_yes and not _STANDS_ALONE.match(text, word.end()):
        return False
    return can_follow(cues.lead_up(text, word.start()), word[0])


def _is_declared(before: str) -> bool:
    return cues.declares(before) or bool(_CALLS_IT.search(before) and not _CONDITION.search(before))
