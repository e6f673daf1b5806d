"""Answers that say neither yes nor no, but state the thing asked about, or its opposite."""

import re
from collections.abc import Callable
from functools import lru_cache, partial

from sightcheck.reading import cues
from sightcheck.reading.objects import Mention, ObjectReader
from sightcheck.reading.objects.english import FUNCTION_WORDS, PREPOSITIONS
from sightcheck.reading.objects.nouns import word_set
from sightcheck.reading.yes_no import chinese

_PICTURE = r"(?:the|this) (?:\w{1,12} )?(?:image|imange|picture|photo|photograph|scene|frame)"
_EXISTENCE = re.compile(
    rf"(?:(?:is|are) there|(?:do|can) you see|does {_PICTURE} (?:contain|show|have|include))"
    rf" (?:an? |any |some )?([a-z -]{{1,40}}?)(?: (?:visible |present )?in {_PICTURE})? ?\??"
)
_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?=\d)|(?<=\b[a-z])\.)+")
_CLAUSE_BREAK = re.compile(
    r"[;:]| (?:but|however|although|though|because|while)\b|, (?=(?:not|so)\b)"
    r"|, (?=(?:probably|possibly|likely|perhaps|maybe) \w)"
)
_SUPPOSES = re.compile(
    r"\b(?:if|whether|would|(?:look|search|check)(?:ing)? for|ask(?:s|ed|ing)?|question|"
    r"resembl(?:es?|ing)|something like|used to)\b"
)
# Openings that stress the statement after them, or, with the group, deny it
_CERTAINTY = re.compile(
    r"(?:there(?:'s| is) |i have )?(?:(?:no|without(?: a| any)?) (?:doubt|denying|question)"
    r"(?: that|,)?|(no) (?:chance|possibility|way) (?:that|of(?! \w+ing\b))) "
)
_OPPOSITE = {"yes": "no", "no": "yes"}
NEGATION = re.compile(r"\b(?:no|not(?! only| just)|never|neither|none|nothing|without)\b")
_OTHER_AMOUNT = re.compile(r"\b(?:(?:more|less|fewer) than|at (?:least|most))\b")
_SHORT_ANSWER = re.compile(
    r"(?:(?:sure|certainly|indeed|absolutely|definitely|of course|unfortunately|sorry),? )?"
    r"(?:(?:there|it|this|that|he|she|they|i)(?:'s| is| are| was| were| does| do| did| has| can)"
    r"(?: indeed| certainly| definitely)?( not| none| incorrect| wrong| false| no such \w+)?"
    r"(?: (?:see|find|think|believe))?"
    r"(?: (?:one|any|it|so|there|correct|true|right|the case|visible|present))?"
    r"|(?:i think|i believe|i'm afraid|i am afraid|it seems|it appears) (?:so|(not))"
    r"|i see (?:one|it|(none))"
    r"|(not|none)(?: is| are)?(?: (?:visible|present|there|here|that i can see))?)"
    rf"(?: (?:in|from) {_PICTURE}| here)?"
)
_SAYS_WHAT_IS_THERE = re.compile(
    rf"(?:there(?:'s| is| are)|i (?:can |do )?(not )?see|{_PICTURE} does (not) \w+) "
    r"(?:(no|not|an absence|a lack)|an?|any)\b(?! (?:only|just|doubt|shortage)\b)"
)
# Other ways to say that a thing is absent, and the way that the object reader knows
_PLAINER = {
    "no one": "no person",
    "nobody": "no person",
    "unable to": "not",
    "not able to": "not",
    "not there": "not visible",
    "not here": "not visible",
    "out of frame": "not visible",
    "out of the frame": "not visible",
    "out of sight": "not visible",
    "out of view": "not visible",
    "not look like": "not look",
    "not seem like": "not seem",
    "not appear that": "not appear",
}
_ROUNDABOUT = re.compile(rf"\b(?:{'|'.join(_PLAINER)})\b")
# After "a dog" or "dogs", these say what such things are like, unless they go on to place one.
_GENERAL = re.compile(r" (?:is|are|can|means|refers|usually|typically|often|generally)\b")
_PLACE = "|".join(sorted(PREPOSITIONS - {"about", "as", "for", "like", "of"}))
_PLACED = re.compile(
    rf" (?:is|are|can be) (?:\w+ly |also |right |just )?"
    rf"(?:(?:\w+ed )?(?:{_PLACE})|\w+ing|visible|present|seen|shown|depicted|pictured|included|"
    rf"there|here|asleep)\b|.{{0,80}}{_PICTURE}"
)
_STABLE = re.compile(
    r"\b(?:unchanged|(?:remain|stay)(?:s|ed)? \w+ throughout|"
    r"(?:remain(?:s|ed)?|stay(?:s|ed)?|is|are) (?:the same|stable|constant|consistent)|"
    r"(?:no|not|never|without) (?:\w+ ){0,3}(?:change|shift|transition))"
)
_CHANGES = re.compile(r"\b(?:change[sd]?|shift(?:s|ed)?|transition(?:s|ed)?|(?:goes|went) from)\b")
_WORD = re.compile(r"[^\W_]+")
# Words that a restatement may drop or add
_SLIGHT = word_set("""
    a an the this that these those there it its he she they i we you is are was were be been do
    does did has have can any some of in to as s image imange picture photo photograph scene given
    provided here see seen find show shows shown contain contains depict depicts describe describes
    appear appears seem seems visible present total only called named titled place taken indeed
    actually really think believe movie film artwork
""")
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}


