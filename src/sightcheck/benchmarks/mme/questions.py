"""MME's questions as items, and the join of answers to them by task, image and question."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sightcheck.benchmarks.all_right import with_cluster_sizes
from sightcheck.benchmarks.answers import AnswerRow
from sightcheck.benchmarks.joins import collect, refuse, same_question, unique
from sightcheck.benchmarks.mme.layouts import read_mme_data
from sightcheck.benchmarks.mme.tasks import TASKS, task_named
from sightcheck.benchmarks.yes_no import yes_or_no
from sightcheck.core.benchmark import Answer, Dataset, Item, Setup
from sightcheck.core.errors import SightcheckError, some
from sightcheck.core.hashing import digest
from sightcheck.core.media import ImageFile
from sightcheck.core.questions import gist, without_instruction
from sightcheck.files.image_finder import ImageFinder, image_name, is_embedded
from sightcheck.files.rows import Row, base_name, identifier, image_key

_RELEASE = sum(TASKS.values())


def load(path: Path, setup: Setup, instruction: str | None) -> Dataset:
    finder = ImageFinder(setup)
    holders: dict[str, ImageFile | None] = {}  # in a TSV, a row may point to another's image

    def items() -> Iterator[tuple[Row, Item]]:
        for row in read_mme_data(path, setup.fields):
            index, pointer = identifier(row.get("index")), identifier(row.get("image"))
            if is_embedded(row.get("image")) or pointer in holders:
                medium = holders[index] = holders[pointer] if pointer in holders else finder.of(row)
                row.cells.pop("image", None)
            else:
                medium = _find(row, finder)
            question = row.need("question", "text", "prompt")
            label = yes_or_no(row, row.get("label", "answer"))
            item = _item(row, question, label, medium)
            if instruction is not None:
                item = replace(
                    item, prompt=f"{without_instruction(question)}\n{instruction}".strip()
                )
            yield row, item

    return _dataset(unique(items()), path)


def from_labels(rows: Sequence[AnswerRow], setup: Setup) -> tuple[Dataset, dict[str, Answer]]:
    """The questions and answers of a file that carries its own labels."""
    finder = ImageFinder(setup)
    made = []
    for given in rows:
        if given.question is None:
            raise given.row.lacks("question")
        label = yes_or_no(given.row, given.label)
        made.append((given, _item(given.row, given.question, label, _find(given.row, finder))))
    answers = collect((item.id, given) for given, item in made)
    items = unique((given.row, item) for given, item in made)
    return _dataset(items + _unanswered(items), rows[0].row.source), answers


def join(dataset: Dataset, rows: Sequence[AnswerRow]) -> dict[str, Answer]:
    by_id = {item.id: item for item in dataset.items}
    by_index = {item.extra["index"]: item for item in dataset.items if item.extra["index"]}
    by_image: dict[str, list[Item]] = {}
    for item in dataset.items:
        by_image.setdefault(item.cluster, []).append(item)

    def match(given: AnswerRow) -> Item | None:
        if given.id in by_id:
            return by_id[given.id]
        pair = by_image.get(_cluster(given.row), []) if _image(given.row) else []
        if not pair and given.id in by_index:
            pair = [by_index[given.id]]
        if not by_index and not _image(given.row):
            raise given.row.lacks("image")
        if given.question is None and len(pair) > 1:
            raise given.row.lacks("question")
        asked = [item for item in pair if same_question(given, item)]
        item = max(asked, key=lambda item: len(gist(item.question)), default=None)
        if item and given.label is not None and yes_or_no(given.row, given.label) != item.truth:
            raise given.row.error(f"the data's label is {item.truth}. Name the right --data.")
        return item

    pairs = [(match(given), given) for given in rows]
    strays = [given for item, given in pairs if item is None]
    refuse(strays, len(rows), "the data has no such question on that image")
    return collect((item.id, given) for item, given in pairs if item)


def _image(row: Row) -> str | None:
    named = row.text("question_id", "id") or ""
    return image_name(row) or (named if "." in base_name(named).removesuffix(".0") else None)


def _task(row: Row) -> str:
    folders = (_image(row) or "").replace("\\", "/").split("/")[-2::-1]
    named = row.text("category", "task")
    for name in [named] if named else folders:
        if task := task_named(name):
            return task
    if named is None:
        raise row.lacks("category")
    raise row.error(f"{named!r} is no MME task. They are: {', '.join(TASKS)}.")


def _cluster(row: Row) -> str:
    image, index = _image(row), identifier(row.get("index"))
    # VLMEvalKit names its copy of an image after the row; its rows come two by two.
    if image is not None and f"/MME/{index}." not in image.replace("\\", "/"):
        return f"{_task(row)}/{image_key(image)}"
    if index.isdecimal():
        return f"{_task(row)}/pair-{int(index) // 2}"
    raise row.lacks("image")


def _find(row: Row, finder: ImageFinder) -> ImageFile | None:
    if (image := _image(row)) is None:
        return None
    return finder.named(image if "/" in image else f"{_task(row)}/{image}")


def _item(row: Row, question: str, label: str, medium: ImageFile | None) -> Item:
    cluster = _cluster(row)
    extra = {"image": base_name(_image(row) or cluster), "index": identifier(row.get("index"))}
    key = f"{cluster}/{digest(gist(question))[:6]}"  # the same in every layout and order
    return Item(key, cluster, question, question, label, medium, {"task": _task(row)}, extra)


def _unanswered(items: Sequence[Item]) -> list[Item]:
    """Stand-ins for the questions that a file with its own labels must have left out."""
    sizes = Counter(item.cluster for item in items)
    absent = [
        replace(item, id=f"{item.cluster}/absent", question="", prompt="", truth=None)
        for item in items
        if sizes[item.cluster] == 1
    ]
    held = Counter(item.slices["task"] for item in (*items, *absent))
    if held.total() > _RELEASE / 2:  # so it is a run on the release, not on a subset
        for task in held:
            for number in range(TASKS[task] - held[task]):
                key, cluster = f"{task}/absent/{number}", f"{task}/absent-{number // 2}"
                absent.append(Item(key, cluster, "", "", None, slices={"task": task}))
    return absent


def _dataset(items: Iterable[Item], source: object) -> Dataset:
    sized = with_cluster_sizes(list(items))
    if odd := {item.cluster: None for item in sized if item.extra["of"] != 2}:
        raise SightcheckError(
            f"{source}: MME has two questions an image, which {some(odd)} has not. "
            "Add the missing question, or remove the image."
        )
    if not sized:
        raise SightcheckError(f"There are no questions in {source}. Check the path.")
    return Dataset(sized, str(_RELEASE) if len(sized) == _RELEASE else "")
