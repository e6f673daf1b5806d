"""CHAIR (Rohrbach et al. 2018): which objects in a caption are not in the image?"""

import math
from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.chair import length
from sightcheck.benchmarks.chair.vocabulary import (
    OFFICIAL,
    OPERA,
    Reader,
    Script,
    Vocabulary,
    class_of,
    read_vocabulary,
    strangers,
)
from sightcheck.benchmarks.kit.annotations import Annotations, listed_objects, read_annotations
from sightcheck.benchmarks.kit.captions import Captions, CaptionSettings
from sightcheck.benchmarks.kit.loading import Made
from sightcheck.core.benchmark import Alternative, Answer, Dataset, Item, Mark, Marking
from sightcheck.core.column import Column
from sightcheck.core.detail import Detail
from sightcheck.core.download import Download
from sightcheck.core.errors import SightcheckError, require
from sightcheck.core.hashing import digest
from sightcheck.core.judging import Judge
from sightcheck.core.metric import UNBOUNDED, Metric, Sums, Values, mean, ratio
from sightcheck.core.protocol import DEFAULT_PROTOCOL, Protocol
from sightcheck.core.result import Difference, Outcome
from sightcheck.core.settings import setting
from sightcheck.files import sources
from sightcheck.files.rows import Row
from sightcheck.files.stored import Stored
from sightcheck.reading import VERSION
from sightcheck.reading.clean import visible
from sightcheck.reading.language import is_english
from sightcheck.reading.objects import ObjectReader
from sightcheck.reading.sentences import drop_unfinished, sentence_spans

_TRUTH_FIELDS = ("objects", "gt_object", "mscoco_gt_words")
_COLUMNS = [
    Column("chair_s", "CHAIR_S"),
    Column("chair_i", "CHAIR_I"),
    Column("recall", "Recall"),
    Column("length", "Length"),
]


@dataclass(frozen=True)
class ChairSettings(CaptionSettings):
    synonyms: Path | None = setting(None, "your classes: one a line, then its words, with commas")
    extend: bool = setting(False, "add the classes and words of `synonyms` to COCO's")
    drop_unfinished: bool = setting(False, "leave out a caption's unfinished last sentence")


