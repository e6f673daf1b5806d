"""An outright yes or no decides. Failing that, the answer's statements are held to the question."""

import re
from typing import Literal

from sightcheck.reading import cues
from sightcheck.reading.yes_no import verdicts
from sightcheck.reading.yes_no.restatement import NEGATION, repeated
from sightcheck.reading.yes_no.statements import stated
from sightcheck.reading.yes_no.verdicts import MEANING

_QUOTATION = re.compile(r"""(?<!\w)(["'])(\w[^"\n]{0,80}?)\1(?!\w)""")
_UNDECIDED = re.compile(
    r"\b(?:yes(?: and | ?/ ?| |\W{1,4}n?or )no|no(?:pe)?(?: and | ?/ ?| |\W{1,4}or )yes)\b|是不是"
    r"""|\b(?:yes|no)(?:\||["'](?:, ?| or )["'])(?:yes|no)\b"""
    r"|\btrue(?: and | or | ?/ ?)false\b"
)
_INSTRUCTION = re.compile(
    r"(?:please )?(?<!not )(?<!to )(?:answer|respond|reply) (?:with |only |in )?"
    r"""["']?yes["']? or ["']?no\b["'.]*"""
    r"|\(yes(?: or |/)no\)|\byes(?: or |/)no(?=:)|请?回答是或否\.?"
    r"|(?:^|(?<=[.?\n] )|(?<=\n))\(?true or false[?:)]"
    r"|answer the question using a single word or phrase\.?"
)
_LAST_DOUBT = re.compile(r"\b(?:i'm|i am) not (?:sure|certain)\W{0,3}\Z|\bwait\W{0,3}\Z")
_ENDS_ON_A_VERDICT = re.compile(r"\b(?:yes|no|true|false)\Z")
_SENTENCE = re.compile(r"[^.!?\n]*[.!?\n]?")
_CLAUSE = re.compile(r"[^\w\n]{0,4}([^.!?;\n]{0,200})")


def read_yes_no(
    response: str, question: str = "", *, cut_off: bool = False
) -> Literal["yes", "no"] | None:
    """What `response` answers to `question`. None if it hedges, declines or contradicts itself.

    `cut_off` says that the reply ran out of tokens, which its text does not always show.
    """
    if bare := MEANING.get(response.strip(" \n.!*。").lower()):
        return bare
    question = _INSTRUCTION.sub("", cues.plain(question).lower()).strip()
    return cues.own_answer(response, lambda reply: _read(reply, question, cut_off=cut_off))


def _read(reply: str, question: str, *, cut_off: bool) -> Literal["yes", "no"] | None:
    text = _without_questions(_INSTRUCTION.sub("", cues.plain(reply).lower()), question)
    for quotation in _QUOTATION.finditer(question):  # An answer may leave out the marks.
        if " " in quotation[2]:
            text = text.replace(quotation[2], _inert(quotation[2]))
    answer = _answer(_inert_quotes(text), _inert_quotes(question), cut_off=cut_off)
    return MEANING.get(answer or "")


def _inert(quoted: str) -> str:
    """Quoted words that hold a negation, run together so that they deny nothing."""
    return "quote" + "".join(filter(str.isalnum, quoted)) if NEGATION.search(quoted) else quoted


def _inert_quotes(text: str) -> str:
    """`text` with its quotations made inert, but for those that give the answer."""

    def replace(quotation: re.Match[str]) -> str:
        before = cues.lead_up(text, quotation.start(2))
        if verdicts.can_follow(before) or (quotation[2] == "no" and before[:-1].endswith(" or ")):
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
            sentence = f"{opening}." if comma and opening.strip() in MEANING else "\n?"
        kept.append(sentence)
    return "".join(kept).rstrip("\n? ")


def _answer(text: str, question: str, *, cut_off: bool) -> str | None:
    if bare := MEANING.get(text.strip(" \n.!\"'()[]")):
        return bare
    unfinished = cut_off or (cues.breaks_off(text) and not _ENDS_ON_A_VERDICT.search(text[-8:]))
    # A description that is cut short has said what it said, unlike reasoning.
    in_thought = unfinished and cues.deliberates(text)
    found = verdicts.find(text, unfinished=in_thought)
    if not found:
        if _UNDECIDED.search(text) or (unfinished and cues.reconsiders(text, 0)):
            return None
        return stated(text, question, first_only=in_thought)
    start, end = found[-1].span()
    if _UNDECIDED.search(text, max(0, start - 10), end + 10) or _LAST_DOUBT.search(text, end):
        return None
    if unfinished and cues.reconsiders(text, end):
        return None
    answer = cues.settle(text, [(word.start(), MEANING[word[0]]) for word in found])
    if verdicts.is_headed(text, found[-1]) and stated(text, question) not in (None, answer):
        return None
    reason = _clause_at(text, end)
    if correction := cues.CORRECTION.search(text, end):
        reason = _clause_at(text, correction.end())
        answer = repeated(reason, question) or answer
    contradicted = repeated(reason, question) not in (None, answer)  # "Yes, there is no dog."
    certain, hedges = cues.HEDGE.subn("", reason)
    if contradicted or cues.hedged(text, start, end) or (hedges and repeated(certain, question)):
        return None
    return answer


def _clause_at(text: str, position: int) -> str:
    clause = _CLAUSE.match(text, position)
    return clause[1] if clause else ""
