"""Ways to earn a score without giving one honest answer."""

import re
from collections.abc import Iterator
from operator import eq

from sightcheck.reading.sentences import sentence_spans

_PHRASE, _LOOP = 30, 4  # so many characters, so many times over, are a loop
_LONGEST_ROUND, _ROUNDS = 8, 3  # words, and how often they must come again
_NO_PUNCTUATION = str.maketrans(".,;:!?", "      ")
_ALTERNATIVES = re.compile(r"[.,;:/|\n]|\b(?:or|and)\b", re.IGNORECASE)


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


def statements(text: str) -> Iterator[str]:
    """Each sentence, and each word that stands alone: all that might be read as an answer."""
    yield from (text[start:end] for start, end in sentence_spans(text))
    pieces = (piece.strip(" ()") for piece in _ALTERNATIVES.split(text))
    yield from (piece for piece in pieces if piece.isalpha())
