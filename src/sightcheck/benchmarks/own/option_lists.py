"""Options that are run together in one text: a cell that lists them, or the question itself."""

import re
from collections.abc import Sequence
from itertools import pairwise

_MARK = r"[(（\[]?([A-Za-z])(?:[)）\]][.:]?|[.:](?![A-Za-z]\.)|[．：、])[ \t]*(?=\S)"
_MARKS = (  # the surest first: a bare letter inside a line may be that of "vitamin B."
    re.compile(rf"^[ \t*-]*{_MARK}", re.MULTILINE),
    re.compile(rf"(?=[(（\[]){_MARK}"),
    re.compile(rf"(?<![A-Za-z0-9'’]){_MARK}"),
)
_JOINT = re.compile(r"[,;|，；、]?\s*(?:(?<!\S)(?:or|and))?$")
_SENTENCE_END = re.compile(r"(?<=\w\w[.?!])\s+(?=[A-Z])|(?<=[。？！])(?=.)")
_ENCLOSED = r"""\([^()]*\)|\[[^\[\]]*\]|(?<!\w)"[^"]*"|“[^“”]*”"""
_THOUSANDS = r"(?<=\d),(?=\d{3}(?!\d))"


def lettered_in(text: str) -> dict[str, str]:
    """The options of a text such as "Which? (A) tea (B) rice", by letter. There may be none."""
    runs = (_longest_run([*pattern.finditer(text)]) for pattern in _MARKS)
    if (marks := next((run for run in runs if len(run) > 1), None)) is None:
        return {}
    between = (text[mark.end() : after.start()].strip() for mark, after in pairwise(marks))
    texts = [_JOINT.sub("", option).strip() for option in between]
    # An instruction may follow the last option, on the next line or as a further sentence.
    last = text[marks[-1].end() :].partition("\n")[0].strip()
    texts.append(last if any(map(_SENTENCE_END.search, texts)) else _SENTENCE_END.split(last)[0])
    if not all(texts):  # "Are (a) and (b) alike?"
        return {}
    return {mark[1].upper(): option for mark, option in zip(marks, texts, strict=True)}


def divided(cell: str) -> list[str] | None:
    """The options that a cell lists. None if it is unclear which of its commas divide them."""
    for separator in "\n|":
        if separator in cell:
            return cell.split(separator)
    if _MARKS[0].match(cell) and (lettered := lettered_in(cell)):
        return [f"{letter}. {text}" for letter, text in lettered.items()]
    if len(options := _split(cell, ";")) > 1:
        return options
    if len(_split(cell, ", ")) > 1:
        options = _split(cell, ",", unless=r"(?<=\d),(?=\d)")
        return None if _has_clauses(options) else options
    options = _split(cell, ",")
    numbers = _split(cell, ",", unless=_THOUSANDS)  # "1,500,2,500" could be two or four
    return None if 1 < len(numbers) < len(options) else options


def _longest_run(marks: Sequence[re.Match[str]]) -> list[re.Match[str]]:
    """A, B and so on. Of two as long the later wins, since a question may speak of (A) too."""
    letters = {ord(mark[1]) for mark in marks}
    runs: list[list[re.Match[str]]] = []
    for mark in marks:
        for run in runs:
            due = ord(run[-1][1]) + 1
            is_skipped = len(run) > 1 and due not in letters  # A, B, D
            if ord(mark[1]) == (due + 1 if is_skipped else due):
                run.append(mark)
        if mark[1] in "Aa":
            runs.append([mark])
    return max(reversed(runs), key=len, default=[])


def _split(text: str, separator: str, unless: str = _ENCLOSED) -> list[str]:
    """A separator does not count inside brackets or quotes, nor where `unless` matches."""
    found = re.finditer(f"{_ENCLOSED}|{unless}|({re.escape(separator)})", text)
    cuts = [(0, 0), *(cut.span() for cut in found if cut[1]), (len(text), len(text))]
    return [text[start:end].strip() for (_, start), (end, _) in pairwise(cuts)]


def _has_clauses(pieces: Sequence[str]) -> bool:
    """Whether the capitals show fewer options than the commas do: "Yes, it is, No, it is not"."""
    first, *rest = (piece[:1] for piece in pieces)
    return first.isupper() and any(map(str.isupper, rest)) and any(map(str.islower, rest))
