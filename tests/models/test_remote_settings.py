"""Model arguments, and where keys go. Hosts other than loopback are named but never called."""

import base64
import traceback

import pytest

from sightcheck.core.errors import ModelError, SightcheckError
from support.remote import BACK_ENDS, ask, every_back_end, model_at, model_for, no_keys  # noqa: F401
from support.servers import AnthropicServer, GeminiServer, OpenAIServer, Raw, Say, Status

KEY = "sk-test/0123456789abcdef"
NOWHERE = "https://models.invalid/v1"


def key_variable(Server):
    return BACK_ENDS[Server].service.key_variables[0]


@pytest.mark.parametrize(
    ("Server", "name", "args", "temperature", "seed"),
    [
        (OpenAIServer, "any", {}, 0, None),
        (OpenAIServer, "any", {"temperature": 0.7}, 0.7, 5),
        (OpenAIServer, "any", {"temperature": None}, None, 5),
        (OpenAIServer, "o3", {}, None, 5),
        (OpenAIServer, "gpt-6-luna", {}, None, 5),
        (OpenAIServer, "gpt-5.1", {"temperature": 0}, 0, None),
        (AnthropicServer, "claude-haiku-4-5", {}, 0, None),
        (AnthropicServer, "claude-opus-4-7", {}, None, None),
        (GeminiServer, "gemini-2.5-flash", {}, 0, None),
        (GeminiServer, "gemini-2.5-flash", {"temperature": 1}, 1, 5),
    ],
)
def test_the_temperature_on_record_is_the_one_sent(Server, name, args, temperature, seed):
    with Server() as server:
        model = model_for(server, name=name, **args)
        ask(model, seed=2**40 + 5)
    [asked] = server.asked
    assert asked.temperature == model.temperature == model.identity["temperature"] == temperature
    assert (asked.seed, model.repeatable) == (seed, temperature == 0)
    assert ("max_completion_tokens" in asked.body) == name.startswith(("o3", "gpt-"))


@every_back_end
def test_extra_fields_reach_the_body_and_the_identity(Server):
    args = {"body": {"tier": 3, "outer": {"a": 1}}, "body.outer.b": False}
    with Server() as server:
        ask(model := model_for(server, **args))
    assert server.asked[0].body.items() >= {"tier": 3, "outer": {"a": 1, "b": False}}.items()
    assert model.identity != model_for(server).identity
    assert model.identity == model_for(server, concurrency=2, timeout=9, retries=0, **args).identity


def test_extra_fields_join_those_that_are_there():
    with GeminiServer() as server:
        ask(model_for(server, **{"body.generationConfig.thinkingConfig.thinkingBudget": 0}))
    assert server.asked[0].body["generationConfig"] == {
        "temperature": 0,
        "maxOutputTokens": 16,
        "thinkingConfig": {"thinkingBudget": 0},
    }


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"temprature": 1}, "Did you mean 'temperature'"),
        ({"top.p": 1}, "Unknown gemini argument 'top'"),
        ({"temperature": "hot"}, "give a number"),
        ({"temperature": float("nan")}, "give 0 or more"),
        ({"retries": -1}, "give 0 or more"),
        ({"retries": None}, "give a whole number"),
        ({"timeout": 0}, "give seconds"),
        ({"fps": 25}, "up to 24"),
        ({"body": 3}, "give a JSON object"),
        ({"body.a": 1, "body.a.b": 2}, "which has a value"),
        ({"body": {"temperature": 1}}, "use --model-arg temperature"),
        ({"concurrency": 0}, "give 1 or more"),
        ({"key_env": "NOT_SET"}, "key_env must name"),
    ],
)
def test_bad_arguments_are_explained(args, message):
    with pytest.raises(SightcheckError, match=message):
        model_at(GeminiServer, NOWHERE, **args)


@pytest.mark.parametrize("url", ["localhost:8000", "ftp://host", "http://host:port", "http://[x"])
def test_a_bad_base_url_is_explained(url):
    with pytest.raises(SightcheckError, match="base URL is not valid"):
        model_at(OpenAIServer, url)


@every_back_end
def test_the_maker_s_service_needs_a_key(Server):
    with pytest.raises(SightcheckError, match=f"{key_variable(Server)} is not set"):
        model_at(Server, None)


@every_back_end
def test_a_key_goes_to_another_host_only_when_the_user_says_so(Server, monkeypatch):
    monkeypatch.setenv(key_variable(Server), KEY + "\n")
    assert model_at(Server, None).endpoint.key == KEY
    assert model_at(Server, NOWHERE).endpoint.key != KEY
    assert model_at(Server, NOWHERE, key_env=key_variable(Server)).endpoint.key == KEY
    monkeypatch.setenv(BACK_ENDS[Server].service.url_variable, NOWHERE)
    endpoint = model_at(Server, None).endpoint
    assert (endpoint.url, endpoint.key) == (NOWHERE, KEY)


@every_back_end
def test_no_secret_comes_back_out(Server, monkeypatch, caplog):
    monkeypatch.setenv(key_variable(Server), KEY)
    secrets = [KEY, "0123456789abcdef", "token-in-query"]

    def script(asked):
        echo = f"{'x' * 380}{asked.key} {asked.path}"
        replies = {"text": Say(echo, model=echo), "refusal": Say(echo, "refused")}
        return replies.get(asked.prompt) or Status(int(asked.prompt), echo)

    with Server(script) as server:
        model = model_at(Server, f"{server.url}?key=token-in-query", retries=0)
        replies = [ask(model, prompt) for prompt in ("text", "refusal", "400", "500", "200")]
        with pytest.raises(ModelError, match=key_variable(Server)) as stopped:
            ask(model, "401")
    assert {(a.key, a.path.partition("?")[2]) for a in server.asked} == {
        (KEY, "key=token-in-query")
    }
    written = (
        f"{replies} {model.identity} {traceback.format_exception(stopped.value)} {caplog.text}"
    )
    assert "[hidden]" in written
    assert not [secret for secret in secrets if secret[:9] in written]


def test_a_login_in_the_url_is_sent_and_not_shown():
    login = base64.b64encode(b"me:p@ssword").decode()
    with OpenAIServer(lambda asked: Status(400, f"{asked.key} p@ssword")) as server:
        model = model_at(OpenAIServer, server.url.replace("//", "//me:p%40ssword@"))
        assert ask(model).error == "HTTP 400: Basic [hidden] [hidden]"
    assert server.asked[0].headers["authorization"] == f"Basic {login}"
    assert model.identity["base_url"] == server.url


def test_a_stand_in_key_is_not_cut_out_of_answers(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "empty")
    with OpenAIServer(lambda asked: "An empty room.") as server:
        assert ask(model_for(server)).text == "An empty room."


@every_back_end
def test_a_redirect_is_not_followed(Server):
    with (
        Server() as other,
        Server(lambda asked: Raw(b"", 307, {"location": other.url + Server.endpoint})) as server,
        pytest.raises(ModelError, match=f"moved to {other.url}"),
    ):
        ask(model_for(server))
    assert not other.asked
