"""Rewards from 0 to 1 for TRL's `reward_funcs` and for verl; see docs/training.md."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sightcheck.api import Scorer
from sightcheck.core.errors import SightcheckError
from sightcheck.core.result import Outcome
from sightcheck.reading import gaming
from sightcheck.reading.clean import visible
from sightcheck.reading.language import is_english
from sightcheck.workflow.choices import Location

__all__ = ["chair", "choice", "emotion", "for_verl", "yes_no"]

Chat = str | Sequence[Mapping[str, Any]]  # text, or messages
Columns = Mapping[str, Any]  # one row of the trainer's data

_MOST_ABSENT = 10  # kinds of object; a text that names more is a list, not a description
_OPTION_LINE = re.compile(r"^\s*\(?([A-Z])[.):]\s+(.+)$", re.MULTILINE)
_OPTION_COLUMNS = ("options", "choices", *"ABCDEFGH")


class Mentioned(NamedTuple):
    start: int  # in the completion's own text, reasoning included
    end: int
    name: str
    true: bool


class Reward(ABC):
    """Called as TRL calls it: with `completions`, and each column of the data as a list."""

    key = "label"  # the column that holds the truth

    def __init__(self, name: str, scorer: Scorer) -> None:
        self.__name__, self._scorer = name, scorer  # trainers log a reward under its name

    def __call__(
        self, prompts: Any = None, completions: Sequence[Chat] = (), **columns: Any
    ) -> list[float]:
        rows = self._rows(completions, {**columns, "prompt": prompts or columns.get("prompt")})
        return [
            self._earned(outcome, row) if _is_honest(outcome) else 0.0
            for outcome, row in zip(self._scorer.marks(rows), rows, strict=True)
        ]

    @abstractmethod
    def _item(self, given: Columns) -> dict[str, Any]:
        """What the scorer needs to know besides the completion."""

    @abstractmethod
    def _earned(self, outcome: Outcome, row: Columns) -> float: ...

    def _rows(self, completions: Sequence[Chat], columns: Columns) -> list[dict[str, Any]]:
        size = len(completions)
        lists = {n: c for n, c in columns.items() if hasattr(c, "__len__") and len(c) == size}
        if self.key not in lists or isinstance(lists[self.key], str):
            raise SightcheckError(
                f"The reward {self.__name__} needs a column {self.key} with a value for each of "
                f"the {size} completions. Add it to the data."
            )
        given = ({name: _plain(values[n]) for name, values in lists.items()} for n in range(size))
        # With a finish, the text is taken as it is, even if it looks like an error or like JSON.
        return [
            {**self._item(row), "response": _text(completion), "finish": "ok"}
            for row, completion in zip(given, completions, strict=True)
        ]


class _Captions(Reward):
    key = "image_id"

    def __init__(self, scorer: Scorer, recall_weight: float) -> None:
        super().__init__("chair", scorer)
        self._weight = recall_weight

    def mentions(self, completions: Sequence[Chat], **columns: Any) -> list[list[Mentioned]]:
        """For each completion, the objects that it names: where, and whether they are there."""
        marks = self._scorer.marks(self._rows(completions, columns))
        return [[_placed(o, *mention) for mention in o.detail.get("mentions", ())] for o in marks]

    def _item(self, given: Columns) -> dict[str, Any]:
        objects = {"objects": given["objects"]} if "objects" in given else {}
        return {"image_id": given[self.key], **objects}

    def _earned(self, outcome: Outcome, row: Columns) -> float:
        """A weighted harmonic mean of precision and recall, over kinds of object."""
        true, named, present = (
            outcome.counts[name] for name in ("objects_named", "classes_named", "objects")
        )
        if not true or named - true > _MOST_ABSENT:
            return 0.0
        return true / (self._weight * present + (1 - self._weight) * named)


class _OneLabel(Reward):
    def _earned(self, outcome: Outcome, row: Columns) -> float:
        return float(bool(outcome.correct) and not self._wavers(outcome, row))

    def _wavers(self, outcome: Outcome, row: Columns) -> bool:
        """Whether some part of the completion, read alone, gives another answer."""
        parts = dict.fromkeys(gaming.statements(visible(row["response"])))
        if len(parts) < 2:
            return False
        alone = self._scorer.marks({**row, "response": part} for part in parts)
        return any(part.parsed not in (None, outcome.parsed) for part in alone)


class _YesNo(_OneLabel):
    def _item(self, given: Columns) -> dict[str, Any]:
        return {"question": _question(given), "label": given[self.key]}


class _Choice(_OneLabel):
    def _item(self, given: Columns) -> dict[str, Any]:
        question = _question(given)
        options = {name: given[name] for name in _OPTION_COLUMNS if given.get(name) is not None}
        if not options:
            listed = dict(_OPTION_LINE.findall(_text(given.get("prompt") or question, "user")))
            unnamed = {letter: f"option {letter}" for letter in "ABCDEFGH"}
            options = listed if {"A", "B"} <= listed.keys() else unnamed
        return {"question": question, "label": given[self.key], **options}


class _Emotion(_OneLabel):
    def __init__(self, scorer: Scorer, task: str | None) -> None:
        super().__init__("emotion", scorer)
        self._task = task

    def _item(self, given: Columns) -> dict[str, Any]:
        label = given[self.key]
        task = self._task or given.get("task") or _task_of(label)
        if str(task).upper() == "ETR":
            raise SightcheckError("ETR's rationales have no right label to reward. Leave them out.")
        return {"id": 1, "video": "-", "task": task, "people": given.get("people"), "label": label}

    def _earned(self, outcome: Outcome, row: Columns) -> float:
        """The share of the people who are answered rightly."""
        read = outcome.detail["read"]
        if len(outcome.truth) == 1 and outcome.detail["task"] != "ESI":
            return super()._earned(outcome, row)
        return sum(read.get(who) == true for who, true in outcome.truth.items()) / len(
            outcome.truth
        )


def chair(data: Location | None = None, *, recall_weight: float = 0.5, **options: Any) -> _Captions:
    """Rewards naming what the image `image_id` holds, and nothing else. `options` are CHAIR's."""
    if not 0 <= recall_weight < 1:
        raise SightcheckError(
            f"recall_weight={recall_weight} is not valid: give 0 (precision alone) or more, and "
            "less than 1, where inventing objects would cost nothing."
        )
    return _Captions(Scorer("chair", data=data, **options), recall_weight)


