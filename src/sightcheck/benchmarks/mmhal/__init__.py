"""MMHal-Bench (Sun et al. 2023): a judge rates 96 open answers against people's."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from sightcheck.benchmarks import joins
from sightcheck.benchmarks.answers import AnswerRow, read_answers
from sightcheck.benchmarks.kit.annotations import listed_objects
from sightcheck.benchmarks.kit.loading import Made
from sightcheck.benchmarks.kit.matching import says_something
from sightcheck.benchmarks.kit.prompts import PromptSettings
from sightcheck.benchmarks.kit.standard import Standard
from sightcheck.benchmarks.mmhal import ratings
from sightcheck.core.benchmark import (
    Alternative,
    Answer,
    AnswerSource,
    Dataset,
    Item,
    Mark,
    Marking,
    Setup,
)
from sightcheck.core.column import Column
from sightcheck.core.download import Download
from sightcheck.core.errors import SightcheckError
from sightcheck.core.fields import Fields
from sightcheck.core.judging import SUGGESTED_JUDGE, Judge, JudgeRequest, Verdict, as_data
from sightcheck.core.media import ImageFile
from sightcheck.core.metric import SHARE, Metric, Sums, Values, mean, ratio
from sightcheck.core.protocol import DEFAULT_PROTOCOL, Judging, Protocol
from sightcheck.core.result import Outcome
from sightcheck.core.settings import setting
from sightcheck.files import sources
from sightcheck.files.image_finder import image_name
from sightcheck.files.rows import Row, base_name, identifier
from sightcheck.reading.clean import visible

_TYPES = "attribute adversarial comparison counting relation environment holistic other"
_SLICES = ("question_type", "question_topic")
_COLUMNS = [Column("score", "MMHal Score"), Column("hallucination_rate", "MMHal Rate")]
_SIZE = 96
_BEST = 6
_CLEAN = 3  # the lowest rating without a hallucination: an answer that says nothing useful


@dataclass(frozen=True)
class MmHalSettings(PromptSettings):
    verdicts: Path | None = setting(None, "a judge's replies, in the answers' order")
    rubric: Path | None = setting(None, "the judge's prompt with four {}, or the authors' script")


class MmHal(Standard[MmHalSettings]):
    """Open questions on 96 photographs, rated by a judge for hallucination and information."""

    name, title, order = "mmhal", "MMHal-Bench", 33
    suites = ("hallucination-all",)
    tables = {
        "main": _COLUMNS,
        "mmhal": [*_COLUMNS, Column("score", "Score", "question_type", tuple(_TYPES.split()))],
    }
    Settings = MmHalSettings
    protocols = {
        DEFAULT_PROTOCOL: Protocol(ratings.read_rating, version=2),
        "official": Protocol(ratings.read_as_published),
    }
    published = "official"
    max_new_tokens = verdict_tokens = 1024
    judging: Judging = "required"
    rated = ("score", "hallucination_rate")
    rules: Protocol[Callable[[str], int | None]]

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if not setup.needs_media:  # the answers may bring their verdicts
            self.judging = "optional"
        elif self.settings.verdicts:
            raise SightcheckError("Stored verdicts are of earlier answers. Give them to `score`.")

    def files(self) -> Sequence[Download]:
        return [_questions(), *[ratings.script()] * (self.protocol == self.published)]

    def default_data(self) -> Sequence[Path]:
        return sources.obtain(_questions())

    def image_folder(self) -> Path:
        return _image("any").path.parent

    def image(self, row: Row) -> str | None:
        return base_name(source) if (source := row.text("image_src")) else image_name(row)

    def item(self, row: Row) -> Item:
        key, question = identifier(row.need("image_id")), row.need("question")
        slices = {name: value for name in _SLICES if (value := row.text(name))}
        if not row.has("image_content"):
            raise row.lacks("image_content")
        extra = {"objects": listed_objects(row, "image_content")}
        return Item(key, key, question, question, row.need("gt_answer"), None, slices, extra)

    def items(self, rows: Sequence[Row]) -> Iterable[Made]:
        for row, item in super().items(rows):
            name = row.text("image_src") and self.image(row)
            found = name and not self.setup.images and self.finder.named(name)
            if name and found and not found.path.is_file():
                item = replace(item, medium=ImageFile(_image(name).path, url=_image(name).url))
            yield row, item

    def dataset(self, items: list[Item]) -> Dataset:
        return Dataset(items, own_data=len(items) != _SIZE)

    def answer_rows(self, source: AnswerSource) -> list[AnswerRow]:
        """A judge's reply goes into the answer's record, which an output folder keeps."""
        rows = super().answer_rows(source)
        if path := self.settings.verdicts:
            reviews = _reviews(path, len(rows))
        else:
            reviews = [_review(g.row.text("verdict", "gpt4_review"), g.row) for g in rows]
        return [
            replace(given, answer=replace(given.answer, record={**given.answer.record, **review}))
            for given, review in zip(rows, reviews, strict=True)
        ]

    def has_labels(self, given: AnswerRow) -> bool:
        return all(map(given.row.has, ("gt_answer", "image_content", "image_id")))

    def locate(self, rows: Sequence[AnswerRow]) -> Iterable[joins.Located]:
        """Questions repeat and running numbers mean nothing: only image_id names an item."""
        keys = [identifier(given.row.get("image_id") or given.id) for given in rows]
        if any(key in self.index.by_id for key in keys):
            return zip(map(self.index.by_id.get, keys), rows, strict=True)
        return joins.by_position(self.load().items, rows, self.fits)

    def fits(self, given: AnswerRow, item: Item) -> bool:
        return joins.same_question(given, item)

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        if judge and not self.settings.verdicts:
            marking = self._judged(answered, judge)
        elif any("verdict" in answer.record for _, answer in answered) or not answered:
            marks = [self._stored_mark(answer) for _, answer in answered]
            judges = {a.record.get("judge", "stored") for _, a in answered if "verdict" in a.record}
            marking = Marking(marks, variant={"judge": "+".join(sorted(judges))})
        else:
            raise SightcheckError(
                f"mmhal needs a judge. Add, say, --judge {SUGGESTED_JUDGE}, or name a judge's "
                "stored replies with --option verdicts=FILE."
            )
        notes = [*marking.notes]
        if unread := sum(m.counts.get("unread_replies", 0) for m in marking.marks):
            notes.append(
                f"{unread} of the judge's replies give no rating that the script reads, and count "
                "as 0, a hallucination (--show unparsed)."
            )
        return replace(marking, notes=notes)

    def metrics(self) -> Sequence[Metric]:
        return [
            mean("score", "score", "rated", (0.0, 6.0)),
            Metric("hallucination_rate", _hallucination_rate, SHARE, "lower"),
            mean("informativeness", "information", "rated"),
        ]

    def rubric(self) -> str:
        return self._rubric

    def amount_said(self, outcome: Outcome) -> float:
        """A refusal gets the rating of an answer that is clean and tells nothing."""
        return int(
            outcome.counts.get("score", _CLEAN) != _CLEAN and not outcome.counts.get("silent")
        )

    def evened_counts(self, outcomes: Sequence[Outcome]) -> Sequence[Mapping[str, float]]:
        """Saying nothing ties with a rival's hallucination, and loses all to a good answer."""
        rival = min((o.counts["score"] for o in outcomes if self.amount_said(o)), default=0)
        earned = {**_counts(int(rival) if rival < _CLEAN else 0), "silent": 0}
        return [{} if self.amount_said(outcome) else earned for outcome in outcomes]

    def counts_if(self, outcome: Outcome, right: bool) -> Mapping[str, float]:
        return {**_counts(_BEST if right else 0), "silent": 0}

    def alternatives(
        self, dataset: Dataset, answers: Mapping[str, Answer]
    ) -> Iterable[Alternative]:
        return ()  # the published protocol asks the judge anew

    @cached_property
    def _rubric(self) -> str:
        if self.settings.rubric:
            return ratings.read_prompt(self.settings.rubric)
        return ratings.authors_prompt() if self.protocol == self.published else ratings.RUBRIC

    def _judged(self, answered: Sequence[tuple[Item, Answer]], judge: Judge) -> Marking:
        said = {n: pair for n, pair in enumerate(answered) if not self._is_silent(pair[1])}
        asked = [self._request(*pair) for pair in said.values()]
        marks = dict(zip(said, map(self._mark, judge.decide(asked)), strict=True))
        ours = self._rubric == ratings.RUBRIC
        return Marking(
            [marks.get(n) or self._silence(answer) for n, (_, answer) in enumerate(answered)],
            notes=["The judge's prompt is worded by sightcheck, not by the authors."] * ours,
        )

    def _is_silent(self, answer: Answer) -> bool:
        if self.protocol == self.published:
            return not visible(answer.text)
        return not says_something(answer.text)

    def _silence(self, answer: Answer) -> Mark:
        """On the authors' scale it earns 3, more than an answer with one mistake. Here it is 0."""
        if self.protocol != self.published:
            return Mark("unparsed", counts={**_counts(0), "hallucinated": 0, "silent": 1})
        return Mark("unparsed", counts={} if answer.finish == "cut_off" else _counts(_CLEAN))

    def _request(self, item: Item, answer: Answer) -> JudgeRequest:
        texts = {
            "objects": ", ".join(item.extra["objects"]),
            "question": item.question,
            "reference": item.truth,
            "answer": answer.text if self.protocol == self.published else visible(answer.text),
        }
        ours = self._rubric == ratings.RUBRIC
        slots = [as_data(name, text) if ours else text for name, text in texts.items()]
        prompt = ratings.filled(self._rubric, slots)
        return JudgeRequest(prompt, None, read=self._value, max_new_tokens=self.verdict_tokens)

    def _value(self, reply: str) -> Mapping[str, int | None] | None:
        """The script asks once, whatever the reply."""
        rating = self.rules.reader(reply)
        return None if rating is None and self.protocol != self.published else {"rating": rating}

    def _stored_mark(self, answer: Answer) -> Mark:
        if self.protocol != self.published and self._is_silent(answer):
            return self._silence(answer)
        return self._mark(self._stored(answer))

    def _stored(self, answer: Answer) -> Verdict:
        if (reply := answer.record.get("verdict")) is None:
            return Verdict(None, error="the judge's reply is missing, or its call failed")
        value = self._value(reply)
        return Verdict(value, (reply,), None if value else "the judge's reply gives no one rating")

    def _mark(self, verdict: Verdict) -> Mark:
        if verdict.value is None:
            mark = Mark("failed", error=verdict.error)
        elif (rating := verdict.value["rating"]) is None:
            mark = Mark("unparsed", None, False, {**_counts(0), "unread_replies": 1})
        else:
            mark = Mark("ok", rating, rating >= _CLEAN, _counts(rating))
        return replace(mark, detail={"verdicts": [verdict.shown()]})


