"""The shared path: a medium is prefilled once, and answers are written in a rolling batch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from sightcheck.core.model import Group, Reply
from sightcheck.models.hf.architectures import obstacle_in_draft, obstacle_in_model
from sightcheck.models.hf.batch import Batch
from sightcheck.models.hf.cache import Lane
from sightcheck.models.hf.capacity import Capacity
from sightcheck.models.hf.drafts import Continuation, Draft
from sightcheck.models.hf.forward import Forward
from sightcheck.models.hf.hardware import is_out_of_memory, release_memory
from sightcheck.models.hf.origin import describe
from sightcheck.models.hf.plain import Plain
from sightcheck.models.hf.prefill import CacheIgnored
from sightcheck.models.hf.runner import Runner
from sightcheck.models.hf.start import start
from sightcheck.models.hf.views import Views

_SHORT = 64  # answers with no higher limit do not wait for the batch to fill


class Shared:
    """What cannot be shared exactly goes to the plain path, with one warning that says why."""

    def __init__(self, runner: Runner, batch_size: int | None) -> None:
        self._runner, self._batch_size = runner, batch_size
        self._plain = Plain(runner, reuse=True)
        self._obstacle = obstacle_in_model(runner)
        self._forward = Forward(runner)
        self._batch = Batch(self._forward)
        self._open: dict[str, Group] = {}  # the group of each request that awaits its reply

    @cached_property
    def _capacity(self) -> Capacity:
        return Capacity(self._runner, self._batch_size)

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        try:
            for group in groups:
                if self._obstacle:
                    yield from self._one_at_a_time([group], self._obstacle)
                else:
                    self._capacity.count_medium()
                    yield from self._attempt([group], finish=False)
            yield from self._attempt([], finish=True)
        finally:
            self._clear()

    def _clear(self) -> None:
        self._batch, self._open = Batch(self._forward), {}

    def _attempt(self, groups: Sequence[Group], finish: bool) -> Iterator[Reply]:
        """Take in the groups. If that fails, all that is unanswered starts again, more modestly."""
        self._open.update({request.key: group for group in groups for request in group.requests})
        try:
            for reply in self._advance(groups, finish):
                del self._open[reply.key]
                yield reply
            return
        except CacheIgnored as error:
            self._obstacle, out_of_memory = str(error), False
        except Exception as error:  # noqa: BLE001 - the plain path finds whose failure it is
            reason, out_of_memory = describe(error), is_out_of_memory(error)
        lanes = max(len(self._batch), len(self._open))
        unanswered = [
            Group(group.medium, [each for each in group.requests if each.key in self._open])
            for group in {id(group): group for group in self._open.values()}.values()
        ]
        self._clear()
        release_memory()
        if self._obstacle:
            yield from self._one_at_a_time(unanswered, self._obstacle)
        elif out_of_memory and self._capacity.shrink(lanes):
            yield from self._attempt(unanswered, finish)
        else:
            message = f"A batch failed ({reason}), so its questions are asked one at a time."
            self._runner.warn_once(message, "a batch failed")
            yield from self._plain.answer(unanswered)

    def _one_at_a_time(self, groups: Sequence[Group], why: str) -> Iterator[Reply]:
        runner = self._runner
        reuse = " Each image's vision features are still computed once." * bool(self._plain.towers)
        runner.warn_once(f"{runner.name}: {why}, so questions are answered one at a time.{reuse}")
        return self._plain.answer(groups)

    def _advance(self, groups: Sequence[Group], finish: bool) -> Iterator[Reply]:
        for group in groups:
            yield from self._admit(group)
        while finish and self._batch.rows:
            yield from self._step()

    def _admit(self, group: Group) -> Iterator[Reply]:
        runner, views = self._runner, Views(self._runner, group.medium)
        failures, drafts, unfit, why = [], [], [], ""
        with runner.preprocessing_once():
            for request in group.requests:
                try:
                    draft = Draft(runner, request, views)
                except Exception as error:  # noqa: BLE001 - it becomes the reply's status
                    failures.append(runner.failure(request, error))
                    continue
                if obstacle := obstacle_in_draft(runner, draft):
                    unfit.append(request)
                    why = obstacle
                else:
                    drafts.append(draft)
        yield from failures
        if unfit:
            yield from self._one_at_a_time([Group(group.medium, unfit)], why)
        for started in start(runner, self._forward, drafts, self._capacity.most):
            yield from self._join(started)
        if any(row.draft.request.max_new_tokens <= _SHORT for row in self._batch.rows):
            yield from self._step()

    def _join(self, started: Mapping[Continuation, list[Lane]]) -> Iterator[Reply]:
        yield from _replies(row for row in started if row.finished)
        for row in [row for row in started if not row.finished]:
            while self._batch.rows and len(self._batch) + len(started[row]) > self._room(row):
                yield from self._step()
            self._batch.rows[row] = started[row]

    def _room(self, *joining: Continuation) -> int:
        return self._capacity.lanes(max(r.draft.most_tokens for r in (*self._batch.rows, *joining)))

    def _step(self) -> Iterator[Reply]:
        return _replies(self._batch.step(self._room()))


def _replies(finished: Iterable[Continuation]) -> Iterator[Reply]:
    drafts = dict.fromkeys(row.draft for row in finished)
    return iter([each.reply() for each in drafts if all(row.finished for row in each.rows)])
