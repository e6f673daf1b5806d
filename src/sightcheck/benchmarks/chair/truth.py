"""What each image holds, as the classes of the vocabulary in use."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.chair.vocabulary import (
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
from sightcheck.core.benchmark import Dataset, Item
from sightcheck.core.download import Download
from sightcheck.core.errors import SightcheckError
from sightcheck.core.protocol import Protocol
from sightcheck.core.settings import setting
from sightcheck.files import sources
from sightcheck.files.rows import Row
from sightcheck.files.stored import Stored
from sightcheck.reading.objects import ObjectReader

_TRUTH_FIELDS = ("objects", "gt_object", "mscoco_gt_words")


@dataclass(frozen=True)
class ChairSettings(CaptionSettings):
    synonyms: Path | None = setting(None, "your classes: one a line, then its words, with commas")
    extend: bool = setting(False, "add the classes and words of `synonyms` to COCO's")
    drop_unfinished: bool = setting(False, "leave out a caption's unfinished last sentence")


S = TypeVar("S", bound=ChairSettings)


class Truth(Captions[S]):
    """Captions whose items have true objects, and a reader that knows those objects."""

    Settings: ClassVar[type[Any]] = ChairSettings
    data_options = ("synonyms", "extend")
    rules: Protocol[Script | None]

    def files(self) -> Sequence[Download]:
        return pickled_truth(), self.synonyms(), sources.coco_captions()

    def synonyms(self) -> Download:
        """The published scripts' vocabulary."""
        return sources.github(
            "LisaAnne/Hallucination",
            "6e4d33c4bedf6dfcd24c61bf527f40714717be47",
            "data/synonyms.txt",
            "chair/synonyms.txt",
            "b685537b36fe21b791c87151b96a991ceb582edff19f3da204dcc7a7905502f2",
        )

    def truth_file(self) -> Path:
        return self.setup.data or sources.obtain(pickled_truth())[0]

    @cached_property
    def annotations(self) -> Annotations:
        return read_annotations(self.truth_file(), self.setup.fields)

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
        dataset = self.as_read_here(stored.dataset)
        if "objects" in stored.dataset.items[0].extra or stored.result.protocol == self.protocol:
            return dataset
        note = "The truth is the folder's. If human captions went into it, name them with --data."
        return replace(dataset, notes=[note])

    def as_read_here(self, dataset: Dataset) -> Dataset:
        """Each protocol finds its own objects in the human captions."""
        items = [
            self._with_truth(i, i.extra if "objects" in i.extra else {"objects": i.truth})
            for i in dataset.items
        ]
        return replace(dataset, items=items)

    def _with_truth(self, item: Item, known: Mapping[str, Sequence[str]]) -> Item:
        reader = self.reader(known.get("classes", ()))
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
        return [] if closed else strangers(objects, self.reader(()))

    @cached_property
    def vocabulary(self) -> Vocabulary | None:
        script, path = self.rules.reader, self.settings.synonyms
        if self.settings.extend and (script or not path):
            raise SightcheckError("extend=true needs --synonyms FILE, and the default protocol.")
        if path is None and script is None:
            return None
        return read_vocabulary(path or sources.obtain(self.synonyms())[0], script)

    @cached_property
    def _readers(self) -> dict[tuple[str, ...], Reader]:
        return {}

    def reader(self, further: Sequence[str]) -> Reader:
        if (key := tuple(further)) not in self._readers:
            words = {**{name: [name] for name in further}, **(self.vocabulary or {})}
            if script := self.rules.reader:
                self._readers[key] = script.reader(words)
            else:
                extend = self.settings.extend or self.vocabulary is None
                self._readers[key] = ObjectReader(words, extend=extend) if words else ObjectReader()
        return self._readers[key]


def pickled_truth() -> Download:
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
