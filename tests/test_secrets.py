"""Secrets in arguments and URLs are used, and never written or printed."""

from pathlib import Path

import pytest

from sightcheck.core import secrets
from sightcheck.core.secrets import redacted
from support import world
from support.command import sightcheck
from support.servers import OpenAIServer, Status


@pytest.fixture(autouse=True)
def nothing_noted(monkeypatch):
    monkeypatch.setattr(secrets, "_noted", set())


@pytest.mark.parametrize(
    "given",
    [
        {"api_key": "XXX"},
        {"body": {"auth": {"user": ["XXX"]}}},
        {"body.extra.accessToken": "XXX"},
        {"headers": [["X-Api-Key", "XXX"]]},
        {"header": "Authorization: Bearer XXX45678"},
        {"flags": "--password=XXX --fast"},
        {"config": '{"client_secret": "XXX"'},
        {"whatever": "sk-XXX0123456789"},
        {"endpoint": "https://host/XXX/v1"},
        {"endpoint": "https://host/v1?code=XXX&a=b"},
        {"endpoint": "postgres://me:XXX@host"},
    ],
)
def test_a_secret_is_hidden_at_any_depth(given):
    assert "XXX" not in str(redacted(given))
    assert redacted(given).keys() == given.keys()
    assert redacted(redacted(given)) == redacted(given)


def test_other_settings_stay():
    settings = {
        "max_new_tokens": 32,
        "eos_token": "</s>",
        "key_env": "MY_KEY",
        "tokenizer": "org/name",
        "bypass": "vision",
        "use_auth_token": True,
        "base_url": "https://host:8000/compatible-mode/v1beta/openai",
        "instruction": "Name the key: answer in a word.",
    }
    assert redacted(settings) == settings


def test_no_secret_of_a_model_reaches_a_file_or_the_terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SIGHTCHECK_DATA", str(tmp_path / "data"))

    def script(asked):
        echo = f"{asked.path} {asked.body.get('api_key')}"
        return Status(400, echo) if asked.number == 1 else f"Yes {echo}"

    with OpenAIServer(script) as server:
        command = ["run", "pope", "--data", world.write_pope(tmp_path / "pope", 2), "--out", "out"]
        command += ["--model", "openai:any", "--model-arg", "body.api_key=0pen-sesame"]
        command += ["--base-url", server.url.replace("/v1", "/sesame42/v1")]
        shown = [sightcheck(*command, status=3), sightcheck(*command, "--reuse")]
    assert (len(server.asked), server.asked[0].body["api_key"]) == (9, "0pen-sesame")
    written = [path.read_text() for path in Path("out").rglob("*.*")]
    assert "sesame" not in "".join([*written, *(done.out + done.err for done in shown)])