class Chair(Captions[ChairSettings]):
    """Objects that a long caption names and the image does not hold."""

    name, title, order = "chair", "CHAIR", 10
    suites = ("hallucination", "hallucination-all")
    tables = {
        "main": _COLUMNS,
        "chair": [
            *_COLUMNS,
            Column("precision", "Precision"),
            Column("f1", "F1"),
            Column("length_tokens", "Len"),
        ],
    }
    Settings = ChairSettings
    data_options = ("synonyms", "extend")
    protocols = {
        DEFAULT_PROTOCOL: Protocol(None, VERSION),
        "opera": Protocol(OPERA),
        "official": Protocol(OFFICIAL),
    }
    published = "opera"
    rules: Protocol[Script | None]

    def files(self) -> Sequence[Download]:
        return _truth(), self.synonyms(), sources.coco_captions()

    def synonyms(self) -> Download:
        """The published scripts' vocabulary."""
        return sources.github(
            "LisaAnne/Hallucination",
            "6e4d33c4bedf6dfcd24c61bf527f40714717be47",
            "data/synonyms.txt",
            "chair/synonyms.txt",
            "b685537b36fe21b791c87151b96a991ceb582edff19f3da204dcc7a7905502f2",
        )

    @cached_property
    def annotations(self) -> Annotations:
        return read_annotations(self.setup.data or sources.obtain(_truth())[0], self.setup.fields)

    def has_labels(self, given: AnswerRow) -> bool:
        return given.row.has(*_TRUTH_FIELDS, "coco_cap_chair_s")

    def items(self, rows: Sequence[Row]) -> Iterable[Made]:
        """Captions that carry their true objects, as lmms-eval's logs do."""
        listed = [_own_truth(row) for row in rows]
        classes = self._further_classes(chain(*listed))
        for (row, item), objects in zip(super().items(rows), listed, strict=True):
            yield row, self._with_truth(item, {"objects": sorted(objects), "classes": classes})

    def described(self, item: Item, objects: Sequence[str], captions: Sequence[str]) -> Item:
        known = {"objects": objects, "captions": captions, "classes": self._annotated_classes}
        return self._with_truth(item, known)

    def restore(self, stored: Stored) -> Dataset:
        dataset = self._as_read_here(stored.dataset)
        if "objects" in stored.dataset.items[0].extra or stored.result.protocol == self.protocol:
            return dataset
        note = "The truth is the folder's. If human captions went into it, name them with --data."
        return replace(dataset, notes=[note])

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        marks = [self._mark(item, answer) for item, answer in answered]
        skipped = {}
        if not any(answer.finish for _, answer in answered):
            skipped["cut_off"] = "nothing says why each caption ended"
        curves = length.curves(zip((answer.text for _, answer in answered), marks, strict=True))
        return Marking(marks, skipped, tables={"curves": curves} if curves else {})

    def metrics(self) -> Sequence[Metric]:
        tokens = mean("length_tokens", "tokens", "captions", UNBOUNDED, "neither")
        return [
            mean("chair_s", "false_captions", "captions", better="lower"),
            mean("chair_i", "false_mentions", "mentions", better="lower"),
            mean("chair_sentences", "false_sentences", "sentences", better="lower"),
            mean("recall", "objects_named", "objects"),
            mean("precision", "objects_named", "classes_named"),
            Metric("f1", _f1),
            mean("length", "words", "captions", UNBOUNDED, "neither"),
            *[tokens] * bool(self.rules.reader),
            mean("cut_off", "cut_off", "endings_known", better="neither"),
        ]

    def paired_counts(self, outcomes: Sequence[Outcome]) -> Sequence[Mapping[str, float]]:
        return length.matched_counts(outcomes)

    def paired_metrics(self) -> Sequence[Metric]:
        return [
            mean("chair_s_matched", "matched_false_captions", "matched_captions", better="lower"),
            mean("chair_i_matched", "matched_false_mentions", "matched_mentions", better="lower"),
        ]

    def caveats(self, differences: Mapping[str, Difference]) -> Sequence[str]:
        return length.caveats(differences)

    def explain(self, differences: Mapping[str, Difference]) -> str:
        return length.explain(differences)

    def variant(self) -> Mapping[str, str]:
        words = {} if self._vocabulary is None else {"words": digest(self._vocabulary)[:6]}
        words |= {"extends": "coco"} if self.settings.extend else {}
        return words | ({"unfinished": "dropped"} if self.settings.drop_unfinished else {})

    def alternatives(
        self, dataset: Dataset, answers: Mapping[str, Answer]
    ) -> Iterable[Alternative]:
        at_hand = self.settings.synonyms or self.synonyms().path.is_file()
        if not at_hand or self.settings.extend or dataset.items[0].extra.get("classes"):
            return
        others = [
            name for name, found in self.protocols.items() if found.reader and name != self.protocol
        ]
        if not self.rules.reader:
            titles = {self.published: f"The published protocol ({self.published})"}
        else:
            titles = {
                name: f"Papers use two scripts, up to 3 points apart. The other ({name})"
                for name in others
            }
        for name, title in titles.items():
            twin = type(self)(replace(self.setup, protocol=name))
            yield Alternative(title, twin, twin._as_read_here(dataset), answers)

    def _mark(self, item: Item, answer: Answer) -> Mark:
        script = self.rules.reader
        text = answer.text if script else visible(answer.text)
        silent = not text.strip()
        if self.settings.drop_unfinished:
            text = drop_unfinished(text)
        mentions = self._reader(item.extra.get("classes", ())).mentions(text)
        truth = set(item.truth)
        foreign = not (script or is_english(text) or (mentions and self.settings.synonyms))
        if foreign or (silent and answer.finish == "cut_off"):  # it is neither clean nor false
            return Mark("unparsed", counts={"objects": len(truth)})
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
            "classes_named": len(set(names)),
            "words": len(text.split()),
            "endings_known": int(answer.finish is not None),
            "cut_off": int(answer.finish == "cut_off"),
        }
        if script:
            counts["tokens"] = len(require("nltk", "published").word_tokenize(text.lower()))
        if silent:  # it counts, as recall and length show, but is no caption that was read
            return Mark("unparsed", counts=counts)
        detail = Detail(mentions=[[m.start, m.end, m.name, m.name in truth] for m in mentions])
        if text != answer.text:
            detail["text"] = text
        return Mark("ok", names, not false, counts, detail)

    def _as_read_here(self, dataset: Dataset) -> Dataset:
        """Each protocol finds its own objects in the human captions."""
        items = [
            self._with_truth(i, i.extra if "objects" in i.extra else {"objects": i.truth})
            for i in dataset.items
        ]
        return replace(dataset, items=items)

    def _with_truth(self, item: Item, known: Mapping[str, Sequence[str]]) -> Item:
        reader = self._reader(known.get("classes", ()))
        named = {m.name for text in known.get("captions", ()) for m in reader.mentions(text)}
        classes = {name: class_of(name, reader) for name in known["objects"]}
        if None in classes.values() and self.settings.synonyms is None:
            raise SightcheckError(
                f"The data lists the object {next(n for n in classes if not classes[n])!r}, which "
                f"the {self.protocol} protocol does not know. Give classes with --synonyms FILE."
            )
        return replace(item, truth=sorted(named.union(filter(None, classes.values()))), extra=known)

    @cached_property
    def _annotated_classes(self) -> list[str]:
        return self._further_classes(chain(*self.annotations.objects.values()))

    def _further_classes(self, objects: Iterable[str]) -> list[str]:
        """Those that only the data names. A vocabulary of one's own may leave classes out."""
        closed = self.rules.reader or (self.settings.synonyms and not self.settings.extend)
        return [] if closed else strangers(objects, self._reader(()))

    @cached_property
    def _vocabulary(self) -> Vocabulary | None:
        script, path = self.rules.reader, self.settings.synonyms
        if self.settings.extend and (script or not path):
            raise SightcheckError("extend=true needs --synonyms FILE, and the default protocol.")
        if path is None and script is None:
            return None
        return read_vocabulary(path or sources.obtain(self.synonyms())[0], script)

    @cached_property
    def _readers(self) -> dict[tuple[str, ...], Reader]:
        return {}

    def _reader(self, further: Sequence[str]) -> Reader:
        if (key := tuple(further)) not in self._readers:
            words = {**{name: [name] for name in further}, **(self._vocabulary or {})}
            if script := self.rules.reader:
                self._readers[key] = script.reader(words)
            else:
                extend = self.settings.extend or self._vocabulary is None
                self._readers[key] = ObjectReader(words, extend=extend) if words else ObjectReader()
        return self._readers[key]


def _truth() -> Download:
    return sources.github(
        "Maxlinn/CHAIR-metric-standalone",
        "640c507166a86c07a4ea1777029ad369e2f4cc60",
        "chair.pkl",
        "chair/chair.pkl",
        "73ce11225febb97df38c5bfad60b3ff6cc25852e9df9a1330673155b4be851c3",
    )


def _own_truth(row: Row) -> list[str]:
    if row.has(*_TRUTH_FIELDS):
        return listed_objects(row, *_TRUTH_FIELDS)
    if not isinstance(scored := row.get("coco_cap_chair_s"), Mapping):
        raise row.lacks("objects")
    return [str(name) for name in scored.get("answer", ())]


def _f1(sums: Sums) -> Values:
    return 200 * ratio(sums["objects_named"], sums["classes_named"] + sums["objects"])
