"""The second ask: a model is shown a reply that could not be read, and answers once more."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from sightcheck.core.benchmark import Answer
from sightcheck.core.errors import SightcheckError, log
from sightcheck.core.form import Form
from sightcheck.core.hashing import digest
from sightcheck.core.second_ask import FIRST_FINISH, FIRST_REPLY
from sightcheck.core.thought import without_thought
from sightcheck.engine.asking import Asker
from sightcheck.engine.log import FINISH_KNOWN
from sightcheck.engine.plan import Call
from sightcheck.engine.tasks import Task, answer_tasks

_AGAIN = "{prompt}\n\nYour reply was:\n{reply}\n\n{request}"
_UNREAD = "That reply could not be read. {}"
# Told that something went wrong, a small model answers no to every question.
_CHOOSE = "Give that answer again. Answer {} or {}."
_FAILED = "the second ask failed, whose prompt adds the reply that could not be read: {}"


@dataclass(frozen=True)
class Unread:
    task: Task
    first: Answer
    form: Form

    def second_task(self, held: bool) -> Task:
        """It is `held` to the allowed answers, or else only names them."""
        task, form = self.task, self.form
        if held and not (form.labels or form.schema):  # free parts, which we put together
            calls = [
                self._call(_UNREAD.format(part.prompt), bool(part.labels), part.labels)
                for part in form.parts
            ]
            return Task(task.item, task.key, calls, form)
        if form.wording:
            request = _UNREAD.format(form.wording)
        else:
            request = _CHOOSE.format(", ".join(form.labels[:-1]), form.labels[-1])
        return Task(task.item, task.key, [self._call(request, held, form.labels)])

    def followed_by(self, second: Answer) -> Answer:
        """The second reply as the answer. Tokens add up, and the rest stays the first call's."""
        record = {name: value for name, value in self.first.record.items() if name != FINISH_KNOWN}
        for name in second.record.keys() & ("input_tokens", "output_tokens"):
            record[name] = record.get(name, 0) + second.record[name]
        record |= {n: second.record[n] for n in ("served_by", FINISH_KNOWN) if n in second.record}
        record[FIRST_REPLY] = self.first.text
        if self.first.finish:
            record[FIRST_FINISH] = self.first.finish
        error = _FAILED.format(second.error) if second.finish == "failed" else second.error
        return replace(second, error=error, record=record)

    def _call(self, request: str, held: bool, labels: tuple[str, ...]) -> Call:
        """It has the first call's medium, seed, decoding and limit."""
        reply = without_thought(self.first.text).strip() or "(nothing)"
        prompt = _AGAIN.format(prompt=self.task.item.prompt, reply=reply, request=request)
        first = self.task.calls[0]
        again = replace(
            first.request,
            key=digest(self.task.key, prompt, held),
            prompt=prompt,
            schema=self.form.schema if held else None,
            labels=labels,
            answer_by="constrained" if held else "generate",
            confidence=False,
        )
        return replace(first, request=again)


def ask_again(
    asker: Asker, unread: Sequence[Unread], can_hold: bool
) -> Generator[tuple[str, Answer], None, None]:
    """Each task's key and its new answer. Where holding the model fails, it is asked in words."""
    left = {each.task.key: each for each in unread}
    if can_hold:
        try:
            with closing(answer_tasks(asker, [each.second_task(True) for each in unread])) as held:
                for key, second in held:
                    if second.finish != "failed":
                        yield key, left.pop(key).followed_by(second)
                    elif second.text:  # the form was ignored, so this is its reply in words
                        yield (
                            key,
                            left.pop(key).followed_by(replace(second, finish="ok", error=None)),
                        )
        except SightcheckError as error:  # if more than the form is at fault, it comes again below
            log.debug("%s", error)
        if left:
            log.warning(
                "%d second answers could not be held to a form: asking in words.", len(left)
            )
    with closing(answer_tasks(asker, [each.second_task(False) for each in left.values()])) as said:
        for key, second in said:
            yield key, left[key].followed_by(second)
