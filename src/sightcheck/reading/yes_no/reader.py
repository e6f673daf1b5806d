"""An outright yes or no decides. Failing that, the answer's statements are held to the question."""

import re
from typing import Literal

from sightcheck.reading import cues
from sightcheck.reading.yes_no.statements import NEGATION, repeated, stated

_YES = "yes|yeah|yep|yup|是的|是|对的|对|有的|有|没错|存在|正确"
_NO = "no|nope|nah|不是的|不是|不对|不存在|不正确|没有|不|否|无"
# These answer only when nothing else is said: "Sure, let me look" is no yes.
_YES_ALONE = "y|right|sure|affirmative|absolutely|definitely|certainly|indeed|of course|present"
_NO_ALONE = "n|wrong|negative|none|not|never|not really|not at all|no way|absent"
_SURELY_NOT = "absolutely not|definitely not|certainly not|of course not"
_MEANING: dict[str, Literal["yes", "no"]] = {
    **dict.fromkeys(f"{_YES}|true|correct|{_YES_ALONE}".split("|"), "yes"),
    **dict.fromkeys(f"{_NO}|false|incorrect|{_SURELY_NOT}|{_NO_ALONE}".split("|"), "no"),
}
_WORD = re.compile(
    rf"(?<![a-z0-9])(?:{_YES}|{_NO}|{_SURELY_NOT}|(?P<adjective>true|false|(?:in)?correct))"
    r"(?![a-z0-9])"
)
_OPENS_CLAUSE = re.compile(
    r"(?:[.!?\n:;,—–()…]|\s-|所以|因此|\b(?:so|therefore|thus|hence|actually|wait|but|then|well|oh|"
    r"definitely|clearly|certainly|absolutely|i mean|i think|i believe|(?:it|that)'s a))"
    r"""[\s"'({\[✅❌]{0,4}\Z"""
)
_QUOTED = re.compile(r"""\b(?:says?|reads?|saying|reading|words?|text|written)[:, ]{1,2}["']""")
_QUOTATION = re.compile(r"""(?<!\w)(["'])(\w[^"\n]{0,80}?)\1(?!\w)""")
_COMPOUND = re.compile(r"-[a-z]")  # "yes-man"
# What follows a "no" that stands alone, unlike the one in "no dogs" and "no-parking sign"
_STANDS_ALONE = re.compile(
    r" ?(?:\Z|\n|[^\w\s-]|- )|[ -](?:there|it|this|that|the|i|he|she|they|because|since|as|not)\b"
    r"| (?:yes|no|but|only|just|sir|sorry)\b"
)
_UNDECIDED = re.compile(
    r"\b(?:yes(?: and | ?/ ?| |\W{1,4}n?or )no|no(?:pe)?(?: and | ?/ ?| |\W{1,4}or )yes)\b|是不是"
)
_INSTRUCTION = re.compile(
    r"(?:please )?(?<!not )(?<!to )(?:answer|respond|reply) (?:with |only |in )?"
    r"""["']?yes["']? or ["']?no\b["'.]*"""
    r"|\(yes(?: or |/)no\)|\byes(?: or |/)no(?=:)|请?回答是或否\.?"
    r"|answer the question using a single word or phrase\.?"
)
_LAST_DOUBT = re.compile(r"\b(?:i'm|i am) not (?:sure|certain)\W{0,3}\Z|\bwait\W{0,3}\Z")
_SENTENCE = re.compile(r"[^.!?\n]*[.!?\n]?")
_CLAUSE = re.compile(r"[^\w\n]{0,4}([^.!?;\n]{0,200})")


