"""Feeds calls to a model: each distinct one once, grouped by medium, decoded ahead."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import Any

from sightcheck.core.errors import MediaError
from sightcheck.core.media import ClipFile
from sightcheck.core.model import Group, Model, Reply
from sightcheck.engine.clips import ClipSampler
from sightcheck.engine.plan import Call
from sightcheck.files.images import decode_image

Sent = Mapping[str, Any] | None  # which parts of a clip the model was given
Decoded = list[tuple[Group, Sent]]

_DECODED_AHEAD = 4  # media; memory holds no more than these and the model's own batch
_WITHOUT_MEDIUM = 8  # requests in a group: batches and workers take one group at a time


def execute(
    model: Model,
    calls: Iterable[Call],
    sampler: ClipSampler | None = None,
    enough: Callable[[], bool] = lambda: False,
) -> Generator[tuple[Reply, Sent], None, None]:
    """Once `enough` is true, the model finishes the groups that it has and gets no more."""
    if not (batches := _by_medium(calls)):
        return
    if sampler and any(isinstance(batch[0].medium, ClipFile) for batch in batches):
        sampler.load()
    sent: dict[str, Sent] = {}
    undecodable: deque[Reply] = deque()

    def groups(decoded: Iterable[tuple[Sequence[Call], Future[Decoded]]]) -> Iterator[Group]:
        for waiting, future in decoded:
            if enough():
                return
            try:
                for group, parts in future.result():
                    sent.update({request.key: parts for request in group.requests})
                    yield group
            except MediaError as error:
                undecodable.extend(Reply(c.request.key, "", "failed", str(error)) for c in waiting)

    with closing(_ahead(batches, lambda batch: _decode(batch, sampler))) as decoded:
        for reply in model.answer(groups(decoded)):
            yield reply, sent.pop(reply.key, None)
            while undecodable:
                yield undecodable.popleft(), None
    yield from ((reply, None) for reply in undecodable)


def _by_medium(calls: Iterable[Call]) -> list[list[Call]]:
    by_content: dict[str, list[Call]] = {}
    for call in {call.request.key: call for call in calls}.values():
        by_content.setdefault(call.content, []).append(call)
    texts, size = by_content.pop("", []), _WITHOUT_MEDIUM
    return [*by_content.values(), *(texts[n : n + size] for n in range(0, len(texts), size))]


def _ahead(
    batches: Iterable[Sequence[Call]], decode: Callable[[Sequence[Call]], Decoded]
) -> Generator[tuple[Sequence[Call], Future[Decoded]], None, None]:
    pool = ThreadPoolExecutor(1, "decode")
    queue: deque[tuple[Sequence[Call], Future[Decoded]]] = deque()
    try:
        for batch in batches:
            queue.append((batch, pool.submit(decode, batch)))
            if len(queue) > _DECODED_AHEAD:
                yield queue.popleft()
        while queue:
            yield queue.popleft()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _decode(calls: Sequence[Call], sampler: ClipSampler | None) -> Decoded:
    medium = calls[0].medium
    if not isinstance(medium, ClipFile):
        picture = decode_image(medium.path, medium.grey) if medium else None
        return [(Group(picture, [call.request for call in calls]), None)]
    assert sampler is not None
    by_view: dict[ClipFile, list[Call]] = {}
    for call in calls:
        assert isinstance(call.medium, ClipFile)
        by_view.setdefault(replace(call.medium, path=medium.path), []).append(call)
    decoded: Decoded = []
    for view, asked in zip(sampler.views(list(by_view)), by_view.values(), strict=True):
        requests = [replace(c.request, prompt=view.preamble + c.request.prompt) for c in asked]
        decoded.append((Group(view.clip, requests), view.sent))
    return decoded
