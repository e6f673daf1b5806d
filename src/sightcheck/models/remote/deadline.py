"""Hangs up on a reply that is still dripping in when its time is over."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import httpx2


def hooks(seconds: float) -> dict[str, list[Callable[..., Any]]]:
    """A client's event hooks."""

    def start(request: httpx2.Request) -> None:
        request.extensions["deadline"] = time.monotonic() + seconds

    def watch(response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.SyncByteStream)
        response.stream = _Until(response.stream, response.request.extensions["deadline"])

    return {"request": [start], "response": [watch]}


class _Until(httpx2.SyncByteStream):
    def __init__(self, stream: httpx2.SyncByteStream, deadline: float) -> None:
        self._stream, self._deadline = stream, deadline

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("the deadline has passed")
            yield chunk

    def close(self) -> None:
        self._stream.close()
