"""What went wrong with a call, in terms of what to do about it."""

import json
import re
import time
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx2


class Kind(Enum):
    PASSING = auto()  # may work if tried again
    THROTTLED = auto()
    UNREACHABLE = auto()
    REJECTED = auto()  # this request will never work as it is
    BLOCKED = auto()  # by a content policy
    CUT_OFF = auto()  # reasoning used up the token limit
    KEY = auto()
    MODEL = auto()
    CREDIT = auto()


class Fault(Exception):
    """A failed attempt. Its text is the server's, so it may hold a key."""

    def __init__(self, kind: Kind, text: str, wait: float | None = None) -> None:
        super().__init__(text)
        self.kind = kind
        self.wait = wait  # seconds, if the server said


class ErrorInside(Exception):
    """The `error` field of a reply whose status said that all was well."""


TIMED_OUT = "timed out (the argument timeout=SECONDS waits longer)"

# Services report these under various statuses, so the body decides. Gemini's ordinary throttling
# speaks of "quota" and "billing details", which therefore prove nothing.
_TELLING = {
    # First, since a refusal may quote the prompt.
    Kind.BLOCKED: r"content_filter|content_policy|content filtering policy|invalid_prompt"
    r"|data_?inspection_?failed|flagged_input|requires moderation|input was flagged",
    Kind.CUT_OFF: r"could not finish the message",
    Kind.CREDIT: r"insufficient_quota|billing_(error|hard_limit|not_active)|credit balance"
    r"|credits are depleted|spend(ing)? (cap|limit)|api usage limits|quotaid\W+\w*perday"
    r"|arrearage|key limit exceeded|models-per-day",
    Kind.KEY: r"api_key_invalid|invalid_api_key|api key (not valid|expired)",
    Kind.MODEL: r"model_not_found|(invalid|unknown) model|model \S+ (does not exist|not found)"
    r"|server is pinned to|unexpected model name|not a valid model id",
}
# DashScope throttles in the very words in which OpenAI asks for money.
_DASHSCOPE = r"aliyun|alibabacloud|dashscope|compatible-mode|\bqwen|\bqvq|allocated quota"
_STATUSES = {
    401: Kind.KEY,
    402: Kind.CREDIT,
    403: Kind.KEY,
    404: Kind.MODEL,
    405: Kind.MODEL,
    408: Kind.PASSING,
    409: Kind.PASSING,
    429: Kind.THROTTLED,
    503: Kind.THROTTLED,
    529: Kind.THROTTLED,
}


def diagnose(error: BaseException, asked: str) -> Fault | None:
    """The fault behind an exception, or None if the exchange was not the cause.

    `asked` is the address and the model's name, which hint at whose conventions hold.
    """
    import httpx2

    if isinstance(error, Fault):
        return error
    if isinstance(error, ErrorInside):
        return _from_body(error.args[0], asked)
    if isinstance(response := getattr(error, "response", None), httpx2.Response):
        return _from_response(response, asked)
    if isinstance(error, (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)):
        return Fault(Kind.UNREACHABLE, str(error))
    if isinstance(error, httpx2.TimeoutException):
        return Fault(Kind.PASSING, TIMED_OUT)
    if isinstance(error, httpx2.RequestError):
        return Fault(Kind.PASSING, f"the connection broke: {error}")
    if isinstance(error, UnicodeDecodeError):
        return Fault(Kind.PASSING, "malformed reply: it is not text")
    if isinstance(error, UnicodeEncodeError):
        return Fault(Kind.REJECTED, f"the prompt is not valid Unicode: {error.reason}")
    return diagnose(error.__cause__, asked) if error.__cause__ else None


def _from_response(response: "httpx2.Response", asked: str) -> Fault:
    status, body = response.status_code, response.text
    if response.is_redirect:
        return Fault(Kind.MODEL, f"HTTP {status}: moved to {response.headers.get('location')}")
    said = f"HTTP {status}: {gist(body) or response.reason_phrase}"
    return Fault(_kind(status, body, asked), said, _wait(response))


def _from_body(error: Any, asked: str) -> Fault:
    body = json.dumps({"error": error})
    code = str(error.get("code")) if isinstance(error, dict) else ""
    status = int(code) if re.fullmatch(r"[45]\d\d", code) else None
    return Fault(_kind(status, body, asked), f"the server reported an error: {gist(body)}")


def _kind(status: int | None, body: str, asked: str) -> Kind:
    if status and status >= 500:
        return _STATUSES.get(status, Kind.PASSING)
    said = body.lower()
    dashscope = re.search(_DASHSCOPE, f"{asked} {said}", re.I)
    if dashscope and "insufficient_quota" in said and "free allocated" not in said:
        return Kind.THROTTLED
    if told := next((kind for kind, words in _TELLING.items() if re.search(words, said)), None):
        return told
    # OpenRouter, whose errors have a number and no status word, keeps 403 for single inputs.
    if status == 403 and re.search(r'"code":\s*403', said) and '"status"' not in said:
        return Kind.BLOCKED if re.search("flagged|moderation", said) else Kind.REJECTED
    return _STATUSES.get(status, Kind.REJECTED) if status else Kind.PASSING


def gist(body: str) -> str:
    """The message in an error's body, or else all of it."""
    try:
        found: Any = json.loads(body)
    except (ValueError, RecursionError):
        return body
    for name in ("error", "detail", "message"):
        if isinstance(found, dict):
            found = found.get(name) or found
    return str(found)


def _wait(response: "httpx2.Response") -> float | None:
    number = r"\d+(?:\.\d+)?"
    if re.fullmatch(number, milliseconds := response.headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if re.fullmatch(number, after := response.headers.get("retry-after", "")):
        return float(after)
    if delay := re.search(rf'"retryDelay":\s*"({number})s"', response.text):  # Gemini's way
        return float(delay[1])
    try:
        return max(0.0, parsedate_to_datetime(after).timestamp() - time.time())
    except ValueError:
        return None
