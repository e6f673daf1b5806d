"""Asks a model, and acts on what its first replies show, before many are paid for.

A model that spends the limit on reasoning gets more room. One that gives no answer even so, or
only ever the same error, stops the run.
"""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from sightcheck.core.error_text import is_error_text
from sightcheck.core.errors import ModelError, log
from sightcheck.core.hashing import digest
from sightcheck.core.model import Model, ModelSpec, Reply, Request
from sightcheck.core.thought import without_thought
from sightcheck.engine.clips import ClipSampler
from sightcheck.engine.execute import Sent, execute
from sightcheck.engine.plan import Call
from sightcheck.engine.reasoning import ENOUGH, ROOM, Room, opens_unmarked, shows_thought, starved

_SAME_ERROR = 8  # failures, before other media are tried
_PARTICULAR = re.compile(r"\S*\d\S*")  # such as a request's id, in an error
_EASY = "Reply with the one word OK."


@dataclass(frozen=True)
class Received:
    reply: Reply
    sent: Sent
    raised_limit: int | None = None


class Asker:
    def __init__(
        self, model: Model, sampler: ClipSampler | None, fixed: bool, proven: bool
    ) -> None:
        """`fixed`: the user set the limit, so it stays. `proven`: an earlier run got answers."""
        self._model, self._sampler, self._proven = model, sampler, proven
        self._room = Room(fixed)
        self._calls: dict[str, Call] = {}
        self._waiting: dict[str, None] = {}
        self._failures: list[str] = []
        self._errors: set[str] = set()
        self._unmarked = False if model.marks_thought else None  # see `opens_unmarked`
        self._unclear: list[tuple[Received, int]] = []  # cut off, and perhaps all reasoning
        self._spent: list[Received] = []  # all reasoning, even at the last step
        self._cramped = 0  # replies that are kept though reasoning cut them short

    def ask(self, calls: Iterable[Call]) -> Generator[Received, None, None]:
        """The final reply to each distinct call."""
        self._calls = {call.request.key: call for call in calls}
        self._waiting, self._cramped = dict.fromkeys(self._calls), 0
        while keys := list(self._waiting):
            if trial := self._in_doubt():  # the first media may be the only ones at fault
                keys = keys[:: -max(1, len(keys) // ENOUGH)][:ENOUGH]
            yield from self._round(keys, trial)
            if self._unclear:
                self._unmarked = self._probe(self._unclear[0][0].reply)
                yield from self._settle()
            if not self._proven and (trial or not self._waiting):
                self._stop_if_hopeless()
        if self._cramped:
            log.warning(
                "Reasoning cut %d replies of %s short, or left no answer. %s",
                *(self._cramped, self._model.spec, self._mend()),
            )

    def _in_doubt(self) -> bool:
        signs = self._room.common or len(self._spent) >= ENOUGH or self._failing()
        return bool(signs) and not self._proven and len(self._errors) < 2

    def _failing(self) -> bool:
        return len(self._failures) >= _SAME_ERROR and len(self._errors) == 1

    def _round(self, keys: Sequence[str], trial: bool) -> Iterator[Received]:
        common, steps = self._room.common, {key: self._room.step(key) for key in keys}

        def outdated() -> bool:
            doubt = self._in_doubt() or len(self._unclear) >= ENOUGH
            return not trial and (doubt or self._room.common > common)

        calls = [self._with_room(key, step) for key, step in steps.items()]
        unanswered = set(keys)
        with closing(execute(self._model, calls, self._sampler, outdated)) as replies:
            for reply, sent in replies:
                step = steps[reply.key]
                if is_error_text(reply.text, self._calls[reply.key].request.prompt):
                    reply = replace(reply, text="", finish="failed", error=reply.text.strip())
                unanswered.discard(reply.key)
                limit = self._limit(reply.key) + ROOM[step] if step else None
                self._unclear.append((Received(reply, sent, limit), step))
                self._learn(reply)
                yield from self._settle()
        if len(unanswered) == len(keys):  # a back end that drops requests leaves them missing
            self._waiting.clear()
        if self._room.common > common:
            log.warning(
                "%s spends its tokens on reasoning, so the limit is raised by %s (at most %s).",
                *(self._model.spec, f"{ROOM[self._room.common]:,}", f"{ROOM[-1]:,}"),
            )

    def _learn(self, reply: Reply) -> None:
        free = self._calls[reply.key].request.answer_by == "generate"
        if free and not self._unmarked and opens_unmarked(reply):
            self._unmarked = True
        elif free and self._unmarked is None and (reply.finish == "ok" or shows_thought(reply)):
            self._unmarked = False

    def _settle(self) -> Iterator[Received]:
        """Pass on the replies that are final, and leave the others to be asked again."""
        arrived, self._unclear = self._unclear, []
        for received, step in arrived:
            reply = received.reply
            free = self._calls[reply.key].request.answer_by == "generate"
            if free and reply.finish == "cut_off" and reply.text and not shows_thought(reply):
                if self._unmarked is None:
                    self._unclear.append((received, step))
                    continue
                reply = replace(reply, text="") if self._unmarked else reply
            lacked_room = starved(reply, self._limit(reply.key), step)
            if lacked_room and step < self._room.last:
                self._room.widen(reply.key, step)
                continue
            del self._waiting[reply.key]
            self._cramped += lacked_room
            if reply.finish == "failed":
                self._failures.append(reply.error or "")
                self._errors.add(_PARTICULAR.sub("", reply.error or ""))
                yield received
            elif lacked_room and not without_thought(reply.text).strip():
                why = f"all {self._limit(reply.key) + ROOM[step]:,} tokens went on reasoning"
                blank = replace(reply, text="", finish="cut_off", error=why, probabilities=None)
                self._spent.append(replace(received, reply=blank))
            else:
                self._room.sufficed(step)
                self._proven = True
                yield received
        while self._proven and self._spent:  # else they are not kept, and the run stops
            yield self._spent.pop()

    def _probe(self, cut: Reply) -> bool:
        """Whether a cut-off reply with no markup is reasoning. The end of any reply will show."""
        log.info("Letting one cut-off reply finish, to see whether it is reasoning.")
        for step in range(1, len(ROOM)):
            [(longer, _)] = execute(self._model, [self._with_room(cut.key, step)], self._sampler)
            if shows_thought(longer):
                return True
            if longer.finish == "failed":  # a small server rejects so much room
                break
            if longer.finish != "cut_off" or len(longer.text) <= len(cut.text):
                return False
            cut = longer
        call = self._with_room(cut.key, step - 1)
        easy = Request(digest(cut.key, _EASY), _EASY, call.request.max_new_tokens)
        [(reply, _)] = execute(self._model, [replace(call, request=easy)], self._sampler)
        if shows_thought(reply) or reply.finish in ("ok", "empty"):
            return shows_thought(reply)
        if reply.finish == "cut_off" and step > 1 and (self._proven or not self._room.last):
            return False  # no reasoning takes so long over so little: this model never stops
        why = longer.error or f"none had ended after {ROOM[-1]:,} more tokens"
        raise ModelError(
            f"{self._model.spec} gives cut-off replies that may be reasoning, and would not finish "
            f"one ({why}). Turn its reasoning off, or give a larger --max-new-tokens."
        )

    def _stop_if_hopeless(self) -> None:
        if self._failing():
            raise ModelError(
                f"Each of the first {len(self._failures)} calls to {self._model.spec} failed in "
                f"the same way: {self._failures[0]}\nMend that, then run the same command."
            )
        if self._spent and (len(self._spent) >= ENOUGH or not self._waiting):
            error = self._spent[0].reply.error
            raise ModelError(f"{self._model.spec} gives no answer: {error}. {self._mend()}")

    def _mend(self) -> str:
        flag = self._model.spec.flag
        less = f"Turn its reasoning down or off with a {flag}"
        if flag != ModelSpec.flag:  # a judge, whose limit has no flag
            return f"{less}."
        if self._room.last:
            return f"{less}, or give --max-new-tokens {2 * ROOM[-1]}."
        return (
            f"{less}, raise --max-new-tokens, or leave that out to have the limit raised for you."
        )

    def _limit(self, key: str) -> int:
        return self._calls[key].request.max_new_tokens

    def _with_room(self, key: str, step: int) -> Call:
        """It keeps its key, so that the answer is found again whatever room it took."""
        call = self._calls[key]
        request = replace(call.request, max_new_tokens=self._limit(key) + ROOM[step])
        return replace(call, request=request) if step else call
