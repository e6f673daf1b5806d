"""A row's options and its right answer, in the many ways that a table can hold them."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any
from unicodedata import normalize

from sightcheck.files.rows import Row, as_text, identifier

_LETTERS = ascii_uppercase
_LISTS = ("options", "choices", "candidates")
_OPTION_COLUMN = re.compile(r"(?:option|choice|opt|answer|ans)([a-z]|\d\d?)")
_LETTERED = re.compile(r"\(?([A-Za-z])[.):]\s*(.+)", re.DOTALL)
_SEPARATORS = ("\n", "|", ";", ",")  # the first of these in a cell divides it


def options_of(row: Row, named: Sequence[str]) -> dict[str, str]:
    """By letter. A blank option leaves its letter unused, so that the others keep theirs."""
    names = named or [name for name in _LISTS if row.get(name) is not None][:1] or _columns(row)
    texts = _listed(row, names[0]) if len(names) == 1 else [row.text(name) or "" for name in names]
    if len(texts) > len(_LETTERS):
        raise row.error(f"it has {len(texts)} options, and there are only 26 letters.")
    options = {letter: text for letter, text in zip(_LETTERS, texts, strict=False) if text}
    marked = {letter: _after_letter(text, letter) for letter, text in options.items()}
    return marked if all(marked.values()) else options


def right_letter(row: Row, label: Any, options: Mapping[str, str], form: str | None) -> str:
    if label is None:
        raise row.lacks("label")
    given = as_text(label[0] if isinstance(label, list) and len(label) == 1 else label).strip()
    number = int(identifier(given)) if re.fullmatch(r"\d\d?", identifier(given)) else None
    readings = {
        "letter": [x for x in options if given.strip(" ().").upper() == x],
        "text": [x for x, text in options.items() if _is_option(given, x, text)],
        "from0": [x for x in options if _LETTERS.index(x) == number],
        "from1": [x for x in options if _LETTERS.index(x) + 1 == number],
    }
    found = sorted({*readings[form]} if form else {*readings["letter"], *readings["text"]})
    if len(found) == 1:
        return found[0]
    if found and readings["letter"] and not form:
        cause = f"could be {' or '.join(found)}. Say which with --option answer_as=letter or text"
    elif found:
        cause = f"is both {' and '.join(found)}. Give its letter"
    elif number is not None and not form:
        cause = "is no option. If it counts them, say how with --option answer_as=from0 or from1"
    else:
        cause = f"is none of {', '.join(f'{x} ({text})' for x, text in options.items())}. Mend it"
    raise row.error(f"its answer {given!r} {cause}.")


def _columns(row: Row) -> list[str]:
    """Option 1, option 2 and so on; or A, B, and as far as the letters run."""
    numbered = {m[1].zfill(2): name for name in row.cells if (m := _OPTION_COLUMN.fullmatch(name))}
    if len(numbered) > 1:
        return [numbered[key] for key in sorted(numbered)]
    end = next((n for n, letter in enumerate(_LETTERS) if not row.has(letter)), len(_LETTERS))
    return [*_LETTERS[:end]]


def _listed(row: Row, name: str) -> list[str]:
    cell = row.get(name)
    if isinstance(cell, str) and cell.lstrip()[0] in "[{":
        cell = row.structure(name)
    if isinstance(cell, dict):
        keys = [str(key).upper() for key in cell]
        cell = [cell[key] for key in (sorted(cell) if {*keys} <= {*_LETTERS} else cell)]
        if {*keys} <= {*_LETTERS} and sorted(keys) != [*_LETTERS[: len(keys)]]:
            raise row.error(f"its options are lettered {', '.join(keys)}. Letter them from A on.")
    if not isinstance(cell, list | tuple):
        text = as_text(cell).strip()
        cell = text.split(next((mark for mark in _SEPARATORS if mark in text), "\n"))
    if any(isinstance(option, list | dict) for option in cell):
        raise row.error(f"its {name} are not plain texts. Give a list of texts.")
    return [as_text(option).strip() for option in cell]


def _after_letter(text: str, letter: str) -> str:
    """What follows "B." or "(B)"; nothing if the text does not begin so."""
    marked = _LETTERED.fullmatch(text)
    return marked[2] if marked and marked[1].upper() == letter else ""


def _is_option(given: str, letter: str, text: str) -> bool:
    wordings = (given, _after_letter(given, letter))
    return _folded(text) in map(_folded, wordings)


def _folded(text: str) -> str:
    """A spreadsheet writes 12 as 12.0 in one column and not in the next."""
    return re.sub(r"(?<=\d)\.0+$", "", normalize("NFKC", text)).rstrip(".").casefold()
