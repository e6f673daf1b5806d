"""The one layer of retries, and the decision to stop a run."""

import random
from collections.abc import Callable
from typing import TypeVar

from sightcheck.core.errors import ModelError
from sightcheck.core.model import ModelSpec
from sightcheck.core.secrets import redacted
from sightcheck.models.remote.endpoint import Endpoint
from sightcheck.models.remote.faults import Fault, Kind, diagnose
from sightcheck.models.remote.flow import Gate

T = TypeVar("T")

FIRST_DELAY = 0.5
LONGEST_DELAY = 30
LONGEST_WAIT = 120  # a server that asks for more has run out of quota
HOPELESS = 100  # calls in a row that used up their retries


class Retrier:
    """Tries a call until it works, raising its last Fault or, if no call can work, ModelError."""

    def __init__(self, spec: ModelSpec, endpoint: Endpoint, gate: Gate, retries: int) -> None:
        self._spec, self._endpoint, self._gate, self._retries = spec, endpoint, gate, retries
        self._given_up = 0

    def __call__(self, attempt: Callable[[], T]) -> T:
        delay, tried = 0.0, 0
        while isinstance(result := self._try(attempt, delay), Fault):
            if not self._worth_retrying(result, tried):
                raise result
            backoff = min(FIRST_DELAY * 2 ** min(tried, 16), LONGEST_DELAY) * random.uniform(
                0.75, 1
            )
            delay = backoff if result.wait is None else result.wait
            tried += 1
        self._given_up = 0
        return result

    def _try(self, attempt: Callable[[], T], delay: float) -> T | Fault:
        entered = self._gate.enter(delay)
        try:
            result = attempt()
        except Exception as error:
            if (fault := diagnose(error, f"{self._endpoint.url} {self._spec.name}")) is None:
                raise
            if fault.kind is Kind.THROTTLED:
                self._gate.narrow(entered, fault.wait or 0)
            return fault
        else:
            self._gate.widen()
            return result
        finally:
            self._gate.leave()

    def _worth_retrying(self, fault: Fault, tried: int) -> bool:
        if fault.kind in (Kind.REJECTED, Kind.BLOCKED, Kind.CUT_OFF):
            return False
        if fault.kind is Kind.KEY:
            raise self.stop("denied access", fault, self._endpoint.key_advice())
        if fault.kind is Kind.MODEL:
            mend = "Check the model's name, and the base URL (for openai: it often ends in /v1)."
            raise self.stop("does not have this model", fault, mend)
        if fault.kind is Kind.CREDIT:
            mend = "Add credit or wait for the quota to renew, then run the same command."
            raise self.stop("says that the credit or quota is used up", fault, mend)
        if fault.wait and fault.wait > LONGEST_WAIT:
            mend = "Run the same command after that."
            raise self.stop(f"asks for a wait of {fault.wait:,.0f} s", fault, mend)
        # Rate limits are counted by the minute, so throttling gets more patience.
        if tried < self._retries * (2 if fault.kind is Kind.THROTTLED else 1):
            return True
        if fault.kind is Kind.UNREACHABLE:
            mend = "Check that the server is up and the base URL right, then run the same command."
            raise self.stop("cannot be reached", fault, mend)
        self._given_up += 1
        if self._given_up >= HOPELESS:
            mend = "Run the same command when it has recovered."
            raise self.stop(f"failed {HOPELESS} calls in a row", fault, mend)
        return False

    def stop(self, cause: str, fault: Fault, mend: str) -> ModelError:
        said = self._endpoint.excerpt(str(fault))
        return ModelError(
            f"{self._spec}: {redacted(self._endpoint.identity)} {cause} ({said}). {mend}"
        )
