"""What a mark shows in the report, beside the answer. All of it is plain JSON."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict


class Judgement(TypedDict, total=False):
    value: Mapping[str, Any] | None  # None when the judge failed
    replies: Sequence[str]
    error: str | None
    person: str


class Detail(TypedDict, total=False):
    # Of the item, and so the same in every run.
    options: Mapping[str, str]  # by letter
    people: Mapping[str, str]  # descriptions by id
    task: str
    object: str  # the one that is asked about
    until: float  # the second at which the clip stops
    true_times: Mapping[str, Sequence[float]]  # by person
    # Of the answer.
    text: str  # what was read, where that is not the whole response
    first_reply: str  # it could not be read, so the response is the reply to a second ask
    mentions: Sequence[Sequence[Any]]  # each a start, an end, a class, and whether it is true
    read: Mapping[str, Any]  # by person; an unparsed answer may be read in part
    predicted_times: Mapping[str, Sequence[float]]
    time_hits: Mapping[str, Sequence[bool]]  # whether each of those matches a true time
    cells: Sequence[Sequence[str]]  # in a confusion matrix: its name, the truth and the answer
    probabilities: Mapping[str, Any]  # by label; by part and then by label, if asked in parts
    verdicts: Sequence[Judgement]
    other: str  # the caption that it was rated beside
    published: Any  # what the published protocol reads, where that differs


class Curve(TypedDict):
    """An entry of a result's table `curves`."""

    x: str
    y: str
    points: Sequence[Sequence[float]]
