"""CHAIR (Rohrbach et al. 2018): which objects in a caption are not in the image?"""

import math
from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from sightcheck.benchmarks.answers import AnswerRow, read_answers
from sightcheck.benchmarks.captioning import MAX_NEW_TOKENS, CaptionImages, CaptionSettings
from sightcheck.benchmarks.joins import collect, refuse, unique
from sightcheck.core.benchmark import (
    DEFAULT_PROTOCOL,
    Answer,
    AnswerSource,
    Benchmark,
    Dataset,
    Item,
    Mark,
    Marking,
)
from sightcheck.core.column import Column
from sightcheck.core.download import Download
from sightcheck.core.errors import SightcheckError, some
from sightcheck.core.hashing import digest
from sightcheck.core.judging import Judge
from sightcheck.core.metric import UNBOUNDED, Metric, mean
from sightcheck.core.result import Difference
from sightcheck.core.settings import setting
from sightcheck.files import sources
from sightcheck.files.annotations import Annotations, listed_objects, read_annotations
from sightcheck.files.text import read_text
from sightcheck.reading import VERSION
from sightcheck.reading.clean import visible
from sightcheck.reading.objects import ObjectReader
from sightcheck.reading.published_objects import PublishedReader, parse_synonyms
from sightcheck.reading.sentences import drop_unfinished, sentence_spans

_COLUMNS = [
    Column("chair_s", "CHAIR_S"),
    Column("chair_i", "CHAIR_I"),
    Column("recall", "Recall"),
    Column("length", "Length"),
]
_NOTABLE_FALL = 0.01  # of the base's value
_TRUTH_FIELDS = ("objects", "gt_object", "mscoco_gt_words")


@dataclass(frozen=True)
class ChairSettings(CaptionSettings):
    synonyms: Path | None = setting(None, "your classes: one a line, then its words, with commas")
    drop_unfinished: bool = setting(False, "leave out a caption's unfinished last sentence")


