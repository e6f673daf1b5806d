"""Gets every task its answer: from the log where it is there, else from the model."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sightcheck.core.benchmark import Answer, Item
from sightcheck.core.errors import log
from sightcheck.core.model import Model, Reply
from sightcheck.engine.clips import ClipSampler
from sightcheck.engine.execute import Sent, execute
from sightcheck.engine.log import append_answer, write_answers
from sightcheck.engine.plan import Call
from sightcheck.files.progress import progress


@dataclass(frozen=True)
class Task:
    benchmark: str
    item: Item
    call: Call


def answer_all(
    model: Model,
    tasks: Sequence[Task],
    known: Mapping[str, Answer],
    sampler: ClipSampler,
    out: Path,
) -> dict[str, dict[str, Answer]]:
    """Answers by benchmark and item. Each is in its log before the next is asked for."""
    answers: dict[str, dict[str, Answer]] = {task.benchmark: {} for task in tasks}
    waiting: dict[str, list[Task]] = {}
    for task in tasks:
        if (key := task.call.request.key) in known:
            answers[task.benchmark][task.item.id] = known[key]
        else:
            waiting.setdefault(key, []).append(task)
    for name, found in answers.items():
        write_answers(out / name, [t.item for t in tasks if t.benchmark == name], found)
    left = sum(map(len, waiting.values()))
    if left < len(tasks):
        log.info("%s already holds %d of the %d answers.", out, len(tasks) - left, len(tasks))
    if not left:
        return answers
    replies = execute(model, [same[0].call for same in waiting.values()], sampler)
    with closing(replies), progress(str(model.spec), left, "answers") as advance:
        for reply, sent in replies:
            same = waiting[reply.key]
            answer = _answer(reply, same[0].item.prompt, sent)
            for task in same:
                append_answer(out / task.benchmark, task.item, answer)
                answers[task.benchmark][task.item.id] = answer
            advance(len(same))
    if work := ", ".join(f"{count:,} {what}" for what, count in model.work.items()):
        log.info("%s answers took %s.", f"{left:,}", work)
    return answers


def _answer(reply: Reply, prompt: str, sent: Sent) -> Answer:
    record = {
        "key": reply.key,
        "sent": sent,
        "served_by": reply.served_by,
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
    }
    known = {name: value for name, value in record.items() if value is not None}
    return Answer(reply.text, reply.finish, reply.error, prompt, known)
