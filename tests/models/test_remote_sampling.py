"""A compatible server is told to sample neutrally, in whatever form it takes."""

import io
import json

import pytest
from PIL import Image

from sightcheck.core.errors import SightcheckError
from sightcheck.core.media import Picture
from sightcheck.models.llava import SYSTEM
from support.remote import ask, model_at, model_for, no_keys  # noqa: F401
from support.servers import AnthropicServer, GeminiServer, OpenAIServer, Status

PENALTIES = {"repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
NEUTRAL = {"top_k": -1, "top_p": 1, "min_p": 0, **PENALTIES}
NEVER_CALLED = "https://models.invalid/v1"


def sampling(asked):
    return {name: asked.body[name] for name in NEUTRAL if name in asked.body}


@pytest.mark.parametrize(
    ("args", "sent"),
    [
        ({}, PENALTIES),
        ({"temperature": 1}, NEUTRAL),
        ({"temperature": 1, "body.top_k": 5}, NEUTRAL | {"top_k": 5}),
        ({"temperature": None}, {}),
    ],
    ids=str,
)
def test_what_the_user_left_out_is_sent_as_neutral(args, sent):
    with OpenAIServer() as server:
        ask(model := model_for(server, **args))
    assert [sampling(asked) for asked in server.asked] == [sent]
    assert model.sampling == {"temperature": args.get("temperature", 0), **sent}


def test_greedy_and_paid_answers_keep_their_keys(monkeypatch):
    def is_new(url, **args):
        return "neutral" in model_at(OpenAIServer, url, **args).identity

    monkeypatch.setenv("OPENAI_API_KEY", "never-sent-anywhere")
    own = "http://127.0.0.1:8000/v1"
    assert is_new(own, temperature=1)
    assert not (is_new(own) or is_new(NEVER_CALLED, temperature=1) or is_new(None, temperature=1))
    assert model_at(OpenAIServer, None, temperature=1).sampling == {"temperature": 1}


@pytest.mark.parametrize(
    ("words", "lost"), [("Unknown name 'topK'.", ["top_k"]), ("Unsupported parameter.", [*NEUTRAL])]
)
def test_a_server_that_rejects_one_is_asked_without_it(words, lost, caplog):
    with OpenAIServer(lambda a: Status(400, words) if "top_k" in a.body else "Yes") as server:
        model = model_for(server, temperature=1)
        assert [ask(model).text, ask(model).text] == ["Yes", "Yes"]
    kept = {name: value for name, value in NEUTRAL.items() if name not in lost}
    assert [sampling(asked) for asked in server.asked] == [NEUTRAL, kept, kept]
    assert model.sampling == {"temperature": 1, **kept, **dict.fromkeys(lost)}
    assert "top_k" in caplog.text


def test_a_bad_request_does_not_cost_the_others_their_settings():
    with OpenAIServer(lambda a: Status(400, "top_k") if a.prompt == "bad" else "Yes") as server:
        model = model_for(server, temperature=1)
        finishes = [ask(model, prompt).finish for prompt in ("bad", "good", "bad", "good")]
    assert finishes == ["failed", "ok", "failed", "ok"]
    assert [sampling(asked) for asked in server.asked[-3:]] == [NEUTRAL] * 3


def test_transformers_serve_gets_them_as_a_generation_config():
    def script(asked):
        unknown = asked.body.keys() & {"top_k", "min_p", "repetition_penalty"}
        return Status(422, f"Unexpected fields in the request: {unknown}") if unknown else "Yes"

    with OpenAIServer(script) as server:
        assert ask(model_for(server, temperature=1)).text == "Yes"
    wanted = {"do_sample": True, "top_k": 0, "top_p": 1, "min_p": 0, "repetition_penalty": 1}
    assert json.loads(server.asked[-1].body["generation_config"]) == wanted


@pytest.mark.parametrize(
    ("Server", "name", "args"),
    [
        (OpenAIServer, "any", {"body.top_p": 0.9}),
        (AnthropicServer, "claude-haiku-4-5", {"body": {"top_k": 5}, "temperature": 0}),
        (GeminiServer, "any", {"body.generationConfig.topP": 0.9}),
        (GeminiServer, "gemini-3.8-flash", {"temperature": 0.7}),
    ],
)
def test_a_setting_without_effect_is_refused(Server, name, args):
    with pytest.raises(SightcheckError, match="has no effect"):
        model_at(Server, NEVER_CALLED, name, **args)


@pytest.mark.parametrize("as_authors", [True, False])
def test_a_served_llava_runs_as_its_authors_ran_it(as_authors):
    with OpenAIServer() as server:
        model = model_for(server, name="llava-hf/llava-1.5-7b-hf", authors_setup=as_authors)
        ask(model, medium=Picture(Image.new("RGB", (9, 5))))
    [asked] = server.asked
    image = Image.open(io.BytesIO(asked.media[0][1]))
    seen = (image.size, image.getpixel((0, 0)), model.identity.get("system"))
    assert seen == (((9, 9), (122, 116, 104), SYSTEM) if as_authors else ((9, 5), (0, 0, 0), None))
    assert (asked.body["messages"][0]["content"] == SYSTEM) == as_authors
    assert asked.body["add_special_tokens"]
