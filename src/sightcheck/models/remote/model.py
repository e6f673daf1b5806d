"""A model behind an HTTP service. A subclass supplies the wire format."""

import re
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from sightcheck.core.errors import SightcheckError, log, require
from sightcheck.core.media import Clip, Picture
from sightcheck.core.model import Group, Model, ModelSpec, Reply, Request
from sightcheck.models.remote.endpoint import Endpoint, Service
from sightcheck.models.remote.faults import Fault, Kind
from sightcheck.models.remote.flow import Gate, as_finished
from sightcheck.models.remote.media import Blob, Limits, Piece, encode
from sightcheck.models.remote.retries import Retrier
from sightcheck.models.remote.settings import S, read_settings
from sightcheck.models.remote.wire import Call, Output, parse

if TYPE_CHECKING:
    import httpx2

Client = TypeVar("Client")

CONCURRENCY = 8

# Fields of a Call that we can do without, each with the words by which a rejection points to it.
# Some rejections quote the whole request, so the field whose loss matters most comes late.
_SUSPECTS = (
    ("schema", "response_format|schema"),
    ("max_tokens", "max_completion_tokens"),
    ("seed", "seed"),
    ("temperature", "temperature"),
    ("schema", ""),
)
_DROPPED = {
    "schema": "rejects structured output, so only the prompt asks for JSON.",
    "seed": "rejects a seed, so none is sent.",
    "temperature": "rejects a temperature, so none is sent and answers may vary. "
    "Give it temperature=none to have the run's records say so from the start.",
}


