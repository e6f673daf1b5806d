"""Gets every task its answer: from the log where it is there, else from the model."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from os.path import commonpath
from pathlib import Path
from typing import Any

from sightcheck.core.benchmark import Answer, Benchmark
from sightcheck.core.errors import log
from sightcheck.core.model import Model
from sightcheck.engine.asking import Asker, Received
from sightcheck.engine.clips import ClipSampler
from sightcheck.engine.log import append_answer, write_answers
from sightcheck.engine.tasks import Task
from sightcheck.files.progress import progress


@dataclass(eq=False)
class Assignment:
    """One benchmark's tasks under one condition, and the answers so far."""

    benchmark: Benchmark[Any]
    folder: Path  # of its log
    tasks: Sequence[Task]
    answers: dict[str, Answer] = field(default_factory=dict)  # by item
    reused: int = 0  # answers that an earlier run, or another condition, asked for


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
    left = sum(map(len, waiting.values()))
    if not left:
        return
    needing: dict[str, list[Task]] = {}  # by the key of a call
    for (_, task), *_ in waiting.values():
        for key in {call.request.key for call in task.calls}:
            needing.setdefault(key, []).append(task)
    proven = any(answer.text for each in assignments for answer in each.answers.values())
    calls = (call for (_, task), *_ in waiting.values() for call in task.calls)
    replies = Asker(model, sampler, fixed_limit, proven).ask(calls)
    arrived: dict[str, Received] = {}
    with closing(replies), progress(title, left, "answers") as advance:
        for received in replies:
            arrived[received.reply.key] = received
            for task in needing[received.reply.key]:
                if all(call.request.key in arrived for call in task.calls):
                    answer = task.answer([arrived[call.request.key] for call in task.calls])
                    _hand_out(answer, waiting[task.key])
                    if answer.finish != "failed":
                        known[task.key] = answer
                    advance(len(waiting[task.key]))
    if work := ", ".join(f"{count:,} {what}" for what, count in model.work.items()):
        log.info("%s answers took %s.", f"{left:,}", work)
        model.work.clear()


def _take_known(
    assignments: Sequence[Assignment], known: Mapping[str, Answer]
) -> dict[str, list[tuple[Assignment, Task]]]:
    """Start each log with the answers that are known. Gives the other tasks, by key."""
    waiting: dict[str, list[tuple[Assignment, Task]]] = {}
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


def _hand_out(answer: Answer, takers: Sequence[tuple[Assignment, Task]]) -> None:
    asker = takers[0][0].folder.parent
    for each, task in takers:
        append_answer(each.folder, task.item, answer)
        each.answers[task.item.id] = answer
        each.reused += each.folder.parent != asker and answer.finish != "failed"
