"""Cut a text into lower-case words and marks, and find the way back to the text."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

# Any character but a letter or digit is a token of its own, and so is each Chinese character.
_MARK = re.compile(r"([^a-z0-9 \u00c0-\u1fff])")
# Every change keeps the length, so that offsets hold. Markdown's emphasis becomes spaces.
_PLAIN = tuple(zip("\n\r\t\xa0*_`’‐‑", ";      '--", strict=True))
_ACCENTED = (*range(0xC0, 0x250), *range(0x1E00, 0x1F00))
_UNACCENTED = {code: unicodedata.normalize("NFD", chr(code))[0] for code in _ACCENTED}
_PADDING = [" "] * 8  # No token is a space, so no phrase matches these.


@dataclass(slots=True)  # freezing would triple the cost of making one
class Mention:
    """A class's name, and the span of the text that mentions it."""

    name: str
    start: int
    end: int


def cut(text: str) -> list[str]:
    """The tokens of a word or phrase."""
    return " ".join(_MARK.split(_lower(text))).split()


def without_accents(text: str) -> str:
    """`text` with each Latin letter bare, and as long as it was."""
    return text if text.isascii() else text.translate(_UNACCENTED)


class Tokens:
    """A text's tokens, padded on both sides so that a rule may look past either end."""

    def __init__(self, text: str) -> None:
        self.text = _lower(text)
        pieces = _MARK.split(self.text)
        self.words = [*_PADDING, *" ".join(pieces).split(), *_PADDING]
        self._spaced = f" {' '.join(pieces[::2])} "
        self._cursor = 0

    @cached_property
    def distinct(self) -> frozenset[str]:
        """The words that occur."""
        return frozenset(self.words)

    def locate(self, first: int, stop: int) -> tuple[int, int]:
        """The span of `words[first:stop]`.

        Searching is much quicker than keeping every token's offset. It needs the caller to go from
        left to right, and to skip no token that equals one it will ask for.
        """
        word = self.words[first]
        if len(word) == 1 and _MARK.match(word):
            start = self.text.find(word, self._cursor)
        else:
            start = self._spaced.find(f" {word} ", self._cursor)
        end = start + len(word)
        while (first := first + 1) < stop:
            end = self.text.find(self.words[first], end) + len(self.words[first])
        self._cursor = end
        return start, end


def _lower(text: str) -> str:
    text = text.replace("İ", "i").lower()  # The one letter that grows when lowered
    for mark, plain in _PLAIN:  # Quicker than `translate`, since most are absent
        if mark in text:
            text = text.replace(mark, plain)
    # A spaced hyphen is a dash.
    return text.replace("- ", "; ").replace(" -", " ;") if "-" in text else text
