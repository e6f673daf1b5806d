"""The one join of answer rows to items, with every check made."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.core.benchmark import Answer, Item
from sightcheck.core.error_text import is_error_text
from sightcheck.core.questions import asks, gist
from sightcheck.core.second_ask import was_asked_again
from sightcheck.files.rows import Row, identifier

Located = tuple[Item | None, AnswerRow]  # None where the data has no item for the row
Pair = tuple[Item, AnswerRow]
Fits = Callable[[AnswerRow, Item], bool]

_MEND = "Name the data that was asked with --data."


class ItemIndex:
    """The ways in which a row can point to an item."""

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        self.by_id = {identifier(item.id): item for item in items}

    @cached_property
    def by_number(self) -> dict[str, Item]:
        """Where our ids are not the data's: by the number that the data gives each row."""
        return {number: item for item in self.items if (number := item.extra.get("index"))}

    @cached_property
    def by_image(self) -> dict[str | None, list[Item]]:
        found: dict[str | None, list[Item]] = {}
        for item in self.items:
            found.setdefault(item.image, []).append(item)
        return found

    def asked(self, given: AnswerRow, image: str | None) -> list[Item]:
        """The items on that image with the row's question. "A cat" is in "A cat toy" too."""
        items = [i for i in self.by_image.get(image, ()) if image and same_question(given, i)]
        longest = max((len(gist(item.question)) for item in items), default=0)
        return [i for i in items if given.question is None or len(gist(i.question)) == longest]


def has_id(given: AnswerRow) -> bool:
    """Whether a row has an id besides its image's."""
    return given.id is not None and given.id != identifier(given.row.get("image_id"))


def same_question(given: AnswerRow, item: Item) -> bool:
    return given.question is None or asks(given.question, item.question)


def by_file(rows: Iterable[AnswerRow]) -> list[list[AnswerRow]]:
    return [list(part) for _, part in groupby(rows, key=lambda given: given.row.source)]


def by_position(items: Sequence[Item], rows: Sequence[AnswerRow], fits: Fits) -> list[Pair]:
    if len(rows) != len(items):
        raise rows[0].row.error(
            f"rows without ids are paired by position, but there are {len(rows):,} answers for "
            f"{len(items):,} questions. Add a question_id, or name the right --data."
        )
    for item, given in zip(items, rows, strict=True):
        if not fits(given, item):
            raise given.row.error(
                f"it has no id, and is not the question at its position ({item.question!r}). "
                "Add a question_id, or keep the questions' order."
            )
    return list(zip(items, rows, strict=True))


def checked(
    located: Iterable[Located],
    fits: Fits = same_question,
    unknown: str = "its id is unknown",
    mend: Callable[[], str] = str,
) -> list[Pair]:
    """The pairs, once every row has an item and agrees with it."""
    located = list(located)
    if strays := [given for item, given in located if item is None]:
        if strays[0].id is None and strays[0].image is None:
            raise strays[0].row.lacks("id")
        refuse(strays, len(located), unknown, mend())
    pairs = [(item, given) for item, given in located if item]
    if unlike := [(item, given) for item, given in pairs if not fits(given, item)]:
        cause = f"the data asks {_described(unlike[0][0])}, and this row does not"
        refuse([given for _, given in unlike], len(pairs), cause, mend())
    return pairs


def refuse(strays: Sequence[AnswerRow], total: int, cause: str, mend: str = "") -> None:
    """Raise for rows that do not belong to the data, naming the first and counting the rest."""
    names = ", ".join(dict.fromkeys(filter(None, [strays[0].id, strays[0].image])))
    raise strays[0].row.error(
        f"{cause} ({names}). {len(strays):,} of {total:,} answers do not fit. {mend or _MEND}"
    )


def collect(pairs: Iterable[Pair]) -> dict[str, Answer]:
    """Answers by item id. A row may be repeated, or followed by a retry, but not changed."""
    kept: dict[str, AnswerRow] = {}
    for item, given in pairs:
        earlier = kept.setdefault(item.id, given)
        if earlier is given:
            continue
        was, now = _standing(earlier.answer, item), _standing(given.answer, item)
        is_changed = given.answer.finish != "failed" and given.answer.text != earlier.answer.text
        if now > was or (now == was and earlier.answer.finish == "failed"):
            kept[item.id] = given
        elif now == was > 0 and is_changed:
            raise given.row.error(
                f"{item.id} was answered differently at {earlier.row.where} "
                f"({earlier.answer.text[:40]!r}, now {given.answer.text[:40]!r}). Keep one."
            )
    return {key: given.answer for key, given in kept.items()}


def _standing(answer: Answer, item: Item) -> int:
    """A failure gives way to an answer, and an unread answer to the one that was asked for next."""
    if was_asked_again(answer):
        return 2
    return 0 if answer.finish == "failed" or is_error_text(answer.text, item.prompt) else 1


def join_by_id(items: Iterable[Item], rows: Iterable[AnswerRow]) -> dict[str, Answer]:
    """The join, for a benchmark that is not written on the kit."""
    known = ItemIndex(list(items)).by_id
    return collect(checked((known.get(given.id or ""), given) for given in rows))


def unique(items: Iterable[tuple[Row, Item]]) -> list[Item]:
    """Items without repeats. Two different items under one id are bad input."""
    kept: dict[str, tuple[Row, Item]] = {}
    for row, item in items:
        earlier, first = kept.setdefault(item.id, (row, item))
        if first is not item and _content(first) != _content(item):
            raise row.error(
                f"the id {item.id} is also that of another question ({earlier.where}). "
                "Give each question its own id, or name one file."
            )
    return [item for _, item in kept.values()]


def _content(item: Item) -> tuple[Any, ...]:
    return gist(item.question), item.cluster, item.truth, item.extra


def _described(item: Item) -> str:
    image = f" of image {item.image}" if item.image else ""
    label = f", label {item.truth}" if isinstance(item.truth, str) else ""
    options = f", options {[*item.extra['options'].values()]}" if "options" in item.extra else ""
    return f"{item.question or item.prompt!r}{image}{options}{label}"
