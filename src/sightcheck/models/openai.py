"""OpenAI's chat completions, which most model servers speak too."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sightcheck.core.media import Clip, Picture
from sightcheck.core.model import Finish, MediaKind, ModelSpec
from sightcheck.core.settings import setting
from sightcheck.models.remote.endpoint import Service
from sightcheck.models.remote.faults import Fault, Kind
from sightcheck.models.remote.media import Limits, Piece, encode
from sightcheck.models.remote.model import Remote
from sightcheck.models.remote.settings import Settings
from sightcheck.models.remote.wire import Call, Output, merged, tokens

if TYPE_CHECKING:
    import httpx2
    import openai

# These take no temperature, and know the token limit only as max_completion_tokens.
_REASONING = re.compile(r"(ft:|openai/)?(o\d|gpt-[5-9])")
_FINISHES: dict[str, Finish] = {"length": "cut_off", "content_filter": "refused"}


@dataclass(frozen=True)
class OpenAISettings(Settings):
    video: bool = setting(False, "send a clip as a video_url part, not as frames")
    audio: bool = setting(False, "send a clip's sound as an input_audio part")


class OpenAI(Remote[OpenAISettings, "openai.OpenAI"]):
    """OpenAI, or a compatible server such as vLLM or SGLang."""

    Settings = OpenAISettings
    service = Service("https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",))
    limits = Limits(request_bytes=50_000_000, images=500)
    sdk = ("openai", "openai")

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        optional: dict[MediaKind, bool] = {
            "file": self.settings.video,
            "sound": self.settings.audio,
        }
        self.takes = frozenset(["image", "frames", *(kind for kind in optional if optional[kind])])

    def _takes_temperature(self) -> bool:
        return not _REASONING.match(self.spec.name)

    def _client(self, http: httpx2.Client) -> openai.OpenAI:
        import openai

        return openai.OpenAI(
            api_key=self.endpoint.key,
            base_url=self.endpoint.url,
            http_client=http,
            timeout=http.timeout,
            max_retries=0,
        )

    def _pieces(self, medium: Picture | Clip) -> list[Piece]:
        return encode(medium, self.limits, video=self.settings.video, sound=self.settings.audio)

    def _part(self, piece: Piece) -> dict[str, Any]:
        if isinstance(piece, str):
            return {"type": "text", "text": piece}
        if piece.mime == "audio/wav":
            return {"type": "input_audio", "input_audio": {"data": piece.base64(), "format": "wav"}}
        kind = "video_url" if piece.mime == "video/mp4" else "image_url"
        return {"type": kind, kind: {"url": piece.url()}}

    def _send(self, client: openai.OpenAI, parts: list[Any], call: Call) -> str:
        import httpx2

        # Some servers ignore the newer name, and would write on without limit.
        older = call.max_tokens and not self.endpoint.official and self._takes_temperature()
        content = [*parts, self._part(call.prompt)] if parts else call.prompt
        structure = {"name": "reply", "strict": True, "schema": call.schema}
        body = {
            "model": self.spec.name,
            "messages": [{"role": "user", "content": content}],
            "max_tokens" if older else "max_completion_tokens": call.limit,
            "temperature": call.temperature,
            "seed": call.seed,
            "response_format": call.schema and {"type": "json_schema", "json_schema": structure},
        }
        body = merged(body, self.settings.body or {})
        return client.post("/chat/completions", body=body, cast_to=httpx2.Response).text

    def _read(self, body: Any) -> Output:
        choice, usage = body["choices"][0], body.get("usage") or {}
        message, reason = choice["message"], choice.get("finish_reason")
        if reason in ("error", "abort"):
            raise Fault(Kind.PASSING, f"the server gave up on the reply: {reason}")
        content = "" if message.get("content") is None else message["content"]
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        finish = "refused" if message.get("refusal") else _FINISHES.get(reason, "ok")
        return Output(
            text="" if finish == "refused" else content,
            finish=finish,
            error=str(message.get("refusal") or reason) if finish == "refused" else None,
            served_by=body.get("model"),
            input_tokens=tokens(usage, "prompt_tokens"),
            output_tokens=tokens(usage, "completion_tokens"),
            reasoned=bool(
                tokens(usage.get("completion_tokens_details"), "reasoning_tokens")
                or message.get("reasoning")
                or message.get("reasoning_content")
                or content.lstrip().startswith("<think>")
            ),
        )
