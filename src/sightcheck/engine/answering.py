"""Gets every task its answer: from the log where it is there, else from the model."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import compress
from os.path import commonpath
from pathlib import Path
from typing import Any

from sightcheck.core.benchmark import Answer, Benchmark
from sightcheck.core.errors import ModelError, log, some
from sightcheck.core.model import Model
from sightcheck.core.second_ask import need_second_ask, was_asked_again
from sightcheck.engine.again import Unread, ask_again
from sightcheck.engine.asking import Asker
from sightcheck.engine.clips import ClipSampler
from sightcheck.engine.log import append_answer, write_answers
from sightcheck.engine.tasks import Task, answer_tasks
from sightcheck.files.progress import progress


@dataclass(eq=False)
class Assignment:
    """One benchmark's tasks under one condition, and the answers so far."""

    benchmark: Benchmark[Any]
    folder: Path  # of its log
    tasks: Sequence[Task]
    judged: bool = False  # a judge has been named
    answers: dict[str, Answer] = field(default_factory=dict)  # by item
    reused: int = 0  # answers that an earlier run, or another condition, asked for

    def unread(self) -> Iterator[Unread]:
        """The closed answers that call for a second ask. What a service refused stays so."""
        closed = [
            Unread(task, answer, form)
            for task in self.tasks
            if (answer := self.answers.get(task.item.id))
            and answer.finish not in ("failed", "refused")
            and not was_asked_again(answer)
            and (form := self.benchmark.form(task.item))
        ]
        pairs = [(each.task.item, each.first) for each in closed]
        return compress(closed, need_second_ask(self.benchmark, pairs, self.judged))


Takers = dict[str, list[tuple[Assignment, Task]]]  # those who wait for an answer, by its key


def answer_all(
    model: Model,
    assignments: Sequence[Assignment],
    known: dict[str, Answer],
    sampler: ClipSampler,
    fixed_limit: bool,
    title: str,
) -> None:
    """Fill in the assignments and `known`. Each answer is logged before the next is asked for."""
    waiting = _take_known(assignments, known)
    held = [answer for each in assignments for answer in each.answers.values()]
    asker = Asker(model, sampler, fixed_limit, proven=any(answer.text for answer in held))
    servers = _Servers(model)
    for answer in held:
        servers.check(answer)

    def hand_out(answers: Generator[tuple[str, Answer], None, None], to: Takers, bar: str) -> int:
        if total := sum(map(len, to.values())):
            with closing(answers), progress(bar, total, "answers") as advance:
                for key, answer in answers:
                    servers.check(answer)
                    for each, task in to[key]:
                        append_answer(each.folder, task.item, answer)
                        each.answers[task.item.id] = answer
                    if answer.finish != "failed":
                        known[key] = answer
                    advance(len(to[key]))
        return total

    tasks = [task for (_, task), *_ in waiting.values()]
    left = hand_out(answer_tasks(asker, tasks), waiting, title)
    for key, ((first, _), *others) in waiting.items():
        for each, _ in others:
            each.reused += key in known and each.folder.parent != first.folder.parent

    waiting, unread = {}, {}
    for each in assignments:
        for found in each.unread():
            waiting.setdefault(found.task.key, []).append((each, found.task))
            unread[found.task.key] = found
    seconds = ask_again(asker, [*unread.values()], "constrained" in model.can)
    left += hand_out(seconds, waiting, f"{title}, asked again")

    if work := ", ".join(f"{count:,} {what}" for what, count in model.work.items()):
        log.info("%s answers took %s.", f"{left:,}", work)
        model.work.clear()


def _take_known(assignments: Sequence[Assignment], known: Mapping[str, Answer]) -> Takers:
    """Start each log with the answers that are known. Gives the other tasks."""
    waiting: Takers = {}
    for each in assignments:
        for task in each.tasks:
            if task.key in known:
                each.answers[task.item.id] = known[task.key]
            else:
                waiting.setdefault(task.key, []).append((each, task))
        each.reused = len(each.answers)
        write_answers(each.folder, [task.item for task in each.tasks], each.answers)
    if held := sum(each.reused for each in assignments):
        total = sum(len(each.tasks) for each in assignments)
        where = commonpath([each.folder.parent for each in assignments])
        log.info("%s already holds %d of the %d answers.", where, held, total)
    return waiting


class _Servers:
    """Stops a run whose answers a service gives from two models: its score would be of neither."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._names: set[str] = set()

    def check(self, answer: Answer) -> None:
        is_service = self._model.unseen or self._model.paid  # local weights may have many names
        if is_service and answer.finish != "failed" and "served_by" in answer.record:
            self._names.add(answer.record["served_by"])
        if len(self._names) > 1:
            raise ModelError(
                f"{self._model.spec} answered as different models: {some(sorted(self._names))}. "
                "Name one of them in --model, or give a new --out if it has changed for good."
            )
