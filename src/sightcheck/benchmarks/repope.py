"""RePOPE (Neuhaus and Hein 2025): POPE on COCO, with wrong labels mended and unclear ones gone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count

from sightcheck.benchmarks import joins
from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.kit.yes_no import script
from sightcheck.benchmarks.pope import editions, relabelling, splits
from sightcheck.benchmarks.pope.base import PopeSet, tables
from sightcheck.core.benchmark import Item
from sightcheck.core.download import Download
from sightcheck.core.errors import log, some
from sightcheck.core.questions import bare
from sightcheck.reading import published_yes_no as published

_IDS = range(5127)  # VLMEvalKit's table has the most


class RePope(PopeSet):
    """POPE's answers scored again by corrected labels, with no new call."""

    name, title, order = "repope", "RePOPE", 21
    tables = tables(title)
    protocols = {**PopeSet.protocols, "repope": script(published.repope, unparsed="left out")}
    published = "repope"
    answers_of = ("pope",)
    known_editions = {"8185": ("0d6eae7d", "ea8aadbd", "e7e58b98")}

    def files(self) -> Sequence[Download]:
        return relabelling.files()

    def has_labels(self, given: AnswerRow) -> bool:
        return False  # those in a file of answers are the ones that RePOPE corrects

    def fits(self, given: AnswerRow, item: Item) -> bool:
        return super().fits(replace(given, label=None), item)

    def image_key(self, given: AnswerRow) -> str | None:
        key = super().image_key(given)  # our logs name an image from a table by its hash
        return None if re.fullmatch("[0-9a-f]{32}", key or "") else key

    def locate(self, rows: Sequence[AnswerRow]) -> Iterable[joins.Located]:
        if not any(map(joins.has_id, rows)):
            rows = [g for file in joins.by_file(rows) for g in self._numbered(file)]
        pairs = joins.checked(
            splits.of_answers(rows, self._any_id, self.split_names, self.fits), lambda *_: True
        )
        asked = [
            replace(item, question=bare(given.question or ""), image=self.image_key(given))
            for item, given in pairs
        ]
        random = [given for item, given in pairs if item.slices.get("split") == "random"]
        if editions.is_older(random) or (found := self._corrected.find(asked)) is None:
            raise rows[0].row.error(
                "these answers fit no edition of POPE on COCO by their ids, images and questions. "
                "Score them as pope with --out, and then that folder as repope."
            )
        if gone := [item.id for item, ours in zip(asked, found, strict=True) if not ours]:
            log.warning(
                "RePOPE leaves out %d of the answered questions: %s.", len(gone), some(gone)
            )
        return [(ours, given) for ours, (_, given) in zip(found, pairs, strict=True) if ours]

    def _numbered(self, rows: Sequence[AnswerRow]) -> list[AnswerRow]:
        """Rows without ids are found by image and question, or else must be in POPE's order."""
        if not all(given.question for given in rows):
            raise rows[0].row.lacks("id")
        counters: defaultdict[str | None, Iterator[int]] = defaultdict(lambda: count(1))
        return [replace(g, id=str(next(counters[splits.category(g.row)]))) for g in rows]

    @cached_property
    def _corrected(self) -> relabelling.Corrected:
        return relabelling.Corrected(self.index.items)

    @cached_property
    def _any_id(self) -> joins.ItemIndex:
        """Our items, and a blank for each other id that a row may have, to find its split by."""
        blanks = [
            Item(splits.item_id(split, str(n)), "", "", "", None, slices={"split": split or ""})
            for split in self.split_names
            for n in _IDS
        ]
        return joins.ItemIndex([*blanks, *self.index.items])
