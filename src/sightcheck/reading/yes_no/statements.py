"""Answers that say neither yes nor no, but state the thing asked about, or its opposite."""

import re

from sightcheck.reading import cues
from sightcheck.reading.yes_no import chinese
from sightcheck.reading.yes_no.existence import existence, thing_asked_for
from sightcheck.reading.yes_no.restatement import PICTURE, is_negative, restated

_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\d)|(?<=\b[a-z])\.)+")
_CLAUSE_BREAK = re.compile(
    r"[;:]| (?:but|however|although|though|because|while)\b|, (?=(?:not|so)\b)"
    r"|, (?=(?:probably|possibly|likely|perhaps|maybe) \w)"
)
_SUPPOSES = re.compile(
    r"\b(?:if|whether|would|(?:look|search|check)(?:ing)? for|ask(?:s|ed|ing)?|question|"
    r"resembl(?:es?|ing)|something like|used to|the user|let me|let's|need to)\b"
)
# Openings that stress the statement after them, or, with the group, deny it
_CERTAINTY = re.compile(
    r"(?:there(?:'s| is) |i have )?(?:(?:no|without(?: a| any)?) (?:doubt|denying|question)"
    r"(?: that|,)?|(no) (?:chance|possibility|way) (?:that|of(?! \w+ing\b))) "
)
_OPPOSITE = {"yes": "no", "no": "yes"}
_SHORT_ANSWER = re.compile(
    r"(?:(?:sure|certainly|indeed|absolutely|definitely|of course|unfortunately|sorry),? )?"
    r"(?:(?:there|it|this|that|he|she|they|i)(?:'s| is| are| was| were| does| do| did| has| can)"
    r"(?: indeed| certainly| definitely)?( not| none| incorrect| wrong| false| no such \w+)?"
    r"(?: (?:see|find|think|believe))?"
    r"(?: (?:one|any|it|so|there|correct|true|right|the case|visible|present))?"
    r"|(?:i think|i believe|i'm afraid|i am afraid|it seems|it appears) (?:so|(not))"
    r"|i see (?:one|it|(none))"
    r"|(not|none)(?: is| are)?(?: (?:visible|present|there|here|that i can see))?)"
    rf"(?: (?:in|from) {PICTURE}| here)?"
)
_SAYS_WHAT_IS_THERE = re.compile(
    rf"(?:there(?:'s| is| are)|i (?:can |do )?(not )?see|{PICTURE} does (not) \w+) "
    r"(?:(no|not|an absence|a lack)|an?|any)\b(?! (?:only|just|doubt|shortage)\b)"
)
_STABLE = re.compile(
    r"\b(?:unchanged|(?:remain|stay)(?:s|ed)? \w+ throughout|"
    r"(?:remain(?:s|ed)?|stay(?:s|ed)?|is|are) (?:the same|stable|constant|consistent)|"
    r"(?:no|not|never|without) (?:\w+ ){0,3}(?:change|shift|transition))"
)
_CHANGES = re.compile(r"\b(?:change[sd]?|shift(?:s|ed)?|transition(?:s|ed)?|(?:goes|went) from)\b")
_FEELING = re.compile(r"\b(?:emotion|mood|feeling|expression)")
_OF_A_THING = re.compile(
    r"(?:only )?(?:the|his|her|their) (?!man|woman|person|boy|girl|video|clip)"
)
# What seemed to be so may be taken back: "it looks longer, but in fact it is not".
_TAKEN_BACK = re.compile(rf"{cues.CORRECTION.pattern}|\bin (?:fact|reality)\b|\billusion\b")


def stated(text: str, question: str, *, first_only: bool = False) -> str | None:
    """The answer that the statements in `text` amount to, if they agree on one.

    With `first_only`, later sentences can spoil the first one's answer, but give none.
    """
    answers: list[tuple[int, str]] = []
    end = 0
    for number, sentence in enumerate(_SENTENCE.finditer(text)):
        if number and first_only and not answers:
            return None
        for piece in _CLAUSE_BREAK.split(sentence[0]):
            clause = piece.strip(" ,\"'")
            if refusal := cues.REFUSAL.search(clause):
                if answers and cues.DETAIL.match(clause, refusal.end()):
                    continue
                return None
            if certainty := _CERTAINTY.match(clause):
                clause = clause[certainty.end() :]
            answer = None if answers else _short_answer(clause, question)
            answer = answer or _read(clause, question, is_first=number == 0)
            if not answer or _SUPPOSES.search(clause):
                continue
            if certainty and certainty[1]:
                answer = _OPPOSITE[answer]
            if not cues.HEDGE.search(clause):
                answers.append((sentence.start(), answer))
                end = text.index(piece, sentence.start()) + len(piece)
            elif not answers or answers[-1][1] != answer:
                return None
    if not answers or (answers[-1][1] == "yes" and _TAKEN_BACK.search(text, end)):
        return None
    return cues.settle(text, answers)


def _short_answer(clause: str, question: str) -> str | None:
    """As "it is" and "I don't think so", which could mean either after a negative question."""
    short = _SHORT_ANSWER.fullmatch(clause)
    if not short or is_negative(question):
        return None
    return "no" if short.lastindex else "yes"


def _read(clause: str, question: str, *, is_first: bool) -> str | None:
    if chinese.is_chinese(clause):
        return chinese.stated(clause, question, thing_asked_for(question))
    if not question:
        return _unprompted(clause)
    if _CHANGES.search(question) and _FEELING.search(question) and " from " not in question:
        return _change_of_feeling(clause)
    if thing_asked_for(question):
        return existence(clause, question)
    return restated(clause, question, is_first=is_first)


def _change_of_feeling(clause: str) -> str | None:
    if _OF_A_THING.match(clause) and not _FEELING.search(clause):  # "the lighting changes"
        return None
    if _STABLE.search(clause):
        return "no"
    return "yes" if _CHANGES.search(clause) else None


def _unprompted(clause: str) -> str | None:
    """With no question to go by, only the plainest statements of what is there."""
    opening = _SAYS_WHAT_IS_THERE.match(clause)
    if not opening:
        return None
    return "no" if opening.lastindex else "yes"
