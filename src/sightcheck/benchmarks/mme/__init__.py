"""MME (Fu et al. 2023): 14 tasks, two yes/no questions per image."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sightcheck.benchmarks.answers import AnswerRow, answer_rows
from sightcheck.benchmarks.kit import all_right, yes_no
from sightcheck.benchmarks.kit.matching import MatchSettings
from sightcheck.benchmarks.kit.prompts import Template
from sightcheck.benchmarks.mme import layouts
from sightcheck.benchmarks.mme.tasks import SUMS, TASKS, task_named
from sightcheck.core.benchmark import Answer, AnswerSource, Dataset, Item, Marking
from sightcheck.core.column import Column
from sightcheck.core.download import Download
from sightcheck.core.errors import SightcheckError, some
from sightcheck.core.hashing import digest
from sightcheck.core.judging import Judge
from sightcheck.core.metric import Metric, Sums, Values, mean, mean_over, ratio, sum_over
from sightcheck.core.questions import gist, without_instruction
from sightcheck.core.settings import setting
from sightcheck.files import sources
from sightcheck.files.image_keys import folders
from sightcheck.files.rows import Row, base_name, identifier, image_key
from sightcheck.reading import published_yes_no as published

_RELEASE = sum(TASKS.values())
_HUB = "lmms-lab-encoder/MME", "d6c9023f017b564f7b3ccccf5348166bce8fdbcd"
_PARQUET = {
    "a25dbe3b44c4fda6": "1563fd59c8049dbbabe211a049c38b2e20a6d58da94a75c90cfc937d1f6c52e3",
    "7d22c7f1aba6fca4": "3623728c0c98807cc7eef9cbd10dfa18c21654321c4b02b7b19bc8e6fc86d830",
    "594798fd3f5b029c": "c169d85bdf84e21b005170698217e96380bef172e8bd7432fc75ddce51dcaabe",
    "53ae1794f93b1e35": "aec84886b2bb6dd7bffc94eb3bbca9319e0671f3ee989a08e0758bc2de6c67f6",
}


@dataclass(frozen=True)
class MmeSettings(MatchSettings):
    instruction: str | None = setting(None, 'a line that replaces "Please answer yes or no."')
    tasks: str | None = setting(None, "the tasks to ask and score, with commas")


class Mme(yes_no.YesNo[MmeSettings]):
    """Perception and cognition in 14 tasks, with two yes/no questions an image."""

    name, title, order = "mme", "MME", 30
    suites = ("hallucination", "hallucination-all")
    tables = {
        "main": [Column("total", "MME")],
        "mme": [Column("score", "Score", "task", (*TASKS,)), *(Column(s, s.title()) for s in SUMS)],
    }
    Settings = MmeSettings
    protocols = yes_no.OURS | {
        "official": yes_no.script(published.mme_official),
        "vlmevalkit": yes_no.script(published.vlmevalkit),
    }
    published = "official"
    presets = {
        "lmms-eval": Template("{question}\nAnswer the question using a single word or phrase.", 16),
        "vlmevalkit": Template("{question} Please answer yes or no.", 2048),
    }
    strata = "task"
    whole_by_parts = True
    tasks = (*TASKS,)
    data_options = ("tasks",)
    ids_are_ours, unknown = True, "the data has no such question on that image"

    def files(self) -> Sequence[Download]:
        others = (
            sources.hugging_face(*_HUB, f"data/test-0000{n}-of-00004-{name}.parquet", sha256)
            for n, (name, sha256) in enumerate(_PARQUET.items())
        )
        return [
            sources.vlmevalkit_table("VLMEval/MME.tsv", "b36b43c3f09801f5d368627fb92187c3", *others)
        ]

    def rows(self, path: Path) -> Iterable[Row]:
        own = [*layouts.release_rows(path)] or layouts.task_rows(path, layouts.TASK_FILE[:3])
        return own or super().rows(path)

    def answer_rows(self, source: AnswerSource) -> list[AnswerRow]:
        own = isinstance(source, Path) and layouts.task_rows(source, layouts.TASK_FILE)
        return answer_rows(own) if own else super().answer_rows(source)

    def item(self, row: Row) -> Item:
        question = prompt = row.need("question", "text", "prompt")
        if self.settings.instruction is not None:
            prompt = f"{without_instruction(question)}\n{self.settings.instruction}".strip()
        label, pair = yes_no.yes_or_no(row, row.get("label", "answer")), self._pair(row)
        extra = {"image": base_name(self.image(row) or pair), "index": identifier(row.get("index"))}
        key = f"{pair}/{digest(gist(question))[:6]}"  # the same in every layout and order
        slices = {"task": pair.partition("/")[0]}
        return Item(key, pair, question, prompt, label, None, slices, extra, image=pair)

    def image(self, row: Row) -> str | None:
        names = (super().image(row), row.text("image_path"), row.text("question_id", "id"))
        name = next((n for n in names if n and not identifier(n).isdecimal()), None)
        if name and row.has("index") and folders(name)[-1:] == [self.title]:
            return None
        return name if not name or folders(name) else f"{self._task(row, name)}/{name}"

    def image_key(self, given: AnswerRow) -> str | None:
        known = given.id not in self.index.by_id and self.image(given.row)
        return (
            self._pair(given.row)
            if known and self._pair(given.row) in self.index.by_image
            else None
        )

    def dataset(self, items: list[Item]) -> Dataset:
        sized = all_right.with_cluster_sizes(items)
        if odd := {item.cluster: None for item in sized if item.extra["of"] != 2}:
            raise SightcheckError(
                f"MME has two questions an image, which {some(odd)} has not. "
                "Add the missing question, or remove the image."
            )
        whole = Counter(item.slices["task"] for item in items).items() <= TASKS.items()
        return Dataset(
            sized, str(_RELEASE) * (whole and len(items) == _RELEASE), own_data=not whole
        )

    def unanswered(self, items: Sequence[Item]) -> Sequence[Item]:
        sizes = Counter(item.cluster for item in items)
        absent = [
            (i.slices["task"], i.cluster, f"{i.cluster}/absent")
            for i in items
            if sizes[i.cluster] == 1
        ]
        held = Counter([*(item.slices["task"] for item in items), *(task for task, _, _ in absent)])
        if held.total() > sum(TASKS[task] for task in held) / 2:  # a run on them, not a subset
            absent += [
                (t, f"{t}/absent-{n // 2}", f"{t}/absent/{n}")
                for t in held
                for n in range(TASKS[t] - held[t])
            ]
        return [Item(key, pair, "", "", None, slices={"task": task}) for task, pair, key in absent]

    def mark(self, answered: Sequence[tuple[Item, Answer]], judge: Judge | None) -> Marking:
        present = {item.slices["task"] for item, _ in answered}
        skipped = {
            name: f"needs {len(tasks)} tasks, and {len(absent)} are absent: {some(absent)}"
            for name, tasks in SUMS.items()
            if (absent := [task for task in tasks if task not in present])
        }
        return replace(super().mark(answered, judge), skipped=skipped)

    def metrics(self) -> Sequence[Metric]:
        return [
            *(
                Metric(n, sum_over("task", t, _score), (0, 200 * len(t)), sliced=False)
                for n, t in SUMS.items()
            ),
            Metric("score", mean_over("task", _score), (0, 200)),
            mean("accuracy", "right", "answers"),
            *yes_no.bias_metrics(sliced=False),
        ]

    def export(self, answered: Sequence[tuple[Item, Answer]], folder: Path) -> None:
        layouts.write_official(answered, folder / "official")

    def _task(self, row: Row, image: str | None) -> str:
        named = row.text("category", "task")
        if task := next(
            filter(None, map(task_named, [named] if named else folders(image or "")[::-1])), None
        ):
            return task
        raise (
            row.error(f"{named!r} is no MME task. They are: {', '.join(TASKS)}.")
            if named
            else row.lacks("category")
        )

    def _pair(self, row: Row) -> str:
        """The key of a row's image. VLMEvalKit may name none, but its rows come two by two."""
        image, index = self.image(row), identifier(row.get("index"))
        if image is None and not index.isdecimal():
            raise row.lacks("image")
        return (
            f"{self._task(row, image)}/{image_key(image) if image else f'pair-{int(index) // 2}'}"
        )


def _score(sums: Sums) -> Values:
    return 100 * (ratio(sums["right"], sums["answers"]) + ratio(sums["all_right"], sums["whole"]))
