"""What POPE's sets share, whatever their images and labels: fields, splits, protocols, metrics."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar

from sightcheck.benchmarks import joins
from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.answers.reply_field import LABELS
from sightcheck.benchmarks.kit import yes_no
from sightcheck.benchmarks.kit.loading import Made, is_unclustered
from sightcheck.benchmarks.kit.matching import MatchSettings
from sightcheck.benchmarks.kit.prompts import Template
from sightcheck.benchmarks.kit.yes_no import YesNo, YesNoReader, script, yes_or_no
from sightcheck.benchmarks.pope import editions, splits
from sightcheck.core.benchmark import AnswerSource, Dataset, Item
from sightcheck.core.column import Column
from sightcheck.core.errors import log
from sightcheck.core.metric import SHARE, Metric, mean_over
from sightcheck.core.protocol import Protocol
from sightcheck.core.questions import bare, without_instruction
from sightcheck.core.settings import setting
from sightcheck.files.folder import IDS, log_folder
from sightcheck.files.rows import Row
from sightcheck.files.tables import read_rows, table_files
from sightcheck.files.text import read_lines
from sightcheck.reading import published_yes_no as published

REPOSITORY = "RUCAIBox/POPE", "3df3ba1b110ecce25696989577fad583b67d4239"


def tables(title: str) -> dict[str, list[Column]]:
    by_split = [
        Column(metric, metric.capitalize(), "split", splits.SPLITS, percent=True)
        for metric in ("accuracy", "precision", "recall", "f1")
    ]
    return {"main": [Column("f1", f"{title} F1", percent=True)], "pope": by_split}


@dataclass(frozen=True)
class PopeSettings(MatchSettings):
    instruction: str | None = setting(yes_no.INSTRUCTION, "the line after each question, or none")


class PopeSet(YesNo[PopeSettings]):
    suites: ClassVar[tuple[str, ...]] = ("hallucination-all",)
    Settings = PopeSettings
    protocols = yes_no.OURS | {
        "official": script(published.pope_official),
        "exact": script(published.pope_exact),
        "vlmevalkit": script(published.vlmevalkit, unparsed="no"),
        "vcd": Protocol(
            YesNoReader(lambda answer, item: published.pope_vcd(answer.text, item.truth))
        ),
    }
    published = "official"
    whole_by_parts = True
    presets = {
        "lmms-eval": Template(f"{{question}}\n{yes_no.INSTRUCTION}", 128),
        "vlmevalkit": Template("{question} Please answer yes or no.", 2048),
    }
    known_editions: ClassVar[Mapping[str, Sequence[str]]]  # the fingerprints of each one's splits
    landmarks: ClassVar[Mapping[int, str]] = {}  # what some questions ask about in every split

    def rows(self, path: Path) -> Iterable[Row]:
        """LLaVA keeps a file without labels beside the three with them."""
        files = table_files(path)
        labelled = [f for f in files if next(read_rows(f, self.setup.fields)).has(*LABELS)]
        for file in files:
            if labelled and file not in labelled:
                log.warning("%s has no labels, so it is not used.", file)
            else:
                yield from read_rows(file, self.setup.fields)

    def item(self, row: Row) -> Item:
        label = yes_or_no(row, row.get(*LABELS))
        # A file of labels alone is enough to score answers that hold their questions.
        asked = (row.need if self.setup.needs_media else row.text)("question", "text") or ""
        question = bare(asked) if row.has("response") else without_instruction(asked)
        prompt = question and f"{question}\n{self.settings.instruction or ''}".strip()
        return Item("", "", question, prompt, label)

    def items(self, rows: Sequence[Row]) -> Iterable[Made]:
        for row, split, number in splits.of_questions(rows):
            slices = {"split": split} if split else {}
            yield row, replace(self.item(row), id=splits.item_id(split, number), slices=slices)

    def dataset(self, items: list[Item]) -> Dataset:
        edition, known = editions.recognise(items, self.known_editions)
        if known and all(map(is_unclustered, items)):
            items = editions.clustered(items)
        return Dataset(items, edition, own_data=not known)

    def unanswered(self, items: Sequence[Item]) -> Sequence[Item]:
        return [
            Item(
                splits.item_id(name, str(n)), split[0].cluster, "", "", None, None, split[0].slices
            )
            for name, split in editions.by_split(items).items()
            for n in editions.lacking(split, self.landmarks)
        ]

    def expected(self, pairs: Sequence[joins.Pair], source: AnswerSource) -> Dataset:
        """Papers report the splits one by one, so answers to a single split are of that split."""
        whole, answered = self.load(), editions.by_split(item for item, _ in pairs)
        asked = editions.by_split(whole.items)
        name = next(iter(answered), None)
        if len(answered) != 1 or len(asked) == 1 or name not in splits.SPLITS:
            return whole
        if 2 * len(answered[name]) <= len(asked[name]) or _meant_more(pairs[0][1], name):
            return whole
        part = self.dataset(asked[name])
        return replace(part, edition=part.edition or f"own/{name}", own_data=whole.own_data)

    def locate(self, rows: Sequence[AnswerRow]) -> Iterable[joins.Located]:
        if not any(map(joins.has_id, rows)):
            return super().locate(rows)
        return splits.of_answers(rows, self.index, self.split_names, self.fits)

    def in_order(self, rows: Sequence[AnswerRow]) -> Sequence[Item]:
        split, items = splits.in_name(rows[0].row.source), self.index.items
        return [item for item in items if item.slices.get("split") == split] or items

    def metrics(self) -> Sequence[Metric]:
        over_splits = partial(mean_over, "split")
        return [
            *yes_no.usual_metrics(over_splits),
            Metric("f1_pooled", yes_no.f1, SHARE, sliced=False),
            *yes_no.bias_metrics(over_splits),
        ]

    @cached_property
    def split_names(self) -> list[splits.Split]:
        return list(dict.fromkeys(item.slices.get("split") for item in self.index.items))


def _meant_more(given: AnswerRow, split: str) -> bool:
    """Whether the row is from a run of ours that was to ask other splits too, or did not end."""
    if (folder := log_folder(Path(given.row.source), "")) is None:
        return False
    ids = folder / IDS
    return not ids.is_file() or not all(key.startswith(split) for key in read_lines(ids))
