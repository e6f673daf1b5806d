"""A table of the user's own questions: yes/no, or multiple choice."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.answers.reply_field import LABELS
from sightcheck.benchmarks.kit import confidence, yes_no
from sightcheck.benchmarks.kit.choice import INSTRUCTION, Choice
from sightcheck.benchmarks.kit.closed import Closed
from sightcheck.benchmarks.kit.loading import ID, Made
from sightcheck.benchmarks.kit.matching import MatchSettings
from sightcheck.benchmarks.own.option_lists import lettered_in
from sightcheck.benchmarks.own.options import options_of, right_letter
from sightcheck.core.benchmark import Answer, Dataset, Item, Mark, Marking
from sightcheck.core.column import Column
from sightcheck.core.errors import SightcheckError, some
from sightcheck.core.form import Form
from sightcheck.core.judging import Judge
from sightcheck.core.metric import Metric, mean
from sightcheck.core.questions import bare, gist
from sightcheck.core.settings import setting
from sightcheck.files.rows import Row, column, identifier

_QUESTION = ("question", "text", "prompt", "query")
_OPEN = "it has no options, and only multiple choice can be marked. Give it some, or remove it."


@dataclass(frozen=True)
class OwnSettings(MatchSettings):
    name: str | None = setting(None, "what tables and the report call these questions")
    slices: str | None = setting(None, "columns to score by, with commas; otherwise category")


@dataclass(frozen=True)
class YesNoSettings(OwnSettings):
    instruction: str | None = setting(yes_no.INSTRUCTION, "the line after each question, or none")


@dataclass(frozen=True)
class ChoiceSettings(OwnSettings):
    instruction: str | None = setting(INSTRUCTION, "the line after the options, or none")
    options: str | None = setting(None, "the options' columns, with commas, or one that lists them")
    answer_as: Literal["letter", "text", "from0", "from1"] | None = setting(
        None, "how the answer is given, where that is unclear: letter, text, from0 or from1"
    )


S = TypeVar("S", bound=OwnSettings)


class Own(Closed[S]):
    """Rows without ids are numbered from 1."""

    data_options = ("name", "slices")

    def items(self, rows: Sequence[Row]) -> Iterable[Made]:
        sliced = _columns(self.settings.slices, rows, "slices") or ["category"]
        sliced = [name for name in sliced if any(row.text(name) for row in rows)]
        has_ids = any(row.text(*ID) for row in rows)
        for number, row in enumerate(rows, 1):
            slices = {name.lower(): row.text(name) or "(blank)" for name in sliced}
            key = identifier(row.need(*ID) if has_ids else number)
            yield row, replace(self.item(row), id=key, slices=slices)

    def dataset(self, items: list[Item]) -> Dataset:
        return Dataset(items, own_data=True)

    def by_hand(self) -> str:
        return "Name your own questions with --data."


class OwnYesNo(Own[YesNoSettings], yes_no.YesNo[YesNoSettings]):
    """Your own yes/no questions, from a table with an image, a question and an answer."""

    name, order = "yesno", 200
    tables = {"main": [Column("accuracy", "yesno accuracy", percent=True)]}
    Settings = YesNoSettings

    def item(self, row: Row) -> Item:
        question = bare(row.need(*_QUESTION))
        prompt = f"{question}\n{self.settings.instruction or ''}".strip()
        return Item("", "", question, prompt, yes_no.yes_or_no(row, row.get(*LABELS)))

    def metrics(self) -> Sequence[Metric]:
        f1, accuracy, *others = yes_no.usual_metrics()
        return [accuracy, f1, *others, *yes_no.bias_metrics()]


class OwnChoice(Own[ChoiceSettings], Choice[ChoiceSettings]):
    """Your own multiple choice, from a table with an image, a question, options and an answer."""

    name, order = "choice", 210
    tables = {"main": [Column("accuracy", "choice accuracy")]}
    Settings = ChoiceSettings

    def items(self, rows: Sequence[Row]) -> Iterable[Made]:
        _columns(self.settings.options, rows, "options")
        made = list(super().items(rows))
        if made and not any(self.options(item) for _, item in made):
            raise _lacks_options(rows[0])
        return made

    def item(self, row: Row) -> Item:
        """A row without options is an open question, such as some sets have among the others."""
        question, apart = row.need(*_QUESTION), self._options(row)
        options = apart or lettered_in(question)
        if len(options) == 1:
            raise _lacks_options(row)
        truth = self._letter(row, row.get(*LABELS), options) if options else row.text(*LABELS)
        extra = {"options": options, "hint": row.text("hint"), "in_question": not apart}
        item = Item("", "", question, "", truth, extra=extra)
        return replace(item, prompt=self.prompt(item, self.settings.instruction if options else ""))

    def blanks(self, item: Item) -> Mapping[str, str]:
        blanks = super().blanks(item)
        return {**blanks, "options": ""} if item.extra.get("in_question") else blanks

    def form(self, item: Item) -> Form | None:
        return super().form(item) if self.options(item) else None

    def fits(self, given: AnswerRow, item: Item) -> bool:
        ours, theirs = self.options(item), self._options(given.row)
        has_letter = given.label is not None and bool(ours)
        return (
            (not has_letter or self._letter(given.row, given.label, ours) == item.truth)
            and [*map(gist, theirs.values())] in ([], [*map(gist, ours.values())])
            and super().fits(given, item)
        )

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        marking = super().mark([pair for pair in answered if self.options(pair[0])], judge)
        marks, failed = iter(marking.marks), Mark("failed", error=_OPEN)
        return replace(
            marking, marks=[next(marks) if self.options(item) else failed for item, _ in answered]
        )

    def metrics(self) -> Sequence[Metric]:
        return [mean("accuracy", "right", "answers"), *confidence.metrics(auroc=False)]

    def _options(self, row: Row) -> Mapping[str, str]:
        return options_of(row, _names(self.settings.options))

    def _letter(self, row: Row, label: Any, options: Mapping[str, str]) -> str:
        return right_letter(row, label, options, self.settings.answer_as)


def _lacks_options(row: Row) -> SightcheckError:
    return row.error(
        f"it has fewer than two options among its fields ({some(row.names, 12)}). Give "
        "them in columns A, B and so on, or name yours with --option options=NAME,NAME."
    )


def _columns(option: str | None, rows: Sequence[Row], purpose: str) -> list[str]:
    """The columns that an option names, once each is known to be there."""
    for name in (names := _names(option)):
        if rows and not any(row.has(name) for row in rows):
            raise rows[0].error(
                f"it has no column {name!r}, only {some(rows[0].names, 12)}. "
                f"Correct --option {purpose}."
            )
    return names


def _names(option: str | None) -> list[str]:
    return [name.strip() for name in (option or "").split(",") if column(name)]
