"""A benchmark that loads its items and joins answers to them in the standard way."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from sightcheck.benchmarks import joins
from sightcheck.benchmarks.answers import AnswerRow, read_answers
from sightcheck.benchmarks.answers.gaps import count_gaps, is_stand_in, stand_ins
from sightcheck.benchmarks.answers.own_readings import with_sure_labels
from sightcheck.benchmarks.joins import ItemIndex, Located, Pair
from sightcheck.benchmarks.kit.loading import Loading, Made, S, is_unclustered
from sightcheck.core.benchmark import Alternative, Answer, AnswerSource, Dataset, Item
from sightcheck.core.errors import SightcheckError, log, some
from sightcheck.core.media import ClipFile, ImageFile
from sightcheck.core.questions import bare
from sightcheck.files.rows import Row, base_name, check_fields, column
from sightcheck.files.stored import Stored, open_stored

_UNCLUSTERED = (
    "The file names no images, so the intervals take each question for one about an image of its "
    "own. If some share an image, name the questions with --data."
)
_OWN_READING = (
    "the field answer says what {} says in nearly every row, so it looks like a reading of the "
    "reply, not the label. Name the questions with --data. If it is the label, say so with "
    "--field label=answer."
)


class Standard(Loading[S]):
    """Items come from `--data`; without it, from the output folder or the labelled file that is
    being scored; and failing that, from `files()`."""

    ids_are_ours: ClassVar[bool] = False  # other tools' rows are matched by image and question
    whole_by_parts: ClassVar[bool] = False  # a log cut down to a published split lacks nothing
    unknown: ClassVar[str] = "its id is unknown"  # why a row has no item

    def answer_rows(self, source: AnswerSource) -> list[AnswerRow]:
        return read_answers(source, self.setup.fields, (self.name, *self.answers_of))

    def has_labels(self, given: AnswerRow) -> bool:
        """Whether an answer row holds all that `item` needs."""
        return given.label is not None

    def locate(self, rows: Sequence[AnswerRow]) -> Iterable[Located]:
        """Each row's item: by id, else by image and question, else by position."""
        if self.ids_are_ours or any(map(joins.has_id, rows)):
            return ((self._find(given), given) for given in rows)
        found = [self.index.asked(given, self.image_key(given)) for given in rows]
        if all(len(items) == 1 for items in found):
            return ((items[0], given) for items, given in zip(found, rows, strict=True))
        if any(given.id in self.index.by_id for given in rows):
            return ((self._find(given), given) for given in rows)
        return (pair for file in joins.by_file(rows) for pair in self._by_position(file))

    def in_order(self, rows: Sequence[AnswerRow]) -> Sequence[Item]:
        """The items that a file without ids should answer."""
        return self.load().items

    def image_key(self, given: AnswerRow) -> str | None:
        name = self.image(given.row)
        return name and self.everything[1].key(name)

    def fits(self, given: AnswerRow, item: Item) -> bool:
        """Whether all that a row says of its item is what the data says."""
        return joins.same_question(given, item) and (
            item.image is None
            or self.image_key(given) in (None, item.image)
            or _is_unpacked_copy(given.image or "", item)
        )

    def mend(self, rows: Sequence[AnswerRow]) -> str:
        """What to do about rows that do not fit, if they show it."""
        return ""

    def unanswered(self, items: Sequence[Item]) -> Sequence[Item]:
        """Stand-ins for the questions that a file with its own labels must have left out."""
        return ()

    def expected(self, pairs: Sequence[Pair], source: AnswerSource) -> Dataset:
        """The items that these answers should cover."""
        return self.load()

    def restore(self, stored: Stored) -> Dataset:
        """The items of an output folder, as this protocol has them."""
        return replace(stored.dataset, items=self.dataset([*stored.dataset.items]).items)

    def join(self, answers: AnswerSource) -> tuple[Dataset, dict[str, Answer]]:
        rows, doubted = with_sure_labels(self.answer_rows(answers), self.setup.data is not None)
        stored = open_stored(answers, self.name) if isinstance(answers, Path) else None
        absent = 0  # rows known to be missing, beyond the dataset's items
        if self.setup.data is None and stored:
            real = [item for item in stored.dataset.items if not is_stand_in(item.id)]
            absent = len(stored.dataset.items) - len(real)
            dataset = self.restore(replace(stored, dataset=replace(stored.dataset, items=real)))
            known = ItemIndex(dataset.items).by_id
            pairs = joins.checked((known.get(given.id or ""), given) for given in rows)
        elif self.setup.data is None and not doubted and any(map(self.has_labels, rows)):
            made, pairs = self._from_labels(rows)
            items = joins.unique(made)
            unanswered = self.unanswered(items)
            dataset = self.dataset([*items, *unanswered])
            if dataset.own_data or not self.whole_by_parts:
                absent = count_gaps(rows) - len(unanswered)
        else:
            try:
                pairs = self._pairs(rows)
            except SightcheckError as error:
                if doubted and self.setup.data is None:
                    raise rows[0].row.error(_OWN_READING.format(rows[0].field)) from error
                raise
            dataset = self.expected(pairs, answers)
        if left_out := [item.id for item, _ in pairs if not self.wanted(item)]:
            log.warning("The options leave out %d answers: %s.", len(left_out), some(left_out))
        found = joins.collect(pair for pair in pairs if self.wanted(pair[0]))
        shown = {item.id: given for item, given in pairs}
        dataset = self.select(dataset)
        items = [self._completed(item, shown.get(item.id)) for item in dataset.items]
        notes = [*dataset.notes, *_notes(items, rows)]
        items += stand_ins(absent, items)
        return replace(dataset, items=items, notes=list(dict.fromkeys(notes))), found

    def pair(self, rows: Iterable[Mapping[str, Any]]) -> Sequence[tuple[Item, Answer]]:
        pairs = []
        for given in self.answer_rows(rows):
            labelled = self.setup.data is None and self.has_labels(given)
            found = self._from_labels([given])[1] if labelled else self._pairs([given])
            if not found or not self.wanted(found[0][0]):
                raise given.row.error("its question is not among those scored. Check the options.")
            pairs.append((self._completed(found[0][0], given), given.answer))
        check_fields(self.setup.fields)
        return pairs

    def alternatives(
        self, dataset: Dataset, answers: Mapping[str, Answer]
    ) -> Iterable[Alternative]:
        if self.protocol != self.published:
            twin = type(self)(replace(self.setup, protocol="published"))
            if twin.judging != "required":
                title = f"The published protocol ({twin.protocol})"
                yield Alternative(title, twin, dataset, answers)

    @cached_property
    def index(self) -> ItemIndex:
        return ItemIndex(self.everything[0].items)

    def _pairs(self, rows: Sequence[AnswerRow]) -> list[Pair]:
        return joins.checked(self.locate(rows), self.fits, self.unknown, lambda: self.mend(rows))

    def _by_position(self, rows: Sequence[AnswerRow]) -> list[Pair]:
        """With no question to check the order by, it must be that of one file of questions."""
        items = self.in_order(rows)
        is_one_file = self.setup.data is not None and self.setup.data.is_file()
        if rows[0].question is None and not is_one_file and len(items) == len(self.load().items):
            raise rows[0].row.error(
                "it has neither an id nor a question, so its place among the questions is unknown. "
                "Add a question_id, or name with --data the one file whose order the answers have."
            )
        return joins.by_position(items, rows, self.fits)

    def _find(self, given: AnswerRow) -> Item | None:
        if given.id is None and not self.ids_are_ours:
            raise given.row.error("it has no id, while other rows do. Fill it in.")
        if given.id in self.index.by_id or not self.ids_are_ours:
            return self.index.by_id.get(given.id or "")
        if (image := self.image_key(given)) not in self.index.by_image:
            return self.index.by_number.get(given.id or "")
        if len(asked := self.index.asked(given, image)) > 1:
            raise given.row.lacks("question")
        return asked[0] if asked else None

    def _from_labels(self, rows: Sequence[AnswerRow]) -> tuple[list[Made], list[Pair]]:
        questions = [_as_question(given) for given in rows]
        given = dict(zip(map(id, questions), rows, strict=True))
        made, _ = self.make(questions)
        return made, [(item, given[id(row)]) for row, item in made]

    def _completed(self, item: Item, given: AnswerRow | None) -> Item:
        """An item with what only its answer knows: the question, or where the image was."""
        if given and given.question and not item.question and "question" in self.needed_blanks:
            item = replace(item, question=bare(given.question))
        logged = given and "key" in given.answer.record and given.image
        if logged and not isinstance(item.medium, ClipFile):
            lost = item.medium is None or not item.medium.path.is_file()
            return replace(item, medium=ImageFile(Path(logged))) if lost else item
        return item


def _as_question(given: AnswerRow) -> Row:
    """An answer row as a row of data, in which the reply can be taken for nothing else."""
    row = copy(given.row)
    known = {"question": given.question, "label": given.label, "response": given.answer.text}
    taken = ("text", "answer", "prompt", column(given.field))
    row.cells = {name: value for name, value in row.cells.items() if name not in taken}
    row.cells |= {name: value for name, value in known.items() if value is not None}
    return row


def _is_unpacked_copy(name: str, item: Item) -> bool:
    """Our logs name an image that the data holds by its hash, which has no suffix."""
    path = item.medium.path if item.medium else None
    return path is not None and not path.suffix and base_name(name) == path.name


def _notes(items: Sequence[Item], rows: Sequence[AnswerRow]) -> list[str]:
    notes = [_UNCLUSTERED] if is_unclustered(items[0]) else []
    fields = sorted({given.field for given in rows} - {"response"})
    if fields:
        notes.append(f"The answers were read from the field {' and '.join(fields)}.")
    return notes