class Chair(Benchmark[ChairSettings]):
    """Objects that a long caption names and the image does not hold."""

    name, title, order = "chair", "CHAIR", 10
    suites = ("hallucination", "hallucination-all")
    tables = {"main": _COLUMNS, "chair": _COLUMNS}
    Settings = ChairSettings
    protocols = {"sightcheck": VERSION} | dict.fromkeys(["opera", "official"], 1)
    published = "opera"
    max_new_tokens = MAX_NEW_TOKENS

    def load(self) -> Dataset:
        return self._dataset(self._gallery.chosen())

    def join(self, answers: AnswerSource) -> tuple[Dataset, dict[str, Answer]]:
        rows = read_answers(answers, self.setup.fields, self.name)
        if self.setup.data is None and _own_truth(rows[0]) is not None:
            gallery = CaptionImages(self.setup, self.settings, Annotations())
            made = [
                (
                    row,
                    gallery.item(gallery.key_of(row), sorted(self._classes(_own_truth(row) or ()))),
                )
                for row in rows
            ]
            captions = collect((item.id, row) for row, item in made)
            return Dataset(unique((row.row, item) for row, item in made)), captions
        pairs = [(self._gallery.key_of(row), row) for row in rows]
        expected = self._gallery.expected(answers, self.name)
        known = set(expected) or self._annotations.objects
        refuse([row for key, row in pairs if key not in known], len(rows), "its image is unknown")
        captions = collect(pairs)
        return self._dataset(list(dict.fromkeys([*captions, *expected]))), captions

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        skipped = {}
        if not any(answer.finish for _, answer in answered):
            skipped["cut_off"] = "the file does not say why each caption ended"
        return Marking([self._mark(item, answer) for item, answer in answered], skipped)

    def _mark(self, item: Item, answer: Answer) -> Mark:
        text = visible(answer.text) if self.protocol == DEFAULT_PROTOCOL else answer.text
        silent = not text.strip()
        if self.settings.drop_unfinished:
            text = drop_unfinished(text)
        mentions = self._reader.mentions(text)
        truth = set(item.truth)
        names = [mention.name for mention in mentions]
        false = [mention.start for mention in mentions if mention.name not in truth]
        sentences = sentence_spans(text)
        counts = {
            "captions": 1,
            "false_captions": int(bool(false)),
            "mentions": len(mentions),
            "false_mentions": len(false),
            "sentences": len(sentences),
            "false_sentences": len({bisect(sentences, (start, math.inf)) for start in false}),
            "objects": len(truth),
            "objects_named": len(truth.intersection(names)),
            "words": len(text.split()),
            "endings_known": int(answer.finish is not None),
            "cut_off": int(answer.finish == "cut_off"),
        }
        if silent:  # it counts, as recall and length show, but is no caption that was read
            return Mark("unparsed", counts=counts)
        detail = {"mentions": [[m.start, m.end, m.name, m.name in truth] for m in mentions]}
        shown = {} if text == answer.text else {"text": text}
        return Mark("ok", names, not false, counts, {**detail, **shown})

    def metrics(self) -> Sequence[Metric]:
        return [
            mean("chair_s", "false_captions", "captions", better="lower"),
            mean("chair_i", "false_mentions", "mentions", better="lower"),
            mean("chair_sentences", "false_sentences", "sentences", better="lower"),
            mean("recall", "objects_named", "objects"),
            mean("length", "words", "captions", UNBOUNDED, "neither"),
            mean("cut_off", "cut_off", "endings_known", better="neither"),
        ]

    def variant(self) -> Mapping[str, str]:
        words = {} if self._vocabulary is None else {"words": digest(self._vocabulary)[:6]}
        return words | ({"unfinished": "dropped"} if self.settings.drop_unfinished else {})

    def caveats(self, differences: Mapping[str, Difference]) -> Sequence[str]:
        def fell(name: str, by: float = 0) -> bool:
            found = differences.get(name, Difference(None, None))
            return found.delta is not None and found.delta < -by * (found.base or 0)

        lost = [name for name in ("recall", "length") if fell(name, by=_NOTABLE_FALL)]
        if lost and (fell("chair_s") or fell("chair_i")):
            return [f"CHAIR fell together with {' and '.join(lost)}: saying less lowers it too."]
        return []

    def files(self) -> Sequence[Download]:
        return sources.chair_truth(), sources.chair_synonyms(), sources.coco_captions()

    def adopt(self, dataset: Dataset) -> Dataset | None:
        if self.settings.synonyms is None and not sources.chair_synonyms().path.is_file():
            return None
        if self.setup.data is None:
            return dataset
        # Each protocol finds its own objects in the human captions.
        items = [replace(item, truth=self._truth(item.id)) for item in dataset.items]
        return replace(dataset, items=items)

    @cached_property
    def _annotations(self) -> Annotations:
        path = self.setup.data or sources.obtain(sources.chair_truth())[0]
        return read_annotations(path, self.setup.fields)

    @cached_property
    def _items(self) -> dict[str, Item]:
        """Those made so far. Their truth can take reading five human captions each."""
        return {}

    @cached_property
    def _gallery(self) -> CaptionImages:
        return CaptionImages(self.setup, self.settings, self._annotations)

    @cached_property
    def _vocabulary(self) -> dict[str, list[str]] | None:
        path = self.settings.synonyms
        if path is None and self.protocol == DEFAULT_PROTOCOL:
            return None
        path = path or sources.obtain(sources.chair_synonyms())[0]
        text = read_text(path)
        if self.protocol == DEFAULT_PROTOCOL:  # only the published scripts are picky about spaces
            lines = (
                [w.strip() for w in line.split(",") if w.strip()] for line in text.splitlines()
            )
            vocabulary = {words[0].lower(): words for words in lines if words}
        else:
            vocabulary = parse_synonyms(text)
        if not vocabulary:
            raise SightcheckError(f"{path} names no class. Write lines such as: dog, puppy, beagle")
        return vocabulary

    @cached_property
    def _reader(self) -> ObjectReader | PublishedReader:
        if self._vocabulary is None or self.protocol == DEFAULT_PROTOCOL:
            return ObjectReader(self._vocabulary)
        return PublishedReader(
            "opera" if self.protocol == "opera" else "official", self._vocabulary
        )

    def _dataset(self, keys: Sequence[str]) -> Dataset:
        if strays := [key for key in keys if key not in self._annotations.objects]:
            raise SightcheckError(
                f"The data has no objects for the images {some(strays)}. "
                "Name their annotations with --data."
            )
        for key in keys:
            if key not in self._items:
                self._items[key] = self._gallery.item(key, self._truth(key))
        return Dataset([self._items[key] for key in keys])

    def _truth(self, key: str) -> list[str]:
        captions = self._annotations.captions.get(key, ())
        named = {mention.name for text in captions for mention in self._reader.mentions(text)}
        return sorted(named | self._classes(self._annotations.objects[key]))

    def _classes(self, names: Iterable[str]) -> set[str]:
        """Annotated objects as the reader's classes: "Sofa" is a couch."""
        classes = set()
        for name in names:
            plain = name.lower().replace("_", " ")
            if plain in self._reader.classes:
                classes.add(plain)
            elif len(found := self._reader.mentions(f"the {plain}")) == 1:
                classes.add(found[0].name)
            elif self.settings.synonyms is None:  # one's own vocabulary may cover only some classes
                raise SightcheckError(
                    f"{self.setup.data or 'The answer file'} lists the object {name!r}, which is "
                    "none of COCO's 80 classes. Give your own classes with --synonyms FILE."
                )
        return classes


def _own_truth(given: AnswerRow) -> list[str] | None:
    """The true objects that a caption file carries, as lmms-eval's logs do."""
    if given.row.has(*_TRUTH_FIELDS):
        return listed_objects(given.row, *_TRUTH_FIELDS)
    return listed_objects(given.row, "answer") if given.row.has("coco_cap_chair_s") else None
