"""Loopback servers that speak the wire formats of OpenAI, Anthropic and Gemini.

    with OpenAIServer(lambda asked: "Yes" if "dog" in asked.prompt else Status(500)) as server:
        model = OpenAI(ModelSpec("openai", "any", base_url=server.url))

The script is called with each request, as an `Asked`, and returns text, a `Say`, a `Status`, a
`Raw` or `HANG_UP`. It may block (see `Server.stall`). `server.asked` records the requests.
"""

import base64
import contextlib
import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG_UP = object()
INPUT_TOKENS, OUTPUT_TOKENS = 11, 3


@dataclass
class Asked:
    model: str
    parts: list  # in order: text, or (MIME type, bytes)
    limit: int
    temperature: float | None
    seed: int | None
    schema: dict | None
    key: str | None
    body: dict
    path: str = ""
    headers: dict = field(default_factory=dict)
    number: int = 0  # how many requests came before it
    attempt: int = 0  # how many of those had the same parts
    at: float = 0.0
    running: int = 0  # requests under way when it came, itself too

    @property
    def prompt(self):
        return self.parts[-1]

    @property
    def media(self):
        return [part for part in self.parts if not isinstance(part, str)]


@dataclass
class Say:
    """A well-formed reply. `finish` is ok, cut_off, refused or blocked; `text` may be None."""

    text: str | None = None
    finish: str = "ok"
    reasoning: int = 0
    model: str | None = None  # by default, the name asked for and "-served"


@dataclass
class Status:
    """An error in the service's own layout."""

    code: int
    message: str = "Something went wrong."
    type: str = "error"
    headers: dict = field(default_factory=dict)
    details: list = field(default_factory=list)  # Gemini only


@dataclass
class Raw:
    body: object  # bytes, or JSON
    code: int = 200
    headers: dict = field(default_factory=dict)
    drip: float = 0.0  # seconds before each byte of the body


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # clients time out, and get killed
            super().handle()

    def do_POST(self):
        size = int(self.headers.get("content-length", 0))
        body = self.rfile.read(size)
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.route(self.path, headers, body) if len(body) == size else HANG_UP
        if reply is HANG_UP:
            self.close_connection = True
            return
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.code)
        usual = {"content-type": "application/json", "content-length": len(data)}
        for name, value in (usual | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        for piece in [bytes([byte]) for byte in data] if reply.drip else [data]:
            time.sleep(reply.drip)
            self.wfile.write(piece)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256
    prefix = ""

    def __init__(self, script=lambda asked: "Yes", latency=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.latency = script, latency
        self.url = f"http://127.0.0.1:{self.server_port}{self.prefix}"
        self.asked = []
        self._running = 0
        self._attempts = {}
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self.shutdown()
        self.server_close()

    @property
    def peak(self):
        """The most requests that were under way at once."""
        return max(asked.running for asked in self.asked)

    def stall(self):
        """For scripts: give no reply as long as the server lives."""
        self._closing.wait()
        return HANG_UP

    def route(self, path, headers, body):
        arrived = time.monotonic()
        if not path.partition("?")[0].endswith(self.endpoint):
            return self.error(Status(404, "No such path."))
        asked = self.parse(path, headers, json.loads(body))
        asked.path, asked.headers, asked.at = path, headers, arrived
        same = hash(tuple(asked.parts))
        with self._lock:
            self._running += 1
            asked.number, asked.running = len(self.asked), self._running
            asked.attempt = self._attempts[same] = self._attempts.get(same, -1) + 1
            self.asked.append(asked)
        try:
            reply = self.script(asked)
            time.sleep(max(0, asked.at + self.latency - time.monotonic()))
        finally:
            with self._lock:
                self._running -= 1
        if isinstance(reply, str):
            reply = Say(reply)
        if isinstance(reply, Say):
            return Raw(self.say(reply, reply.model or f"{asked.model}-served"))
        return self.error(reply) if isinstance(reply, Status) else reply


class OpenAIServer(Server):
    prefix, endpoint = "/v1", "/v1/chat/completions"
    BAD_KEY = Status(401, "Incorrect API key provided.", "invalid_api_key")
    NO_MODEL = Status(404, "The model `any` does not exist.", "model_not_found")
    NO_CREDIT = Status(429, "You exceeded your current quota.", "insufficient_quota")

    def parse(self, path, headers, body):
        def part(given):
            inner = given[given["type"]]
            if given["type"] == "text":
                return inner
            if given["type"] == "input_audio":
                return f"audio/{inner['format']}", base64.b64decode(inner["data"])
            mime, data = inner["url"].removeprefix("data:").split(";base64,")
            return mime, base64.b64decode(data)

        content = body["messages"][-1]["content"]
        return Asked(
            body["model"],
            [content] if isinstance(content, str) else [part(given) for given in content],
            body.get("max_tokens") or body["max_completion_tokens"],
            body.get("temperature"),
            body.get("seed"),
            body.get("response_format", {}).get("json_schema", {}).get("schema"),
            headers.get("authorization", "").removeprefix("Bearer "),
            body,
        )

    def say(self, say, model):
        message = {"role": "assistant", "content": say.text, "refusal": None}
        if say.finish == "refused":
            message |= {"content": None, "refusal": say.text}
        reason = {"cut_off": "length", "blocked": "content_filter"}.get(say.finish, "stop")
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": INPUT_TOKENS,
                "completion_tokens": OUTPUT_TOKENS + say.reasoning,
                "completion_tokens_details": {"reasoning_tokens": say.reasoning},
            },
        }

    def error(self, status):
        error = {"message": status.message, "type": status.type, "code": status.type}
        return Raw({"error": error}, status.code, status.headers)


