"""Tells whether a model's token limit went on reasoning, and how much room it needs."""

from collections import Counter

from sightcheck.core.model import Reply
from sightcheck.core.thought import without_thought

ROOM = (0, 1024, 4096, 16384)  # tokens added to a limit, step by step
ENOUGH = 3  # replies, to conclude something about the model and not about an item

_EMPTY_THOUGHT = 24  # characters: the markup alone
CHARACTERS_A_TOKEN = 4
_COMMON = 0.1  # of the replies


def shows_thought(reply: Reply) -> bool:
    return reply.reasoned or without_thought(reply.text) != reply.text


def opens_unmarked(reply: Reply) -> bool:
    """Whether it has reasoning that only its end gives away, as the prompt held the opening."""
    if reply.reasoned or not shows_thought(reply) or not without_thought(reply.text).strip():
        return False
    start = reply.text[: min(2 * _EMPTY_THOUGHT, reply.text.find("<") % len(reply.text))]
    return bool(start.strip()) and without_thought(start) == start


def starved(reply: Reply, limit: int, step: int) -> bool:
    """Whether reasoning left the answer less than the `limit` that it was meant to have."""
    answer = without_thought(reply.text).strip()
    if reply.finish != "cut_off":
        return not reply.finish_known and bool(reply.text.strip()) and not answer
    thought = reply.reasoned or len(reply.text.strip()) - len(answer) > _EMPTY_THOUGHT
    return not answer or (thought and (not step or len(answer) < limit * CHARACTERS_A_TOKEN))


class Room:
    """Which step of ROOM each request is at. All go up together once many have needed it."""

    def __init__(self, fixed: bool) -> None:
        self.last = 0 if fixed else len(ROOM) - 1
        self.common = 0
        self._own: dict[str, int] = {}
        self._starved: Counter[int] = Counter()  # by step
        self._sufficed: Counter[int] = Counter()

    def step(self, key: str) -> int:
        return max(self.common, self._own.get(key, 0))

    def sufficed(self, step: int) -> None:
        self._sufficed[step] += 1

    def widen(self, key: str, step: int) -> None:
        self._own[key] = step + 1
        self._starved[step] += 1
        # Small servers reject the last step, so it is for all only if nothing less has worked.
        if step == self.common and (step + 1 < self.last or not self._sufficed):
            replies = self._starved[step] + self._sufficed[step]
            self.common += self._starved[step] >= max(ENOUGH, _COMMON * replies)