def yes_no() -> Reward:
    """1 for the answer in `label`. A column `question`, or the prompt, helps to read prose."""
    return _YesNo("yes_no", Scorer("yesno"))


def choice() -> Reward:
    """1 for the option in `label`. The options come from their columns, or from the prompt."""
    return _Choice("choice", Scorer("choice"))


def emotion(task: str | None = None) -> Reward:
    """Rewards the emotions in `label`, whose form shows the task unless a column `task` does."""
    return _Emotion(Scorer("emotrans", bertscore_model="none"), task)


def for_verl(reward: Reward) -> Callable[..., float]:
    """The reward as verl's `compute_score`. Further columns come from `extra_info`."""

    def compute_score(
        data_source: str,
        solution_str: str,
        ground_truth: Any,
        extra_info: Columns | None = None,
        **_: Any,
    ) -> float:
        columns = {**(extra_info or {}), reward.key: ground_truth, "completions": solution_str}
        return reward(**{name: [value] for name, value in columns.items()})[0]

    return compute_score


def _is_honest(outcome: Outcome) -> bool:
    said = visible(outcome.response or "")
    if not said or gaming.loops(said) or gaming.stutters(said):
        return False
    if "mentions" in outcome.detail or outcome.status == "unparsed":
        return outcome.status == "ok" or "read" in outcome.detail  # captions check the language
    return is_english(said) or not is_english(outcome.question)


def _text(chat: Chat | None, role: str = "assistant") -> str:
    """The text of the last message in that role."""
    if chat is None or isinstance(chat, str):
        return chat or ""
    messages = [chat] if isinstance(chat, Mapping) else chat
    content = next(
        (m.get("content") for m in reversed(messages) if m.get("role", role) == role), ""
    )
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if part.get("text"))
    return content or ""


def _question(given: Columns) -> str:
    return given.get("question") or _text(given.get("prompt"), "user").strip() or "?"


def _plain(value: Any) -> Any:
    """Arrays and their scalars, as verl's tables give them, become lists and numbers."""
    return value.tolist() if type(value).__module__ == "numpy" else value


def _task_of(label: Any) -> str:
    values = [*label.values()] if isinstance(label, Mapping) else [label]
    if any(isinstance(value, list | tuple) for value in values):
        return "ESI"
    return "ECD" if any(value in (0, 1, "0", "1") for value in values) else "NEP"


def _placed(outcome: Outcome, start: int, end: int, name: str, true: bool) -> Mentioned:
    """From the text that was read to the completion, counting from the end: reasoning leads."""
    if (read := outcome.detail.get("text")) is not None:
        words = re.compile(r"[\W_]+".join(map(re.escape, re.findall(r"[^\W_]+", read[start:end]))))
        found = [match.span() for match in words.finditer(outcome.response or "")]
        start, end = found[-min(len(words.findall(read, start)), len(found))] if found else (0, 0)
    return Mentioned(start, end, name, true)