class AnthropicServer(Server):
    endpoint = "/v1/messages"
    BAD_KEY = Status(401, "invalid x-api-key", "authentication_error")
    NO_MODEL = Status(404, "model: any", "not_found_error")
    NO_CREDIT = Status(400, "Your credit balance is too low.", "invalid_request_error")

    def parse(self, path, headers, body):
        def part(given):
            if given["type"] == "text":
                return given["text"]
            return given["source"]["media_type"], base64.b64decode(given["source"]["data"])

        return Asked(
            body["model"],
            [part(given) for given in body["messages"][-1]["content"]],
            body["max_tokens"],
            body.get("temperature"),
            body.get("seed"),
            body.get("output_config", {}).get("format", {}).get("schema"),
            headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer "),
            body,
        )

    def say(self, say, model):
        thinking = [{"type": "thinking", "thinking": "Hm.", "signature": ""}] * bool(say.reasoning)
        text = [] if say.text is None else [{"type": "text", "text": say.text}]
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": thinking + text,
            "stop_reason": {"ok": "end_turn", "cut_off": "max_tokens"}.get(say.finish, "refusal"),
            "usage": {
                "input_tokens": INPUT_TOKENS - 4,
                "cache_read_input_tokens": 4,
                "output_tokens": OUTPUT_TOKENS + say.reasoning,
            },
        }

    def error(self, status):
        error = {"type": status.type, "message": status.message}
        return Raw({"type": "error", "error": error}, status.code, status.headers)


class GeminiServer(Server):
    """Takes uploads too. Each poll of one reports the next of `states`, and the last one stays."""

    endpoint = ":generateContent"
    BAD_KEY = Status(400, "API key not valid. Please pass a valid API key.", "INVALID_ARGUMENT")
    NO_MODEL = Status(404, "models/any is not found for API version v1beta.", "NOT_FOUND")
    NO_CREDIT = Status(429, "Your prepayment credits are depleted.", "RESOURCE_EXHAUSTED")

    def __init__(self, *args, states=("ACTIVE",), **kwargs):
        super().__init__(*args, **kwargs)
        self.states, self.uploads = list(states), []

    def route(self, path, headers, body):
        command = headers.get("x-goog-upload-command", "")
        if command == "start":
            with self._lock:
                self.uploads.append(b"")
                url = f"{self.url}/upload/{len(self.uploads) - 1}"
            return Raw({}, headers={"x-goog-upload-url": url})
        if not (command or "/files/" in path):
            return super().route(path, headers, body)
        number = int(path.rpartition("/")[2])
        file = {"name": f"files/{number}", "uri": f"{self.url}/files/{number}"}
        if command:
            self.uploads[number] += body
            status = {"x-goog-upload-status": "final" if "finalize" in command else "active"}
            return Raw({"file": file | {"state": "PROCESSING"}}, headers=status)
        return Raw(file | {"state": self.states.pop(0) if self.states[1:] else self.states[0]})

    def parse(self, path, headers, body):
        def part(given):
            if "text" in given:
                return given["text"]
            # Like the service, take a field's name in either case.
            inner = given.get("inlineData") or given["fileData"]
            inner = {name.replace("_", "").lower(): value for name, value in inner.items()}
            if "data" in inner:
                return inner["mimetype"], base64.urlsafe_b64decode(inner["data"])
            return inner["mimetype"], self.uploads[int(inner["fileuri"].rpartition("/")[2])]

        config = body["generationConfig"]
        return Asked(
            path.partition("/models/")[2].partition(":")[0],
            [part(given) for given in body["contents"][-1]["parts"]],
            config["maxOutputTokens"],
            config.get("temperature"),
            config.get("seed"),
            config.get("responseJsonSchema"),
            headers.get("x-goog-api-key"),
            body,
        )

    def say(self, say, model):
        usage = {
            "promptTokenCount": INPUT_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "thoughtsTokenCount": say.reasoning,
        }
        reply = {"modelVersion": model, "usageMetadata": usage}
        if say.finish == "blocked":
            return reply | {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
        content = {"role": "model"} | ({} if say.text is None else {"parts": [{"text": say.text}]})
        reason = {"ok": "STOP", "cut_off": "MAX_TOKENS", "refused": "SAFETY"}[say.finish]
        return reply | {"candidates": [{"content": content, "finishReason": reason}]}

    def error(self, status):
        error = {"code": status.code, "message": status.message, "status": status.type}
        return Raw({"error": error | {"details": status.details}}, status.code, status.headers)