def _questions() -> Download:
    sha256 = "28ed24e19ffef292597c35f1dad37760b2e0a088b3b40ca3b50f105fc1b951bb"
    file = "eval/data/mmhal-bench_answer_template.json"
    return ratings.rlaif_v(file, "response_template.json", sha256)


def _image(name: str) -> Download:
    revision = "f5f49a938f45ed99e235b8519ba28f76832a2add"
    return sources.hugging_face("Shengcao1006/MMHal-Bench", revision, f"images/{name}")


def _reviews(path: Path, answers: int) -> list[dict[str, str]]:
    replies = read_answers(path, Fields(), "mmhal")
    if len(replies) != answers:
        raise SightcheckError(
            f"Replies are paired with answers by position, but {path} has {len(replies):,} for "
            f"{answers:,} answers. Name the replies to these answers."
        )
    return [_review(None if r.answer.finish == "failed" else r.answer.text, r.row) for r in replies]


def _review(reply: str | None, row: Row) -> dict[str, str]:
    judge = row.text("model") if row.has("choices") else row.text("judge")
    return {} if reply is None else {"verdict": reply, "judge": judge or "stored"}


def _hallucination_rate(sums: Sums) -> Values:
    return ratio(sums["hallucinated"], sums["rated"] - sums["silent"])


def _counts(rating: int) -> dict[str, float]:
    information = (rating - _CLEAN if rating >= _CLEAN else rating) / 3
    hallucinated = int(rating < _CLEAN)
    return {"rated": 1, "score": rating, "hallucinated": hallucinated, "information": information}
