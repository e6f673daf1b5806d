"""Object HalBench (Yu et al. 2024): CHAIR on 300 fixed images, each with its own question."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from sightcheck.benchmarks import joins
from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.chair import Chair
from sightcheck.benchmarks.chair.truth import ChairSettings, pickled_truth
from sightcheck.benchmarks.chair.vocabulary import Script, parse_lines
from sightcheck.benchmarks.kit.captions import is_yes_no
from sightcheck.core.benchmark import (
    Alternative,
    Answer,
    AnswerSource,
    Dataset,
    Item,
    Mark,
    Marking,
)
from sightcheck.core.column import Column
from sightcheck.core.download import Download
from sightcheck.core.errors import SightcheckError
from sightcheck.core.judging import Judge
from sightcheck.core.metric import UNBOUNDED, Metric, mean
from sightcheck.core.protocol import DEFAULT_PROTOCOL, Protocol
from sightcheck.core.result import Outcome
from sightcheck.core.settings import setting
from sightcheck.core.thought import without_thought
from sightcheck.files import sources
from sightcheck.files.rows import image_key
from sightcheck.files.tables import read_rows
from sightcheck.reading import VERSION
from sightcheck.reading.clean import without_markup
from sightcheck.reading.published_objects import PublishedReader

_REPOSITORY = "RLHF-V/RLAIF-V", "83d917b2e8118ca8e7877a796d72af9bb3e6b356"
_QUESTIONS = "obj_halbench_300_with_image.jsonl"
_SIZE = 300
_FOUND = "mscoco_generated_words"  # in the script's output: pairs of a word and its class
_AS_FOUND: Protocol[Script | None] = Protocol(None)
_NOT_FOUND = (
    "the official protocol takes each answer's objects from the script's output (hall_*.json), "
    "as its GPT reader is not built in. --protocol plain reads the answers"
)


@dataclass(frozen=True)
class ObjHalSettings(ChairSettings):
    prompt: str = setting("", "what the model is asked, in place of each image's own question")
    questions: Path | None = setting(None, f"a copy of {_QUESTIONS}, or rows like its own")


class ObjHal(Chair[ObjHalSettings]):
    """Objects that detailed descriptions of 300 COCO images make up."""

    name, title, order = "objhal", "Object HalBench", 34
    suites = ("hallucination-all",)
    tables = {
        "main": [Column("response", "ObjHal Resp."), Column("mention", "ObjHal Ment.")],
        "objhal": [
            Column("response", "Resp."),
            Column("mention", "Ment."),
            Column("recall", "Recall"),
            Column("length", "Length"),
        ],
    }
    Settings = ObjHalSettings
    protocols = {
        DEFAULT_PROTOCOL: Protocol(None, VERSION),
        "plain": Protocol(Script(partial(PublishedReader, "plain"), parse_lines)),
        "official": _AS_FOUND,
    }
    published = "official"
    max_new_tokens = 1024

    def files(self) -> Sequence[Download]:
        return _download(_QUESTIONS, None), pickled_truth(), self.synonyms()

    def synonyms(self) -> Download:
        sha256 = "681041d2958d7871ed6fa69c3108f34aa6a0a354eb53ed4c5a425e65f86bc72a"
        return _download("synonyms_refine.txt", sha256)

    def truth_file(self) -> Path:
        named = self.setup.data and self.setup.data != self._question_file
        return super().truth_file() if named else sources.obtain(pickled_truth())[0]

    def candidates(self) -> Iterable[str]:
        return self._questions

    def described(self, item: Item, objects: Sequence[str], captions: Sequence[str]) -> Item:
        if asked := self._questions_at_hand.get(item.id):
            item = replace(item, question=asked.question, medium=asked.medium or item.medium)
        item = replace(item, prompt=item.prompt or item.question)
        if self.setup.needs_media and not item.prompt:
            raise SightcheckError(f"Image {item.id} has no question. Give --option prompt=TEXT.")
        return super().described(item, objects, captions)

    def load(self) -> Dataset:
        return self._sized(super().load())

    def answer_rows(self, source: AnswerSource) -> list[AnswerRow]:
        return [self._with_found(given) for given in super().answer_rows(source)]

    def locate(self, rows: Sequence[AnswerRow]) -> Iterable[joins.Located]:
        """A running number names no image, so such rows too are paired by position."""
        ids = [given.id for given in rows]
        running = [str(n) for n in range(len(rows) + 1)]
        counted = len(rows) > 1 and ids in (running[1:], running[:-1])
        if any(given.image for given in rows) or (any(ids) and not counted):
            return super().locate(rows)
        items = {item.id: item for item in self.load().items}
        asked = [items[key] for key in self._questions if key in items]
        return joins.by_position(asked, rows, self.fits)

    def fits(self, given: AnswerRow, item: Item) -> bool:
        asked = joins.same_question(given, item) or bool(self.settings.prompt)
        return asked and not is_yes_no(given.question)

    def expected(self, pairs: Sequence[joins.Pair], source: AnswerSource) -> Dataset:
        if all(item.id in self._questions_at_hand for item, _ in pairs):
            answered = {item.id: item for item, _ in pairs}
            whole = self.load()
            if answered.keys() <= {item.id for item in whole.items}:
                return whole
        return super().expected(pairs, source)

    def join(self, answers: AnswerSource) -> tuple[Dataset, dict[str, Answer]]:
        dataset, found = super().join(answers)
        return self._sized(dataset), found

    def unavailable(self, items: Sequence[Item]) -> Mapping[str, str]:
        names = [metric.name for metric in self.metrics() if metric.name != "length"]
        return dict.fromkeys(names, _NOT_FOUND) if self.rules is _AS_FOUND else {}

    def caption(self, answer: Answer) -> str:
        text = super().caption(answer)
        if self.rules is _AS_FOUND:  # Its length does not follow the default readers' versions.
            text = without_markup(without_thought(answer.text))
        return text.replace("Assistant:", "").strip()

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        if self.rules is not _AS_FOUND:
            return replace(super().mark(answered, judge), skipped={})
        unread = any(_FOUND not in answer.record for _, answer in answered)
        skipped = self.unavailable([]) if unread else {}
        return Marking([self.mark_caption(*pair) for pair in answered], skipped)

    def mark_caption(self, item: Item, answer: Answer) -> Mark:
        read = _as_found if self.rules is _AS_FOUND else super().mark_caption
        mark = read(item, answer)
        if "captions" not in mark.counts:
            return mark
        text = self.caption(answer)
        if not self.rules.reader:  # less its repeats
            text = mark.detail.get("text", text)
        more = {
            "naming_captions": int(bool(mark.counts.get("mentions"))),
            "pieces": len(text.split(" ")),
        }
        return replace(mark, counts={**mark.counts, **more})

    def metrics(self) -> Sequence[Metric]:
        return [
            mean("response", "false_captions", "naming_captions", better="lower"),
            mean("mention", "false_mentions", "mentions", better="lower"),
            mean("chair_s", "false_captions", "captions", better="lower"),
            mean("recall", "objects_named", "objects"),
            mean("length", "pieces", "captions", UNBOUNDED, "neither"),
        ]

    def paired_counts(self, outcomes: Sequence[Outcome]) -> Sequence[Mapping[str, float]]:
        """The script's output does not say where in an answer its objects stand."""
        placed = self.rules is not _AS_FOUND
        return super().paired_counts(outcomes) if placed else [{} for _ in outcomes]

    def alternatives(
        self, dataset: Dataset, answers: Mapping[str, Answer]
    ) -> Iterable[Alternative]:
        if self.rules is not _AS_FOUND and all(_FOUND in a.record for a in answers.values()):
            twin = type(self)(replace(self.setup, protocol=self.published))
            yield Alternative("The script's own reading (official)", twin, dataset, answers)

    @cached_property
    def _question_file(self) -> Path | None:
        """The one that the user names, by the option or else with --data."""
        data = self.setup.data
        if self.settings.questions or data is None:
            return self.settings.questions
        named = sorted(data.glob("obj_halbench*")) if data.is_dir() else [data]
        return next((file for file in named if file.name.startswith("obj_halbench")), None)

    @cached_property
    def _questions(self) -> dict[str, Item]:
        path = self._question_file or sources.obtain(self.files()[0])[0]
        made = []
        for row in read_rows(path, self.setup.fields):
            key, asked = image_key(row.need("image_id", "image")), row.need("question", "prompt")
            image = self.finder.of(row) if row.get("image") else None
            made.append((row, Item(key, key, asked, asked, None, image)))
        return {item.id: item for item in joins.unique(made)}

    @property
    def _questions_at_hand(self) -> Mapping[str, Item]:
        """Answers that name their images can be scored without the questions."""
        there = self._question_file or self.files()[0].path.is_file()
        return self._questions if there or self.setup.needs_media else {}

    def _sized(self, dataset: Dataset) -> Dataset:
        ids, asked = {item.id for item in dataset.items}, self._questions_at_hand
        return replace(dataset, own_data=len(ids) != _SIZE or bool(asked and ids != asked.keys()))

    def _with_found(self, given: AnswerRow) -> AnswerRow:
        """The objects go into the answer's record, which an output folder keeps."""
        if not given.row.has(_FOUND):
            if self.rules is _AS_FOUND and given.answer.finish != "failed":
                raise given.row.error(f"it has no {_FOUND}, and {_NOT_FOUND}.")
            return given
        pairs = given.row.structure(_FOUND) or []
        if not isinstance(pairs, list) or not all(map(_is_pair, pairs)):
            if self.rules is not _AS_FOUND:  # CHAIR's own script writes bare classes
                return given
            raise given.row.error(f'its {_FOUND} should be pairs, such as [["puppy", "dog"]].')
        record = {**given.answer.record, _FOUND: pairs}
        return replace(given, answer=replace(given.answer, record=record))


def _download(name: str, sha256: str | None) -> Download:
    return sources.github(*_REPOSITORY, f"eval/data/{name}", f"objhal/{name}", sha256)


def _is_pair(entry: object) -> bool:
    return isinstance(entry, list | tuple) and [*map(type, entry)] == [str, str]


def _as_found(item: Item, answer: Answer) -> Mark:
    if _FOUND not in answer.record:
        return Mark("ok", counts={"captions": 1})
    names = [name for _, name in answer.record[_FOUND]]
    false = [name for name in names if name not in item.truth]
    counts = {
        "captions": 1,
        "false_captions": int(bool(false)),
        "mentions": len(names),
        "false_mentions": len(false),
        "objects": len(item.truth),
        "objects_named": len(set(item.truth).intersection(names)),
    }
    return Mark("ok", names, not false, counts)
