"""What is asked for one item, and how the replies become its answer."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from sightcheck.core.benchmark import Answer, Item
from sightcheck.core.form import Form
from sightcheck.core.hashing import digest
from sightcheck.core.media import ClipFile, ImageFile
from sightcheck.core.model import AnswerBy, ModelSpec
from sightcheck.engine.asking import Asker, Received
from sightcheck.engine.log import FINISH_KNOWN
from sightcheck.engine.plan import Call, Planner


@dataclass(frozen=True)
class Task:
    item: Item
    key: str  # of its answer in the log
    calls: Sequence[Call]  # one, or one for each part of `compound`
    compound: Form | None = None

    def of(self, spec: ModelSpec) -> "Task":
        """The same task, for another model of the pool to answer as `spec` would."""
        calls = [replace(call, request=replace(call.request, spec=spec)) for call in self.calls]
        return replace(self, calls=calls)

    def answer(self, received: Sequence[Received]) -> Answer:
        """Its answer, given the reply to each call. One part that has none leaves the whole so."""
        replies = [each.reply for each in received]
        faults = sorted(
            (r for r in replies if r.finish != "ok"), key=lambda r: r.finish != "failed"
        )
        reply = (faults or replies)[0]
        text, chances = reply.text, reply.probabilities
        by_part: Any = None
        # A free part's text stands, however little of it there is.
        free = self.calls[0].request.answer_by == "generate"
        if self.compound and all(free and r.finish in ("cut_off", "empty") for r in faults):
            parts = dict(zip((part.name for part in self.compound.parts), replies, strict=True))
            text = self.compound.assemble({name: r.text for name, r in parts.items()})
            by_part = {name: r.probabilities for name, r in parts.items() if r.probabilities}
        answer_by = self.calls[0].request.answer_by
        record = {
            "key": self.key,
            "sent": received[0].sent,
            "served_by": reply.served_by,
            "input_tokens": _total([r.input_tokens for r in replies]),
            "output_tokens": _total([r.output_tokens for r in replies]),
            "max_new_tokens": received[0].raised_limit,
            "answer_by": None if answer_by == "generate" else answer_by,
            "probabilities": (by_part if self.compound else chances) or None,
            FINISH_KNOWN: reply.finish_known if reply.finish == "ok" else None,
        }
        known = {name: value for name, value in record.items() if value is not None}
        finish = reply.finish if known.get(FINISH_KNOWN, True) else None
        return Answer(text, finish, reply.error, self.item.prompt, known)


def answer_tasks(asker: Asker, tasks: Sequence[Task]) -> Generator[tuple[str, Answer], None, None]:
    """Each task's key and answer, as soon as all its calls have their replies."""
    needing: dict[str, list[Task]] = {}  # by the key of a call
    for task in tasks:
        for key in {call.request.key for call in task.calls}:
            needing.setdefault(key, []).append(task)
    arrived: dict[str, Received] = {}
    with closing(asker.ask(call for task in tasks for call in task.calls)) as replies:
        for received in replies:
            arrived[received.reply.key] = received
            for task in needing[received.reply.key]:
                if all(call.request.key in arrived for call in task.calls):
                    yield task.key, task.answer([arrived[c.request.key] for c in task.calls])


def plan_task(
    planner: Planner,
    item: Item,
    shown: ImageFile | ClipFile | None,
    limit: int,
    form: Form | None,
    by: AnswerBy,
    confidence: bool,
) -> Task:
    def call(prompt: str, **how: Any) -> Call:
        return planner.call(item.id, prompt, shown, limit, **how)

    if form and form.parts and (by == "likelihood" or (by == "constrained" and not form.schema)):
        calls = [
            call(part.prompt, labels=part.labels, answer_by=by if part.labels else "generate")
            for part in form.parts
        ]
        names = [part.name for part in form.parts]
        return Task(item, digest(names, [c.request.key for c in calls]), calls, form)
    how: dict[str, Any] = {}
    if form and form.labels:
        how |= {"answer_by": by} if by != "generate" else {}
        how |= {"confidence": True} if confidence and by != "likelihood" else {}  # it has them
        how |= {"labels": form.labels} if how else {}
    elif form and form.schema and by == "constrained":
        how = {"schema": form.schema, "answer_by": by}
    only = call(item.prompt, **how)
    return Task(item, only.request.key, [only])


def _total(counts: Sequence[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