def read_yes_no(response: str, question: str = "") -> Literal["yes", "no"] | None:
    """What `response` answers to `question`. None if it hedges, declines or contradicts itself."""
    if bare := _MEANING.get(response.strip(" \n.!*。").lower()):
        return bare
    question = _INSTRUCTION.sub("", cues.plain(question).lower()).strip()
    for turn in cues.TURN.split(cues.plain(cues.without_prompt(response)).lower()):
        if text := _without_questions(_INSTRUCTION.sub("", turn), question):
            for quotation in _QUOTATION.finditer(question):  # An answer may leave out the marks.
                if " " in quotation[2]:
                    text = text.replace(quotation[2], _inert(quotation[2]))
            return _MEANING.get(_answer(_inert_quotes(text), _inert_quotes(question)) or "")
    return None


def _inert(quoted: str) -> str:
    """Quoted words that hold a negation, run together so that they deny nothing."""
    return "quote" + "".join(filter(str.isalnum, quoted)) if NEGATION.search(quoted) else quoted


def _inert_quotes(text: str) -> str:
    """`text` with its quotations made inert, but for those that give the answer."""

    def replace(quotation: re.Match[str]) -> str:
        before = cues.lead_up(text, quotation.start(2))
        if _introduces_verdict(before):
            return quotation[0]
        return f"{quotation[1]}{_inert(quotation[2])}{quotation[1]}"

    return _QUOTATION.sub(replace, text)


def _without_questions(text: str, question: str) -> str:
    if "?" not in text:
        return text.strip()
    if question.endswith("?"):
        text = text.replace(question, " ")
    kept = []
    for sentence in _SENTENCE.findall(text):
        if sentence.endswith("?"):  # Keep the start of "yes, would you like to know more?"
            opening, comma, _ = sentence.partition(",")
            sentence = f"{opening}." if comma and opening.strip() in _MEANING else "\n"
        kept.append(sentence)
    return "".join(kept).rstrip()


def _answer(text: str, question: str) -> str | None:
    if bare := _MEANING.get(text.strip(" \n.!\"'()[]")):
        return bare
    verdicts = _verdicts(text)
    if not verdicts:
        return None if _UNDECIDED.search(text) else stated(text, question)
    start, end = verdicts[-1].span()
    if _UNDECIDED.search(text, max(0, start - 10), end + 10) or _LAST_DOUBT.search(text, end):
        return None
    answer = cues.settle(text, [(word.start(), _MEANING[word[0]]) for word in verdicts])
    reason = _clause_at(text, end)
    if correction := cues.CORRECTION.search(text, end):
        reason = _clause_at(text, correction.end())
        answer = repeated(reason, question) or answer
    contradicted = repeated(reason, question) not in (None, answer)  # "Yes, there is no dog."
    certain, hedges = cues.HEDGE.subn("", reason)
    if contradicted or cues.hedged(text, start, end) or (hedges and repeated(certain, question)):
        return None
    return answer


def _verdicts(text: str) -> list[re.Match[str]]:
    """Each outright yes or no. Beside a declared answer, those in the reasoning do not count."""
    found = [word for word in _WORD.finditer(text) if _is_verdict(text, word)]
    declared = [word for word in found if cues.declares(cues.lead_up(text, word.start()))]
    if not declared or cues.CORRECTION.search(text, declared[-1].end()):
        return found
    return found[:1] + declared if found[0].start() == 0 else declared


def _is_verdict(text: str, word: re.Match[str]) -> bool:
    is_plain_yes = word[0] == "yes" and not _COMPOUND.match(text, word.end())
    if not is_plain_yes and not _STANDS_ALONE.match(text, word.end()):
        return False
    return _introduces_verdict(cues.lead_up(text, word.start()), adjective=bool(word["adjective"]))


def _introduces_verdict(before: str, *, adjective: bool = False) -> bool:
    if not any(map(str.isalnum, before)):
        return True
    if not adjective and _OPENS_CLAUSE.search(before[-16:]):
        return not _QUOTED.search(before[-12:])
    return cues.declares(before)


def _clause_at(text: str, position: int) -> str:
    clause = _CLAUSE.match(text, position)
    return clause[1] if clause else ""