def stated(text: str, question: str) -> str | None:
    """The answer that the statements in `text` amount to, if they agree on one."""
    read = _clause_reader(question)
    answers: list[tuple[int, str]] = []
    for sentence in _SENTENCE.finditer(text):
        for piece in _CLAUSE_BREAK.split(sentence[0]):
            clause = piece.strip(" ,\"'")
            if refusal := cues.REFUSAL.search(clause):
                if answers and cues.DETAIL.match(clause, refusal.end()):
                    continue
                return None
            if certainty := _CERTAINTY.match(clause):
                clause = clause[certainty.end() :]
            if not answers and (short := _SHORT_ANSWER.fullmatch(clause)):
                answer: str | None = "no" if short.lastindex else "yes"
            elif chinese.is_chinese(clause):
                answer = chinese.stated(clause, question, _thing(question))
            else:
                answer = read(clause)
            if not answer or _SUPPOSES.search(clause):
                continue
            if certainty and certainty[1]:
                answer = _OPPOSITE[answer]
            if not cues.HEDGE.search(clause):
                answers.append((sentence.start(), answer))
            elif not answers or answers[-1][1] != answer:
                return None
    return cues.settle(text, answers) if answers else None


def repeated(clause: str, question: str) -> str | None:
    """The answer, if `clause` is just the question as a statement, with or without a negation."""
    rest, negations = NEGATION.subn("", clause)
    asked = _asked(question)
    if not asked or negations > 1 or NEGATION.search(question) or _content(rest) != asked:
        return None
    return "no" if negations else "yes"


def _clause_reader(question: str) -> Callable[[str], str | None]:
    if not question:
        return _unprompted
    if _thing(question):
        return partial(_existence, question=question)
    if _CHANGES.search(question) and " from " not in question:
        return _change
    return partial(_restated, asked=_asked(question))


def _existence(clause: str, question: str) -> str | None:
    thing = _thing(question)
    reader = _reader_of(thing)
    if clause == thing:  # An echo of the word says nothing.
        return None
    clause = _ROUNDABOUT.sub(lambda phrase: _PLAINER[phrase[0]], clause)
    present = any(
        mention.name == thing and not _is_general(clause, mention)
        for mention in reader.mentions(clause)
    )
    absent = any(mention.name == thing for mention in reader.denials(clause))
    if present and re.search(r"\b(?:i \w+ not|nothing|no longer)\b", clause):
        return None  # A negation whose reach is not clear
    if present == absent:
        return repeated(clause, question)
    return "yes" if present else "no"


def _is_general(clause: str, mention: Mention) -> bool:
    """As in "a dog is a domesticated animal", which says nothing of the picture."""
    return (
        clause[: mention.start] in ("", "a ", "an ")
        and _GENERAL.match(clause, mention.end) is not None
        and not _PLACED.match(clause, mention.end)
    )


def _change(clause: str) -> str | None:
    if _STABLE.search(clause):
        return "no"
    return "yes" if _CHANGES.search(clause) else None


def _restated(clause: str, asked: tuple[str, ...]) -> str | None:
    """A clause that has the question's words in order, or that denies what it ends on."""
    if not asked or _OTHER_AMOUNT.search(clause):
        return None
    before, *denied = NEGATION.split(clause)
    remaining = iter(_content(before))
    if all(word in remaining for word in asked):
        return "yes"
    words = _content(denied[0].partition(",")[0]) if len(denied) == 1 else ()
    return "no" if asked[-1] in words and words[0] in asked else None


def _unprompted(clause: str) -> str | None:
    """With no question to go by, only the plainest statements of what is there."""
    opening = _SAYS_WHAT_IS_THERE.match(clause)
    if not opening:
        return None
    return "no" if opening.lastindex else "yes"


@lru_cache(maxsize=256)
def _thing(question: str) -> str:
    """The object of "is there a ...?", or "" for any other question."""
    existence = _EXISTENCE.fullmatch(question)
    return existence[1] if existence and FUNCTION_WORDS.isdisjoint(existence[1].split()) else ""


@lru_cache(maxsize=256)
def _reader_of(thing: str) -> ObjectReader:
    coco = ObjectReader()
    return coco if thing in coco.classes else ObjectReader({thing: []})


@lru_cache(maxsize=256)
def _asked(question: str) -> tuple[str, ...]:
    """The content of the question proper, without the sentences that set its scene."""
    *_, last = re.split(r"(?<!\b\w)\. (?=(?:is|are|does|do|can|could|should|may|will) )", question)
    return _content(last)


def _content(text: str) -> tuple[str, ...]:
    words = (_NUMBERS.get(word, word) for word in _WORD.findall(text) if word not in _SLIGHT)
    return tuple(word.removesuffix("s").removesuffix("ed").removesuffix("e") for word in words)
