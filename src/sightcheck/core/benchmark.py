"""What a benchmark is: it loads items, joins answers to them, and marks each answer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from sightcheck.core.column import Column
from sightcheck.core.command import Command
from sightcheck.core.detail import Detail
from sightcheck.core.download import Download
from sightcheck.core.errors import unknown
from sightcheck.core.fields import Fields
from sightcheck.core.form import Form
from sightcheck.core.judging import VERDICT_TOKENS, Judge
from sightcheck.core.media import ClipFile, ImageFile
from sightcheck.core.metric import Metric, Values
from sightcheck.core.model import Finish
from sightcheck.core.protocol import DEFAULT_PROTOCOL as DEFAULT_PROTOCOL
from sightcheck.core.protocol import Judging, Protocol
from sightcheck.core.result import Difference, Outcome, Status
from sightcheck.core.settings import parse_settings

AnswerSource = Path | Iterable[Mapping[str, Any]]  # a file, a folder or rows in memory

# What a run records of each call, beside the reply. `sent` says which parts of a clip went.
# `max_new_tokens` is there if the limit was raised, and `answer_by` unless it is "generate".
# `probabilities` is by label; for a question asked in parts, by the part's name and then by label.
# `first_reply` and `first_finish` are there if that reply was unread, and the model asked again.
RECORD = (
    *("key", "sent", "served_by", "input_tokens", "output_tokens"),
    *("max_new_tokens", "answer_by", "probabilities", "first_reply", "first_finish"),
)


@dataclass(frozen=True)
class Setup:
    """How the user set a benchmark up."""

    data: Path | None = None
    images: Path | None = None  # the folder of the images or clips
    protocol: str = DEFAULT_PROTOCOL
    options: Mapping[str, Any] = field(default_factory=dict)  # for the benchmark's `Settings`
    fields: Fields = field(default_factory=Fields)
    seed: int = 0
    needs_media: bool = False  # a model or a judge will look at them
    shows_media: bool = False  # a report will show those that are at hand


@dataclass(frozen=True)
class Item:
    id: str
    cluster: str  # the image, circular group or clip: what the bootstrap draws
    question: str  # as the data has it
    prompt: str  # as the model gets it
    truth: Any  # plain JSON; None in a test split
    medium: ImageFile | ClipFile | None = None
    slices: Mapping[str, str] = field(default_factory=dict)
    extra: Mapping[str, Any] = field(default_factory=dict)  # plain JSON that marking needs
    max_new_tokens: int | None = None  # where it differs from the benchmark's
    image: str | None = None  # the image's key, where the data names it


@dataclass(frozen=True)
class Dataset:
    items: Sequence[Item]
    edition: str = ""  # a short name for the signature, such as "8910"
    notes: Sequence[str] = ()
    own_data: bool = False  # not a whole published edition: the user's own, or a part
    control: str = ""  # the control under which it is answered
    skipped: Mapping[str, str] = field(default_factory=dict)  # metrics that it cannot give, and why

    def part(self, items: Sequence[Item], *notes: str) -> Dataset:
        edition = "-".join(
            filter(None, [self.edition.removesuffix("subset").rstrip("-"), "subset"])
        )
        return replace(self, items=items, edition=edition, notes=[*self.notes, *notes])


@dataclass(frozen=True)
class Answer:
    text: str
    finish: Finish | None = None  # None when the file does not say
    error: str | None = None
    prompt: str | None = None  # what the model was asked, when the file says
    record: Mapping[str, Any] = field(default_factory=dict)  # see RECORD


@dataclass(frozen=True)
class Mark:
    status: Status
    parsed: Any = None  # plain JSON; None when unparsed
    correct: bool | None = None  # None where an answer is neither right nor wrong
    counts: Mapping[str, float] = field(default_factory=dict)  # what the metrics sum
    detail: Detail = field(default_factory=lambda: Detail())
    error: str | None = None


@dataclass(frozen=True)
class Marking:
    marks: Sequence[Mark]  # one per answer, in order
    skipped: Mapping[str, str] = field(default_factory=dict)  # metric to the reason
    notes: Sequence[str] = ()
    tables: Mapping[str, Any] = field(default_factory=dict)  # confusion matrices, and curves
    omitted: Collection[str] = ()  # metrics that do not apply, and need no excuse
    # Like `Benchmark.variant`, for what only the answers show, such as whose verdicts they bring.
    variant: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Alternative:
    """Another way to score the same answers, whose figure is shown beside the result."""

    title: str
    benchmark: Benchmark[Any]
    dataset: Dataset
    answers: Mapping[str, Answer]


@dataclass(frozen=True)
class NoSettings:
    pass


S = TypeVar("S")


class Benchmark(ABC, Generic[S]):
    """A benchmark. The first line of its docstring is what `sightcheck list` shows.

    Most are written on `benchmarks.kit`, which brings loading and the join.
    The constructor reads no file. What is read later is kept, so scoring again is quick.
    """

    name: ClassVar[str]
    title: ClassVar[str] = ""  # as papers write it
    order: ClassVar[int] = 1000  # its place in suites, tables and lists
    suites: ClassVar[tuple[str, ...]] = ()
    # Its columns in each named table. The first table is where it stands when none is named.
    tables: ClassVar[Mapping[str, Sequence[Column]]] = {}
    glossary: ClassVar[Mapping[str, str]] = {}  # what its abbreviations stand for
    Settings: ClassVar[type[Any]] = NoSettings
    protocols: ClassVar[Mapping[str, Protocol[Any]]] = {DEFAULT_PROTOCOL: Protocol(None)}
    published: ClassVar[str] = DEFAULT_PROTOCOL
    max_new_tokens: ClassVar[int]
    strata: ClassVar[str | None] = None  # a slice dimension whose sizes the design fixes
    judging: Judging = "never"  # a protocol or an option may change it
    judge_sees_images: ClassVar[bool] = False
    verdict_tokens: ClassVar[int] = VERDICT_TOKENS
    rated: ClassVar[tuple[str, ...]] = ()  # the metrics that are means of a judge's verdicts
    answers_of: ClassVar[tuple[str, ...]] = ()  # other benchmarks whose answers it can score
    data_options: ClassVar[tuple[str, ...]] = ()  # those that a folder keeps when scored again
    commands: ClassVar[Sequence[Command]] = ()

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.protocol = self.published if setup.protocol == "published" else setup.protocol
        if self.protocol not in self.protocols:
            raise unknown(f"{self.name} protocol", self.protocol, [*self.protocols, "published"])
        found: Protocol[Any] | int = self.protocols[self.protocol]  # a plugin may give a version
        self.rules = found if isinstance(found, Protocol) else Protocol[Any](None, found)
        self.judging = self.rules.judging or self.judging
        self.settings: S = parse_settings(self.Settings, setup.options, f"{self.name} option")

    @abstractmethod
    def load(self) -> Dataset:
        """The items to ask."""

    @abstractmethod
    def join(self, answers: AnswerSource) -> tuple[Dataset, dict[str, Answer]]:
        """The items that someone's answers are to, and those answers by item id."""

    @abstractmethod
    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        """Read and count answers. None is missing or failed; a refusal has empty text."""

    @abstractmethod
    def metrics(self) -> Sequence[Metric]:
        """Every metric, the primary one first."""

    def pair(self, rows: Iterable[Mapping[str, Any]]) -> Sequence[tuple[Item, Answer]]:
        """The item that each row answers, in order. An item may be answered many times."""
        joined = (self.join([row]) for row in rows)
        return [
            next((item, answers[item.id]) for item in dataset.items if item.id in answers)
            for dataset, answers in joined
        ]

    def cluster_counts(self, counts: Mapping[str, Values]) -> Mapping[str, Values]:
        """Counts that exist only for a whole cluster, given each cluster's summed item counts."""
        return {}

    def variant(self) -> Mapping[str, str]:
        """Settings besides the protocol that change the score, in short, for the signature."""
        return {}

    def files(self) -> Sequence[Download]:
        """What it reads when no data is named: what `sightcheck data` fetches and lists."""
        return ()

    def by_hand(self) -> str:
        """What cannot be fetched, and where to put it."""
        return ""

    def unavailable(self, items: Sequence[Item]) -> Mapping[str, str]:
        """Metrics that will be skipped for want of an extra or a model, with the reason."""
        return {}

    def alternatives(
        self, dataset: Dataset, answers: Mapping[str, Answer]
    ) -> Iterable[Alternative]:
        """Other scorings that are cheap, and need no download and no call."""
        return ()

    def rubric(self) -> str:
        """The fixed text of the judge's prompt; its hash goes into the signature."""
        return ""

    def judge_calls(self, items: Sequence[Item]) -> int:
        """How many verdicts the items can need, at most."""
        return 0 if self.judging == "never" else len(items)

    def form(self, item: Item) -> Form | None:
        """The answers that an item allows; None if it is answered freely."""
        return None

    def unparsed(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> list[bool]:
        """Whether each answer is unparsed. Override it where marking is dear."""
        return [mark.status == "unparsed" for mark in self.mark(answered, judge).marks]

    def object_asked(self, item: Item) -> str | None:
        """The object whose presence the item asks about, if it does."""
        return None

    def paired_counts(self, outcomes: Sequence[Outcome]) -> Sequence[Mapping[str, float]]:
        """Counts that exist only in a comparison, for each run's outcome of one item."""
        return [{} for _ in outcomes]

    def paired_metrics(self) -> Sequence[Metric]:
        """The metrics of `paired_counts`."""
        return ()

    def true_label(self, outcome: Outcome) -> str | None:
        """The right answer, if the item allows only a few, so that a model could guess it."""
        return None

    def amount_said(self, outcome: Outcome) -> float:
        """How much an answer says, where saying less can flatter a metric."""
        return 1

    def evened_counts(self, outcomes: Sequence[Outcome]) -> Sequence[Mapping[str, float]]:
        """The counts that would change, if each answer to an item said as little as the least."""
        return [{} for _ in outcomes]

    def counts_if(self, outcome: Outcome, right: bool) -> Mapping[str, float]:
        """The counts that would change, if an unparsed answer were read as right or as wrong."""
        return {}

    def explain(self, differences: Mapping[str, Difference]) -> str:
        """Where a difference comes from, in a plain sentence or two, given the verdicts."""
        return ""

    @classmethod
    def spell(cls, answer: Any, detail: Detail) -> Any:
        """A truth or a reading in words, where it is stored as codes."""
        return answer

    @classmethod
    def full_detail(cls, outcome: Outcome) -> Mapping[str, Any]:
        """A stored outcome's detail, with what follows from it and is not written there."""
        return outcome.detail

    def export(self, answered: Sequence[tuple[Item, Answer]], folder: Path) -> None:
        """Write the answers in the layout of the benchmark's own tools, if it has one."""
