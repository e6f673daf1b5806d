"""A model behind an HTTP service. A subclass supplies the wire format."""

import re
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from sightcheck.core.errors import SightcheckError, log, require
from sightcheck.core.media import Clip, Picture
from sightcheck.core.model import Ability, Group, Model, ModelSpec, Reply, Request
from sightcheck.core.secrets import note_secrets
from sightcheck.models.remote.endpoint import Endpoint, Service
from sightcheck.models.remote.faults import Fault, Kind
from sightcheck.models.remote.flow import Gate, Jobs, as_finished, within
from sightcheck.models.remote.media import Blob, Limits, Piece, encode
from sightcheck.models.remote.negotiation import Negotiation
from sightcheck.models.remote.replies import reply_to, wanted_form
from sightcheck.models.remote.retries import Retrier
from sightcheck.models.remote.settings import S, read_settings, sampling_in
from sightcheck.models.remote.wire import Call, Output, parse
from sightcheck.models.sampling import refuse_idle_cuts

if TYPE_CHECKING:
    import httpx2

Client = TypeVar("Client")

CONCURRENCY = 8

# Settings that decide no answer, or that are in the identity by what they do.
_MEANS = ("timeout", "retries", "key_env", "stream", "authors_setup")
_IGNORES_TEMPERATURE = re.compile(r"gemini-(3\.([6-9]|\d\d)|[4-9]|[a-z-]+-latest)")


class Remote(Model, Generic[S, Client]):
    Settings: ClassVar[type[Any]]
    service: ClassVar[Service]
    limits: ClassVar[Limits]
    sdk: ClassVar[tuple[str, str]]  # its module, and the extra that brings it
    caches_prefixes: ClassVar[bool] = False  # so a medium's first request should go ahead alone
    sampling: Mapping[str, Any]  # None stands for the server's own choice
    can = frozenset[Ability]({"system", "constrained"})

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.settings: S = read_settings(self.Settings, spec.args, spec.backend)
        self.concurrency = CONCURRENCY if spec.concurrency is None else spec.concurrency
        if self.concurrency < 1:
            raise SightcheckError(f"--concurrency {self.concurrency} is not valid: give 1 or more.")
        require(*self.sdk)
        self.endpoint = Endpoint(self.service, spec.base_url, self.settings.key_env)
        self.unseen, self.paid = not self.endpoint.official, not self.endpoint.private
        note_secrets(self.endpoint.url, public=spec.name)  # it may be from the environment
        sent = "temperature" in spec.args or self._takes_temperature()
        self.temperature = self.settings.temperature if sent else None
        self.repeatable = self.temperature == 0
        self.identity = {
            **{name: value for name, value in asdict(self.settings).items() if name not in _MEANS},
            "model": str(spec),
            "base_url": self.endpoint.identity,
            "temperature": self.temperature,
            **({"system": spec.system} if spec.system else {}),
        }
        if self.temperature is not None and _IGNORES_TEMPERATURE.search(spec.name):
            if "temperature" in spec.args:
                raise SightcheckError(
                    f"{spec} ignores the temperature, so it has no effect. Drop it."
                )
            self.former = self.identity, self.repeatable
            self.identity = {**self.identity, "temperature": None}
            self.temperature, self.repeatable = None, False
        given = sampling_in(self.settings.body or {})
        if self.temperature == 0:
            refuse_idle_cuts(given)
        self.sampling = {"temperature": self.temperature, **given}
        self._unasked: dict[str, Any] = {}  # see `Call`
        self._negotiation = Negotiation(spec, self._warn)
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
    def _read(self, reply: str) -> Output:
        """What a reply's body says."""

    def answer(self, groups: Iterable[Group]) -> Iterator[Reply]:
        gate = Gate(self.concurrency)
        retry = Retrier(self.spec, self.endpoint, gate, self.settings.retries)

        def jobs(client: Client) -> Iterator[Jobs[Reply]]:
            for group in groups:
                parts = _once(partial(self._parts, retry, client, group.medium))
                asks = [partial(self._reply, retry, client, parts, r) for r in group.requests]
                yield from [asks] if group.medium and self.caches_prefixes else zip(asks)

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
            output = self._output(retry, partial(self._attempt, client, parts()), request)
        except Fault as fault:
            if fault.kind is Kind.CUT_OFF:
                output = Output(finish="cut_off")
            else:
                blocked = fault.kind is Kind.BLOCKED
                output = Output(finish="refused" if blocked else "failed", error=str(fault))
        reply = reply_to(request, output, self.spec)
        return replace(
            reply,
            text=self.endpoint.hide(reply.text),
            error=reply.error and self.endpoint.excerpt(reply.error),
            served_by=reply.served_by and self.endpoint.hide(reply.served_by),
        )

    def _output(
        self, retry: Retrier, attempt: Callable[[Call], Output], request: Request
    ) -> Output:
        schema, more_tokens = wanted_form(request)
        wanted = Call(
            request.prompt,
            request.max_new_tokens + more_tokens + self.settings.reasoning_tokens,
            self.temperature,
            seed=None if self.repeatable else request.seed % 2**31,
            schema=schema,
            unasked=self._unasked,
            logprobs=request.confidence and bool(request.labels),
        )
        needed = {"schema": request.answer_by == "constrained", "logprobs": wanted.logprobs}
        output = self._negotiation.ask(retry, attempt, wanted, {f for f in needed if needed[f]})
        dropped = self._negotiation.dropped
        self.sampling = {k: None if k in dropped else v for k, v in self.sampling.items()}
        if "temperature" in dropped:
            self.temperature, self.repeatable = None, False
        return output

    def _attempt(self, client: Client, parts: list[Any], call: Call) -> Output:
        self._count("calls")
        reply = within(self.settings.timeout, partial(self._send, client, parts, call))
        return parse(reply, self._read)

    def _count(self, work: str) -> None:
        with self._lock:
            self.work[work] += 1

    def _warn(self, message: str) -> None:
        with self._lock:
            if message not in self._warned:
                self._warned.add(message)
                log.warning("%s %s", self.spec, message)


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
