"""Ways to earn a score without giving one honest answer."""

import re
from collections.abc import Iterator
from operator import eq

from sightcheck.core.thought import without_thought
from sightcheck.reading import cues
from sightcheck.reading.clean import visible, without_markup
from sightcheck.reading.letters import as_seen
from sightcheck.reading.sentences import sentence_spans

_PHRASE, _LOOP = 30, 4  # so many characters, so many times over, are a loop
_LONGEST_ROUND, _ROUNDS = 8, 3  # words, and how often they must come again
_NO_PUNCTUATION = str.maketrans(".,;:!?", "      ")
_ALTERNATIVES = re.compile(r"[.,;:/|\n]|\b(?:or|and)\b", re.IGNORECASE)
_LETTERS = re.compile(r"\w+")
# How reasoning models talk to themselves
_ALOUD = re.compile(
    r"(?:\A|[.!?:]\s|\n)\W{0,3}"
    r"(?:(?:okay|ok|alright|got it|so|now|first|then|next|but|oh)\W{1,3}){0,2}"
    r"(?:the user(?:'s| (?:is |has |just )?(?:want|ask|need|request|provid|shar|would|said))"
    r"|(?:I|we)(?:'ll| will)? (?:need to|should|must|have to)\b|hmm|wait[,.]"
    r"|let(?: me|'s) (?:think|see|check|look|re\w+|double|verify|start|figure|tackle|try|analy\w+))"
    r"|\A(?:(?:okay|alright), so|got it, let|thinking process)|用户|让我|嗯",
    re.IGNORECASE,
)
_PLANS = re.compile(r"\b(?:let me|let's|I'll|I will)\b", re.IGNORECASE)
_ONE_WORD_FIRST = re.compile(
    r"\W*(?!okay|ok|alright|so|hmm|well|wait|first|now)\w+[.,\n)]", re.IGNORECASE
)
_CONCLUDES = re.compile(r"\W*(?:so|thus|therefore|hence|final answer|answer)\b", re.IGNORECASE)
_IN_PART = re.compile(r"\b(?:other|more|with no|without|absence of)\b[^.!?\n]*\Z")
_CLAUSE_ENDS = re.compile(
    r"(?: (?:is|are|can be|at all|here|there|anywhere|visible|present|seen|shown|in sight"
    r"|in (?:the|this) (?:image|picture|photo|scene)|n?or (?:an? )?\w+))* ?(?:[.!,;\n]|\Z|and\b)"
)


def loops(text: str) -> bool:
    """Whether a long text keeps coming back to one phrase."""
    if len(text) < _PHRASE * _LOOP:
        return False
    phrases = (text[-_PHRASE:], text[len(text) // 2 :][:_PHRASE])
    return any(text.count(phrase) >= _LOOP for phrase in phrases)


def stutters(text: str) -> bool:
    """Whether a few words come four times in a row."""
    words = text.lower().translate(_NO_PUNCTUATION).split()
    return any(
        _ROUNDS * length * b"\1" in bytes(map(eq, words, words[length:]))
        for length in range(1, _LONGEST_ROUND + 1)
    )


def runs_on(response: str) -> bool:
    """Whether `response` has words outside its own turn, which no reader would hold against it."""
    said = visible(response)
    whole = without_markup(without_thought(as_seen(response))) if said != response else said
    return _letters(whole).removeprefix("assistant") != _letters(said)


def thinks_aloud(text: str) -> bool:
    """Whether `text` plans or doubts an answer, as against giving one."""
    return bool(_ALOUD.search(text) or (_PLANS.search(text) and cues.breaks_off(text)))


def is_concluded(text: str) -> bool:
    """Whether `text` opens with an outright answer, or its last sentence declares one."""
    last = "".join(text[start:end] for start, end in sentence_spans(text)[-1:]).rstrip(".!")
    if (_ONE_WORD_FIRST.match(text) and not cues.reconsiders(text, 0)) or last.strip(
        "()"
    ).isalnum():
        return True
    words = re.finditer(r"\w+", plain := cues.plain(last))
    declared = any(cues.declares(cues.lead_up(plain, word.start())) for word in words)
    return declared or (_CONCLUDES.match(last) is not None and not cues.breaks_off(text))


def is_outright(text: str, end: int) -> bool:
    """Whether the denial of an object that ends there holds everywhere, unlike "no dog on it"."""
    return bool(_CLAUSE_ENDS.match(text, end)) and not _IN_PART.search(cues.lead_up(text, end))


def statements(text: str) -> Iterator[str]:
    """Each sentence, and each word that stands alone: all that might be read as an answer."""
    yield from (text[start:end] for start, end in sentence_spans(text))
    pieces = (piece.strip(" ()[]{}\"'") for piece in _ALTERNATIVES.split(text))
    yield from (piece for piece in pieces if piece.isalpha())


def _letters(text: str) -> str:
    return "".join(_LETTERS.findall(text)).lower()