class Remote(Model, Generic[S, Client]):
    Settings: ClassVar[type[Any]]
    service: ClassVar[Service]
    limits: ClassVar[Limits]
    sdk: ClassVar[tuple[str, str]]  # its module, and the extra that brings it

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.settings: S = read_settings(self.Settings, spec.args, spec.backend)
        self.concurrency = CONCURRENCY if spec.concurrency is None else spec.concurrency
        if self.concurrency < 1:
            raise SightcheckError(f"--concurrency {self.concurrency} is not valid: give 1 or more.")
        require(*self.sdk)
        self.endpoint = Endpoint(self.service, spec.base_url, self.settings.key_env)
        sent = "temperature" in spec.args or self._takes_temperature()
        self.temperature = self.settings.temperature if sent else None
        self.repeatable = self.temperature == 0
        deciding = asdict(self.settings)
        del deciding["timeout"], deciding["retries"], deciding["key_env"]
        self.identity = {
            **deciding,
            "model": str(spec),
            "base_url": self.endpoint.public_url,
            "temperature": self.temperature,
        }
        self._dropped: dict[str, None] = {}  # fields of a Call that the server has rejected
        self._warned: set[str] = set()
        self._lock = threading.Lock()

    def _takes_temperature(self) -> bool:
        """Whether to send the default temperature, going by the model's name."""
        return True

    @abstractmethod
    def _client(self, http: "httpx2.Client") -> Client:
        """The SDK's client, with its own retries off."""

    def _pieces(self, medium: Picture | Clip) -> list[Piece]:
        return encode(medium, self.limits, video=False, sound=False)

    @abstractmethod
    def _part(self, piece: Piece) -> Any:
        """A piece of a medium as part of a message."""

    def _upload(self, client: Client, video: Blob) -> Any:
        """The part for a video that is too large for a request."""
        why = f"the clip is {len(video.data) / 1e6:.0f} MB, too large for a request: send frames"
        raise Fault(Kind.REJECTED, why)

    @abstractmethod
    def _send(self, client: Client, parts: list[Any], call: Call) -> str:
        """Make one call, and return the reply's body."""

    @abstractmethod
    def _read(self, body: Any) -> Output:
        """What a reply's JSON says."""

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        gate = Gate(self.concurrency)
        retry = Retrier(self.spec, self.endpoint, gate, self.settings.retries)

        def jobs(client: Client) -> Iterator[Callable[[], Reply]]:
            for group in groups:
                parts = _once(partial(self._parts, retry, client, group.medium))
                for request in group.requests:
                    yield partial(self._reply, retry, client, parts, request)

        with self.endpoint.connect(self.settings.timeout) as http:
            try:
                yield from as_finished(jobs(self._client(http)), self.concurrency)
            finally:
                gate.close()

    def _parts(self, retry: Retrier, client: Client, medium: Picture | Clip | None) -> list[Any]:
        if medium is None:
            return []
        pieces = self._pieces(medium)
        self._count("media encodings")
        if any(isinstance(piece, Blob) and piece.reduced for piece in pieces):
            self._warn("takes less than some images hold, so those are compressed or scaled down.")
        return [
            retry(partial(self._upload, client, piece))
            if isinstance(piece, Blob) and len(piece.data) > self.limits.room
            else self._part(piece)
            for piece in pieces
        ]

    def _reply(
        self, retry: Retrier, client: Client, parts: Callable[[], list[Any]], request: Request
    ) -> Reply:
        try:
            output = self._negotiate(retry, partial(self._attempt, client, parts()), request)
        except Fault as fault:
            blocked = fault.kind is Kind.BLOCKED
            output = Output(finish="refused" if blocked else "failed", error=str(fault))
        text = output.text.strip()  # some servers keep the space that the first token starts with
        if output.finish == "cut_off" and (output.reasoned or not text):
            self._warn(
                "used up the token limit on reasoning, so answers are cut off or missing. "
                f"Make room with {self.spec.flag} reasoning_tokens="
                f"{max(4096, 2 * self.settings.reasoning_tokens)}."
            )
        return Reply(
            request.key,
            self.endpoint.hide(text),
            "empty" if output.finish == "ok" and not text else output.finish,
            output.error and self.endpoint.excerpt(output.error),
            output.served_by and self.endpoint.hide(output.served_by),
            output.input_tokens,
            output.output_tokens,
        )

    def _negotiate(
        self, retry: Retrier, attempt: Callable[[Call], Output], request: Request
    ) -> Output:
        """Ask, leaving out what the server rejects. Only what proves to help stays left out."""
        wanted = Call(
            request.prompt,
            request.max_new_tokens + self.settings.reasoning_tokens,
            self.temperature,
            seed=None if self.repeatable else request.seed % 2**31,
            schema=request.schema,
        )
        dropped: dict[str, Any] = dict(self._dropped)
        while True:
            call = replace(wanted, **dropped)
            try:
                output = retry(partial(attempt, call))
                break
            except Fault as fault:
                if (field := _suspect(fault, call)) is None:
                    raise
                dropped[field] = None
                rejection = fault
        for field in dropped.keys() - self._dropped.keys():
            if field == "temperature":
                if field in self.spec.args:
                    mend = f"Give {self.spec.flag} temperature=none."
                    raise retry.stop("rejects this temperature", rejection, mend)
                self.temperature, self.repeatable = None, False
            self._dropped[field] = None
            if warning := _DROPPED.get(field):
                self._warn(warning)
        return output

    def _attempt(self, client: Client, parts: list[Any], call: Call) -> Output:
        self._count("calls")
        return parse(self._send(client, parts, call), self._read)

    def _count(self, work: str) -> None:
        with self._lock:
            self.work[work] += 1

    def _warn(self, message: str) -> None:
        with self._lock:
            if message not in self._warned:
                self._warned.add(message)
                log.warning("%s %s", self.spec, message)


def _suspect(fault: Fault, call: Call) -> str | None:
    """The dispensable field that may be why the call was rejected."""
    if fault.kind is Kind.REJECTED:
        for field, words in _SUSPECTS:
            if getattr(call, field) is not None and re.search(words, str(fault), re.I):
                return field
    return None


def _once(make: Callable[[], list[Any]]) -> Callable[[], list[Any]]:
    """`make`, run by the first thread that needs it. The others share its result or its error."""
    lock = threading.Lock()
    made: list[list[Any] | Exception] = []

    def shared() -> list[Any]:
        with lock:
            if not made:
                try:
                    made.append(make())
                except (Fault, SightcheckError) as error:
                    made.append(error)
        if isinstance(made[0], Exception):
            raise made[0]
        return made[0]

    return shared
