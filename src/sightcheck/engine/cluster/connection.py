"""Starting or joining Ray for the length of a run, and leaving nothing behind."""

import logging
import os
import re
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from sightcheck.core.errors import ModelError, log

TERMINATED = 128 + signal.SIGTERM


@contextmanager
def connected(ray: Any, address: str | None) -> Iterator[None]:
    with ExitStack() as stack:
        if not ray.is_initialized():  # else the caller's own connection serves
            take_sigterm = stack.enter_context(_unwinding_on_sigterm())
            if address is None:
                stack.enter_context(private_ray())
            stack.callback(ray.shutdown)
            _init(ray, address)
            take_sigterm()  # back from Ray
        yield


def _init(ray: Any, address: str | None) -> None:
    try:
        # Ray itself would knock at a closed port for minutes.
        if place := re.fullmatch(r"([\w.-]+):(\d{1,5})", address or ""):
            socket.create_connection((place[1], int(place[2])), timeout=10).close()
        quietly = {"log_to_driver": False, "logging_level": logging.ERROR}
        ray.init(address or "local", include_dashboard=False, **quietly)
    except (OSError, ValueError, RuntimeError) as error:
        raise ModelError(
            f"Ray cannot be reached at {address or 'this machine'} ({error}). "
            "For --ray-address, give the HOST:PORT that `ray start --head` printed."
        ) from error


@contextmanager
def _unwinding_on_sigterm() -> Iterator[Callable[[], object]]:
    """SIGTERM raises, so that Ray's processes end too, unless the caller has a handler."""
    if threading.current_thread() is not threading.main_thread():
        yield lambda: None
        return

    terminated = threading.Event()

    def unwind(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one would cut the ending short
        terminated.set()
        raise SystemExit(TERMINATED)

    before = signal.getsignal(signal.SIGTERM) or signal.SIG_DFL
    handler = unwind if before == signal.SIG_DFL else before
    signal.signal(signal.SIGTERM, handler)
    try:
        yield lambda: signal.signal(signal.SIGTERM, handler)
    except SystemExit:
        if terminated.is_set():  # while it waits, Ray puts an exit status of its own in our place
            raise SystemExit(TERMINATED) from None
        raise
    finally:
        signal.signal(signal.SIGTERM, before)
        if terminated.is_set():
            log.error("Terminated. The same command goes on from here.")


@contextmanager
def private_ray() -> Iterator[None]:
    """Ray nodes started in here listen on loopback only, and contact no other host.

    Ray has no setting for the latter: even with the dashboard and usage reports off, a head node
    starts an API server that probes cloud metadata addresses. Workers do not need that server.
    """
    settings = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, settings))
        try:
            stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            stack.enter_context(patch("ray._private.node.Node.start_api_server"))
        except (ImportError, AttributeError) as error:
            raise ModelError(
                "This version of Ray cannot be kept from contacting other hosts. Install ray 2.61, "
                "or start Ray yourself with `ray start --head` and give --ray-address."
            ) from error
        yield
